"""Memory to and from numpy arrays, which is how it passes to and from Python."""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.string cimport memcpy

import numpy as np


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
