// Sequential Minimal Optimization as published: J. Platt, "Fast Training of Support Vector Machines
// using Sequential Minimal Optimization", 1998. run, examine and take_step are the paper's main
// routine, examineExample and takeStep.
//
// The paper's alpha is |b|, its "non-bound" is our "free", and its E is our error less the
// threshold. Folding the label into b is what removes its s = y1 y2 and its two cases for L and H.
//
// As in the paper, only the errors of free variables follow each step. A bound variable's error is
// evaluated when a sweep reaches it, here for a stretch of the sweep at a time.
#pragma once

#include <algorithm>
#include <cmath>
#include <iterator>
#include <memory>
#include <vector>

#include "smo/base/random.hpp"
#include "smo/solver/block.hpp"
#include "smo/solver/budget.hpp"

namespace smo {

/// For problems with one group: it has one threshold.
class PlattSolver {
public:
    PlattSolver(ErrorCache& cache, Budget& budget)
        : cache_(cache),
          all_(cache.variables()),
          budget_(budget),

          slot_of_(all_.size(), untracked) {}

    void run(double target) {
        // When no error is more than half the target from the threshold, the gap is within it.
        tolerance_ = target / 2;
        threshold_ = all_.threshold(0);
        const double magnitude = std::ranges::max(gather(cache_.gram().magnitudes(), all_.sample));
        Stagnation stagnation;
        while (sweep_all() > 0) {
            track({});
            for (Index sweeps = 0; sweeps < most_free_sweeps && sweep_free() > 0;) ++sweeps;
            catch_up();
            const double gap = gap_of(all_.extremes());
            budget_.report(gap);
            if (gap <= NoiseEstimate(cache_.gram(), all_).at(magnitude, Precision::float64) ||
                stagnation.is_stuck(all_, gap))
                break;
        }
    }

private:
    static constexpr Index untracked = -1;
    static constexpr Index stretch = 2048;
    /// Not in the paper: returns to a full sweep now and then, where stagnation would be noticed.
    static constexpr Index most_free_sweeps = 10000;

    Index sweep_all() {
        Index changed = 0;
        for (Index first = 0; first < all_.size() && !budget_.is_spent(); first += stretch) {
            const std::vector<Index> visited =
                index_range(first, std::min(all_.size(), first + stretch));
            track(visited);
            for (const Index k : visited) changed += examine(k) ? 1 : 0;
        }
        catch_up();
        return changed;
    }

    Index sweep_free() {
        Index changed = 0;
        for (const Index k : std::vector(tracked_)) changed += is_free(k) && examine(k) ? 1 : 0;
        return changed;
    }

    bool examine(Index second) {
        if (budget_.is_spent() || !violates(second)) return false;

        // The free variable with the greatest |E1 - E2|.
        const Extremes& ends = block_->extremes()[0];
        if (ends.low <= ends.high) {
            const double own = block_->error(slot_of_[second]);
            const Index furthest = own - ends.low > ends.high - own ? ends.low_at : ends.high_at;
            if (take_step(tracked_[furthest], second)) return true;
        }
        // Each free variable, and then each variable, from a random start.
        if (any_of(std::ssize(tracked_), [&](Index m) {
                return is_free(tracked_[m]) && take_step(tracked_[m], second);
            })) {
            return true;
        }
        if (any_of(std::ssize(tracked_), [&](Index m) { return take_step(tracked_[m], second); }))
            return true;
        return step_with_untracked(second);
    }

    bool take_step(Index first, Index second) {
        const Index a = slot_of_[first];
        const Index b = slot_of_[second];
        if (!makes_progress(block_->variables(), a, b, block_->error(b) - block_->error(a)))
            return false;
        if (block_->step(a, b) == 0) return false;
        budget_.count_step(block_->step_cost());
        // The paper's b1 and b2 are the thresholds that would make each of the two errors zero.
        const double b1 = error(first);
        const double b2 = error(second);
        threshold_ = (b1 + b2) / 2;
        if (is_free(second)) threshold_ = b2;
        if (is_free(first)) threshold_ = b1;
        return true;
    }

    /// The paper's test for positive progress, made before any kernel value is spent on the pair.
    [[nodiscard]] bool makes_progress(const Variables& variables, Index a, Index b,
                                      double slope) const {
        if (slope > tolerance_ / 2) return variables.can_rise(a) && variables.can_fall(b);
        return slope < -tolerance_ / 2 && variables.can_fall(a) && variables.can_rise(b);
    }

    [[nodiscard]] bool violates(Index k) const {
        const double distance = error(k) - threshold_;
        return (distance < -tolerance_ && block_->variables().can_rise(slot_of_[k])) ||
               (distance > tolerance_ && block_->variables().can_fall(slot_of_[k]));
    }

    /// The end of the last heuristic, which needs every error up to date.
    bool step_with_untracked(Index second) {
        if (std::ssize(tracked_) == all_.size()) return false;
        catch_up();
        return any_of(all_.size(), [&](Index first) {
            const double slope = all_.error[second] - all_.error[first];
            if (slot_of_[first] != untracked || !makes_progress(all_, first, second, slope))
                return false;
            std::vector<Index> wider = tracked_;
            wider.insert(std::ranges::lower_bound(wider, first), first);
            track(wider);
            return take_step(first, second);
        });
    }

    template <class Attempt>
    bool any_of(Index count, const Attempt& attempt) {
        budget_.check();
        const Index start = random_.below(count);
        for (Index k = start; k < start + count; ++k) {
            if (attempt(k < count ? k : k - count)) return true;
        }
        return false;
    }

    [[nodiscard]] double error(Index k) const {
        return block_->error(slot_of_[k]) + block_->shift(0);
    }
    [[nodiscard]] bool is_free(Index k) const { return block_->variables().is_free(slot_of_[k]); }

    /// From now on the errors of the free variables and of `others` follow each step.
    void track(Indices others) {
        catch_up();
        for (const Index k : tracked_) slot_of_[k] = untracked;
        tracked_.clear();
        std::ranges::set_union(all_.free(), others, std::back_inserter(tracked_));
        block_ = std::make_unique<Block<double>>(cache_, all_, tracked_, Watch::free);
        // With one group the block's padding is all at its end, so slots follow the members.
        for (Index m = 0; m < std::ssize(tracked_); ++m) slot_of_[tracked_[m]] = m;
    }

    void catch_up() {
        if (budget_.steps() == steps_caught_up_ || !block_) return;
        cache_.absorb(all_, tracked_, block_->result());
        steps_caught_up_ = budget_.steps();
    }

    ErrorCache& cache_;
    Variables& all_;
    Budget& budget_;

    Random random_{0};
    double tolerance_ = 0;
    double threshold_ = 0;
    std::vector<Index> tracked_;  // Rising.
    std::vector<Index> slot_of_;
    std::unique_ptr<Block<double>> block_;
    Index steps_caught_up_ = -1;
};

}  // namespace smo
