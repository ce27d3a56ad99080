"""The core's structs as numpy types."""

from hedgerow.core.answers.structs cimport (
    ANSWER_BYTES, BEST, CHOSEN, FOR, KNOWN, TOP, Change, Prediction, Step
)
from hedgerow.core.constants cimport Tally
from hedgerow.core.inputs.structs cimport Kind, Range
from hedgerow.core.model.state cimport Class, Counters
from hedgerow.core.support.bits cimport NONE
from hedgerow.core.trees.structs cimport Node

import numpy as np

cdef double room[64]  # This holds any one struct. Only the types of its views matter.
DTYPES = {
    "change": np.asarray(<Change[:1]><Change*>room).dtype,
    "class": np.asarray(<Class[:1]><Class*>room).dtype,
    "counters": np.asarray(<Counters[:1]><Counters*>room).dtype,
    "kind": np.asarray(<Kind[:1]><Kind*>room).dtype,
    "node": np.asarray(<Node[:1]><Node*>room).dtype,
    "prediction": np.asarray(<Prediction[:1]><Prediction*>room).dtype,
    "range": np.asarray(<Range[:1]><Range*>room).dtype,
    "step": np.asarray(<Step[:1]><Step*>room).dtype,
    "tally": np.asarray(<Tally[:1]><Tally*>room).dtype,
}
globals().update(NONE=<int>NONE, KNOWN=<int>KNOWN, CHOSEN=<int>CHOSEN, BEST=<int>BEST)
globals().update(FOR=<int>FOR, TOP=<int>TOP, ANSWER_BYTES=<int>ANSWER_BYTES)
