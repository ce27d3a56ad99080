"""All compiled code. `model/state.pxd` says what a model is made of, and `model/learn.pyx` how it
learns.
"""

from hedgerow.core.answers.marks import log_tail
from hedgerow.core.answers.reasons import clues_in, nearest_rows, telling_words
from hedgerow.core.answers.receipts import RECEIPT_FORMAT, write_receipt
from hedgerow.core.answers.sets import CONFORMAL_STEP
from hedgerow.core.features.table import DERIVATIONS, TRAITS
from hedgerow.core.inputs.rows import Rows, raise_first
from hedgerow.core.inputs.schema import NUMBER_ALIAS
from hedgerow.core.model import restore, transplant
from hedgerow.core.model.delay import Delay
from hedgerow.core.model.dtypes import ANSWER_BYTES, BEST, CHOSEN, DTYPES, FOR, KNOWN, NONE, TOP
from hedgerow.core.model.frozen import Frozen
from hedgerow.core.model.learn import row_bytes
from hedgerow.core.model.learner import Learner
from hedgerow.core.model.update import apply_update
from hedgerow.core.support.elementary import exponential, logarithm
from hedgerow.core.trees.criteria import (
    code_length,
    hypothesis_bits,
    listbb_choice,
    merit_of,
    size_cost,
)
from hedgerow.core.trees.geometry import Complexes, covered, separate, widen_star
from hedgerow.core.trees.grow import grow_table
from hedgerow.core.voices.table import ADVISER_TYPES, advisers_for

__all__ = [
    "ADVISER_TYPES",
    "ANSWER_BYTES",
    "BEST",
    "CHOSEN",
    "CONFORMAL_STEP",
    "DERIVATIONS",
    "DTYPES",
    "FOR",
    "KNOWN",
    "NONE",
    "NUMBER_ALIAS",
    "RECEIPT_FORMAT",
    "TOP",
    "TRAITS",
    "Complexes",
    "Delay",
    "Frozen",
    "Learner",
    "Rows",
    "advisers_for",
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
    "merit_of",
    "nearest_rows",
    "raise_first",
    "restore",
    "row_bytes",
    "separate",
    "size_cost",
    "telling_words",
    "transplant",
    "widen_star",
    "write_receipt",
]
