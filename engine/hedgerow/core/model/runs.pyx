"""Tell why rows of one class come in runs: the world stays as it is a while, or they were sorted.

Only in the first case, where labels are autocorrelated, do the latest labels say anything of the
next object. The sign of it is that a row in a run resembles the row before it more than it
resembles an earlier row of its class.
"""

from libc.math cimport fabs

from hedgerow.core.constants cimport Role
from hedgerow.core.inputs.structs cimport Values
from hedgerow.core.model.state cimport Window
from hedgerow.core.model.window cimport is_alive
from hedgerow.core.support.bits cimport NONE, first_member, has
from hedgerow.core.support.elementary cimport ln

cdef const int EARLIER = 12  # rows of the class
cdef const int SEARCHED_ROWS = 1024
cdef const double MARGIN = 0.08  # so that a row with no likeness counts as evidence of a sort
cdef const double EVIDENCE_MIN = -4.0
cdef const double EVIDENCE_MAX = 6.0
cdef const int SETTLED_STRIDE = 8  # at either end, one row in so many is enough to look at
cdef const double UNLIKELY = -10.0  # the logarithm of the chance of a run that shows a sort
cdef const int SORT_ROWS = 50  # for which a sort is assumed to go on


cdef void note_sort(Model* model) noexcept nogil:
    """The first rows of a sort's next run look like any others, so the verdict lasts a while."""
    if _run_looks_sorted(model):
        model.counters.sorted_until = model.counters.learned + SORT_ROWS


cdef inline bint _run_looks_sorted(const Model* model) noexcept nogil:
    """Whether the latest run is one that neither chance nor autocorrelation explains."""
    cdef const Counters* counters = &model.counters
    if counters.run_rows < 2 or counters.run_class == NONE:
        return False
    if counters.autocorrelation > 0 and counters.run_rows < LONG_RUN_ROWS:
        return False
    cdef double before = max(0, model.classes[counters.run_class].rows - counters.run_rows) + 0.5
    cdef double share = min(1.0, before / (max(0, model.window.rows - counters.run_rows) + 1))
    return counters.run_rows * ln(share) < UNLIKELY


cdef void note_run(Model* model) noexcept nogil:
    """Take note of the row in hand, before it enters the window."""
    cdef int label = first_member(model.row.labels.data(), model.row.labels.size())
    cdef Counters* counters = &model.counters
    counters.run_rows = counters.run_rows + 1 if label == counters.run_class else 0
    counters.run_class = label
    cdef bint settled = not EVIDENCE_MIN + 1 < counters.autocorrelation < EVIDENCE_MAX - 1
    if label == NONE or counters.run_rows < 2 or (settled and counters.learned % SETTLED_STRIDE):
        return
    cdef Values latest = NULL, earlier = NULL
    if _find_rows(&model.window, label, &latest, &earlier) > 2:
        counters.autocorrelation += _vote(model, latest, earlier)
        counters.autocorrelation = max(EVIDENCE_MIN, min(EVIDENCE_MAX, counters.autocorrelation))


cdef int _find_rows(
    const Window* window, int label, Values* latest, Values* earlier
) noexcept nogil:
    """Find the class's latest row and an earlier one, and return how many rows they span."""
    cdef int slot = window.end, found = 0, searched = 0
    while slot > window.oldest and found < EARLIER and searched < SEARCHED_ROWS:
        slot -= 1
        if not is_alive(window, slot):
            continue
        searched += 1
        if has(window.labels.row(slot), label):
            earlier[0], found = window.values.row(slot), found + 1
            if found == 1:
                latest[0] = earlier[0]
    return found


cdef double _vote(const Model* model, Values latest, Values earlier) noexcept nogil:
    """From -1 to 1. The feature with the highest vote is left out: it may be the sort's key."""
    cdef double near, far, lead, total = 0, most = 0
    cdef int feature, count = 0
    for feature in range(<int>model.row.values.size()):
        near = fabs(model.row.values[feature] - latest[feature])
        far = fabs(model.row.values[feature] - earlier[feature])
        if not 0 < near + far < 1e300 or model.schema.kinds[feature].idle:
            continue
        if model.schema.kinds[feature].role != Role.PLAIN:  # a file may be in order of time as well
            continue
        if model.schema.kinds[feature].nominal:
            near, far = near > 0, far > 0
        lead = (far - near) / (far + near)
        total, most, count = total + lead, max(most, lead), count + 1
    return ((total - most) / (count - 1) if count > 1 else 0) - MARGIN
