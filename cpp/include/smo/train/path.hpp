// Models for several values of C, each reached from the one before.
//
// The data is prepared once. Each pair of classes then climbs the whole path with one error cache
// and one row cache: scaling the coefficients scales the outputs, so a step costs no kernel values.
// The climb ends early at a solution that C does not constrain.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "smo/train/columns.hpp"
#include "smo/train/folds.hpp"
#include "smo/train/one_vs_one.hpp"
#include "smo/train/session.hpp"
#include "smo/train/warm_start.hpp"

namespace smo {

/// Whether no coefficient is held by C, so that the same certificate serves any greater one.
inline bool holds_for_greater_c(const Problem& solved, const Report& report) {
    const Variables& all = solved.variables;
    return report.status == Status::converged && !report.is_coarse &&
           all.support().size() == all.free().size();
}

/// The fits for parameters.c times each of the rising `factors`, of C-SVC or epsilon-SVR.
inline std::vector<Fit> fit_path(Session&& session, const Parameters& parameters,
                                 std::span<const double> factors) {
    require(!factors.empty() && factors.front() == 1 && std::ranges::is_sorted(factors) &&
                std::isfinite(factors.back()),
            "the factors of a path must rise from 1");
    require(factors.size() == 1 || parameters.formulation == Formulation::c_svc ||
                parameters.formulation == Formulation::epsilon_svr,
            "only C-SVC and epsilon-SVR have a path");
    if (parameters.functions() > 1) return ColumnTrainer(session, parameters).run(factors);
    const WarmStart warm_start(parameters.warm_start, session.examples.classes());
    OneVsOne pairs(*session.gram, session.examples, parameters, session.pool, session.sketch.get(),
                   session.store);
    return pairs.run(std::ssize(factors), [&](PairTrainer& trainer, std::span<Solution> solutions) {
        ErrorCache cache =
            trainer.start(warm_start.apply(trainer.formulated().problem(), trainer.pair()));
        const auto take = [&](Index k, const ErrorCache& solved, const Report& report) {
            solutions[k] = trainer.conclude(solved, report);
            if (parameters.probability) calibrate(trainer, solved, parameters, solutions[k]);
            // Folds may meet a bound that the whole does not.
            if (parameters.probability || !holds_for_greater_c(solved.problem(), report))
                return true;
            for (Solution& later : solutions.subspan(k + 1))
                (later = solutions[k]).report.steps = 0;
            return false;
        };
        if (factors.size() == 1) {
            take(0, cache, trainer.solve(cache));
            return;
        }
        const auto climb = [&](Index k) {
            if (k > 0) trainer.widen(cache, factors[k] / factors[k - 1]);
            return trainer.draft(cache);
        };
        trainer.solve_together(std::ssize(factors), climb, take);
    });
}

}  // namespace smo
