"""What a tree's size says about its error, and the stopping rules that weigh the two.

After Donskoy, "Binary decision tree synthesis: splitting criteria and the algorithm LISTBB".
"""

import math

from hedgerow.jit import kernel
from hedgerow.reports import Bounds
from hedgerow.settings import Stop

_RISK_ODDS = 20  # rule 8's bound fails once in so many samples


@kernel
def code_length(features: int, leaves: int) -> int:
    """The bits that describe a tree's shape and tests: Donskoy's KP."""
    header = 2 * (_bits(_bits(features)) + _bits(_bits(leaves)))
    return header + (leaves - 1) * (_bits(features + 1) + _bits(leaves))


@kernel
def hypothesis_bits(features: int, leaves: int, classes: int) -> float:
    """The code length with a class for each leaf."""
    return code_length(features, leaves) + leaves * math.log2(classes)


@kernel
def size_cost(stop: int, bits: float, errors: int, rows: int, classes: int) -> float:
    """What rule 6 (description length) or 8 (risk) minimises over the sizes of a growing tree."""
    if stop == Stop.RISK:
        slack = bits * math.log(2) + math.log(_RISK_ODDS)
        return errors / max(rows, 1) + math.sqrt(slack / (2 * max(rows, 1)))
    which = math.lgamma(rows + 1.0) - math.lgamma(errors + 1.0) - math.lgamma(rows - errors + 1.0)
    return bits + which / math.log(2) + errors * math.log2(max(classes - 1, 1))


def tree_bounds(
    features: int, leaves: int, fresh_rows: int, fresh_errors: int, margin: float = 0.1
) -> Bounds:
    """The bounds of a two-class tree. Without fresh rows, the three probabilities are 1."""
    evidence = fresh_rows * margin**2
    vc_dimension = (leaves - 1) * (math.log2(features + 1) + math.log2(leaves) + 1)
    return Bounds(
        vc_dimension=max(vc_dimension, 1.0),  # the formula gives 0 for a lone leaf
        description_bits=code_length(features, leaves),
        fresh_rows=fresh_rows,
        fresh_error=fresh_errors / fresh_rows if fresh_rows else 0.0,
        margin=margin,
        chebyshev=min(1.0, leaves / (4 * evidence)) if evidence else 1.0,
        exponential=math.exp(-evidence / leaves),
        hoeffding=math.exp(-2 * evidence),
    )


@kernel
def _bits(count: int) -> int:
    """⌈log₂ count⌉, and 0 for none."""
    bits = 0
    while 1 << bits < count:
        bits += 1
    return bits
