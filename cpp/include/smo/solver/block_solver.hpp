// Two-level SMO with shrinking (Joachims, 1999; Wen, Shi, Li, He and Chen, 2018).
//
// Everything here is one move: take a subset of the variables, optimise it with the rest held
// still, and let the rest's errors catch up from the net change in one batch. A *round* does that
// with a working set and the inner solver. *Shrinking* does it with the variables that still
// violate, and this solver. A cold start does it with a random quarter of the samples.
//
// Invariant: between moves, every error in the active set is that of its coefficients.
// Cost: a small multiple of (variables x support vectors) kernel values, of which this stores only
// the working set's own rows.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "smo/solver/bound_prediction.hpp"
#include "smo/solver/inner_solver.hpp"
#include "smo/solver/set_planner.hpp"

namespace smo {

template <class T>
class BlockSolver {
public:
    /// Working sets are sized for a row cache of `plan_bytes`.
    BlockSolver(ErrorCache& cache, Budget& budget, CacheMemory& memory, Index plan_bytes,
                bool shrinking)
        : cache_(cache),
          budget_(budget),
          memory_(memory),
          inner_(cache, budget, plan_bytes),
          plan_values_(std::max(least_plan, plan_bytes / Index{sizeof(T)})),
          planner_(cache.gram(), plan_values_),
          shrinking_(shrinking) {}

    /// Brings the gap down to `target`, or as near as T resolves.
    /// Where only the variables in `focus` are likely to move, they come first.
    void run(double target, Indices focus) {
        Variables& all = cache_.variables();
        budget_.check();
        if (budget_.is_spent()) return;
        // Both short cuts save on rows that would be computed again, which kept ones are not.
        if (!cache_.gram().keeps_rows() && !planner_.takes_whole(all)) {
            if (!focus.empty()) {
                descend_within(all, focus, target);
            } else if (shrinking_ && cache_.is_cold()) {
                seed(all, 1, std::max(target, rough_share * gap_of(all.extremes())));
            }
        }
        descend(all, target);
    }

private:
    /// A round ends at this share of the gap: by then variables outside it matter more.
    static constexpr double round_share = 0.15;
    /// Steps may cost this many times a round's other work before the set is chosen anew.
    static constexpr double steps_per_overhead = 16;
    static constexpr Cost scan_cost = 800;  // For each variable of the active set, each round.

    static constexpr Index least_to_shrink = 700;
    static constexpr Index least_to_seed = 1500;
    static constexpr double seed_share = 0.25;
    static constexpr double rough_share = 0.05;  // Of the first gap: the accuracy of seeds.
    /// However small the cache, a working set has room for a Newton step; rows then get evicted.
    static constexpr Index least_plan = Index{720} * 720;

    void descend(Variables& active, double target) {
        const bool may_shrink =
            shrinking_ && active.size() > least_to_shrink && !planner_.takes_whole(active);
        Stagnation stagnation;
        std::vector<Index> previous;
        while (true) {
            const PerGroup<Extremes> extremes = active.extremes();
            const double gap = gap_of(extremes);
            budget_.report(gap);
            stuck_ = stuck_ || stagnation.is_stuck(active, gap);
            if (gap <= goal(target, 1) || budget_.is_spent() || stuck_) return;

            const std::vector<Index> violating =
                may_shrink ? candidates(active, extremes) : std::vector<Index>{};
            if (may_shrink && 2 * std::ssize(violating) < active.size()) {
                descend_within(active, violating, target);
                previous.clear();
            } else {
                previous = planner_.choose(active, extremes, previous);
                round(active, previous, gap, target);
            }
        }
    }

    void descend_within(Variables& active, Indices members, double target) {
        Variables part = active.subset(members);
        descend(part, target);
        cache_.absorb(active, members, part);
    }

    /// Brings `active`, which holds `share` of the samples, near its solution by way of a
    /// subsample's. Returns how many variables of the subsample went to a bound.
    Index seed(Variables& active, double share, double rough) {
        if (active.size() <= least_to_seed) return 0;
        share *= seed_share;
        const std::vector<Index> members =
            active.where([&](Index k) { return uniform(active.sample[k]) < share; });
        if (members.empty()) return 0;
        Variables part = active.subset(members);
        const Index bound_before = seed(part, share, rough);
        descend(part, rough);
        const Index free = std::ssize(part.free());
        const Index bound = std::ssize(part.where([&](Index m) {
            return !part.is_free(m) && part.coefficient[m] != active.coefficient[members[m]];
        }));
        cache_.absorb(active, members, part);
        if (3 * bound <= 2 * free || budget_.is_spent()) return bound;  // Too few to guess from.

        const BoundPrediction leap(active,
                                   BoundPrediction::foresee(bound_before, bound, 1 / seed_share));
        const std::vector<Index> band = leap.band();
        cache_.assign(active, leap.coefficients());
        descend_within(active, band, 2 * rough);
        return bound;
    }

    void round(Variables& active, Indices members, double gap, double target) {
        constexpr Index usual_movers = 256;     // Beside the free variables.
        constexpr double trusted_share = 1e-4;  // Of the gap at which errors were rounded to T.
        Block<T> block(cache_, active, members, Watch::movable, memory_);
        const std::vector<Index> free = block.variables().free();
        const Index most_rows = plan_values_ / block.size();
        if (std::ssize(free) < most_rows)
            block.for_each_row(free, [](Index, const T*) {});  // In one batch.

        const bool is_whole = std::ssize(members) == active.size();
        const Cost scans = scan_cost * static_cast<double>(active.size());
        const Cost overhead =
            scans + cache_.cost_factor() * cache_.gram().accumulate_cost(
                                               std::ssize(free) + usual_movers, active.size());
        const Cost steps =
            inner_.run(block, {.goal = std::max(0.95 * goal(target, 4), trusted_share * gap),
                               .enough = planner_.takes_whole(active) ? 0 : round_share * gap,
                               .worthwhile = is_whole ? 2 * scans : scans / 4,
                               .is_whole = is_whole,
                               .allowance = steps_per_overhead * overhead,
                               .most_rows = most_rows});
        planner_.set_steps_dominate(steps > 2 * overhead);

        const Variables part = block.result();
        const std::vector<double> magnitudes = gather(cache_.gram().magnitudes(), part.sample);
        magnitude_ = std::ranges::min(magnitudes);
        for (const Index m : part.free()) magnitude_ = std::max(magnitude_, magnitudes[m]);
        cache_.absorb(active, members, part);
    }

    /// The target, less `margin` times the rounding so that it survives certification; but not a
    /// gap so small that the rounding would hide it. A greater margin gives a lower goal.
    [[nodiscard]] double goal(double target, double margin) const {
        const double noise = cache_.resolution(magnitude_, precision_of<T>);
        return std::max(target - margin * noise, (5 - margin / 2) * noise);
    }

    ErrorCache& cache_;
    Budget& budget_;
    CacheMemory& memory_;
    InnerSolver<T> inner_;
    Index plan_values_;
    SetPlanner planner_;
    bool shrinking_;
    double magnitude_ = 0;  // The greatest among the last round's free variables.
    bool stuck_ = false;
};

}  // namespace smo
