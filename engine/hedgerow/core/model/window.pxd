from libc.stdint cimport int64_t, uint64_t
from libcpp.string cimport string
from libcpp.vector cimport vector

from hedgerow.core.inputs.structs cimport Text, Values
from hedgerow.core.model.row cimport Row
from hedgerow.core.model.state cimport Model, State, Window


cdef inline bint is_alive(const Window* window, int slot) noexcept nogil:
    return window.alive.row(slot >> 6)[0] >> (slot & 63) & 1


cdef inline int64_t serial_at(const Window* window, int slot) noexcept nogil:
    return window.arrivals.row(slot).serial


cdef int init_window(Window* window) except -1 nogil
cdef int list_live_slots(const Window* window, vector[int]* slots) except -1 nogil
cdef int slot_by_rank(const Model* model, int rank) noexcept nogil
cdef bint is_obsolete(const State* state, int slot) noexcept nogil
cdef int read_row(const State* state, int slot, Row* row) except -1 nogil
cdef int slot_of(Model* model, const string& id) noexcept nogil

cdef int append_row(
    Model* model,
    int64_t serial,
    Values values,
    const vector[Text]* texts,
    const uint64_t* labels,
    const string& id,
) except -1 nogil
cdef int fill_slot(
    Model* model,
    int slot,
    Values values,
    const vector[Text]* texts,
    const uint64_t* labels,
    const string& id,
) except -1 nogil
cdef int set_texts(Window* window, int slot, const vector[Text]* texts) except -1 nogil
cdef int recount(Model* model) except -1 nogil
cdef int fit_hashes(Model* model) except -1 nogil
cdef bint holds_hash(const Window* window, uint64_t hashed) noexcept nogil
cdef int remove_row(Model* model, int slot) except -1 nogil
cdef int next_to_evict(Model* model) noexcept nogil
cdef int compact_if_sparse(Model* model) except -1 nogil
