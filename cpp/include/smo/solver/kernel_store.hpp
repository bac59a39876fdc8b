// Kernel values by sample, for all the problems on one set of samples: pairs of classes, targets,
// folds, values of C and updates. Any number of threads may fetch from it at once.
//
// The samples are divided into *parts*, usually the classes. What is kept is one sample's row of
// values against one part, so a pair of classes finds the rows within each class where another pair
// left them. Between updates samples leave their columns as *holes*, which new ones fill.
//
// A value is the same whenever it is computed, so what the store holds affects only the time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "smo/dual/gram.hpp"
#include "smo/solver/row_pages.hpp"

namespace smo {

class KernelStore {
public:
    /// Makes K[:, subset] ready.
    template <class T>
    using Source = std::function<std::unique_ptr<Columns<T>>(Indices subset, ThreadPool& pool)>;

    /// Whether samples will come and go.
    enum class Life : std::uint8_t { fixed, changing };

    /// Of samples 0 to count - 1, some of which may be in no part. Up to `users` fetch at once.
    KernelStore(Index count, std::vector<std::vector<Index>> parts, Index budget_bytes, Index users,
                Life life = Life::fixed)
        : parts_(parts.size()), part_of_(count, none), column_of_(count), budget_(budget_bytes) {
        Index page_bytes = 1;
        Index all_bytes = 0;
        for (Index p = 0; p < std::ssize(parts_); ++p) {
            Part& part = parts_[p];
            part.samples = std::move(parts[p]);
            part.room =
                row_stride(width(p) + (life == Life::changing ? width(p) / spare_part + 1 : 0));
            for (Index column = 0; column < width(p); ++column)
                seat(part.samples[column], p, column);
            page_bytes = std::max(page_bytes, 2 * row_bytes<double>(p));
            all_bytes += count * row_bytes<double>(p);
        }
        pages_ = std::make_unique<RowPages>(page_bytes, budget_, all_bytes, life == Life::changing);
        greatest_fetch_ = std::clamp<Index>(budget_ / page_bytes / users, 1, long_fetch);
    }

    [[nodiscard]] bool has(Index sample) const {
        return sample >= 0 && sample < std::ssize(part_of_) && part_of_[sample] != none;
    }
    [[nodiscard]] Index part_of(Index sample) const { return part_of_[sample]; }
    [[nodiscard]] Index column_of(Index sample) const { return column_of_[sample]; }
    [[nodiscard]] Index width(Index part) const { return std::ssize(parts_[part].samples); }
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
        auto shelf_of = [&, last = none, found = static_cast<RowPages::Shelf*>(nullptr)](
                            Index sample) mutable -> RowPages::Shelf& {
            if (found == nullptr || last != part_of(sample)) {
                last = part_of(sample);
                found = &shelves_[{last, part, precision_of<T>}];
                found->row_bytes = row_bytes<T>(part);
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
        for (const Precision precision : precisions) {
            for (const Key& key : {Key{one, other, precision}, Key{other, one, precision}}) {
                if (const auto found = shelves_.extract(key)) pages_->release(found.mapped());
            }
        }
    }

    // The rest is for the time between updates, when no one fetches.

    /// Frees the packed samples, which belong to a Gram.
    void drop_columns() {
        for (Part& part : parts_) part.packed = decltype(part.packed)();
    }

    /// Overwrites the rows and columns of these samples.
    void forget(Indices samples) {
        std::vector<std::vector<Index>> holes(parts_.size());
        std::vector<Index> leaving;
        for (const Index sample : samples) {
            if (!has(sample)) continue;
            const Index part = std::exchange(part_of_[sample], none);
            parts_[part].samples[column_of_[sample]] = none;
            parts_[part].holes.push_back(column_of_[sample]);
            holes[part].push_back(column_of_[sample]);
            leaving.push_back(sample);
        }
        if (leaving.empty()) return;
        std::ranges::sort(leaving);
        for (auto& [key, shelf] : shelves_) {
            for (const Index sample : leaving) shelf.slots.erase(sample);
            const Index size = value_bytes(std::get<Precision>(key));
            const Indices columns = holes[std::get<1>(key)];
            RowPages::for_each_row(
                shelf, [&, bytes = shelf.row_bytes](Index sample, std::byte* row) {
                    if (!has(sample) && std::ranges::binary_search(leaving, sample))
                        std::fill_n(row, bytes, std::byte{0});
                    for (const Index column : columns)
                        std::fill_n(row + column * size, size, std::byte{0});
                });
        }
    }

    /// Makes these the parts, and gives the rows that are kept their values against the new
    /// samples. Returns false if a sample has changed its part, or the rows have no room.
    bool regroup(const Gram& gram, const std::vector<std::vector<Index>>& parts, ThreadPool& pool) {
        if (parts.size() != parts_.size() || gram.size() < std::ssize(part_of_)) return false;
        part_of_.resize(gram.size(), none);
        column_of_.resize(gram.size());
        std::vector<std::vector<Index>> arriving(parts.size());
        std::vector<Index> leaving = index_range(0, gram.size());
        for (Index p = 0; p < std::ssize(parts); ++p) {
            if (std::ssize(parts[p]) > parts_[p].room) return false;
            for (const Index sample : parts[p]) {
                if (has(sample) && part_of_[sample] != p) return false;
                if (!has(sample)) arriving[p].push_back(sample);
                leaving[sample] = none;
            }
        }
        forget(leaving);
        for (Index p = 0; p < std::ssize(parts); ++p) {
            Part& part = parts_[p];
            for (const Index sample : arriving[p]) {
                if (part.holes.empty()) {
                    part.holes.push_back(width(p));
                    part.samples.push_back(none);
                }
                part.samples[part.holes.back()] = sample;
                seat(sample, p, part.holes.back());
                part.holes.pop_back();
            }
        }
        pool.run(std::ssize(parts),
                 gram.traits().concurrent ? gram.accumulate_cost(gram.size(), 64) : 0,
                 [&](Index p) {
                     extend<float>(gram, p, arriving[p], pool);
                     extend<double>(gram, p, arriving[p], pool);
                 });
        return true;
    }

    /// The sum of the sizes of all the values, for tests.
    [[nodiscard]] double total() const {
        double sum = 0;
        for (const auto& [key, shelf] : shelves_) {
            const bool is_narrow = std::get<Precision>(key) == Precision::float32;
            const Index size = width(std::get<1>(key));
            RowPages::for_each_row(shelf, [&](Index /*sample*/, const std::byte* row) {
                for (Index j = 0; j < size; ++j) {
                    sum += std::abs(is_narrow ? reinterpret_cast<const float*>(row)[j]
                                              : reinterpret_cast<const double*>(row)[j]);
                }
            });
        }
        return sum;
    }

private:
    static constexpr Index none = -1;
    /// More rows at once are no faster to compute.
    static constexpr Index long_fetch = 384;
    /// A part that may grow has spare room for its width divided by this.
    static constexpr Index spare_part = 16;

    struct Part {
        std::vector<Index> samples;  // By column; none in a hole.
        std::vector<Index> holes;
        Index room = 0;  // For columns.
        std::mutex packing;
        std::tuple<std::unique_ptr<Columns<float>>, std::unique_ptr<Columns<double>>> packed;
    };

    /// The part of the rows' samples, that of the columns, and the precision.
    using Key = std::tuple<Index, Index, Precision>;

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

    void seat(Index sample, Index part, Index column) {
        part_of_[sample] = part;
        column_of_[sample] = column;
    }

    /// The excess keeps rows whose length is a power of two out of each other's cache sets.
    template <class T>
    [[nodiscard]] Index row_bytes(Index part) const {
        return (parts_[part].room + simd::padding) * Index{sizeof(T)};
    }

    /// A part's samples, packed once for all. Another of them stands in for each hole.
    template <class T>
    const Columns<T>& columns(Index number, const Source<T>& source, ThreadPool& pool) {
        Part& part = parts_[number];
        const std::scoped_lock lock(part.packing);
        auto& packed = std::get<std::unique_ptr<Columns<T>>>(part.packed);
        if (!packed) {
            std::vector<Index> samples = part.samples;
            std::ranges::replace(samples, none, std::ranges::max(samples));
            packed = source(samples, pool);
        }
        return *packed;
    }

    /// Clears what a fresh row has beside the values against the part's samples.
    template <class T>
    void blank(T* row, Index part) const {
        for (const Index column : parts_[part].holes) row[column] = 0;
        std::fill(row + width(part), row + row_stride(width(part)), T{0});
    }

    template <class T>
    void extend(const Gram& gram, Index part, Indices arriving, ThreadPool& pool) const {
        std::vector<Index> samples;
        std::vector<T*> rows;
        for (const auto& [key, shelf] : shelves_) {
            if (std::get<1>(key) != part || std::get<Precision>(key) != precision_of<T>) continue;
            for (const auto& [sample, slot] : shelf.slots) {
                samples.push_back(sample);
                rows.push_back(reinterpret_cast<T*>(slot.row));
            }
        }
        if (arriving.empty() || samples.empty()) return;
        const auto fresh = gram.columns<T>(arriving, pool);
        const RowBuffer<T> values(long_fetch, row_stride(std::ssize(arriving)));
        for (Index first = 0; first < std::ssize(samples); first += long_fetch) {
            const Index count = std::min(long_fetch, std::ssize(samples) - first);
            fresh->rows(Indices(samples).subspan(first, count), values.rows(), pool);
            for (Index r = 0; r < count; ++r) {
                for (Index j = 0; j < std::ssize(arriving); ++j)
                    rows[first + r][column_of_[arriving[j]]] = values[r][j];
            }
        }
    }

    std::vector<Part> parts_;
    std::vector<Index> part_of_;    // By sample.
    std::vector<Index> column_of_;  // By sample.
    Index budget_;
    Index greatest_fetch_ = 1;

    mutable std::mutex mutex_;  // For these two.
    std::map<Key, RowPages::Shelf> shelves_;
    std::unique_ptr<RowPages> pages_;
};

}  // namespace smo
