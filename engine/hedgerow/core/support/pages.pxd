# The table of `pages.h`.

from libcpp.vector cimport vector


cdef extern from "pages.h" nogil:
    cdef cppclass Pages[T]:
        void reset(size_t width, const T& blank, size_t page_bytes) except +
        int width()
        bint is_blank()
        const T* row(size_t index)
        T* edit(size_t index) except +
        void copy_row(size_t source, size_t target) except +
        void insert_columns(size_t at, size_t count) except +
        void widen(size_t width) except +
        void keep(const vector[int]& rows) except +
        void read(const vector[int]& rows, T* cells)
        void write(const vector[int]& rows, const T* cells) except +
        size_t nbytes()
