// A table of rows whose copies share memory, a page at a time, until one of them writes.
//
// That makes an immutable copy of a large model cheap enough to take after every change.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <vector>

template <class T>
class Pages {
public:
    // Empty the table. Every row exists from the start, and is blank until it is edited.
    void reset(size_t width, T blank, size_t page_bytes) {
        pages_.clear();
        page_bytes_ = page_bytes;
        width_ = width;
        blank_.assign(std::max<size_t>(1, width), blank);
        stride_ = blank_.size();
        for (shift_ = 0; 2 * page_cells() * sizeof(T) <= page_bytes;) shift_++;
    }

    int width() const { return width_; }

    bool is_blank() const { return pages_.empty(); }

    const T *row(size_t index) const {
        const T *page = page_of(index);
        return page ? page + offset(index) : blank_.data();
    }

    T *edit(size_t index) {
        size_t number = index >> shift_;
        if (number >= pages_.size() || pages_[number].use_count() != 1) own(number);
        // Another thread may have been reading the page until a moment ago.
        std::atomic_thread_fence(std::memory_order_acquire);
        return pages_[number].get() + offset(index);
    }

    void copy_row(size_t source, size_t target) {
        T *cells = edit(target);  // first, since it may move the source too
        std::copy_n(row(source), width_, cells);
    }

    // Add blank columns. Spare ones at the end keep the cost linear when they come one by one.
    void insert_columns(size_t at, size_t count) {
        size_t width = width_ + count;
        if (count && (at < width_ || width > stride_)) {
            Pages old = std::move(*this);
            size_t spare = old.pages_.empty() ? 0 : old.width_ / 4;
            reset(std::max(width, old.width_ + spare), old.blank_[0], old.page_bytes_);
            for (size_t index = 0; index < old.pages_.size() << old.shift_; index++) {
                if (!old.page_of(index)) continue;
                const T *source = old.row(index);
                T *target = edit(index);
                std::copy(source, source + at, target);
                std::copy(source + at, source + old.width_, target + at + count);
                old.release_before(index);
            }
        }
        width_ = width;
    }

    void widen(size_t width) { insert_columns(width_, std::max(width, width_) - width_); }

    // Move the given rows, which are in rising order, to the front, and blank the rest.
    void keep(const std::vector<int> &rows) {
        Pages old = *this;
        pages_.clear();
        for (size_t place = 0; place < rows.size() && !old.pages_.empty(); place++) {
            if (!old.page_of(rows[place])) continue;
            std::copy_n(old.row(rows[place]), width_, edit(place));
            old.release_before(rows[place]);
        }
    }

    void read(const std::vector<int> &rows, T *cells) const {
        for (int index : rows) cells = std::copy_n(row(index), width_, cells);
    }

    void write(const std::vector<int> &rows, const T *cells) {
        for (size_t place = 0; place < rows.size(); place++)
            std::copy_n(cells + place * width_, width_, edit(rows[place]));
    }

    size_t nbytes() const {
        size_t used = pages_.size() - std::count(pages_.begin(), pages_.end(), nullptr);
        return (used * page_cells() + stride_) * sizeof(T) + pages_.size() * sizeof(pages_[0]);
    }

private:
    size_t page_cells() const { return stride_ << shift_; }

    size_t offset(size_t index) const { return (index & ((size_t(1) << shift_) - 1)) * stride_; }

    const T *page_of(size_t index) const {
        return index >> shift_ < pages_.size() ? pages_[index >> shift_].get() : nullptr;
    }

    void own(size_t number) {
        if (number >= pages_.size()) pages_.resize(number + 1);
        std::shared_ptr<T[]> page(new T[page_cells()]);
        if (pages_[number])
            std::copy_n(pages_[number].get(), page_cells(), page.get());
        else
            std::fill_n(page.get(), page_cells(), blank_[0]);
        pages_[number] = std::move(page);
    }

    // While a table is rewritten, this keeps it from being in memory twice.
    void release_before(size_t index) {
        if (index >> shift_ && pages_[(index >> shift_) - 1]) pages_[(index >> shift_) - 1].reset();
    }

    std::vector<std::shared_ptr<T[]>> pages_;
    std::vector<T> blank_ = std::vector<T>(1);
    size_t width_ = 1, stride_ = 1, shift_ = 0, page_bytes_ = 0;
};
