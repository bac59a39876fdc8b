// Where to start a problem whose sums are not zero, such as nu-SVC's.
//
// Such a problem cannot start with no support vectors, and any that start in the wrong place cost
// their kernel values twice. So a random part of it is solved roughly, and each group's sum goes to
// the variables whose errors that solution leaves worst.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "smo/solver/solve.hpp"

namespace smo {

/// Coefficients near the solution, which may not be quite feasible; zeros for a small problem. The
/// targets must be zero, and the boxes of a group of one sign.
inline std::vector<double> first_guess(const Problem& problem, const Gram& gram,
                                       Precision precision, SolverOptions options,
                                       CacheMemory& memory, ThreadPool& pool) {
    constexpr Index least_size = 3000;
    constexpr double share = 0.125;
    constexpr double rough_share = 0.003;  // Of the part's first gap.
    const Variables& all = problem.variables;
    std::vector<double> guess(all.size());
    if (all.size() < least_size) return guess;

    Problem closed = problem;
    const auto is_member = [&](Index k) { return uniform(scramble(all.size()) + k) < share; };
    closed.close_boxes(all.where([&](Index k) { return !is_member(k); }));
    if (closed.sums[0] == 0) return guess;
    closed.variables.error.resize(all.size());
    const std::vector<Index> members = all.where(is_member);
    const Problem part{closed.variables.subset(members), gather(problem.target, members),
                       closed.sums};
    ErrorCache cache(part, gram, pool);
    cache.set_precision(precision);
    cache.move_to(first_guess(part, gram, precision, options, memory, pool));
    options.tolerance = rough_share * gap_of(cache.variables().extremes());
    if (!(options.tolerance > 0)) return guess;
    solve(cache, options, memory);

    const Variables solved = cache.variables().subset(cache.variables().support());
    std::vector<double> errors(all.size());
    gram.accumulate(solved.sample, solved.coefficient, all.sample, errors, precision, pool);
    for (const int group : groups) {
        std::vector<Index> order = index_range(all.begin(group), all.end(group));
        const double sign = problem.sums[group] > 0 ? 1 : -1;
        std::ranges::sort(order, {}, [&](Index k) { return sign * errors[k]; });
        double left = std::abs(problem.sums[group]);
        for (auto k = order.begin(); k != order.end() && left > 0; ++k) {
            guess[*k] = sign * std::min(left, all.upper[*k] - all.lower[*k]);
            left -= std::abs(guess[*k]);
        }
    }
    return guess;
}

}  // namespace smo
