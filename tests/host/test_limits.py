import re
from pathlib import Path

from hedgerow import limits as model_limits
from hedgerow.overrides import override
from hedgerow_service import limits

UNITS = {"": 1, "KiB": 1 << 10, "MiB": 1 << 20}


def test_the_manual_gives_every_limit_its_value():
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \| ([\d,]+) ?(\w*) \|", page, re.MULTILINE)
    documented = {name.upper(): int(n.replace(",", "")) * UNITS[unit] for name, n, unit in rows}
    defined = (vars(model_limits) | vars(limits) | vars(override)).items()
    assert documented == {k: v for k, v in defined if k.endswith(("_MAX", "_MIN", "_KEPT"))}
