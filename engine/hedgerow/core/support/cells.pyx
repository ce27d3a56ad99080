"""Store a table of numbers as its cells that are not zero."""

from libcpp.vector cimport vector

from hedgerow.core.support.arrays cimport address, as_array

import numpy as np

from hedgerow.packing import pack, require, unpack, within


cdef dict dump_cells(const Pages[Number]* table, int rows):
    cdef vector[int] places
    cdef vector[Number] cells
    cdef const Number* numbers
    cdef int row, column, width = table.width()
    if table.is_blank():
        rows = 0
    with nogil:
        for row in range(rows):
            numbers = table.row(row)
            for column in range(width):
                if numbers[column]:
                    places.push_back(row * width + column)
                    cells.push_back(numbers[column])
    code = "f4" if Number is float else "u4"
    return {
        "places": pack(as_array(places.data(), places.size(), np.int32), "i4"),
        "cells": pack(as_array(cells.data(), cells.size(), code), code),
    }


cdef int load_cells(Pages[Number]* table, int rows, stored, double low, double high) except -1:
    """Each number must lie from `low` to `high`."""
    cdef int width = table.width()
    code = "f4" if Number is float else "u4"
    place_array = unpack(stored["places"], "i4", -1).astype(np.int32)
    cell_array = unpack(stored["cells"], code, len(place_array)).astype(code)
    require(within(place_array, 0, rows * width - 1), "a weight lies outside its table")
    require(within(cell_array, low, high), "a weight is out of range")
    cdef const int* places = <int*>address(place_array)
    cdef const Number* cells = <Number*>address(cell_array)
    cdef Py_ssize_t index
    for index in range(len(place_array)):
        table.edit(places[index] // width)[places[index] % width] = cells[index]
    return 0
