// Two-level SMO with shrinking (Joachims, 1999; Wen, Shi, Li, He and Chen, 2018).
//
// Everything here is one move: take a subset of the variables, optimise it with the rest held
// still, and let the rest's errors catch up from the net change in one batch. A *round* does that
// with a working set and the inner solver. *Shrinking* does it with the variables that still
// violate, which become the *active set* of this solver. Seeding does it with a subsample.
//
// Invariant: between moves, every error in the active set is that of its coefficients.
// Cost: a small multiple of (variables x support vectors) kernel values, of which this stores only
// the working set's own rows.
#pragma once

#include <algorithm>
#include <cmath>
#include <type_traits>
#include <vector>

#include "smo/solver/inner_solver.hpp"
#include "smo/solver/seeding.hpp"
#include "smo/solver/set_planner.hpp"

namespace smo {

template <class T>
class BlockSolver {
public:
    BlockSolver(ErrorCache& cache, Budget& budget)
        : cache_(cache),
          budget_(budget),
          inner_(cache, budget),
          plan_values_(std::max(tuning_.least_affordable_set * tuning_.least_affordable_set,
                                cache.kernel().block_plan_bytes() / Index{sizeof(T)})),
          planner_(cache.kernel(), plan_values_) {}

    /// Brings a cold problem near its solution.
    void seed(double target) {
        Seeding(cache_, budget_, [&](Variables& active, double rough) {
            noise_ = NoiseEstimate(cache_.gram(), active);
            descend(active, rough);
        }).run(target);
        noise_ = NoiseEstimate(cache_.gram(), cache_.variables());
    }

    /// Brings the gap down to `target`, or as near as T resolves.
    /// Where only the variables in `focus` are likely to move, they come first.
    void run(double target, Indices focus) {
        Variables& all = cache_.variables();
        budget_.check();
        if (budget_.is_spent()) return;
        // Both short cuts save on rows that would be computed again, which kept ones are not.
        if (cache_.kernel().keeps_rows()) {
            budget_.note(ShortCut::cached_rows);
        } else if (!planner_.takes_whole(all)) {
            if (!focus.empty()) {
                descend_within(all, focus, target);
            } else if (cache_.is_cold()) {
                seed(target);
            }
        }
        descend(all, target);
    }

    /// Whether its cached rows have overflowed. It then stops, since the sketch will do better.
    [[nodiscard]] bool has_outgrown_its_rows() const {
        return std::is_same_v<T, float> && had_rows_ && !cache_.kernel().keeps_rows() &&
               cache_.kernel().has_sketch();
    }

    /// The same for some variables, with the rest held still.
    void descend(Variables& active, double target) {
        const bool may_shrink = tuning_.allows(ShortCut::shrinking) &&
                                active.size() > tuning_.least_to_shrink &&
                                !planner_.takes_whole(active);
        Stagnation stagnation;
        std::vector<Index> previous;
        while (true) {
            const PerGroup<Extremes> extremes = active.extremes();
            const double gap = gap_of(extremes);
            budget_.report(gap);
            stuck_ = stuck_ || stagnation.is_stuck(active, gap);
            if (gap <= goal(target, 1) || budget_.is_spent() || stuck_ || has_outgrown_its_rows())
                return;

            const std::vector<Index> violating =
                may_shrink ? candidates(active, extremes) : std::vector<Index>{};
            if (may_shrink && 2 * std::ssize(violating) < active.size()) {
                budget_.note(ShortCut::shrinking);
                descend_within(active, violating, target);
                previous.clear();
            } else {
                previous = planner_.choose(active, extremes, previous);
                round(active, previous, gap, target);
            }
        }
    }

private:
    static constexpr Cost scan_cost = 800;  // For each variable of the active set, each round.

    void descend_within(Variables& active, Indices members, double target) {
        Variables part = active.subset(members);
        descend(part, target);
        cache_.absorb(active, members, part);
    }

    void round(Variables& active, Indices members, double gap, double target) {
        constexpr Index usual_movers = 256;     // Beside the free variables.
        constexpr double trusted_share = 1e-4;  // Of the gap at which errors were rounded to T.
        Block<T> block(cache_, active, members, Watch::movable);
        const std::vector<Index> free = block.variables().free();
        const Index most_rows = plan_values_ / block.size();
        // Rows cost less in one batch than as the steps ask for them, if most will be needed.
        if (std::ssize(free) < most_rows && moves_most_)
            block.for_each_row(free, [](Index, const T*) {});

        const bool is_whole = std::ssize(members) == active.size();
        const Cost scans =
            scan_cost * static_cast<double>(active.size()) + cache_.gram().round_cost(block.size());
        const Cost overhead =
            scans + cost_factor<T> * cache_.gram().accumulate_cost(std::ssize(free) + usual_movers,
                                                                   active.size());
        const Cost steps =
            inner_.run(block, {.goal = std::max(0.95 * goal(target, 4), trusted_share * gap),
                               .enough = planner_.round_share(active) * gap,
                               .worthwhile = is_whole ? 2 * scans : scans / 4,
                               .is_whole = is_whole,
                               .allowance = tuning_.steps_per_overhead * overhead,
                               .most_rows = most_rows,
                               .relaxation = planner_.relaxation(block.size())});
        planner_.set_steps_dominate(steps > 2 * overhead);

        const Variables part = block.result();
        const std::vector<double> magnitudes = gather(cache_.gram().magnitudes(), part.sample);
        magnitude_ = std::ranges::min(magnitudes);
        for (const Index m : part.free()) magnitude_ = std::max(magnitude_, magnitudes[m]);
        Index moved = 0;
        Index moved_free = 0;
        for (Index m = 0; m < part.size(); ++m) {
            noise_.follow(part.sample[m], active.coefficient[members[m]], part.coefficient[m]);
            if (active.coefficient[members[m]] == part.coefficient[m]) continue;
            ++moved;
            moved_free += active.is_free(members[m]) ? 1 : 0;
        }
        moves_most_ = 3 * moved_free >= 2 * std::ssize(free);
        const Cost catch_up =
            cache_.kernel().keeps_rows() ? 0 : cache_.gram().accumulate_cost(moved, active.size());
        budget_.count_work(scans + cost_factor<T> * catch_up);
        cache_.absorb(active, members, part);
    }

    [[nodiscard]] double goal(double target, double allowance) const {
        return noise_.goal(target, allowance, magnitude_, precision_of<T>);
    }

    ErrorCache& cache_;
    const Tuning& tuning_ = cache_.tuning();
    Budget& budget_;
    InnerSolver<T> inner_;
    Index plan_values_;
    SetPlanner planner_;
    NoiseEstimate noise_{cache_.gram(), cache_.variables()};
    double magnitude_ = 0;    // The greatest among the last round's free variables.
    bool moves_most_ = true;  // Whether the last round moved most of its free variables.
    bool stuck_ = false;
    bool had_rows_ = cache_.kernel().keeps_rows();
};

}  // namespace smo
