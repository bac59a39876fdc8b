// Screening: whether a model would stay optimal with samples that it has not seen.
//
// A sample with coefficient zero meets its KKT condition if it lies on or beyond its margin, or
// inside the tube. That takes only its decision values, so it costs one prediction.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "smo/model/predictor.hpp"

namespace smo {

/// How far a sample is on the wrong side of its KKT condition; not positive if it meets it.
/// `target` is +1 for the first class of a pair and -1 for the second, or a regression target.
inline double violation(Formulation formulation, double epsilon, double target, double decision) {
    if (formulation == Formulation::one_class) return -decision;
    return is_classifier(formulation) ? 1 - target * decision
                                      : std::abs(decision - target) - epsilon;
}

/// Calls visit(function, its row among a support vector's coefficients, the sample's target in it)
/// for the functions that a sample takes part in. `target` is a class number or a regression
/// target. Returns false for a class that the model lacks.
template <class Visit>
bool for_each_function(const Expansion& expansion, double target, const Visit& visit) {
    if (!is_classifier(expansion.formulation)) {
        visit(0, 0, target);
        return true;
    }
    const Index classes = expansion.classes();
    const bool is_known = target >= 0 && target < static_cast<double>(classes);
    if (!is_known) return false;
    const auto own = static_cast<Index>(target);
    for (Index other = 0; other < classes; ++other) {
        if (other == own) continue;
        visit(pair_number({std::min(own, other), std::max(own, other)}, classes),
              coefficient_row(own, other), own < other ? 1 : -1);
    }
    return true;
}

/// The greatest over a sample's functions; infinite for a class that the model lacks.
inline double greatest_violation(const Expansion& expansion, double epsilon, double target,
                                 const double* values) {
    double greatest = -infinity;
    const bool known = for_each_function(expansion, target, [&](Index f, Index, double side) {
        greatest = std::max(greatest, violation(expansion.formulation, epsilon, side, values[f]));
    });
    return known ? greatest : infinity;
}

struct Screened {
    /// For each sample, its decision values in the functions that it takes part in, laid out like a
    /// support vector's coefficients: samples x expansion.rows().
    std::vector<double> decisions;
    std::vector<double> violations;  ///< For each sample, the greatest.
};

/// `values` is samples x expansion.functions().
inline Screened screen(const Expansion& expansion, double epsilon, std::span<const double> targets,
                       std::span<const double> values) {
    const Index count = std::ssize(targets);
    require(std::ssize(values) == count * expansion.functions(),
            "each sample needs its decision values");
    Screened screened{std::vector<double>(count * expansion.rows()), std::vector<double>(count)};
    for (Index r = 0; r < count; ++r) {
        const double* decision = &values[r * expansion.functions()];
        for_each_function(expansion, targets[r], [&](Index f, Index row, double) {
            screened.decisions[r * expansion.rows() + row] = decision[f];
        });
        screened.violations[r] = greatest_violation(expansion, epsilon, targets[r], decision);
    }
    return screened;
}

/// Each row's greatest violation, at float32's speed and accuracy but with float64's sign.
inline void find_violations(const Predictor& predictor, double epsilon, const Matrix& data,
                            std::span<const double> targets, double* out, ThreadPool& pool) {
    require(std::ssize(targets) == data.rows(), "each row needs its target");
    const Expansion& expansion = predictor.expansion();
    const auto judge = [&](Index row, const Predictor::Decisions& found) {
        out[row] = greatest_violation(expansion, epsilon, targets[row], found.values);
        if (found.bounds.empty()) return true;
        double doubt = 0;
        for_each_function(expansion, targets[row], [&](Index f, Index, double) {
            doubt = std::max(doubt, found.bounds[f]);
        });
        return std::isfinite(out[row]) && std::abs(out[row]) > found.scale * doubt;
    };
    predictor.settle(data, pool, [&] { return judge; });
}

}  // namespace smo
