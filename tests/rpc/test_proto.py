import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
GENERATED = ROOT / "service" / "hedgerow_service" / "v1"


def buf(*arguments):
    program = Path(sys.executable).with_name("buf")
    done = subprocess.run([program, *arguments], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_generated_code_is_current(tmp_path):
    subprocess.run([sys.executable, ROOT / "proto" / "generate.py", tmp_path], check=True)
    fresh, kept = (
        {path.name: path.read_text() for path in folder.glob("*_pb2.py*")}
        for folder in (tmp_path, GENERATED)
    )
    assert fresh
    assert fresh == kept, "run `python proto/generate.py`"


def test_the_protocol_passes_buf_lint():
    buf("lint")


@pytest.mark.parametrize("version", ["0.1", "0.2", "0.3"])
def test_the_protocol_still_serves_the_clients_of_each_version(version):
    """A version's file is what `buf build --exclude-source-info` wrote for it."""
    buf("breaking", "--against", Path(__file__).with_name(f"protocol-{version}.binpb"))
