"""Hedgerow's engine: a classifier that keeps learning, in process.

The names in `__all__` are public. Submodules are not, and may change in any release.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hedgerow.adt.classifier import ADTClassifier
    from hedgerow.classifier import HedgerowClassifier, HedgerowMultiLabelClassifier
    from hedgerow.errors import HedgerowError, InputError, LimitError, SnapshotError
    from hedgerow.results import Answer, Mark

# Loaded on first use, so that the client shares the result types without importing river.
_HOMES = {
    "ADTClassifier": "adt.classifier",
    "Answer": "results",
    "HedgerowClassifier": "classifier",
    "HedgerowError": "errors",
    "HedgerowMultiLabelClassifier": "classifier",
    "InputError": "errors",
    "LimitError": "errors",
    "Mark": "results",
    "SnapshotError": "errors",
}

__all__ = [
    "ADTClassifier",
    "Answer",
    "HedgerowClassifier",
    "HedgerowError",
    "HedgerowMultiLabelClassifier",
    "InputError",
    "LimitError",
    "Mark",
    "SnapshotError",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hedgerow' has no attribute {name!r}")
    return getattr(importlib.import_module(f"hedgerow.{_HOMES[name]}"), name)
