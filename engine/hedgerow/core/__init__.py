"""All compiled code. `layout.pxd` says what a model is made of, and `learn.pyx` how it learns."""

from hedgerow.core import restore
from hedgerow.core.criteria import code_length, hypothesis_bits, listbb_choice, merit_of, size_cost
from hedgerow.core.delay import Delay
from hedgerow.core.elementary import exponential, logarithm
from hedgerow.core.frozen import Frozen, p_value
from hedgerow.core.geometry import Complexes, covered, separate, widen_star
from hedgerow.core.grow import grow_table
from hedgerow.core.learner import Learner
from hedgerow.core.marks import CONFORMAL_STEP, log_tail
from hedgerow.core.receipts import RECEIPT_FORMAT
from hedgerow.core.records import BEST, CHOSEN, DTYPES, KNOWN, NONE
from hedgerow.core.rows import Rows, raise_first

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
    "code_length",
    "covered",
    "exponential",
    "grow_table",
    "hypothesis_bits",
    "listbb_choice",
    "log_tail",
    "logarithm",
    "merit_of",
    "p_value",
    "raise_first",
    "restore",
    "separate",
    "size_cost",
    "widen_star",
]
