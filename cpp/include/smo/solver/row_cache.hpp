// Rows of K[subset, subset], kept within a budget. The least recently used row makes way.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "smo/dual/gram.hpp"

namespace smo {

/// For planning: about how many rows a problem uses.
inline constexpr Index likely_rows = 1000;
/// A square block of this many rows stays in the last-level cache.
inline constexpr Index small_block = 1536;

/// Rows and columns are both named by their position in the subset.
template <class T>
class RowCache {
public:
    /// `values` has room for `capacity` rows: all of them, or at least four.
    RowCache(const Gram& gram, std::vector<Index> subset, T* values, Index capacity,
             ThreadPool& pool)
        : subset_(std::move(subset)),
          columns_(gram.columns<T>(subset_, pool)),
          pool_(pool),
          stride_(stride_for(std::ssize(subset_))),
          capacity_(capacity),
          values_(values),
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
        if (!samples_.empty()) columns_->rows(samples_, targets_.data(), pool_);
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

    /// totals += sum_n steps[n] * row(positions[n]). Threads take strips of the subset.
    void add_to(std::span<double> totals, Indices positions, std::span<const double> steps) {
        constexpr Index strip = 1024;
        constexpr Cost read_cost = 4 * sizeof(T);
        const Index size = std::ssize(totals);
        for_each_batch(positions, [&](Index first, std::span<const T*> rows) {
            const Cost cost = read_cost * static_cast<double>(size * std::ssize(rows));
            pool_.run(ceil_div(size, strip), cost, [&](Index s) {
                std::vector<const T*> parts(rows.begin(), rows.end());
                for (const T*& part : parts) part += s * strip;
                simd::loops<T>().add_rows(&steps[first], parts.data(), std::ssize(parts),
                                          &totals[s * strip], std::min(strip, size - s * strip));
            });
        });
    }

private:
    static constexpr Index none = -1;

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

/// The memory of one row cache at a time. It outlives them because fresh pages are
/// slow, and keeps the last so that the next round or fold on the same subset finds its rows.
class CacheMemory {
public:
    explicit CacheMemory(Index budget_bytes) : budget_(budget_bytes) {}

    /// Valid until the next call.
    template <class T>
    RowCache<T>& rows_of(const Gram& gram, const std::vector<Index>& subset, ThreadPool& pool) {
        auto* kept = std::get_if<RowCache<T>>(&cache_);
        if (kept != nullptr && gram_ == &gram && kept->subset() == subset) return *kept;
        gram_ = &gram;
        cache_.emplace<std::monostate>();
        const Index size = std::ssize(subset);
        const Index row_bytes = RowCache<T>::stride_for(size) * Index{sizeof(T)};
        const Index capacity = std::min(size, std::max(least_rows, budget_ / row_bytes));
        // Untouched pages cost nothing, so grow in strides and seldom.
        const Index bytes = capacity * row_bytes;
        if (bytes > size_) size_ = std::max(bytes, std::min(budget_, 4 * bytes));
        bytes_.reserve(size_);
        return cache_.emplace<RowCache<T>>(gram, subset, reinterpret_cast<T*>(bytes_.data()),
                                           capacity, pool);
    }

    /// Drops the rows, and the memory too if it is over the new budget.
    void set_budget(Index bytes) {
        clear();
        budget_ = bytes;
        if (size_ <= bytes) return;
        bytes_ = {};
        size_ = 0;
    }

    /// Drops the rows and keeps the memory.
    void clear() { cache_.emplace<std::monostate>(); }

private:
    static constexpr Index least_rows = 4;

    Index budget_;
    const Gram* gram_ = nullptr;
    Index size_ = 0;
    Buffer<std::byte> bytes_;
    std::variant<std::monostate, RowCache<float>, RowCache<double>> cache_;
};

/// One budget for the caches of one problem after another: of working sets, and of whole rows.
class Workspace {
public:
    static constexpr Index whole_share(Index bytes) { return bytes / 4 * 3; }

    explicit Workspace(Index budget_bytes) : budget_(budget_bytes) {}

    void divide(bool keeps_whole_rows) {
        const Index whole = keeps_whole_rows ? whole_share(budget_) : 0;
        whole_rows.set_budget(whole);
        blocks.set_budget(budget_ - whole);
    }

    CacheMemory blocks{0};
    CacheMemory whole_rows{0};

private:
    Index budget_;
};

}  // namespace smo
