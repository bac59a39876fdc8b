// The inner loop of the block solver: second-order SMO on one working set, with a Newton step
// whenever the pair steps crawl.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "smo/base/random.hpp"
#include "smo/solver/block.hpp"
#include "smo/solver/budget.hpp"
#include "smo/solver/newton.hpp"

namespace smo {

template <class T>
class InnerSolver {
public:
    /// When a round has done enough.
    struct Aim {
        double goal;    ///< A gap that ends it.
        double enough;  ///< A gap that ends it once its steps have cost `worthwhile`.
        Cost worthwhile;
        bool is_whole;    ///< No variable outside can matter more, so rows count against that too.
        Cost allowance;   ///< A cost of steps that ends it, so that the set can be chosen anew.
        Index most_rows;  ///< Rows of K that it may use.
        Relaxation relaxation;
    };

    InnerSolver(const ErrorCache& cache, Budget& budget)
        : cache_(cache),
          budget_(budget),
          most_in_newton_(
              NewtonStep<T>::most_variables(cache.kernel().block_plan_bytes(), tuning_)) {}

    /// Returns what its pair steps cost.
    Cost run(Block<T>& block, const Aim& aim) {
        const Cost step_cost = block.step_cost();
        const Cost row_cost =
            cost_factor<T> * cache_.gram().traits().value_cost * static_cast<double>(block.size());
        schedule_.start_round(gap_of(block.extremes()));
        Cost spent = 0;
        for (; !budget_.is_spent(); spent += step_cost) {
            const PerGroup<Extremes>& ends = block.extremes();
            const int group = ends[1].gap() > ends[0].gap() ? 1 : 0;
            const double gap = ends[group].gap();
            // Rows are lost with the working set, so each earns it a longer stay.
            const Cost net = spent - 2 * row_cost * static_cast<double>(block.rows_used());
            if (gap <= aim.goal) break;
            if (gap <= aim.enough && (aim.is_whole ? net : spent) > aim.worthwhile) break;
            if (net > aim.allowance || (block.rows_used() > aim.most_rows && spent > 0)) break;

            const double relaxation = aim.relaxation.after(schedule_.steps_without_halving());
            if (relaxation > 1) budget_.note(ShortCut::over_relaxation);
            const double gain =
                block.step(ends[group].low_at, block.best_partner(group), relaxation);
            if (gain == 0) break;
            budget_.count_step(step_cost);
            schedule_.count_step(gap, {gain, step_cost});
            thinning_.count_step(gap, {gain, step_cost});
            if (schedule_.wants_review() || thinning_.wants_review())
                consider_newton(block, step_cost);
        }
        return spent;
    }

private:
    /// In pair steps. However cheap it is, they first get two turns for each free variable.
    [[nodiscard]] double price(Index count, Index free, Cost step_cost) const {
        return std::max(2 * static_cast<double>(free),
                        tuning_.newton_patience * NewtonStep<T>::factor_cost(count) / step_cost);
    }

    void consider_newton(Block<T>& block, Cost step_cost) {
        const Index all = block.free_count();
        const Index count = std::min(all, most_in_newton_);
        if (2 * group_size_ > all) group_size_ = tuning_.least_thinning_group;
        if (tuning_.allows(ShortCut::newton_steps) && count >= 2 &&
            schedule_.is_due(price(count, all, step_cost))) {
            budget_.note(ShortCut::newton_steps);
            std::vector<Index> free = block.variables().free();
            Random(budget_.steps()).shuffle(free);
            free.resize(count);
            const Yield yield = newton(block, free, schedule_.pair_rate());
            schedule_.count_newton(yield);
        } else if (tuning_.allows(ShortCut::thinning) && 2 * group_size_ <= count &&
                   thinning_.is_overdue(price(group_size_, all, step_cost))) {
            budget_.note(ShortCut::thinning);
            const Yield yield = thin_out(block, block.variables().free());
            thinning_.count_newton(yield);
        }
    }

    /// Where K has a low rank, at most about that many variables stay free, and any larger group
    /// of them can send the excess to their bounds. Small groups do that far more cheaply than one
    /// step on all: each takes the survivors of the last, and is topped up from those waiting.
    Yield thin_out(Block<T>& block, std::vector<Index> waiting) {
        Random(budget_.steps()).shuffle(waiting);
        Yield total;
        std::vector<Index> group;
        while (!waiting.empty() && !budget_.is_spent()) {
            const Index added = std::min(group_size_ - std::ssize(group), std::ssize(waiting));
            group.insert(group.end(), waiting.end() - added, waiting.end());
            waiting.resize(waiting.size() - added);
            const Yield yield = newton(block, group, 0);
            total = {total.gain + yield.gain, total.cost + yield.cost};
            std::erase_if(group, [&](Index k) { return !block.variables().is_free(k); });
            if (4 * std::ssize(group) > 3 * group_size_) {
                group_size_ *= 2;  // The rank is higher than that.
                break;
            }
        }
        return total;
    }

    Yield newton(Block<T>& block, std::vector<Index> slots, double rival_rate) {
        std::ranges::sort(slots);
        const Yield yield = NewtonStep<T>(block, std::move(slots), cache_).take(rival_rate);
        budget_.count_work(yield.cost);
        budget_.check();
        return yield;
    }

    const ErrorCache& cache_;
    const Tuning& tuning_ = cache_.tuning();
    Budget& budget_;
    Index most_in_newton_;
    NewtonSchedule schedule_;
    NewtonSchedule thinning_;
    Index group_size_ = tuning_.least_thinning_group;
};

}  // namespace smo
