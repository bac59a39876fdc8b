// Screening: whether a model would stay optimal with samples that it has not seen.
//
// A sample with coefficient zero meets its KKT condition if it lies on or beyond its margin, or
// inside the tube. That takes only its decision values, so it costs one prediction.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "smo/model/function_predictor.hpp"
#include "smo/model/model.hpp"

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
    if (expansion.columns() > 1) refuse("screening covers models of one target");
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

/// A sample's greatest violation, and the most that rounding can have moved it.
struct Violation {
    double value = -infinity;  ///< Infinite for a class that the model lacks.
    double bound = 0;
};

/// In one function, from a decision value and its bound.
inline Violation violation_in(const Expansion& expansion, Index f, double epsilon, double target,
                              double decision, double bound) {
    const double size =
        std::abs(decision) + std::abs(target) + std::abs(expansion.intercepts[f]) + epsilon;
    const double widened = after_arithmetic(bound, size);
    // A value that overflowed proves nothing.
    return {violation(expansion.formulation, epsilon, target, decision),
            widened < infinity ? widened : infinity};
}

inline Violation greatest_violation(const Expansion& expansion, double epsilon, double target,
                                    const Decisions& found) {
    Violation greatest;
    const bool known = for_each_function(expansion, target, [&](Index f, Index, double side) {
        const Violation own =
            violation_in(expansion, f, epsilon, side, found.values[f], found.bound(f));
        greatest = {std::max(greatest.value, own.value), std::max(greatest.bound, own.bound)};
    });
    return known ? greatest : Violation{infinity, 0};
}

struct Screened {
    /// For each sample, its decision values in the functions that it takes part in, laid out like a
    /// support vector's coefficients: samples x expansion.rows().
    std::vector<double> decisions;
    std::vector<double> bounds;  ///< On their rounding; unknown for a class that the model lacks.
    /// For each sample, the most that its violation can be: not positive proves that it has none.
    std::vector<double> violations;

    Screened(const Expansion& expansion, Index count)
        : decisions(count * expansion.rows()),
          bounds(decisions.size(), unknown_bound),
          violations(count) {}

    void record(const Expansion& expansion, double epsilon, double target, Index sample,
                const Decisions& found) {
        for_each_function(expansion, target, [&](Index f, Index row, double) {
            decisions[sample * expansion.rows() + row] = found.values[f];
            bounds[sample * expansion.rows() + row] = found.bound(f);
        });
        const Violation greatest = greatest_violation(expansion, epsilon, target, found);
        violations[sample] = greatest.value + greatest.bound;
    }
};

/// In float64. A target is the number of a class in the model, or a regression target.
inline Screened screen(const Predictor& predictor, double epsilon, const Matrix& data,
                       std::span<const double> targets, ThreadPool& pool) {
    require(std::ssize(targets) == data.rows(), "each row needs its target");
    Screened screened(predictor.expansion(), data.rows());
    const auto judge = [&](Index row, const Decisions& found) {
        screened.record(predictor.expansion(), epsilon, targets[row], row, found);
        return true;
    };
    predictor.settle(data, Precision::float64, pool, [&] { return judge; });
    return screened;
}

/// The same for targets as training takes them: labels, or values.
inline Screened screen(const Model& model, double epsilon, const Matrix& data,
                       std::span<const double> targets, int threads = 0) {
    std::vector<double> numbers(targets.begin(), targets.end());
    const std::vector<double>& labels = model.labels();
    for (Index r = 0; r < std::ssize(numbers) && !labels.empty(); ++r)
        numbers[r] = static_cast<double>(std::ranges::find(labels, targets[r]) - labels.begin());
    ThreadPool pool(threads);
    return screen(model.predictor(), epsilon, data, numbers, pool);
}

/// The same under a kernel of the caller's own, whose rows are the new samples.
inline Screened screen(const Expansion& expansion, double epsilon, const KernelFunction& kernel,
                       std::span<const double> targets, ThreadPool& pool) {
    Screened screened(expansion, std::ssize(targets));
    for_each_decision(expansion, kernel, std::ssize(targets), pool,
                      [&](Index row, const Decisions& found) {
                          screened.record(expansion, epsilon, targets[row], row, found);
                      });
    return screened;
}

/// The same from decision values, samples x expansion.functions(), which are taken as exact.
inline Screened screen(const Expansion& expansion, double epsilon, std::span<const double> targets,
                       std::span<const double> values) {
    const Index count = std::ssize(targets);
    require(std::ssize(values) == count * expansion.functions(),
            "each sample needs its decision values");
    Screened screened(expansion, count);
    const std::vector<double> none(expansion.functions());
    for (Index r = 0; r < count; ++r)
        screened.record(expansion, epsilon, targets[r], r,
                        {&values[r * expansion.functions()], none, 0, Precision::float64});
    return screened;
}

/// Each row's greatest violation, at float32's speed and accuracy. Not positive still proves that
/// it has none.
inline void find_violations(const Predictor& predictor, double epsilon, const Matrix& data,
                            std::span<const double> targets, double* out, ThreadPool& pool) {
    require(std::ssize(targets) == data.rows(), "each row needs its target");
    const auto judge = [&](Index row, const Decisions& found) {
        const auto [value, bound] =
            greatest_violation(predictor.expansion(), epsilon, targets[row], found);
        out[row] = found.precision == Precision::float64 ? value + bound : value;
        return has_sure_sign(value, bound);
    };
    predictor.settle(data, Precision::float32, pool, [&] { return judge; });
}

}  // namespace smo
