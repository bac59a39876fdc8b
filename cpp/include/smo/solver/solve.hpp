// Runs a solver until the KKT gap, certified in float64, is within the tolerance.
//
// The first run may use float32 kernel values. If its result does not survive certification, later
// runs go on from there in float64, until it does or until they stop getting closer.
//
// Where the problem's own scale is below 1 the tolerance tightens with it. That can turn an easy
// problem into one that takes hours, so the work beyond what was asked for is rationed.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "smo/solver/block_solver.hpp"
#include "smo/solver/budget.hpp"
#include "smo/solver/coordinate_descent.hpp"
#include "smo/solver/platt.hpp"
#include "smo/solver/sketch_search.hpp"

namespace smo {

enum class Solver : std::uint8_t { block, platt };

struct SolverOptions {
    Solver solver = Solver::block;
    double tolerance = 1e-3;
    double surplus = 1;    ///< Below 1: go on to this share of the tolerance, if float64 can.
    Index max_steps = -1;  ///< Negative for no limit.
    Indices focus = {};    ///< Variables that the block solver takes alone first, rising.
    /// If not, the errors are taken at their word, and the report proves nothing.
    bool certifies = true;
};

struct Report : Certificate {
    Status status = Status::converged;
    /// Whether the tolerance holds as it was asked for, but the work ran out before the tighter
    /// one that the problem's small scale calls for.
    bool is_coarse = false;
    Index steps = 0;
    ShortCuts short_cuts = {};
};

namespace detail {

/// If the only free variables are a rounding of the sums away from a bound, puts them there. They
/// would otherwise pin the bias to one end of its interval, and which end would be chance.
inline void settle_at_bounds(ErrorCache& cache) {
    Variables& all = cache.variables();
    const std::vector<Index> support = all.support();
    double total = 0;
    for (const Index k : support) total += std::abs(all.coefficient[k]);
    // An outlier's coefficient matters however small it is.
    double typical = 0;
    for (const Index k : support)
        typical += std::abs(all.coefficient[k]) / total * cache.gram().magnitudes()[all.sample[k]];
    const std::vector<Index> free = all.free();
    const auto nearest = [&](Index k) {
        return 2 * all.coefficient[k] > all.lower[k] + all.upper[k] ? all.upper[k] : all.lower[k];
    };
    // Each step rounds the sums a little, and there are some for each support vector.
    const double rounding = 0x1p-50 * total * std::sqrt(static_cast<double>(support.size()));
    const auto is_there = [&](Index k) {
        return std::abs(all.coefficient[k] - nearest(k)) <= rounding &&
               cache.gram().magnitudes()[all.sample[k]] <= 8 * typical;
    };
    if (free.empty() || !std::ranges::all_of(free, is_there)) return;
    std::vector<double> settled = all.coefficient;
    for (const Index k : free) settled[k] = nearest(k);
    cache.assign(all, std::move(settled));
}

/// Calls action(a block solver of the cache's precision).
template <class Action>
void with_block_solver(ErrorCache& cache, Budget& budget, const Action& action) {
    if (cache.precision() == Precision::float64) {
        action(BlockSolver<double>(cache, budget));
    } else {
        budget.note(ShortCut::float32);
        action(BlockSolver<float>(cache, budget));
    }
}

/// One run of a solver towards `target`, and the truth about where it ended.
inline Certificate run_once(ErrorCache& cache, const SolverOptions& options, Budget& budget,
                            double target) {
    if (options.solver == Solver::platt) {
        PlattSolver(cache, budget).run(target);
    } else {
        for (bool goes_on = true; goes_on;) {
            if (SketchSearch::suits(cache, target))
                SketchSearch(cache, budget).run(target, options.focus);
            with_block_solver(cache, budget, [&](auto&& solver) {
                solver.run(target, options.focus);
                goes_on = solver.has_outgrown_its_rows();
            });
        }
    }
    settle_at_bounds(cache);
    Certifier certifier(cache.problem(), cache.gram(), cache.tuning(), cache.pool());
    if (cache.is_abandoned()) return certifier.estimate();
    if (!options.certifies) return {gap_of(cache.variables().extremes())};
    if (cache.precision() == Precision::float32) certifier.refine_objective(options.tolerance);
    return certifier.certify(target);
}

/// Leaves room for what certification will correct.
inline constexpr double safety = 0.95;

/// Runs the solver until the gap is what the problem's scale calls for, or it gets no closer.
inline Report pursue(ErrorCache& cache, const SolverOptions& options, Budget& budget,
                     double target) {
    constexpr double greatest_cut = 1e-3;  // For one run, while the margin is still uncertain.
    constexpr int most_idle_runs = 3;
    const Problem& problem = cache.problem();
    const bool by_margin = problem.scaled_by_margin;
    // A margin not seen above a gap this small has vanished.
    const double least_margin = by_margin ? 1e-8 * gap_of(problem.variables.extremes()) : 0;
    double best_gap = infinity;
    for (int runs = 1, idle_runs = 0;; ++runs) {
        const Certificate certificate = run_once(cache, options, budget, target);
        if (!certificate.is_complete) return {certificate, Status::time_limit};
        const double scale = by_margin ? problem.margin() : problem.scale;
        const Tolerances tolerances(options.tolerance, options.surplus, scale, by_margin);
        if (certificate.proves(tolerances.wished)) return {certificate};

        const double gap = certificate.gap;
        if (cache.precision() == Precision::float64) {
            idle_runs = gap < best_gap / 2 ? 0 : idle_runs + 1;
            best_gap = std::min(best_gap, gap);
        }
        const double least_gap = scale <= gap ? least_margin : 0;
        if (budget.is_spent() || idle_runs == most_idle_runs || gap < least_gap) {
            const Status status = tolerances.verdict(certificate, budget.reason());
            return {certificate, status,
                    status == Status::converged && budget.reason() == Status::work_limit &&
                        !certificate.proves(tolerances.own)};
        }
        target = std::max({safety * (tolerances.wished - certificate.doubt) / (1 + idle_runs),
                           greatest_cut * std::min(gap, target), safety * least_gap});
        cache.set_precision(next_precision(cache.precision(), runs, budget.short_cuts()));
    }
}

/// What may be spent on a gap below the tolerance that was asked for.
inline Cost extra_work(const ErrorCache& cache) {
    const Tuning& tuning = cache.tuning();
    const Index size = cache.problem().variables.size();
    const Index samples = cache.problem().shares_samples ? size / 2 : size;
    return tuning.extra_work + tuning.extra_work_a_variable * static_cast<double>(size) +
           tuning.extra_passes * cache.gram().accumulate_cost(samples, samples);
}

}  // namespace detail

/// Solves cache.problem() in place, from the point that it holds.
inline Report solve(ErrorCache& cache, const SolverOptions& options) {
    const Problem& problem = cache.problem();
    const Tolerances first(options.tolerance, options.surplus, problem.scale,
                           problem.scaled_by_margin);
    const double target = detail::safety * first.wished;
    Budget budget(options.max_steps, cache.pool().monitor());

    if (problem.awaits_sums())
        detail::with_block_solver(cache, budget, [&](auto&& solver) { solver.seed(target); });
    const bool may_exceed = first.wished < options.tolerance || problem.scaled_by_margin;
    if (may_exceed) budget.ration(options.tolerance, detail::extra_work(cache));
    if (options.solver == Solver::block && CoordinateDescent::suits(cache))
        CoordinateDescent(cache, budget).run(target);

    Report report = detail::pursue(cache, options, budget, target);
    // The tolerance that was asked for is owed whatever it costs.
    const auto is_owed = [&] {
        return report.status == Status::work_limit && !report.proves(options.tolerance);
    };
    const auto reach_what_was_asked = [&] {
        budget.lift_ration();
        detail::run_once(cache, options, budget, options.tolerance / 2);
    };
    if (is_owed()) {  // The ration began too early, when only an active set had come so far.
        reach_what_was_asked();
        budget.ration(options.tolerance, detail::extra_work(cache));
        report = detail::pursue(cache, options, budget, target);
    }
    if (is_owed()) {  // The gap does not fall steadily, and was up again when the work ran out.
        reach_what_was_asked();
        budget.exhaust_ration();
        report = detail::pursue(cache, options, budget, target);
    }
    report.steps = budget.steps();
    report.short_cuts = budget.short_cuts();
    return report;
}

}  // namespace smo
