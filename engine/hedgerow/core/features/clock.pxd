# The time that a stream of objects has reached. It goes by medians, so no wild time moves it.

from libc.math cimport INFINITY
from libcpp.algorithm cimport sort
from libcpp.vector cimport vector


cdef enum:
    CLOCK_TIMES = 15
    SLACK = 86400  # in seconds, by which objects may be out of order
    YEAR = 365 * 86400


cdef struct Clock:
    vector[double] times  # of the latest objects
    double now
    double latest  # the greatest `now` so far
    double horizon  # A time past this is wild.


cdef inline int note_time(Clock* clock, double time) except -1 nogil:
    if clock.times.size() == CLOCK_TIMES:
        clock.times.erase(clock.times.begin())
    clock.times.push_back(time)
    return read_clock(clock)


cdef inline int read_clock(Clock* clock) except -1 nogil:
    cdef double times[CLOCK_TIMES]
    cdef int index, count = clock.times.size()
    clock.now, clock.horizon = -INFINITY, INFINITY
    if count < 3:
        return 0
    for index in range(count):
        times[index] = clock.times[index]
    sort(&times[0], &times[0] + count)
    clock.now = times[(count - 1) // 2]
    if clock.now > clock.latest or clock.now < clock.latest - YEAR:
        clock.latest = clock.now
    if count >= 5:  # The sparser the stream, the further ahead its next object may be.
        clock.horizon = clock.latest + max(<double>SLACK, 16 * (clock.now - times[count // 4]))
    return 0
