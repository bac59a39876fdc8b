// The entry points for training.
#pragma once

#include <array>
#include <span>
#include <utility>

#include "smo/model/function_predictor.hpp"
#include "smo/model/model.hpp"
#include "smo/train/path.hpp"

namespace smo {

namespace detail {

inline Fit fit(Session&& session, const Parameters& parameters) {
    constexpr std::array only = {1.0};
    return std::move(fit_path(std::move(session), parameters, only).front());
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

/// The coefficients for a Gram of the caller's making, on samples 0 to count - 1.
inline Fit fit(Index count, std::span<const double> targets, const GramSource& source,
               const Parameters& parameters = {}) {
    return detail::fit(Session(count, targets, source, parameters), parameters);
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
