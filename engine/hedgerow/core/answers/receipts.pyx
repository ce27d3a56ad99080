"""An answer as bytes, kept until its label comes: a header, and then each class's part.

A part is followed by a float for each voice. Numbers are little-endian.
"""

from libc.math cimport fabs
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy

from hedgerow.core.answers.record cimport BANDS
from hedgerow.core.answers.structs cimport ESTIMATES
from hedgerow.core.constants cimport VOICES_MAX
from hedgerow.core.support.arrays cimport address


cdef packed struct Header:
    uint8_t format
    uint8_t voice_count
    int32_t numbering


cdef packed struct Part:
    double log_p
    float score
    float estimates[3]
    uint8_t verdict
    uint8_t flags
    uint8_t level_sets
    uint8_t class_sets
    uint8_t band
    uint8_t group


RECEIPT_FORMAT = 3
cdef const float LOGARITHM_MAX = 100  # far past any real one


def write_receipt(predictions, size_t row):
    """From a table of predictions by row and class."""
    if predictions.itemsize != sizeof(Prediction) or row >= <size_t>len(predictions):
        raise IndexError(row)
    cdef size_t classes = predictions.shape[1]
    cdef Header header = Header(RECEIPT_FORMAT, 0, 0)
    cdef const Prediction* its = NULL
    cdef string receipt
    cdef Part part
    if classes:
        its = <Prediction*>address(predictions) + row * classes
        header.voice_count, header.numbering = its.voice_count, its.numbering
    receipt.append(<char*>&header, sizeof(Header))
    for _ in range(classes):
        part.log_p, part.score, part.verdict = its.log_p, its.score, its.verdict
        part.flags, part.level_sets, part.class_sets = its.flags, its.level_sets, its.class_sets
        part.band, part.group = its.band, its.group
        memcpy(part.estimates, its.estimates, sizeof(part.estimates))
        receipt.append(<char*>&part, sizeof(Part))
        receipt.append(<char*>its.voices, header.voice_count * sizeof(float))
        its += 1
    return <bytes>receipt


cdef vector[Prediction] read_receipt(const string& receipt) except *:
    """No predictions if the receipt is malformed, since a NaN would spread through the mixers."""
    cdef vector[Prediction] served
    cdef Header header
    cdef Part part
    if receipt.size() < sizeof(Header):
        return served
    memcpy(&header, receipt.data(), sizeof(Header))
    cdef size_t label, size = sizeof(Part) + header.voice_count * sizeof(float)
    cdef size_t body = receipt.size() - sizeof(Header)
    if header.format != RECEIPT_FORMAT or header.voice_count > VOICES_MAX or body % size:
        return served
    # An empty model's answer is one blank prediction, to tell it from no answer.
    served.resize(max(<size_t>1, body // size))
    cdef const char* start = receipt.data() + sizeof(Header)
    cdef Prediction* its
    for label in range(body // size):
        its = &served[label]
        memcpy(&part, start + label * size, sizeof(Part))
        memcpy(its.voices, start + label * size + sizeof(Part), size - sizeof(Part))
        memcpy(its.estimates, part.estimates, sizeof(part.estimates))
        its.log_p, its.score, its.verdict = part.log_p, part.score, part.verdict
        its.flags, its.level_sets, its.class_sets = part.flags, part.level_sets, part.class_sets
        its.band, its.group = part.band, part.group
        its.voice_count, its.numbering = header.voice_count, header.numbering
        if not (
            0 <= its.score <= 1
            and its.band < BANDS
            and _are_logarithms(its.estimates, ESTIMATES)
            and _are_logarithms(its.voices, VOICES_MAX)
        ):
            return vector[Prediction]()
    return served


cdef bint _are_logarithms(const float* numbers, int count) noexcept:
    cdef float number
    for number in numbers[:count]:
        if not fabs(number) < LOGARITHM_MAX:
            return False
    return True
