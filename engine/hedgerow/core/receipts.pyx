"""An answer as bytes, kept until its label comes: a format's number, then each `Prediction`."""

from libc.math cimport fabs
from libc.string cimport memcpy

RECEIPT_FORMAT = b"\x02"
cdef const size_t FIRST_SIZE = 32  # format 1 has each prediction up to its voices
cdef const float LOGARITHM_MAX = 100  # far past any real one


cdef vector[Prediction] read_receipt(const string& receipt) except *:
    """No predictions if the receipt is not sound, since a NaN would poison the mixers."""
    cdef vector[Prediction] served
    cdef size_t label, size = FIRST_SIZE if receipt[0] == 1 else sizeof(Prediction)
    if receipt.size() % size != 1 or not 1 <= receipt[0] <= RECEIPT_FORMAT[0]:
        return served
    served.resize(receipt.size() // size)
    for label in range(served.size()):
        memcpy(&served[label], receipt.data() + 1 + label * size, size)
        if not _are_sound(served[label].estimates) or not _are_sound(served[label].voices):
            return vector[Prediction]()
    # An empty model's answer is one blank prediction, to tell it from no answer.
    served.resize(max(<size_t>1, served.size()))
    return served


cdef bint _are_sound(const float* three) noexcept:
    return fabs(three[0]) + fabs(three[1]) + fabs(three[2]) < 3 * LOGARITHM_MAX
