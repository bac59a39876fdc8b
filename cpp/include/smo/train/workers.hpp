// Divides the threads and the cache among the problems of one fit.
//
// Each worker takes the next problem that is left. Threads beyond the workers, and workers that
// find no problem left, help with the kernel values of the problems under way. A worker has memory
// of its own for working sets, and all share one store of whole rows. Problems plan as if two of
// them shared the cache, however many really do, so the threads affect no result.
#pragma once

#include <algorithm>
#include <atomic>
#include <limits>
#include <optional>
#include <vector>

#include "smo/solver/cached_gram.hpp"
#include "smo/train/examples.hpp"

namespace smo {

class Workers {
public:
    /// For that many problems: the pairs of the examples' classes, or several on all their rows.
    /// Beside a `borrowed` store, the parameters' cache is all for working sets. Otherwise they
    /// make a store of their own, if it pays.
    Workers(const Gram& gram, const Examples& examples, const Parameters& parameters,
            ThreadPool& pool, Index problems, KernelStore* borrowed)
        : examples_(examples),
          pool_(pool),
          samples_(gram.size()),
          largest_(examples.pair_sizes().greatest) {
        const Tuning& tuning = parameters.tuning;
        const Index cache = parameters.cache_bytes();
        const bool keeps_apart = examples.classes() > 2 && !pairs_gain_from_sharing(gram, tuning);
        const bool shares_rows =
            (problems > 1 && !keeps_apart) || parameters.probability || borrowed != nullptr;
        const bool makes_store =
            borrowed == nullptr && suits_store(gram, tuning) &&
            (shares_rows || largest_ > tuning.small_block) &&
            likely_rows_fit(whole_share(cache), examples.pair_sizes().least, gram, tuning);
        const bool has_one_store = (makes_store && !keeps_apart) || borrowed != nullptr;
        const Index count = count_workers(gram, tuning, cache, problems, has_one_store);
        const Index block_bytes =
            makes_store ? bytes_beside_store(gram, tuning, cache, count) : cache;
        if (makes_store && keeps_apart) {
            pair_bytes_ = (cache - block_bytes) / count;
        } else if (makes_store) {
            store_.emplace(samples_, examples.parts(), cache - block_bytes, count);
        }

        Index plan = cache;
        Index row_plan = borrowed != nullptr ? borrowed->budget() : 0;
        if (makes_store && problems > 1 && examples.classes() == 1) {  // All keep the same rows.
            row_plan = whole_share(cache);
            plan -= row_plan;
        }
        // The plan bounds the size of a working set, and a whole block must lose no row.
        const Index memory = gram.traits().has_whole_blocks() ? std::numeric_limits<Index>::max()
                                                              : block_bytes / count;
        for (Index w = 0; w < count; ++w) {
            workspaces_.push_back({CacheMemory(memory), problems > 1 ? plan / 2 : plan,
                                   store_ ? &*store_ : borrowed, shares_rows, row_plan});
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
                // The others' problems may be long, and Ctrl-C can arrive through a kernel too.
                pool_.monitor().cancel(std::current_exception());
                next = count;
                throw;
            }
        });
    }

    /// Calls solve() with the workspace made ready for that pair, and frees what only it needed.
    template <class Solve>
    void with_pair(ClassPair pair, Workspace& workspace, const Solve& solve) {
        std::optional<KernelStore> own;
        if (pair_bytes_) {
            workspace.store = &own.emplace(
                samples_, std::vector<std::vector<Index>>{examples_.rows(pair)}, *pair_bytes_, 1);
        }
        solve();
        if (store_ && examples_.classes() > 2) store_->drop(pair.first, pair.second);
    }

private:
    /// Sharing halves the values, but takes fresh memory and splits the batches. Sparse rows come
    /// one at a time, and pay most for each part that they meet.
    static bool pairs_gain_from_sharing(const Gram& gram, const Tuning& tuning) {
        const Gram::Traits& traits = gram.traits();
        return traits.value_cost > tuning.least_shared_value &&
               (traits.shares_loads || !traits.has_float);
    }

    /// For working sets: what the store cannot use, and enough for small problems to be one block.
    [[nodiscard]] Index bytes_beside_store(const Gram& gram, const Tuning& tuning, Index cache,
                                           Index workers) const {
        const Index side = RowCache<float>::stride_for(std::min(largest_, tuning.small_block));
        const Index value = value_bytes(best_precision(gram));
        const Index width =
            examples_.count() + examples_.classes() * RowCache<float>::stride_for(1);
        const Index all_rows = examples_.count() * width * Index{sizeof(double)};
        return std::max({cache - whole_share(cache), cache - all_rows - all_rows / 4,
                         std::min(workers * side * side * value, cache / 2)});
    }

    /// One for each thread, unless the cache is too small even for the rows that a problem has in
    /// use at a time.
    [[nodiscard]] Index count_workers(const Gram& gram, const Tuning& tuning, Index cache,
                                      Index problems, bool has_store) const {
        if (!gram.traits().concurrent) return 1;
        // Cheap rows span only a working set, and those within a class are shared.
        Index columns = has_store ? ceil_div(largest_, 2) : largest_;
        if (!has_expensive_rows(gram, tuning))
            columns = std::min(largest_, usual_block(gram, tuning));
        const Index rows =
            gram.traits().has_whole_blocks() ? columns : std::min(largest_, tuning.likely_rows / 2);
        const Index bytes = rows * columns * Index{sizeof(float)};
        const Index affordable = std::max<Index>(2, cache / std::max<Index>(1, bytes));
        return std::min({Index{pool_.threads()}, problems, affordable});
    }

    const Examples& examples_;
    ThreadPool& pool_;
    Index samples_;
    Index largest_;  // The most rows in a problem.
    std::optional<KernelStore> store_;
    std::optional<Index> pair_bytes_;  // If each pair has a store of its own instead.
    std::vector<Workspace> workspaces_;
};

}  // namespace smo
