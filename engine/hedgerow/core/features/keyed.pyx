"""A bounded table of rows of floats, found by a hash, which is cheap to copy for a view."""

from libcpp.vector cimport vector

from hedgerow.core.support.arrays cimport address
from hedgerow.core.support.bits cimport NONE, mix

import numpy as np

from hedgerow.packing import pack, require, unpack

HEAD = np.dtype([("key", "u8"), ("owner", "u8"), ("time", "f8")])
assert HEAD.itemsize == sizeof(Head)

cdef const size_t PAGE_BYTES = 16 << 10
cdef const int CANDIDATES = 16  # for eviction, of which the oldest goes


cdef int clear_keyed(Keyed* table, int width, float blank) except -1 nogil:
    table.heads.reset(1, Head(0, 0, 0), PAGE_BYTES)
    table.cells.reset(width, blank, PAGE_BYTES)
    table.rows = 0
    return _build_index(table, 64)


cdef int _build_index(Keyed* table, int slots) except -1 nogil:
    cdef int row
    table.index.reset(1, NONE, PAGE_BYTES)
    table.slots = slots
    for row in range(table.rows):
        table.index.edit(_slot(table, table.heads.row(row).key))[0] = row
    return 0


cdef inline int _slot(const Keyed* table, uint64_t key) noexcept nogil:
    """Where the index has a key, or would put it."""
    cdef int slot = _home(table, key), row = table.index.row(slot)[0]
    while row != NONE and table.heads.row(row).key != key:
        slot = (slot + 1) & (table.slots - 1)
        row = table.index.row(slot)[0]
    return slot


cdef inline int _home(const Keyed* table, uint64_t key) noexcept nogil:
    return mix(key, 0) >> 32 & (table.slots - 1)


cdef int find_key(const Keyed* table, uint64_t key) noexcept nogil:
    """Its row, or NONE."""
    return table.index.row(_slot(table, key))[0]


cdef int add_key(Keyed* table, Head head) except -1 nogil:
    """Return a blank row for a new key. In a full table, one with an old time makes room."""
    cdef int turn, row, oldest, row_bytes = BYTES_AROUND_CELLS + 4 * table.cells.width()
    while table.rows >= min(<int>KEYED_ROWS_MAX, KEYED_BYTES_MAX // row_bytes):
        oldest = 0
        for turn in range(CANDIDATES):
            row = (mix(head.key, turn) >> 32) % table.rows
            if not turn or table.heads.row(row).time < table.heads.row(oldest).time:
                oldest = row
        drop_key(table, oldest)
    if 2 * table.rows >= table.slots:
        _build_index(table, 2 * table.slots)
    table.index.edit(_slot(table, head.key))[0] = table.rows
    table.heads.edit(table.rows)[0] = head
    table.rows += 1
    return table.rows - 1


cdef int drop_key(Keyed* table, int row) except -1 nogil:
    """The last row takes its place."""
    cdef int moved, home, mask = table.slots - 1, last = table.rows - 1
    cdef int hole = _slot(table, table.heads.row(row).key), slot = (hole + 1) & mask
    while table.index.row(slot)[0] != NONE:  # Close the gap, or searches would stop at it.
        moved = table.index.row(slot)[0]
        home = _home(table, table.heads.row(moved).key)
        if (slot - home) & mask >= (slot - hole) & mask:
            table.index.edit(hole)[0] = moved
            hole = slot
        slot = (slot + 1) & mask
    table.index.edit(hole)[0] = NONE
    if row != last:
        table.index.edit(_slot(table, table.heads.row(last).key))[0] = row
        table.heads.copy_row(last, row)
        table.cells.copy_row(last, row)
    table.heads.copy_row(table.rows, last)  # The row past the end is blank.
    table.cells.copy_row(table.rows, last)
    table.rows = last
    return 0


cdef size_t keyed_bytes(const Keyed* table) noexcept nogil:
    return table.heads.nbytes() + table.cells.nbytes() + table.index.nbytes()


cdef dict dump_keyed(const Keyed* table):
    cdef vector[int] rows = _first_rows(table.rows)
    heads, cells = np.empty(table.rows, HEAD), np.empty((table.rows, table.cells.width()), "f4")
    table.heads.read(rows, <Head*>address(heads))
    table.cells.read(rows, <float*>address(cells))
    stored = {name: pack(heads[name], HEAD[name].str[1:]) for name in HEAD.names}
    return stored | {"cells": pack(cells, "f4")}


cdef int load_keyed(Keyed* table, stored) except -1:
    """The table is empty, and has its width."""
    heads = np.empty(len(stored["key"]) // 8, HEAD)
    for name in HEAD.names:
        heads[name] = unpack(stored[name], HEAD[name].str[1:], len(heads))
    cells = unpack(stored["cells"], "f4", len(heads), table.cells.width()).astype("f4")
    require(len(np.unique(heads["key"])) == len(heads) <= KEYED_ROWS_MAX, "a key repeats")
    require((heads["time"] < np.inf).all() and not np.isinf(cells).any(), "a history is wild")
    table.rows = len(heads)
    cdef vector[int] rows = _first_rows(table.rows)
    table.heads.write(rows, <Head*>address(heads))
    table.cells.write(rows, <float*>address(cells))
    return _build_index(table, max(64, 2 << len(heads).bit_length()))


cdef vector[int] _first_rows(int count) except *:
    cdef vector[int] rows = vector[int](count)
    cdef int row
    for row in range(count):
        rows[row] = row
    return rows
