from hedgerow.core.inputs.structs cimport Zone


cdef inline int offset_at(const Zone* zone, double seconds) noexcept nogil:
    """The zone's offset from UTC at an instant."""
    cdef int middle, low = 0, high = zone.starts.size()
    if zone.offsets.empty():
        return 0
    while low < high:
        middle = (low + high) // 2
        if zone.starts[middle] <= seconds:
            low = middle + 1
        else:
            high = middle
    return zone.offsets[low]


cdef inline double instant_of(const Zone* zone, double local) noexcept nogil:
    """The Unix time at which the zone's clocks show a local time."""
    return local - offset_at(zone, local - offset_at(zone, local))
