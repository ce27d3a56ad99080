"""Run the kernels as plain Python, where numpy checks every index that compiled code does not."""

import contextlib
import sys
from unittest import mock

import numpy as np

from hedgerow import bits
from hedgerow.answers.bulk import answer_rows
from hedgerow.gate import enrol_window
from hedgerow.learning import advance
from hedgerow.tree.lanes import FEATURE_LANES, count_at_most, prefetch, summarise
from hedgerow.tree.nodes import route
from hedgerow.window import count_window, move_links


class _Record(np.record):
    """Kernels read fields as attributes, even those named like numpy's own, such as `flags`."""

    def __getattribute__(self, name):
        if name in np.void.__getattribute__(self, "dtype").names:
            return self[name]
        return super().__getattribute__(name)

    def __setattr__(self, name, value):
        self[name] = value

    __getitem__ = np.void.__getitem__


def _with_attributes(value):
    if isinstance(value, np.ndarray) and value.dtype.names:
        return value.view(np.dtype((_Record, value.dtype)))
    return value._make(map(_with_attributes, value)) if hasattr(value, "_make") else value


def _plain(entry):
    def run(*arguments):
        try:
            with np.errstate(all="ignore"):
                return entry.py_func(*map(_with_attributes, arguments))
        except IndexError as error:  # or the snapshot reader would take it for damage that it found
            raise AssertionError(f"an index out of bounds reached {entry.__name__}") from error

    return run


def plain_count_at_most(values, feature, slots, cuts, counts):
    counts[: len(cuts[:16])] = (values[slots, feature, None] <= cuts[:16]).sum(axis=0)


def plain_summarise(values, first, slots, summaries):
    cells = values[slots, first : first + FEATURE_LANES]
    summaries[:, first + FEATURE_LANES - 1] = 0  # the compiled one writes every lane
    summaries[:, first : first + cells.shape[1]] = (
        np.fmin.reduce(cells, initial=np.inf),
        np.fmax.reduce(cells, initial=-np.inf),
        cells.sum(axis=0),
    )


@contextlib.contextmanager
def interpreted():
    stand_ins = {
        its: _plain(its)
        for its in (advance, answer_rows, count_window, enrol_window, move_links, route)
    }
    stand_ins[count_at_most] = plain_count_at_most
    stand_ins[summarise] = plain_summarise
    stand_ins[prefetch] = lambda values, slot, feature: values[slot, feature]
    stand_ins[bits.trailing_zeros] = lambda word: (int(word) & -int(word)).bit_length() - 1
    by_identity = {id(original): stand_in for original, stand_in in stand_ins.items()}
    modules = [module for name, module in sys.modules.items() if name.startswith("hedgerow.")]
    with contextlib.ExitStack() as patches:
        for module in modules:
            for name, value in list(vars(module).items()):
                if id(value) in by_identity:
                    patches.enter_context(mock.patch.object(module, name, by_identity[id(value)]))
        yield
