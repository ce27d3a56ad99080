"""Times as people write them."""

import numpy as np


def time_text(seconds: float) -> str:
    """In UTC, and no finer than it need be."""
    moment = np.datetime64(round(seconds * 1e6), "us")
    text = str(np.datetime_as_string(moment, unit="auto")).replace("T", " ")
    return f"{text} UTC" if " " in text else text
