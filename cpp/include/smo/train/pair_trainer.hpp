// What training one pair of classes takes, whether afresh, by folds or from an earlier solution.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "smo/precision/joint_recomputation.hpp"
#include "smo/solver/joint_resettling.hpp"
#include "smo/train/formulations.hpp"

namespace smo {

/// Where a search for the optimum ended, before its errors have been checked.
struct Draft {
    Problem problem;
    Precision precision = Precision::float64;
    Report report = {};
    bool is_final = false;  ///< Whether the report is certified already.
};

/// Drafts are held and checked in groups of at most this many.
inline constexpr Index most_drafts = 16;

/// Recomputes in one pass the errors that certifying each draft would.
inline void check_together(std::span<Draft> drafts, const Gram& gram, const Tuning& tuning,
                           ThreadPool& pool) {
    std::vector<Problem*> open;
    for (Draft& draft : drafts) {
        if (!draft.is_final) open.push_back(&draft.problem);
    }
    if (open.size() > 1) JointRecomputation(open, gram, tuning, pool).run();
}

class PairTrainer {
public:
    /// `workspace` is this trainer's alone while it lives.
    PairTrainer(const Gram& gram, const Gram* sketch, const Examples& examples, ClassPair pair,
                const Parameters& parameters, Workspace& workspace, ThreadPool& pool)
        : pair_(pair),
          formulated_(examples, pair, parameters, gram, pool),
          options_{.solver = parameters.solver,
                   .tolerance = parameters.tolerance,
                   .surplus = surplus(examples, parameters),
                   .max_steps = parameters.max_steps},
          tuning_(tuning_for(parameters, options_)),
          kernel_(gram, sketch, examples.rows(pair), workspace.plan_bytes, workspace, tuning_,
                  pool) {}

    [[nodiscard]] ClassPair pair() const { return pair_; }
    [[nodiscard]] const Formulated& formulated() const { return formulated_; }

    /// A cache at the feasible point nearest to the problem's coefficients, if it has any.
    [[nodiscard]] ErrorCache start(Problem problem) {
        std::vector<double> guess = problem.variables.coefficient;
        ErrorCache cache = at_zero(std::move(problem));
        restart(cache, std::move(guess));
        return cache;
    }

    /// A cache with all coefficients at zero, which need not be feasible.
    [[nodiscard]] ErrorCache at_zero(Problem problem) { return {std::move(problem), kernel_}; }

    void choose_precision(ErrorCache& cache) const {
        cache.set_precision(starting_precision(cache.problem(), cache.gram(), tuning_));
    }

    /// Goes to the feasible point nearest to `guess`, in a box that may have changed. With no guess
    /// at all, the solver finds its own start.
    void restart(ErrorCache& cache, std::vector<double> guess) const {
        choose_precision(cache);
        cache.pool().monitor().checkpoint();
        if (cache.problem().awaits_sums() && guess == cache.variables().coefficient &&
            cache.is_cold())
            return;
        cache.move_to(std::move(guess));
    }

    /// Multiplies C. Where most support vectors are at their bound they will stay there, so all
    /// coefficients grow along; where most are free, they are near their optimum as they are.
    void widen(ErrorCache& cache, double factor) const {
        const Variables& all = cache.variables();
        const Index support = all.size() - std::ranges::count(all.coefficient, 0.0);
        const Index free = std::ssize(all.free());
        cache.scale(factor, support - free > 2 * free ? factor : 1);
        if (!cache.problem().shares_samples) cache.problem().scale *= factor;
        choose_precision(cache);
    }

    /// As restart(), for a cache that holds the optimum of a problem much like its own, in which
    /// the variables in `focus` are likely to move. The result may refer to those.
    HeadStart resettle(ErrorCache& cache, const Focus& focus) const {
        choose_precision(cache);
        if (Resettling::suits(cache, options_)) return Resettling(cache, options_).run(focus);
        restart(cache, cache.variables().coefficient);
        return {.focus = focus.likely};
    }

    /// Whether the folds of this solved problem had better resettle() all at once.
    [[nodiscard]] bool resettles_jointly(const ErrorCache& solved) const {
        return JointResettling::suits(solved, options_);
    }

    [[nodiscard]] std::vector<HeadStart> resettle(std::span<ErrorCache> caches) const {
        return JointResettling(caches, options_).run();
    }

    Report solve(ErrorCache& cache, const HeadStart& start = {}) const {
        return solve(cache, start, options_);
    }

    /// As solve(), but the certificate may be left to check_together() and finish().
    Draft draft(ErrorCache& cache, const HeadStart& start = {}) const {
        SolverOptions options = options_;
        options.certifies = !shares_checks(cache);
        const Report report = solve(cache, start, options);
        return {cache.problem(), cache.precision(), report,
                options.certifies || !report.is_complete};
    }

    /// A cache at the draft's point, which takes its problem over.
    [[nodiscard]] ErrorCache resume(Draft& draft) {
        ErrorCache cache = at_zero({});
        cache.problem() = std::move(draft.problem);
        cache.set_precision(draft.precision);
        return cache;
    }

    /// Certifies the draft that `cache` was resumed from, with more steps if it needs them.
    Report finish(ErrorCache& cache, const Draft& draft) const {
        if (draft.is_final) return draft.report;
        SolverOptions options = options_;
        options.max_steps = 0;
        const HeadStart start{draft.report.steps, draft.report.short_cuts};
        const Report report = solve(cache, start, options);
        if (report.status != Status::step_limit) return report;
        cache.set_precision(next_precision(cache.precision(), 1, draft.report.short_cuts));
        return solve(cache, start);
    }

    /// Solves problems 0 to count - 1 by search(k), which returns a draft, and then calls
    /// take(k, its cache, its certified report). Once that returns false it ends.
    template <class Search, class Take>
    void solve_together(Index count, const Search& search, const Take& take) {
        for (Index first = 0, next = 0; first < count; first = next) {
            std::vector<Draft> drafts;
            do {
                drafts.push_back(search(next++));
            } while (!drafts.back().is_final && next < std::min(count, first + most_drafts));
            check_together(drafts, kernel_.gram(), tuning_, kernel_.pool());
            for (Index k = 0; k < std::ssize(drafts); ++k) {
                ErrorCache cache = resume(drafts[k]);
                const Report report = finish(cache, drafts[k]);
                if (!take(first + k, cache, report)) return;
            }
        }
    }

    [[nodiscard]] Solution conclude(const ErrorCache& cache, const Report& report) const {
        formulated_.require_meaningful(cache.problem(), report);
        Solution solution = formulated_.solution(cache.problem(), report);
        if (!report.is_complete) solution.objective = std::nan("");
        return solution;
    }

private:
    static Report solve(ErrorCache& cache, const HeadStart& start, SolverOptions options) {
        options.focus = start.focus;
        if (options.max_steps > 0)
            options.max_steps = std::max<Index>(0, options.max_steps - start.steps);
        Report report = smo::solve(cache, options);
        report.steps += start.steps;
        report.short_cuts.add(start.short_cuts);
        return report;
    }

    /// Whether several problems like this gain from leaving their certificates to one pass over K.
    [[nodiscard]] bool shares_checks(const ErrorCache& cache) const {
        const Gram::Traits& traits = kernel_.gram().traits();
        return cache.precision() == Precision::float32 && !traits.has_weights() &&
               (traits.value_cost > tuning_.least_symmetric_cost ||
                (traits.concurrent && has_many_free(cache)));
    }

    static double surplus(const Examples& examples, const Parameters& parameters) {
        const bool usual =
            parameters.solver == Solver::block && parameters.tolerance <= Parameters{}.tolerance;
        return usual && examples.count() <= parameters.tuning.few_samples_to_polish
                   ? parameters.tuning.polish
                   : 1;
    }

    static Tuning tuning_for(const Parameters& parameters, const SolverOptions& options) {
        Tuning tuning = parameters.tuning;
        if (!parameters.shrinking) tuning.forbidden.add(ShortCut::shrinking);
        if (options.surplus < 1) tuning.forbidden.add(ShortCut::float32);
        if (options.solver == Solver::platt) {
            for (const ShortCut one :
                 {ShortCut::float32, ShortCut::sketch, ShortCut::cached_rows, ShortCut::seeding})
                tuning.forbidden.add(one);
        }
        return tuning;
    }

    ClassPair pair_;
    Formulated formulated_;
    SolverOptions options_;
    Tuning tuning_;
    CachedGram kernel_;
};

}  // namespace smo
