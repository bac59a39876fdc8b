// Divides the threads and the cache among the problems of one fit.
//
// Each worker takes the next problem that is left. Threads beyond the workers, and workers that
// find no problem left, help with the kernel values of the problems under way. A worker has memory
// of its own for working sets, and all share one store of whole rows. Nothing here affects a
// result.
#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <optional>
#include <vector>

#include "smo/solver/cached_gram.hpp"
#include "smo/train/examples.hpp"

namespace smo {

class Workers {
public:
    /// For that many problems: the pairs of the examples' classes, or several on all their rows.
    Workers(const Gram& gram, const Examples& examples, const Parameters& parameters,
            ThreadPool& pool, Index problems)
        : examples_(examples), pool_(pool) {
        const Tuning& tuning = parameters.tuning;
        std::vector<Index> sizes;
        for (Index c = 0; c < examples.classes(); ++c)
            sizes.push_back(std::ssize(examples.members(c)));
        std::ranges::sort(sizes, std::greater{});
        largest_ = sizes[0] + (sizes.size() > 1 ? sizes[1] : 0);
        const Index smallest = sizes.back() + (sizes.size() > 1 ? sizes[sizes.size() - 2] : 0);

        const Index cache = parameters.cache_bytes();
        const bool shares_rows = problems > 1;
        const bool has_store = suits_store(gram, tuning) &&
                               (shares_rows || largest_ > tuning.small_block) &&
                               likely_rows_fit(whole_share(cache), smallest, gram, tuning);
        const Index count = count_workers(gram, tuning, cache, problems, has_store);
        Index block_bytes = cache;
        if (has_store) {
            const Index side = RowCache<float>::stride_for(std::min(largest_, tuning.small_block));
            const Index value = gram.traits().has_float ? sizeof(float) : sizeof(double);
            block_bytes =
                std::clamp(count * side * side * value, cache - whole_share(cache), cache / 2);
            store_.emplace(gram.size(), parts(), cache - block_bytes, count);
        }
        for (Index w = 0; w < count; ++w) {
            workspaces_.push_back(
                {CacheMemory(block_bytes / count), store_ ? &*store_ : nullptr, shares_rows});
        }
    }

    /// Calls solve(k, a workspace) for k from 0 to count - 1, on several threads at once.
    template <class Solve>
    void run(Index count, const Solve& solve) {
        const Cost total = 2e4 * static_cast<double>(largest_ * count);
        std::atomic<Index> next = 0;
        pool_.run(std::min(count, std::ssize(workspaces_)), total, [&](Index worker) {
            try {
                for (Index k = next++; k < count; k = next++) solve(k, workspaces_[worker]);
            } catch (...) {
                next = count;
                throw;
            }
        });
    }

    /// No other pair needs the values between these two classes.
    void finish(ClassPair pair) {
        if (store_ && examples_.classes() > 2) store_->drop(pair.first, pair.second);
    }

private:
    /// One for each thread, unless the cache is too small even for the rows that a problem has in
    /// use at a time.
    [[nodiscard]] Index count_workers(const Gram& gram, const Tuning& tuning, Index cache,
                                      Index problems, bool has_store) const {
        if (!gram.traits().concurrent) return 1;
        // Cheap rows span only a working set, and those within a class are shared.
        const Index columns = !has_expensive_rows(gram, tuning)
                                  ? std::min(largest_, tuning.small_block)
                              : has_store ? ceil_div(largest_, 2)
                                          : largest_;
        const Index bytes =
            std::min(largest_, tuning.likely_rows / 2) * columns * Index{sizeof(float)};
        const Index affordable = std::max<Index>(2, cache / std::max<Index>(1, bytes));
        return std::min({Index{pool_.threads()}, problems, affordable});
    }

    /// The classes, unless every problem has all the rows.
    [[nodiscard]] std::vector<std::vector<Index>> parts() const {
        if (examples_.classes() <= 2) return {examples_.rows({0, examples_.classes() - 1})};
        std::vector<std::vector<Index>> classes;
        for (Index c = 0; c < examples_.classes(); ++c) classes.push_back(examples_.members(c));
        return classes;
    }

    const Examples& examples_;
    ThreadPool& pool_;
    Index largest_ = 0;  // The most rows in a problem.
    std::optional<KernelStore> store_;
    std::vector<Workspace> workspaces_;
};

}  // namespace smo
