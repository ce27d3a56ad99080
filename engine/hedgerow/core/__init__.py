"""All compiled code. `layout.pxd` says what a model is made of, and `learn.pyx` how it learns."""

from hedgerow.core import memory, restore
from hedgerow.core.criteria import code_length, hypothesis_bits, listbb_choice, merit_of, size_cost
from hedgerow.core.delay import Delay
from hedgerow.core.elementary import exponential, logarithm
from hedgerow.core.frozen import Frozen
from hedgerow.core.geometry import Complexes, covered, separate, widen_star
from hedgerow.core.grow import grow_table
from hedgerow.core.learner import Learner
from hedgerow.core.marks import CONFORMAL_STEP, log_tail
from hedgerow.core.reasons import clues_in, nearest_rows, telling_words
from hedgerow.core.receipts import RECEIPT_FORMAT
from hedgerow.core.records import BEST, CHOSEN, DTYPES, KNOWN, NONE
from hedgerow.core.rows import Rows, raise_first
from hedgerow.core.update import apply_update

__all__ = [
    "BEST",
    "CHOSEN",
    "CONFORMAL_STEP",
    "DTYPES",
    "KNOWN",
    "NONE",
    "RECEIPT_FORMAT",
    "Complexes",
    "Delay",
    "Frozen",
    "Learner",
    "Rows",
    "apply_update",
    "clues_in",
    "code_length",
    "covered",
    "exponential",
    "grow_table",
    "hypothesis_bits",
    "listbb_choice",
    "log_tail",
    "logarithm",
    "memory",
    "merit_of",
    "nearest_rows",
    "raise_first",
    "restore",
    "separate",
    "size_cost",
    "telling_words",
    "widen_star",
]
