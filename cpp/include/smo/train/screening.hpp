// Screening: whether a model would stay optimal with samples that it has not seen.
//
// A sample with coefficient zero meets its KKT condition if it lies on or beyond its margin, or
// inside the tube. That takes only its decision values, so it costs one prediction.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "smo/model/expansion.hpp"

namespace smo {

/// How far a sample is on the wrong side of its KKT condition; not positive if it meets it.
/// `target` is +1 for the first class of a pair and -1 for the second, or a regression target.
inline double violation(Formulation formulation, double epsilon, double target, double decision) {
    if (formulation == Formulation::one_class) return -decision;
    return is_classifier(formulation) ? 1 - target * decision
                                      : std::abs(decision - target) - epsilon;
}

struct Screened {
    /// For each sample, its decision values in the functions that it takes part in, laid out like a
    /// support vector's coefficients: samples x expansion.rows().
    std::vector<double> margins;
    std::vector<double> violations;  ///< For each sample, the greatest.
};

/// `targets` are class numbers, negative for a class that the model lacks, or regression targets.
/// `decisions` is samples x expansion.functions().
inline Screened screen(const Expansion& expansion, double epsilon, std::span<const double> targets,
                       std::span<const double> decisions) {
    const Index count = std::ssize(targets);
    require(std::ssize(decisions) == count * expansion.functions(),
            "each sample needs its decision values");
    Screened screened{std::vector<double>(count * expansion.rows()),
                      std::vector<double>(count, infinity)};
    for (Index r = 0; r < count; ++r) {
        const double* decision = &decisions[r * expansion.functions()];
        if (!is_classifier(expansion.formulation)) {
            screened.margins[r] = *decision;
            screened.violations[r] =
                violation(expansion.formulation, epsilon, targets[r], *decision);
        } else if (targets[r] >= 0 && targets[r] < static_cast<double>(expansion.classes())) {
            const auto own = static_cast<Index>(targets[r]);
            screened.violations[r] = -infinity;
            for (Index other = 0; other < expansion.classes(); ++other) {
                if (other == own) continue;
                const double value = decision[pair_number(
                    {std::min(own, other), std::max(own, other)}, expansion.classes())];
                screened.margins[r * expansion.rows() + coefficient_row(own, other)] = value;
                screened.violations[r] = std::max(
                    screened.violations[r],
                    violation(expansion.formulation, epsilon, own < other ? 1 : -1, value));
            }
        }
    }
    return screened;
}

}  // namespace smo
