"""One spelling for each class and category."""

import numbers
import re

_WHOLE_WITH_POINT = re.compile(r"(-?\d+)\.0+")


def canonical(value: object) -> str:
    """Name a class or category, so that `1`, `1.0`, `"1"` and `"1.0"` are the same one."""
    if isinstance(value, str):
        whole = _WHOLE_WITH_POINT.fullmatch(value)
        return whole[1] if whole else str(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, numbers.Integral):
        return str(int(value))
    if isinstance(value, numbers.Real):
        number = float(value)
        return str(int(number)) if number.is_integer() else repr(number)
    if hasattr(value, "item"):  # numpy's booleans belong to none of the types above
        return canonical(value.item())
    return canonical(str(value))
