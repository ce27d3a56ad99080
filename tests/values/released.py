"""Values that the first release took as they were written, and the model that it made of them.

That release wrote the stored file: `python tests/values/released.py`, with its own Python.
"""

import gzip
import pickle
from pathlib import Path

STORED = Path(__file__).parent / "stored" / "0.1.pickle.gz"
# Each feature's value in class "a", and in class "b".
VALUES = {
    "city": ("Oslo ", " Zu\N{COMBINING DIAERESIS}rich"),
    "vip": ("True", "FALSE"),
    "twins": ("TRUE", "true"),
    "job": ("?", "clerk"),
    "day": ("2024-03-01", "2024-03-02"),
    "account": (2**60 + 1, 2**61 + 1),
    "cohort": (1704067200.0, 1706745600.0),  # as a frame's times were read
    "paid": (1704067200.0, 1706745600.0),
}
NOMINAL = ["account", "cohort"]


def lessons():
    """Objects with one feature each, so that every feature is needed."""
    for _ in range(20):
        for name, pair in VALUES.items():
            yield from zip(({name: value} for value in pair), "ab", strict=True)


if __name__ == "__main__":
    from hedgerow import HedgerowClassifier

    model = HedgerowClassifier(nominal=NOMINAL, preset="exact")
    for x, y in lessons():
        model.learn_one(x, y)
    with STORED.open("xb") as file:
        file.write(gzip.compress(pickle.dumps((model.to_bytes(), model.digest)), mtime=0))
