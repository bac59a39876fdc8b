// Out-of-fold scores of one pair of classes, for calibrating probabilities.
//
// A fold is the solved problem with the boxes of its held-out variables closed to zero. It starts
// from the full solution and its errors, and the solver keeps the errors of the closed variables up
// to date like any others: those are the scores. The optimum does not depend on the start, so the
// held-out rows have no say in them beyond the tolerance.
#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <utility>
#include <vector>

#include "smo/train/pair_trainer.hpp"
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

/// Sets the solution's sigmoid; and its status, if a limit stops a fold.
inline void calibrate(PairTrainer& trainer, const ErrorCache& solved, const Parameters& parameters,
                      Solution& solution) {
    const Variables& all = solved.problem().variables;
    std::vector<Scored> scored(all.size());
    const auto score = [&](const Problem& problem, const Report& outcome, Indices positions) {
        const auto [bias, unit] = trainer.formulated().readout(problem, outcome);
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
    score(solved.problem(), solution.report, members(-1));
    const std::vector<Index> focus = near_margin(all);
    std::vector<std::vector<Index>> held(calibration_folds);
    for (Index fold = 0; fold < calibration_folds; ++fold) held[fold] = members(fold);
    std::erase(held, std::vector<Index>{});
    const auto without = [&](Indices closed) {
        ErrorCache cache = solved;
        cache.problem().close_boxes(closed);
        return cache;
    };
    std::vector<ErrorCache> caches;
    std::vector<HeadStart> starts;
    if (trainer.resettles_jointly(solved)) {
        std::ranges::transform(held, std::back_inserter(caches), without);
        starts = trainer.resettle(caches);
    }
    trainer.solve_together(
        std::ssize(held),
        [&](Index fold) {
            if (!caches.empty()) {
                ErrorCache cache = std::move(caches[fold]);
                return trainer.draft(cache, starts[fold]);
            }
            ErrorCache cache = without(held[fold]);
            trainer.restart(cache, all.coefficient);
            return trainer.draft(cache, {.focus = focus});
        },
        [&](Index fold, const ErrorCache& cache, const Report& outcome) {
            if (outcome.status > Status::work_limit)
                solution.report.status = std::max(solution.report.status, outcome.status);
            score(cache.problem(), outcome, held[fold]);
            return true;
        });
    solution.sigmoid = SigmoidFit(scored).best();
}

}  // namespace smo
