// Out-of-fold scores of one pair of classes, for calibrating probabilities.
//
// A fold is the solved problem with the boxes of its held-out variables closed to zero. It starts
// from the full solution and its errors, and the solver keeps the errors of the closed variables up
// to date like any others: those are the scores. The optimum does not depend on the start, so the
// held-out rows have no say in them beyond the tolerance.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "smo/train/formulations.hpp"
#include "smo/train/sigmoid_fit.hpp"

namespace smo {

inline constexpr Index calibration_folds = 5;

/// The fold of each variable, stratified by class. The only sample of a class is never held out.
inline std::vector<Index> assign_folds(const Variables& all, std::uint64_t seed) {
    std::vector<Index> folds(all.size(), -1);
    Random random(seed);
    Index dealt = 0;
    for (const bool positive : {true, false}) {
        std::vector<Index> members =
            all.where([&](Index k) { return (all.upper[k] > 0) == positive; });
        if (members.size() == 1) continue;
        random.shuffle(members);
        for (const Index k : members) folds[k] = dealt++ % calibration_folds;
    }
    return folds;
}

inline void hold_out(ErrorCache& cache, Indices held) {
    Problem& problem = cache.problem();
    Variables& all = problem.variables;
    const auto room = [&](Index begin, Index end) {
        double sum = 0;
        for (Index k = begin; k < end; ++k) sum += all.upper[k] - all.lower[k];
        return sum;
    };
    const double before = room(0, all.size());
    for (const Index k : held) all.lower[k] = all.upper[k] = 0;
    if (problem.scaled_by_margin) {
        const double first = room(0, all.split);
        const double second = room(all.split, all.size());
        const double sum = std::min({problem.sums[0] * (first + second) / before, first, second});
        problem.sums = {sum, -sum};
    }
    cache.move_to(all.coefficient);
}

/// solve_fold(cache) solves a problem and returns its report.
template <class Solve>
Sigmoid calibrate(const ErrorCache& solved, const Report& report, const Formulated& formulated,
                  const Parameters& parameters, const Solve& solve_fold) {
    const Variables& all = solved.problem().variables;
    std::vector<Scored> scored(all.size());
    const auto score = [&](const Problem& problem, const Report& outcome, Indices positions) {
        const auto [bias, unit] = formulated.readout(problem, outcome);
        for (const Index k : positions) {
            const double weight =
                parameters.sample_weights.empty() ? 1 : parameters.sample_weights[all.sample[k]];
            scored[k] = {(problem.variables.error[k] + problem.target[k] + bias) / unit, weight,
                         all.upper[k] > 0};
        }
    };
    const std::vector<Index> folds = assign_folds(all, parameters.seed);
    const auto members = [&](Index fold) {
        return all.where([&](Index k) { return folds[k] == fold; });
    };
    score(solved.problem(), report, members(-1));
    for (Index fold = 0; fold < calibration_folds; ++fold) {
        const std::vector<Index> held = members(fold);
        if (held.empty()) continue;
        ErrorCache cache = solved;
        cache.set_precision(starting_precision(cache.problem(), cache.gram(), parameters.solver));
        hold_out(cache, held);
        const Report outcome = solve_fold(cache);
        score(cache.problem(), outcome, held);
    }
    return SigmoidFit(scored).best();
}

}  // namespace smo
