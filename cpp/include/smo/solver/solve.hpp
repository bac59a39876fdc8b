// Runs a solver until the KKT gap, certified in float64, is within the tolerance.
//
// The first run may use float32 kernel values. If its result does not survive certification, later
// runs go on from there in float64, until it does or until they stop getting closer.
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

namespace smo {

enum class Solver : std::uint8_t { block, platt };

struct SolverOptions {
    Solver solver = Solver::block;
    double tolerance = 1e-3;
    double surplus = 1;    ///< Below 1: go on to this share of the tolerance, if float64 can.
    Index max_steps = -1;  ///< Negative for no limit.
    bool shrinking = true;
    Indices focus = {};  ///< Variables that the block solver takes alone first, rising.
    /// The cache that working sets are sized for. It is not the memory's own budget, which varies
    /// with the number of threads where the result must not.
    Index plan_bytes = Index{200} << 20U;
};

struct Report {
    Status status = Status::converged;
    double gap = 0;
    double doubt = 0;  ///< The rounding in a float64 error near the threshold.
    Index steps = 0;
};

/// Float32 if it can tell errors apart at all while coefficients range over the box.
inline Precision starting_precision(const Problem& problem, const Gram& gram, Solver solver) {
    constexpr Cost too_small_to_gain = 2e5;
    constexpr double float_range = 1e9;
    constexpr double greatest_rounding = 1e-3;  // From one coefficient, as a share of the targets.
    const Variables& all = problem.variables;
    if (!gram.traits().has_float || solver == Solver::platt) return Precision::float64;
    const auto size = static_cast<double>(all.size());
    if (size * size * gram.traits().value_cost < too_small_to_gain) return Precision::float64;
    double reach = 0;  // Of one coefficient on an error, in the mean.
    double largest_target = 0;
    for (Index k = 0; k < all.size(); ++k) {
        const double magnitude = gram.magnitudes()[all.sample[k]];
        reach += (all.upper[k] - all.lower[k]) * magnitude * magnitude;
        largest_target = std::max(largest_target, std::abs(problem.target[k]));
    }
    reach /= size;
    const double unit = largest_target > 0 ? largest_target : reach;
    const bool fits = unit < float_range && problem.scale > 1 / float_range &&
                      reach * unit_roundoff(Precision::float32) < greatest_rounding * unit;
    return fits ? Precision::float32 : Precision::float64;
}

namespace detail {

/// If the only free variables are a rounding of the sums away from a bound, puts them there. They
/// would otherwise pin the bias to one end of its interval, and which end would be chance.
inline void settle_at_bounds(ErrorCache& cache) {
    Variables& all = cache.variables();
    const std::vector<Index> support = all.support();
    double mass = 0;
    for (const Index k : support) mass += std::abs(all.coefficient[k]);
    // An outlier's coefficient matters however small it is.
    double typical = 0;
    for (const Index k : support)
        typical += std::abs(all.coefficient[k]) / mass * cache.gram().magnitudes()[all.sample[k]];
    const std::vector<Index> free = all.free();
    const auto nearest = [&](Index k) {
        return 2 * all.coefficient[k] > all.lower[k] + all.upper[k] ? all.upper[k] : all.lower[k];
    };
    const auto is_there = [&](Index k) {
        return std::abs(all.coefficient[k] - nearest(k)) <= 0x1p-50 * mass &&
               cache.gram().magnitudes()[all.sample[k]] <= 8 * typical;
    };
    if (free.empty() || !std::ranges::all_of(free, is_there)) return;
    std::vector<double> settled = all.coefficient;
    for (const Index k : free) settled[k] = nearest(k);
    cache.assign(all, std::move(settled));
}

/// One run of a solver towards `target`, and the truth about where it ended.
inline Report run_once(ErrorCache& cache, const SolverOptions& options, CacheMemory& memory,
                       Budget& budget, double target) {
    constexpr double negligible = 1e-5;  // Of the target.
    constexpr double tight_tolerance = 1e-4;
    constexpr Cost trifling_cost = 5e5;
    if (options.solver == Solver::platt) {
        PlattSolver(cache, budget, memory).run(target);
    } else if (cache.precision() == Precision::float64) {
        BlockSolver<double>(cache, budget, memory, options.plan_bytes, options.shrinking)
            .run(target, options.focus);
    } else {
        BlockSolver<float>(cache, budget, memory, options.plan_bytes, options.shrinking)
            .run(target, options.focus);
        // Float32 leaves the objective about six digits. More are had where cheap or asked for.
        cache.refresh_support(options.tolerance < tight_tolerance ? infinity : trifling_cost);
    }
    settle_at_bounds(cache);
    const auto [gap, doubt] = cache.certify(negligible * target);
    return {.gap = gap, .doubt = doubt, .steps = budget.steps()};
}

/// The gaps that matter, at the problem's present point.
struct Tolerances {
    double promised;  ///< What was asked for, in the units of the decision function.
    double own;       ///< Tightened where the problem's own scale is below 1.
    double wished;    ///< That, with the surplus.

    Tolerances(const SolverOptions& options, double scale, bool scaled_by_margin)
        : promised(options.tolerance * (scaled_by_margin ? scale : 1)),
          own(options.tolerance * std::clamp(scale, 0.0, 1.0)),
          wished(options.surplus * own) {}

    /// Of a solver that can or may do no more.
    [[nodiscard]] Status verdict(double gap, const Budget& budget) const {
        if (budget.is_spent()) return gap <= own ? Status::converged : budget.limit();
        return gap <= promised ? Status::converged : Status::precision_limit;
    }
};

}  // namespace detail

/// Solves cache.problem() in place, from the point that it holds.
inline Report solve(ErrorCache& cache, const SolverOptions& options, CacheMemory& memory) {
    constexpr double safety = 0.95;        // Leaves room for what certification will correct.
    constexpr double greatest_cut = 1e-3;  // For one run, while the margin is still uncertain.
    constexpr int most_idle_runs = 3;

    const Problem& problem = cache.problem();
    const bool by_margin = problem.scaled_by_margin;
    // A margin not seen above a gap this small has vanished; looking further could take hours.
    const double least_margin = by_margin ? 1e-8 * gap_of(problem.variables.extremes()) : 0;
    Budget budget(options.max_steps, cache.pool().monitor());
    double target = safety * detail::Tolerances(options, problem.scale, by_margin).wished;
    double best_gap = infinity;
    if (options.solver == Solver::block && CoordinateDescent::suits(cache))
        CoordinateDescent(cache, budget).run(target);
    for (int idle_runs = 0;; cache.set_precision(Precision::float64)) {
        Report report = detail::run_once(cache, options, memory, budget, target);
        if (cache.is_abandoned()) {
            report.status = Status::time_limit;
            return report;
        }
        const double scale = by_margin ? problem.margin() : problem.scale;
        const detail::Tolerances tolerances(options, scale, by_margin);
        if (report.gap + report.doubt <= tolerances.wished) return report;

        if (cache.precision() == Precision::float64) {
            idle_runs = report.gap < best_gap / 2 ? 0 : idle_runs + 1;
            best_gap = std::min(best_gap, report.gap);
        }
        const double least_gap = scale <= report.gap ? least_margin : 0;
        if (budget.is_spent() || idle_runs == most_idle_runs || report.gap < least_gap) {
            report.status = tolerances.verdict(report.gap + report.doubt, budget);
            return report;
        }
        target = std::max({safety * (tolerances.wished - report.doubt) / (1 + idle_runs),
                           greatest_cut * std::min(report.gap, target), safety * least_gap});
    }
}

}  // namespace smo
