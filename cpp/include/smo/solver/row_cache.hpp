// Rows of K[subset, subset], kept within a budget. The least recently used row makes way.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <span>
#include <utility>

#include <vector>

#include "smo/dual/gram.hpp"

namespace smo {

/// totals += sum_r steps[r] * rows[r]. Threads take strips of the totals.
template <class T>
void add_rows(std::span<double> totals, std::span<const T* const> rows, const double* steps,
              ThreadPool& pool) {
    constexpr Index strip = 1024;
    constexpr Cost read_cost = 4 * sizeof(T);
    const Index size = std::ssize(totals);
    const Cost cost = read_cost * static_cast<double>(size * std::ssize(rows));
    pool.run(ceil_div(size, strip), cost, [&](Index s) {
        std::vector<const T*> parts(rows.begin(), rows.end());
        for (const T*& part : parts) part += s * strip;
        simd::loops<T>().add_rows(steps, parts.data(), std::ssize(parts), &totals[s * strip],
                                  std::min(strip, size - s * strip));
    });
}

/// The memory of one row cache at a time. It outlives them because fresh pages are slow.
class CacheMemory {
public:
    explicit CacheMemory(Index budget_bytes) : budget_(budget_bytes) {}

    [[nodiscard]] Index budget() const { return budget_; }

    /// Room for `count` values, valid until the next call.
    template <class T>
    T* take(Index count) {
        // Untouched pages cost nothing, so grow in strides and seldom.
        const Index bytes = count * Index{sizeof(T)};
        if (bytes > size_) size_ = std::max(bytes, std::min(budget_, 4 * bytes));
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
    /// Sets out[r] to the row of samples[r].
    using Source = std::function<void(Indices samples, T* const* out)>;

    /// It takes the memory over, and has room for all rows or for at least four.
    RowCache(std::vector<Index> subset, Source source, CacheMemory& memory, ThreadPool& pool)
        : subset_(std::move(subset)),
          source_(std::move(source)),
          pool_(pool),
          stride_(stride_for(std::ssize(subset_))),
          capacity_(std::min(std::ssize(subset_),
                             std::max(least_rows, memory.budget() / (stride_ * Index{sizeof(T)})))),
          values_(memory.take<T>(capacity_ * stride_)),
          slot_of_(subset_.size(), none) {}

    /// The excess keeps rows whose length is a power of two out of each other's cache sets.
    static Index stride_for(Index size) { return row_stride(size) + simd::padding; }

    [[nodiscard]] const std::vector<Index>& subset() const { return subset_; }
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
        if (!samples_.empty()) source_(samples_, targets_.data());
    }

    /// The row stays valid while one other is asked for, or one fetch is made.
    const T* row(Index position) {
        if (!holds(position)) fetch({&position, 1});
        return use(slot_of_[position]);
    }

    /// Calls visit(n, the rows of positions[n], positions[n + 1], ...) until all have been seen,
    /// computing missing rows in large batches.
    template <class Visit>
    void for_each_batch(Indices positions, const Visit& visit) {
        std::vector<const T*> rows;
        for (Index first = 0; first < std::ssize(positions); first += greatest_fetch()) {
            const Indices some =
                positions.subspan(first, std::min(greatest_fetch(), std::ssize(positions) - first));
            fetch(some);
            rows.clear();
            for (const Index position : some) rows.push_back(row(position));
            visit(first, std::span(rows));
        }
    }

    /// totals += sum_n steps[n] * row(positions[n]).
    void add_to(std::span<double> totals, Indices positions, std::span<const double> steps) {
        for_each_batch(positions, [&](Index first, std::span<const T*> rows) {
            add_rows<T>(totals, rows, &steps[first], pool_);
        });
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
    Source source_;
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
