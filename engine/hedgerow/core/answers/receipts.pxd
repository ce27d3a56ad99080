from libcpp.string cimport string
from libcpp.vector cimport vector

from hedgerow.core.answers.structs cimport Prediction


cdef vector[Prediction] read_receipt(const string& receipt) except *
