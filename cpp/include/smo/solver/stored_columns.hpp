// K[:, subset] as a KernelStore serves it: copied out as rows, or added up where it lies.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "smo/solver/kernel_store.hpp"
#include "smo/solver/row_cache.hpp"

namespace smo {

template <class T>
class StoredColumns final : public Columns<T> {
public:
    /// The store must have every sample of the subset, and every row that is asked for. `source`
    /// computes what the store lacks.
    StoredColumns(KernelStore& store, Indices subset, KernelStore::Source<T> source)
        : store_(store), source_(std::move(source)), size_(std::ssize(subset)) {
        const StoreLayout& layout = store.layout();
        columns_.reserve(size_);
        for (const Index sample : subset) {
            if (!layout.has(sample)) refuse("there is no sample ", sample);
            columns_.push_back(layout.column_of(sample));
        }
        for (Index begin = 0, end = 0; begin < size_; begin = end) {
            const Index part = layout.part_of(subset[begin]);
            while (end < size_ && layout.part_of(subset[end]) == part) ++end;
            auto share = std::ranges::find(shares_, part, &Share::part);
            if (share == shares_.end()) share = shares_.insert(share, Share{part});
            cut_into_runs(begin, end, share->runs);
        }
    }

    void rows(Indices samples, T* const* out, ThreadPool& pool) const override {
        rows_as(samples, out, pool);
    }

    /// The same in a type that may be wider.
    template <class Out>
    void rows_as(Indices samples, Out* const* out, ThreadPool& pool) const {
        constexpr Cost gather_cost = 50;
        for_each_batch(
            samples, pool, [&](const Share& share, Index first, std::span<T* const> rows) {
                const Cost each =
                    gather_cost * static_cast<double>(ceil_div(size_, std::ssize(shares_)));
                pool.run_ranges(std::ssize(rows), each, [&](Index begin, Index end) {
                    Index r = begin;
                    for (; r + streams <= end; r += streams)
                        copy<streams>(share, &rows[r], out + first + r);
                    for (; r < end; ++r) copy<1>(share, &rows[r], out + first + r);
                });
            });
        for (Index r = 0; r < std::ssize(samples); ++r)
            std::fill(out[r] + size_, out[r] + round_up(size_, simd::padding), Out{0});
    }

    /// errors += K[subset, samples] @ steps, summed in float64 and in that order.
    void add_to(std::span<double> errors, Indices samples, std::span<const double> steps,
                ThreadPool& pool) const {
        std::vector<std::vector<double>> totals;
        totals.reserve(shares_.size());
        for (const Share& share : shares_) totals.emplace_back(store_.layout().width(share.part));
        for_each_batch(samples, pool,
                       [&](const Share& share, Index first, std::span<T* const> rows) {
                           add_rows<T>(totals[&share - shares_.data()], rows, &steps[first], pool);
                       });
        for (Index s = 0; s < std::ssize(shares_); ++s) {
            for (const Run& run : shares_[s].runs) {
                for (Index j = run.begin; j < run.end; ++j) errors[j] += totals[s][columns_[j]];
            }
        }
    }

    /// Has the store compute these rows now, in large batches.
    void prefetch(Indices samples, ThreadPool& pool) const {
        for_each_batch(samples, pool, [](const Share&, Index, std::span<T* const>) {});
    }

private:
    /// Rows gathered side by side, so that their waits for memory overlap.
    static constexpr Index streams = 4;

    /// A stretch of the subset.
    struct Run {
        Index begin;
        Index end;
        bool is_contiguous;  ///< In the store too.
    };

    /// What one part has of the subset.
    struct Share {
        Index part;
        std::vector<Run> runs = {};
    };

    void cut_into_runs(Index begin, Index end, std::vector<Run>& runs) const {
        constexpr Index worth_a_copy = 48;
        Index scattered = begin;
        for (Index first = begin, last = begin; first < end; first = last) {
            while (last < end && columns_[last] - columns_[first] == last - first) ++last;
            if (last - first < worth_a_copy) continue;
            if (scattered < first) runs.push_back({scattered, first, false});
            runs.push_back({first, last, true});
            scattered = last;
        }
        if (scattered < end) runs.push_back({scattered, end, false});
    }

    template <Index count, class Out>
    void copy(const Share& share, T* const* rows, Out* const* out) const {
        std::array<const T*, count> from;
        std::array<Out*, count> to;
        std::copy_n(rows, count, from.begin());
        std::copy_n(out, count, to.begin());
        for (const Run& run : share.runs) {
            if (run.is_contiguous) {
                for (Index r = 0; r < count; ++r)
                    std::copy_n(from[r] + columns_[run.begin], run.end - run.begin,
                                to[r] + run.begin);
                continue;
            }
            for (Index j = run.begin; j < run.end; ++j) {
                const Index column = columns_[j];
                for (Index r = 0; r < count; ++r) to[r][j] = from[r][column];
            }
        }
    }

    /// Calls visit(a share, n, the rows of samples[n], samples[n + 1], ... against its part).
    template <class Visit>
    void for_each_batch(Indices samples, ThreadPool& pool, const Visit& visit) const {
        const Index count = std::ssize(samples);
        for (const Share& share : shares_) {
            for (Index first = 0; first < count; first += store_.greatest_fetch()) {
                const Index size = std::min(store_.greatest_fetch(), count - first);
                store_.fetch<T>(samples.subspan(first, size), share.part, source_, pool,
                                [&](std::span<T* const> rows) { visit(share, first, rows); });
            }
        }
    }

    KernelStore& store_;
    KernelStore::Source<T> source_;
    Index size_;
    std::vector<Index> columns_;  // In their parts, by position in the subset.
    std::vector<Share> shares_;
};

}  // namespace smo
