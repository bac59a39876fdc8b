// How large each working set is, and which variables stay in it.
//
// A set is all the free variables and some fresh violators, so that a round can settle them for
// good. Where too many are free for that, rounds visit them in turn. Small sets do that fastest,
// because their rows stay in the processor's caches, so they grow only when the visits stop paying.
// A Gram that hands its blocks over whole says itself how large they should be.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "smo/solver/cached_gram.hpp"
#include "smo/solver/halving.hpp"
#include "smo/solver/pair_step.hpp"
#include "smo/solver/working_set.hpp"

namespace smo {

class SetPlanner {
public:
    /// Sets are sized for a row cache of `plan_values` values.
    SetPlanner(const CachedGram& kernel, Index plan_values)
        : kernel_(kernel),
          affordable_(static_cast<Index>(std::sqrt(static_cast<double>(plan_values))) -
                      RowCache<float>::stride_for(1)) {}

    /// Whether to work on everything at once, so that each expensive row is computed once.
    [[nodiscard]] bool takes_whole(const Variables& active) const {
        const Gram& gram = kernel_.gram();
        return (has_expensive_rows(gram, tuning_) || gram.traits().has_whole_blocks()) &&
               active.size() <= std::min(usual_block(gram, tuning_), affordable_);
    }

    /// The share of the gap at which a round has done enough.
    [[nodiscard]] double round_share(const Variables& active) const {
        if (takes_whole(active)) return 0;
        return kernel_.recomputes_expensive_rows() && !steps_dominate_ ? tuning_.short_round_share
                                                                       : tuning_.round_share;
    }

    /// Whether the last set that was chosen holds only some of the free variables.
    [[nodiscard]] bool is_visiting() const { return visit_ < least_room; }

    /// For the last set that was chosen, which has `size` slots.
    [[nodiscard]] Relaxation relaxation(Index size) const {
        if (!tuning_.allows(ShortCut::over_relaxation)) return {};
        const auto slots = static_cast<double>(size);
        // Visits halve the gap in less than a step for each free variable, if they go well.
        if (is_visiting())
            return {tuning_.visit_relaxation, tuning_.over_relaxation, slots / visit_};
        return {1, tuning_.over_relaxation, tuning_.crawl_share * slots};
    }

    /// Whether the last round's steps cost far more than the rest of it.
    void set_steps_dominate(bool dominate) { steps_dominate_ = dominate; }

    /// `previous` is the last working set from this active set, if there was one.
    std::vector<Index> choose(const Variables& active, const PerGroup<Extremes>& extremes,
                              Indices previous) {
        std::vector<Index> kept = active.free();
        const Index free = std::ssize(kept);
        const Sizing sizing = present_sizing();
        visit_ = infinity;
        const Index size = std::min({free + sizing.fresh, sizing.limit, affordable_});
        const auto stretched = static_cast<Index>(sizing.stretch * static_cast<double>(size));
        if (active.size() <= std::min(affordable_, stretched) || takes_whole(active))
            return index_range(0, active.size());

        visit_ = static_cast<double>(size) / static_cast<double>(free);
        if (is_visiting()) {
            count_visit(gap_of(extremes), visit_, previous.empty());
            kept = carried_over(active, previous, size / carried_part);
        }
        const double jitter =
            kernel_.gram().traits().has_weights() ? tuning_.linear_jitter : tuning_.jitter;
        return working_set(active, extremes, kept, size - std::ssize(kept), jitter, ++rounds_);
    }

private:
    struct Sizing {
        Index fresh;     ///< Violators beside the free variables.
        Index limit;     ///< On the size.
        double stretch;  ///< An active set within this many times the size is taken whole.
    };

    /// A set of less than this many times the free variables has no room for fresh ones. It then
    /// carries over only a part of itself.
    static constexpr double least_room = 8.0 / 7;
    static constexpr Index carried_part = 4;

    [[nodiscard]] Sizing present_sizing() const {
        // With rows at hand rounds cost little, but for gathering their blocks.
        if (kernel_.keeps_rows()) return {tuning_.few_violators, tuning_.greatest_set, 4};
        return {steps_dominate_ ? tuning_.few_violators : tuning_.many_violators, limit_, 4.0 / 3};
    }

    void count_visit(double gap, double share, bool is_first) {
        if (is_first) visits_.restart();
        visits_.count(gap, share);
        if (visits_.work() <= tuning_.most_visits) return;
        limit_ = std::min(2 * limit_, tuning_.greatest_set);
        visits_.restart(gap);
    }

    /// At most `count` of the last set's free variables, at random.
    [[nodiscard]] std::vector<Index> carried_over(const Variables& active, Indices previous,
                                                  Index count) const {
        std::vector<Index> kept(previous.begin(), previous.end());
        std::erase_if(kept, [&](Index k) { return !active.is_free(k); });
        Random(rounds_).shuffle(kept);
        kept.resize(std::min(std::ssize(kept), count));
        return kept;
    }

    const CachedGram& kernel_;
    const Tuning& tuning_ = kernel_.tuning();
    Index affordable_;
    Index limit_ = usual_block(kernel_.gram(), tuning_);
    Index rounds_ = 0;
    bool steps_dominate_ = false;
    double visit_ = infinity;  // The last set's size over the number of free variables.
    Halving visits_;
};

}  // namespace smo
