// What every way of training starts from: checked examples, their Gram, and threads.
#pragma once

#include <memory>
#include <span>

#include "smo/kernel/function_gram.hpp"
#include "smo/kernel/make_gram.hpp"
#include "smo/model/predictor.hpp"
#include "smo/train/examples.hpp"

namespace smo {

/// The cheap checks come first, and the Gram only after them. The arguments must outlive this.
struct Session {
    ThreadPool pool;
    Examples examples;
    std::unique_ptr<Gram> gram;

    Session(const Matrix& data, std::span<const double> targets, const Kernel& kernel,
            const Parameters& parameters)
        : Session(data.rows(), targets, parameters) {
        gram = make_gram(data, kernel, origin_for(parameters.formulation), pool);
    }

    Session(Index count, std::span<const double> targets, const KernelFunction& kernel,
            const Parameters& parameters)
        : Session(count, targets, parameters) {
        gram = std::make_unique<FunctionGram>(kernel, count, pool);
    }

private:
    Session(Index count, std::span<const double> targets, const Parameters& parameters)
        : pool(parameters.threads, parameters.observer, parameters.max_seconds),
          examples(count, targets, parameters) {}
};

}  // namespace smo
