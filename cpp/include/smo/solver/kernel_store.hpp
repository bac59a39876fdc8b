// Kernel values by sample, for all the problems on one set of samples: pairs of classes, targets,
// folds, values of C and updates. Any number of threads may fetch from it at once.
//
// What is kept is one sample's row of values against one part of a StoreLayout, so a pair of
// classes finds the rows within each class where another pair left them.
//
// A value is the same whenever it is computed, so what the store holds affects only the time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "smo/solver/row_pages.hpp"
#include "smo/solver/store_layout.hpp"

namespace smo {

class KernelStore {
public:
    /// Makes K[:, subset] ready.
    template <class T>
    using Source = std::function<std::unique_ptr<Columns<T>>(Indices subset, ThreadPool& pool)>;

    /// Of samples 0 to count - 1, some of which may be in no part. Up to `users` fetch at once.
    KernelStore(Index count, Parts parts, Index budget_bytes, Index users)
        : KernelStore(StoreLayout(count, std::move(parts)), budget_bytes, users, false) {}

    [[nodiscard]] const StoreLayout& layout() const { return layout_; }
    [[nodiscard]] Index budget() const { return budget_; }
    /// So many rows for each user fit the budget, however they lie in the pages.
    [[nodiscard]] Index greatest_fetch() const { return greatest_fetch_; }

    /// The memory that rows have been given.
    [[nodiscard]] Index bytes() const {
        const std::scoped_lock lock(mutex_);
        return pages_->bytes();
    }

    /// Calls use(the rows of `samples` against a part), which stay in place until it returns. Those
    /// that are missing are computed in one batch. Two threads may compute the same row.
    template <class T, class Use>
    void fetch(Indices samples, Index part, const Source<T>& source, ThreadPool& pool,
               const Use& use) {
        Lease lease(mutex_, std::ssize(samples));
        std::vector<T*> rows(samples.size());
        std::vector<Index> missing;
        std::vector<RowPages::Slot> slots;
        // Neighbours are mostly of one part.
        auto shelf_of = [&, last = StoreLayout::none,
                         found = static_cast<RowPages::Shelf*>(nullptr)](
                            Index sample) mutable -> RowPages::Shelf& {
            if (found == nullptr || last != layout_.part_of(sample)) {
                last = layout_.part_of(sample);
                found = &shelf({last, part, precision_of<T>});
            }
            return *found;
        };
        std::unique_lock lock(mutex_);
        for (Index r = 0; r < std::ssize(samples); ++r) {
            const auto& kept = shelf_of(samples[r]).slots;
            if (const auto found = kept.find(samples[r]); found != kept.end()) {
                rows[r] = reinterpret_cast<T*>(lease.hold(found->second));
            } else {
                missing.push_back(r);
            }
        }
        for (const Index r : missing) {
            slots.push_back(pages_->claim(shelf_of(samples[r]), samples[r]));
            rows[r] = reinterpret_cast<T*>(lease.hold(slots.back()));
        }
        lock.unlock();
        if (!missing.empty()) {
            columns<T>(part, source, pool)
                .rows(gather(samples, missing), gather(rows, missing).data(), pool);
            for (const Index r : missing) blank(rows[r], part);
            const std::scoped_lock publishing(mutex_);
            for (Index m = 0; m < std::ssize(missing); ++m)
                slots[m].page->shelf->slots.emplace(samples[missing[m]], slots[m]);
        }
        use(std::span<T* const>(rows));
    }

    /// Frees the values between two parts, which no one is using or will need again.
    void drop(Index one, Index other) {
        const std::scoped_lock lock(mutex_);
        for (const Key& key : keys_between(one, other)) {
            if (const auto found = shelves_.extract(key)) pages_->release(found.mapped());
        }
    }

    /// Makes the values between two parts the first to make way: all the others will be needed
    /// before them.
    void set_aside(Index one, Index other) {
        const std::scoped_lock lock(mutex_);
        for (const Key& key : keys_between(one, other)) {
            if (const auto found = shelves_.find(key); found != shelves_.end())
                pages_->set_aside(found->second);
        }
    }

    // No one may be fetching during these two.

    /// Until drop_columns(), a part's float32 values come from this, whatever a fetch offers.
    void set_source(Index part, Source<float> source) { packed_[part].source = std::move(source); }

    /// Frees the packed samples, which belong to a Gram.
    void drop_columns() {
        for (Packed& part : packed_) {
            part.columns = decltype(part.columns)();
            part.source = nullptr;
        }
    }

protected:
    /// More rows at once are no faster to compute.
    static constexpr Index long_fetch = 384;

    struct Key {
        Index row_part;
        Index column_part;
        Precision precision;

        auto operator<=>(const Key&) const = default;
    };

    /// If `wipes`, nothing stays of a row that has made way.
    KernelStore(StoreLayout layout, Index budget_bytes, Index users, bool wipes)
        : layout_(std::move(layout)), packed_(layout_.part_count()), budget_(budget_bytes) {
        Index page_bytes = 1;
        Index all_bytes = 0;
        for (Index p = 0; p < layout_.part_count(); ++p) {
            page_bytes = std::max(page_bytes, 2 * row_bytes(p, Precision::float64));
            all_bytes += layout_.count() * row_bytes(p, Precision::float64);
        }
        pages_ = std::make_unique<RowPages>(page_bytes, budget_, all_bytes, wipes);
        greatest_fetch_ = std::clamp<Index>(budget_ / page_bytes / users, 1, long_fetch);
    }

    RowPages::Shelf& shelf(Key key) {
        RowPages::Shelf& found = shelves_[key];
        found.row_bytes = row_bytes(key.column_part, key.precision);
        return found;
    }

    /// Clears what a fresh row has beside the values against the part's samples.
    template <class T>
    void blank(T* row, Index part) const {
        for (const Index column : layout_.holes(part)) row[column] = 0;
        std::fill(row + layout_.width(part), row + row_stride(layout_.width(part)), T{0});
    }

    // NOLINTBEGIN(*-non-private-member-variables-in-classes): a ChangingStore edits the rows.
    StoreLayout layout_;
    std::map<Key, RowPages::Shelf> shelves_;
    std::unique_ptr<RowPages> pages_;
    // NOLINTEND(*-non-private-member-variables-in-classes)

private:
    struct Packed {
        std::mutex packing;
        Source<float> source;
        std::tuple<std::unique_ptr<Columns<float>>, std::unique_ptr<Columns<double>>> columns;
    };

    /// Keeps pages from making way while it lives.
    class Lease {
    public:
        Lease(std::mutex& mutex, Index count) : mutex_(mutex) { pages_.reserve(count); }
        Lease(const Lease&) = delete;
        Lease& operator=(const Lease&) = delete;
        ~Lease() {
            const std::scoped_lock lock(mutex_);
            for (RowPages::Page* page : pages_) --page->leases;
        }

        std::byte* hold(RowPages::Slot slot) {
            ++slot.page->leases;
            slot.page->is_recent = true;
            pages_.push_back(slot.page);
            return slot.row;
        }

    private:
        std::mutex& mutex_;
        std::vector<RowPages::Page*> pages_;
    };

    static std::vector<Key> keys_between(Index one, Index other) {
        std::vector<Key> keys;
        for (const Precision precision : precisions)
            keys.insert(keys.end(), {{one, other, precision}, {other, one, precision}});
        return keys;
    }

    /// The excess keeps rows whose length is a power of two out of each other's cache sets.
    [[nodiscard]] Index row_bytes(Index part, Precision precision) const {
        return (layout_.room(part) + simd::padding) * value_bytes(precision);
    }

    /// A part's samples, packed once for all. Another of them stands in for each hole.
    template <class T>
    const Columns<T>& columns(Index part, const Source<T>& source, ThreadPool& pool) {
        const std::scoped_lock lock(packed_[part].packing);
        auto& packed = std::get<std::unique_ptr<Columns<T>>>(packed_[part].columns);
        if (!packed) {
            std::vector<Index> samples = layout_.samples(part);
            const Index stand_in =
                *std::ranges::find_if(samples, [&](Index i) { return layout_.has(i); });
            std::ranges::replace(samples, StoreLayout::none, stand_in);
            if constexpr (precision_of<T> == Precision::float32) {
                if (packed_[part].source) packed = packed_[part].source(samples, pool);
            }
            if (!packed) packed = source(samples, pool);
        }
        return *packed;
    }

    std::vector<Packed> packed_;  // By part.
    Index budget_;
    Index greatest_fetch_ = 1;
    mutable std::mutex mutex_;  // For the shelves and the pages.
};

}  // namespace smo
