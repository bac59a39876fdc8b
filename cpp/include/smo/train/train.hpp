// The entry points for training.
#pragma once

#include <span>
#include <utility>

#include "smo/model/model.hpp"
#include "smo/train/folds.hpp"
#include "smo/train/one_vs_one.hpp"
#include "smo/train/session.hpp"
#include "smo/train/warm_start.hpp"

namespace smo {

namespace detail {

inline Fit fit(Session&& session, const Parameters& parameters) {
    std::vector<Index> class_starts;
    if (parameters.warm_start != nullptr) {
        parameters.warm_start->validate();
        require(parameters.warm_start->classes() == session.examples.classes(),
                "the warm start has other classes than y");
        class_starts = parameters.warm_start->class_starts();
    }
    return OneVsOne(*session.gram, session.examples, parameters, session.pool)
        .run([&](const PairTrainer& trainer) {
            Problem problem = trainer.formulated().problem();
            if (parameters.warm_start != nullptr)
                warm_start(problem, *parameters.warm_start, class_starts, trainer.pair());
            ErrorCache cache = trainer.start(std::move(problem));
            const Report report = trainer.solve(cache);
            Solution solution = trainer.conclude(cache, report);
            if (parameters.probability) calibrate(trainer, cache, parameters, solution);
            return solution;
        });
}

}  // namespace detail

/// The coefficients for a built-in kernel, without a copy of the support vectors.
inline Fit fit(const Matrix& data, std::span<const double> targets, const Kernel& kernel,
               const Parameters& parameters = {}) {
    return detail::fit(Session(data, targets, kernel, parameters), parameters);
}

/// The coefficients for a kernel of the caller's own between samples 0 to count - 1.
inline Fit fit(Index count, std::span<const double> targets, const KernelFunction& kernel,
               const Parameters& parameters = {}) {
    return detail::fit(Session(count, targets, kernel, parameters), parameters);
}

struct Trained {
    Model model;
    Summary summary;
};

/// A model that predicts without the training data.
inline Trained train(const Matrix& data, std::span<const double> targets, const Kernel& kernel,
                     const Parameters& parameters = {}) {
    Fit result = fit(data, targets, kernel, parameters);
    Table support_vectors(data, result.expansion.support);
    return {Model(std::move(result.expansion), kernel, std::move(support_vectors),
                  std::move(result.labels)),
            std::move(result.summary)};
}

}  // namespace smo
