// Rows of K[subset, subset], kept within a budget. The least recently used row makes way.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "smo/kernel/gram.hpp"

namespace smo {

/// The memory behind one row cache at a time. It outlives them because fresh pages are slow.
class CacheMemory {
public:
    explicit CacheMemory(Index budget_bytes) : budget_(budget_bytes) {}

    [[nodiscard]] Index budget() const { return budget_; }

    template <class T>
    T* take(Index count) {
        const Index bytes = count * Index{sizeof(T)};
        // Untouched pages cost nothing, so grow in strides and seldom.
        if (bytes > size_) size_ = std::max(bytes, std::min(budget_, 2 * bytes));
        bytes_.reserve(size_);
        return reinterpret_cast<T*>(bytes_.data());
    }

private:
    Index budget_;
    Index size_ = 0;
    Buffer<std::byte> bytes_;
};

/// Rows and columns are both named by their position in the subset.
template <class T>
class RowCache {
public:
    RowCache(const Gram& gram, std::vector<Index> subset, CacheMemory& memory, ThreadPool& pool)
        : subset_(std::move(subset)),
          columns_(gram.columns<T>(subset_, pool)),
          pool_(pool),
          // The extra line keeps rows whose length is a power of two out of each other's cache sets.
          stride_(row_stride(std::ssize(subset_)) + simd::padding),
          capacity_(std::min(std::ssize(subset_),
                             std::max(least_rows, memory.budget() / (stride_ * Index{sizeof(T)})))),
          values_(memory.take<T>(capacity_ * stride_)),
          slot_of_(subset_.size(), none) {}

    [[nodiscard]] bool holds(Index position) const { return slot_of_[position] != none; }

    /// The most rows that one fetch may ask for, leaving the last two used in place.
    [[nodiscard]] Index greatest_fetch() const {
        return capacity_ == std::ssize(subset_) ? capacity_ : capacity_ - 2;
    }

    /// Computes those of the rows that are missing, in one batch.
    void fetch(Indices positions) {
        samples_.clear();
        targets_.clear();
        for (const Index position : positions) {
            if (holds(position)) use(slot_of_[position]);
        }
        for (const Index position : positions) {
            if (holds(position)) continue;
            samples_.push_back(subset_[position]);
            targets_.push_back(use(claim(position)));
        }
        if (!samples_.empty()) columns_->rows(samples_, targets_.data(), pool_);
    }

    /// The row stays valid while one other is asked for, or one fetch is made.
    const T* row(Index position) {
        if (!holds(position)) fetch({&position, 1});
        return use(slot_of_[position]);
    }

private:
    static constexpr Index none = -1;
    static constexpr Index least_rows = 4;

    T* use(Index slot) {
        last_use_[slot] = ++clock_;
        return values_ + slot * stride_;
    }

    Index claim(Index position) {
        Index slot = std::ssize(owner_);
        if (slot < capacity_) {
            owner_.push_back(position);
            last_use_.push_back(0);
        } else {
            // A scan of the slots costs less than the row that will fill one.
            slot = std::ranges::min_element(last_use_) - last_use_.begin();
            slot_of_[std::exchange(owner_[slot], position)] = none;
        }
        return slot_of_[position] = slot;
    }

    std::vector<Index> subset_;
    std::unique_ptr<Columns<T>> columns_;
    ThreadPool& pool_;
    Index stride_;
    Index capacity_;
    T* values_;
    std::vector<Index> slot_of_;   // By position.
    std::vector<Index> owner_;     // By slot.
    std::vector<Index> last_use_;  // By slot.
    Index clock_ = 0;
    std::vector<Index> samples_;  // Scratch for fetch.
    std::vector<T*> targets_;
};

}  // namespace smo
