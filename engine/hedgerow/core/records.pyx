"""The records of `layout` as numpy arrays, which is how they pass to and from Python."""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.string cimport memcpy

from hedgerow.core cimport layout
from hedgerow.core.layout cimport (
    Change, Class, Counters, Kind, Node, Prediction, Range, Record, Step, Tally
)

import numpy as np

cdef double room[64]  # for any one record; only the types of these views matter
NODE = np.asarray(<Node[:1]><Node*>room).dtype
PREDICTION = np.asarray(<Prediction[:1]><Prediction*>room).dtype
COUNTERS = np.asarray(<Counters[:1]><Counters*>room).dtype
RANGE = np.asarray(<Range[:1]><Range*>room).dtype
CLASS = np.asarray(<Class[:1]><Class*>room).dtype
TALLY = np.asarray(<Tally[:1]><Tally*>room).dtype
CHANGE = np.asarray(<Change[:1]><Change*>room).dtype
STEP = np.asarray(<Step[:1]><Step*>room).dtype
KIND = np.asarray(<Kind[:1]><Kind*>room).dtype
RECORD = np.asarray(<Record[:1]><Record*>room).dtype

NONE, KNOWN, CHOSEN, BEST = layout.NONE, layout.KNOWN, layout.CHOSEN, layout.BEST
DTYPES = {
    "node": NODE,
    "counters": COUNTERS,
    "range": RANGE,
    "class": CLASS,
    "tally": TALLY,
    "change": CHANGE,
    "step": STEP,
    "kind": KIND,
    "record": RECORD,
}


cdef void* address(array) except? NULL:
    """Where a contiguous array's items lie, for as long as the caller holds the array."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    PyBuffer_Release(&view)
    return view.buf


cdef object as_array(const void* items, size_t count, dtype):
    array = np.empty(count, dtype)
    if count:
        memcpy(address(array), items, array.nbytes)
    return array


cdef int copy_from(array, void* items, size_t count, dtype) except -1:
    if array.dtype != dtype or array.size != count:
        raise ValueError(f"expected {count} items of {dtype}")
    if count:
        memcpy(items, address(array), array.nbytes)
    return 0
