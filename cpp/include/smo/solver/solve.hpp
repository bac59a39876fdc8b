// Runs a solver until the KKT gap, certified in float64, is within the tolerance.
//
// The first run may use float32 kernel values. If its result does not survive certification, later
// runs go on from there in float64, until it does or until they stop getting closer.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "smo/solver/block_solver.hpp"
#include "smo/solver/effort.hpp"
#include "smo/solver/platt.hpp"

namespace smo {

enum class Solver : std::uint8_t { block, platt };

struct SolverOptions {
    Solver solver = Solver::block;
    double tolerance = 1e-3;
    Index max_steps = -1;  ///< Negative for no limit.
    bool shrinking = true;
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
        reach += (all.upper[k] - all.lower[k]) * magnitude * magnitude / size;
        largest_target = std::max(largest_target, std::abs(problem.target[k]));
    }
    const double unit = largest_target > 0 ? largest_target : reach;
    const bool fits = unit < float_range && problem.scale > 1 / float_range &&
                      reach * unit_roundoff(Precision::float32) < greatest_rounding * unit;
    return fits ? Precision::float32 : Precision::float64;
}

/// Solves cache.problem() in place, from the point that it holds.
inline Report solve(ErrorCache& cache, const SolverOptions& options, CacheMemory& memory) {
    constexpr double safety = 0.95;        // Leaves room for what certification will correct.
    constexpr double negligible = 1e-5;    // Of the tolerance.
    constexpr double greatest_cut = 1e-3;  // For one run, while the margin is still uncertain.
    constexpr int most_idle_runs = 3;

    const Problem& problem = cache.problem();
    Effort effort(options.max_steps, cache.pool().monitor());
    const auto tolerance_for = [&](double scale) {
        return options.tolerance * std::clamp(scale, 0.0, 1.0);
    };
    double target = safety * tolerance_for(problem.scale);
    double best_gap = infinity;
    for (int idle_runs = 0;; cache.set_precision(Precision::float64)) {
        if (options.solver == Solver::platt) {
            PlattSolver(cache, effort, memory).run(target);
        } else if (cache.precision() == Precision::float32) {
            BlockSolver<float>(cache, effort, memory, options.plan_bytes, options.shrinking)
                .run(target);
        } else {
            BlockSolver<double>(cache, effort, memory, options.plan_bytes, options.shrinking)
                .run(target);
        }

        const auto [gap, doubt] = cache.certify(negligible * target);
        const double tolerance =
            tolerance_for(problem.scaled_by_margin ? problem.margin() : problem.scale);
        Report report{.gap = gap, .doubt = doubt, .steps = effort.steps()};
        if (gap + doubt <= tolerance) return report;

        if (effort.is_spent()) {
            report.status = effort.limit();
            return report;
        }
        if (cache.precision() == Precision::float64) {
            idle_runs = gap < best_gap / 2 ? 0 : idle_runs + 1;
            best_gap = std::min(best_gap, gap);
        }
        if (idle_runs == most_idle_runs) {
            // A tolerance tightened for a small scale is a wish; the promise is the one asked for.
            const double promised = problem.scaled_by_margin ? tolerance : options.tolerance;
            report.status = gap + doubt <= promised ? Status::converged : Status::precision_limit;
            return report;
        }
        target = std::max(safety * (tolerance - doubt) / (1 + idle_runs),
                          greatest_cut * std::min(gap, target));
    }
}

}  // namespace smo
