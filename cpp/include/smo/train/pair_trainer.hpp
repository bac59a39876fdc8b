// What training one pair of classes takes, whether afresh, by folds or from an earlier solution.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "smo/solver/cached_gram.hpp"
#include "smo/solver/first_guess.hpp"
#include "smo/train/formulations.hpp"

namespace smo {

class PairTrainer {
public:
    /// `memory` is this trainer's alone while it lives.
    PairTrainer(const Gram& gram, const Examples& examples, ClassPair pair,
                const Parameters& parameters, Workspace& memory, ThreadPool& pool)
        : gram_(gram),
          pair_(pair),
          formulated_(examples, pair, parameters, gram, pool),
          options_{.solver = parameters.solver,
                   .tolerance = parameters.tolerance,
                   .surplus = surplus(gram, parameters),
                   .max_steps = parameters.max_steps,
                   .shrinking = parameters.shrinking,
                   // As if two pairs shared the cache, however many really do.
                   .plan_bytes = parameters.cache_bytes() / (examples.classes() > 2 ? 2 : 1)},
          memory_(memory.blocks),
          pool_(pool) {
        const Index plan = Workspace::whole_share(options_.plan_bytes);
        if (options_.solver == Solver::block &&
            CachedGram::suits(gram, examples.count(pair), plan)) {
            keeping_.emplace(gram, examples.rows(pair), plan, memory.whole_rows);
            options_.plan_bytes -= plan;
        }
        memory.divide(keeping_.has_value());
    }

    PairTrainer(const PairTrainer&) = delete;
    PairTrainer& operator=(const PairTrainer&) = delete;
    ~PairTrainer() { memory_.clear(); }  // Its last block may point into keeping_.

    [[nodiscard]] ClassPair pair() const { return pair_; }
    [[nodiscard]] const Formulated& formulated() const { return formulated_; }

    /// A cache at the feasible point nearest to the problem's coefficients, if it has any.
    [[nodiscard]] ErrorCache start(Problem problem) const {
        std::vector<double> guess = problem.variables.coefficient;
        const bool needs_guess =
            problem.sums[0] != 0 && !problem.shares_samples && problem.variables.support().empty();
        // Its steps would escape the limit, and Platt has no such thing.
        if (needs_guess && options_.solver == Solver::block && options_.max_steps < 0)
            guess = first_guess(problem, gram_, precision(problem), options_, memory_, pool_);
        ErrorCache cache = at_zero(std::move(problem));
        restart(cache, std::move(guess));
        return cache;
    }

    /// A cache with all coefficients at zero, which need not be feasible.
    [[nodiscard]] ErrorCache at_zero(Problem problem) const {
        return {std::move(problem), keeping_ ? *keeping_ : gram_, pool_};
    }

    /// Goes to the feasible point nearest to `guess`, in a box that may have changed.
    void restart(ErrorCache& cache, std::vector<double> guess) const {
        cache.set_precision(precision(cache.problem()));
        pool_.monitor().checkpoint();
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
        cache.set_precision(precision(cache.problem()));
    }

    /// The variables in `focus`, if any, are optimised alone before the rest are looked at.
    Report solve(ErrorCache& cache, Indices focus = {}) const {
        SolverOptions options = options_;
        options.focus = focus;
        return smo::solve(cache, options, memory_);
    }

    [[nodiscard]] Solution conclude(const ErrorCache& cache, const Report& report) const {
        formulated_.require_meaningful(cache.problem(), report);
        Solution solution = formulated_.solution(cache.problem(), report);
        if (cache.is_abandoned()) solution.objective = std::nan("");
        return solution;
    }

private:
    /// On so few samples six more digits cost microseconds, and make fits that are equal in theory
    /// (weights and repeated rows, a kernel by name and as a matrix) equal to the eye as well.
    static double surplus(const Gram& gram, const Parameters& parameters) {
        constexpr Index few_samples = 200;
        const bool usual =
            parameters.solver == Solver::block && parameters.tolerance <= Parameters{}.tolerance;
        return usual && gram.size() <= few_samples ? 1e-6 : 1;
    }

    [[nodiscard]] Precision precision(const Problem& problem) const {
        return options_.surplus < 1 ? Precision::float64
                                    : starting_precision(problem, gram_, options_.solver);
    }

    const Gram& gram_;
    ClassPair pair_;
    Formulated formulated_;
    SolverOptions options_;
    CacheMemory& memory_;
    std::optional<CachedGram> keeping_;
    ThreadPool& pool_;
};

}  // namespace smo
