// Uninitialised, cache-line-aligned storage for the vector loops.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "smo/base/index.hpp"

namespace smo {

template <class T>
class Buffer {
public:
    Buffer() = default;
    explicit Buffer(Index size) { reserve(size); }
    Buffer(Index size, T value) : Buffer(size) { std::uninitialized_fill_n(data_, size, value); }

    /// Makes room for `size` elements. The contents are lost if the buffer has to grow.
    void reserve(Index size) {
        if (size <= capacity_) return;
        const std::size_t bytes = size * sizeof(T);
        const std::size_t alignment = bytes >= 2 * huge_page ? huge_page : cache_line;
        *this = Buffer();  // Release first, so that both never exist at once.
        // Aligning by hand lets the allocator reuse freed blocks, which aligned new does poorly.
        std::size_t space = bytes + alignment;
        storage_.reset(::operator new(space));
        void* start = storage_.get();
        data_ = static_cast<T*>(std::align(alignment, bytes, start, space));
        capacity_ = size;
#ifdef MADV_HUGEPAGE
        // Faulting in a small page costs more than computing the kernel values that fill it.
        if (alignment == huge_page) madvise(data_, bytes, MADV_HUGEPAGE);
#endif
    }

    [[nodiscard]] T* data() { return data_; }
    [[nodiscard]] const T* data() const { return data_; }
    T& operator[](Index k) { return data_[k]; }
    const T& operator[](Index k) const { return data_[k]; }

private:
    static constexpr std::size_t cache_line = 64;
    static constexpr std::size_t huge_page = std::size_t{2} << 20U;

    struct Release {
        void operator()(void* storage) const { ::operator delete(storage); }
    };

    std::unique_ptr<void, Release> storage_;
    T* data_ = nullptr;
    Index capacity_ = 0;
};

/// Prefetches the first of `count` elements; the hardware prefetcher does the rest.
template <class T>
void prefetch(const T* start, Index count) {
    constexpr Index line = 64 / sizeof(T);
    constexpr Index most_lines = 12;
    for (Index k = 0; k < std::min(count, most_lines * line); k += line) {
        __builtin_prefetch(start + k);
        // Without this GCC finds that the loop has no effect, and drops it.
        asm volatile("");  // NOLINT(portability-no-assembler)
    }
}

/// A row-major table whose rows the vector loops reach through an array of pointers.
template <class T>
class RowBuffer {
public:
    RowBuffer(Index rows, Index stride) : values_(rows * stride), rows_(rows) {
        for (Index r = 0; r < rows; ++r) rows_[r] = values_.data() + r * stride;
    }

    [[nodiscard]] T* const* rows() const { return rows_.data(); }
    T* operator[](Index r) const { return rows_[r]; }

private:
    Buffer<T> values_;
    std::vector<T*> rows_;
};

}  // namespace smo
