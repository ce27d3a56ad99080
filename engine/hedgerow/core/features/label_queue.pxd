# Labels that wait for `label_delay` before they count: a heap, with the earliest first.

from libc.stdint cimport uint64_t

from hedgerow.core.support.bits cimport NONE
from hedgerow.core.support.pages cimport Pages


cdef struct Label:
    double time  # of its object
    uint64_t key  # of its entity
    int label  # or NONE, for the count of labelled objects
    int change  # -1 takes it back


cdef struct LabelQueue:
    Pages[Label] heap
    int count


cdef inline int clear_labels(LabelQueue* queue) except -1 nogil:
    queue.heap.reset(1, Label(0, 0, NONE, 0), 16 << 10)
    queue.count = 0
    return 0


cdef inline bint _precedes(const Label* first, const Label* second) noexcept nogil:
    return first.time < second.time or first.time == second.time and first.change > second.change


cdef inline int push_label(LabelQueue* queue, Label label) except -1 nogil:
    cdef int place = queue.count
    queue.count += 1
    while place and _precedes(&label, queue.heap.row((place - 1) // 2)):
        queue.heap.copy_row((place - 1) // 2, place)
        place = (place - 1) // 2
    queue.heap.edit(place)[0] = label
    return 0


cdef inline Label pop_label(LabelQueue* queue) except * nogil:
    queue.count -= 1
    cdef int place = 0, child = 1
    cdef Label first = queue.heap.row(0)[0], last = queue.heap.row(queue.count)[0]
    while child < queue.count:
        if child + 1 < queue.count and _precedes(queue.heap.row(child + 1), queue.heap.row(child)):
            child += 1
        if not _precedes(queue.heap.row(child), &last):
            break
        queue.heap.copy_row(child, place)
        place, child = child, 2 * child + 1
    queue.heap.edit(place)[0] = last
    return first
