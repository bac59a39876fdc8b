// The entry points for training.
#pragma once

#include <span>
#include <utility>

#include "smo/kernel/function_gram.hpp"
#include "smo/kernel/make_gram.hpp"
#include "smo/model/model.hpp"
#include "smo/train/one_vs_one.hpp"

namespace smo {

namespace detail {

/// Checks the cheap things first, and only then has make(pool) build the Gram.
template <class MakeGram>
Fit fit(Index count, std::span<const double> targets, const Parameters& parameters,
        const MakeGram& make) {
    parameters.validate();
    ThreadPool pool(parameters.threads, parameters.observer, parameters.max_seconds);
    const Examples examples(count, targets, parameters);
    if (parameters.warm_start != nullptr) {
        parameters.warm_start->validate();
        require(parameters.warm_start->classes() == examples.classes(),
                "the warm start has other classes than y");
    }
    return OneVsOne(*make(pool), examples, parameters, pool).run();
}

}  // namespace detail

/// The coefficients for a built-in kernel, without a copy of the support vectors.
inline Fit fit(const Matrix& data, std::span<const double> targets, const Kernel& kernel,
               const Parameters& parameters = {}) {
    return detail::fit(data.rows(), targets, parameters, [&](ThreadPool& pool) {
        return make_gram(data, kernel, origin_for(parameters.formulation), pool);
    });
}

/// The coefficients for a kernel of the caller's own between samples 0 to count - 1.
inline Fit fit(Index count, std::span<const double> targets, const KernelFunction& kernel,
               const Parameters& parameters = {}) {
    return detail::fit(count, targets, parameters, [&](ThreadPool& pool) {
        return std::make_unique<FunctionGram>(kernel, count, pool);
    });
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
