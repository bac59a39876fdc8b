// The inner level of the block solver: second-order SMO on one working set, with a Newton step
// whenever the pair steps crawl.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "smo/solver/block.hpp"
#include "smo/solver/effort.hpp"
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
        Cost allowance;   ///< A cost of steps that ends it, so that the set can be chosen anew.
        Index most_rows;  ///< Rows of K that it may use.
    };

    InnerSolver(const ErrorCache& cache, Effort& effort, Index plan_bytes)
        : cache_(cache),
          effort_(effort),
          most_in_newton_(NewtonStep<T>::most_variables(plan_bytes)) {}

    void run(Block<T>& block, const Aim& aim) {
        const Cost step_cost = static_cast<double>(block.size()) * sizeof(T) * 4 + 8000;
        const Cost row_cost = cache_.cost_factor() * cache_.gram().traits().value_cost *
                              static_cast<double>(block.size());
        if (gap_of(block.extremes()) > 2 * marked_gap_) mark(gap_of(block.extremes()));
        for (Cost spent = 0; !effort_.is_spent(); spent += step_cost) {
            const PerGroup<Extremes>& ends = block.extremes();
            const int group = ends[1].gap() > ends[0].gap() ? 1 : 0;
            const double gap = ends[group].gap();
            // Rows are lost with the working set, so each earns it a longer stay.
            const Cost net = spent - 2 * row_cost * static_cast<double>(block.rows_used());
            if (gap <= aim.goal ||
                (gap <= aim.enough && (aim.worthwhile == 0 || net > aim.worthwhile)))
                return;
            if (net > aim.allowance || (block.rows_used() > aim.most_rows && spent > 0)) return;

            if (gap < marked_gap_ / 2) mark(gap);
            const bool crawling = steps_since_mark_ * crawl_share > block.size();
            if (!block.step(ends[group].low_at, block.best_partner(group),
                            crawling ? over_relaxation : 1))
                return;
            effort_.count_step();
            if (++steps_since_mark_ >= next_review_) consider_newton(block, step_cost);
        }
    }

private:
    /// Overshooting each pair's optimum by less than twice still descends, and in a narrow valley
    /// it gets along faster. It starts when halving the gap takes steps for a fifth of the block.
    static constexpr double over_relaxation = 1.6;
    static constexpr Index crawl_share = 5;
    static constexpr Index first_review = 16;

    /// Progress is measured by the steps that it takes to halve the gap.
    void mark(double gap) {
        marked_gap_ = gap;
        steps_since_mark_ = 0;
        next_review_ = first_review;
    }

    /// Takes a Newton step once pair steps have spent about its price without halving the gap.
    void consider_newton(Block<T>& block, Cost step_cost) {
        next_review_ += first_review + steps_since_mark_ / 4;
        std::vector<Index> free = block.variables().free();
        const Index count = std::min(std::ssize(free), most_in_newton_);
        const double steps = static_cast<double>(steps_since_mark_) / patience_;
        if (count < 2 || steps < 2 * static_cast<double>(count) ||
            steps * step_cost < 1.5 * NewtonStep<T>::factor_cost(count)) {
            return;
        }
        if (count < std::ssize(free)) {
            Random(effort_.steps()).shuffle(free);
            free.resize(count);
            std::ranges::sort(free);
        }
        const bool gained = NewtonStep<T>(block, std::move(free), cache_).take();
        patience_ = gained ? 1 : 2 * patience_;
        mark(marked_gap_);
    }

    const ErrorCache& cache_;
    Effort& effort_;
    Index most_in_newton_;
    double marked_gap_ = 0;
    Index steps_since_mark_ = 0;
    Index next_review_ = first_review;
    double patience_ = 1;  // Doubles while Newton steps fail, as they do on an indefinite kernel.
};

}  // namespace smo
