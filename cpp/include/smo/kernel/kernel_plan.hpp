// How one built-in kernel is evaluated on one data set, and how much rounding that leaves.
//
// An exponential kernel needs a distance. *Expanding* it into a sum over shared non-zeros plus each
// sample's own mass (|x - y|^2 = |x|^2 + |y|^2 - 2 x . y) is faster, and is what makes sparse rows
// cheap, but it cancels when samples lie many kernel widths from the origin. That *reach* decides.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "smo/base/thread_pool.hpp"
#include "smo/data/matrix.hpp"
#include "smo/kernel/kernel.hpp"
#include "smo/simd/loops.hpp"

namespace smo {

class KernelPlan {
public:
    /// What evaluation needs to know of one sample.
    struct Measures {
        double diagonal;
        double magnitude;
    };

    /// A sample's *length* is the sum of its squares for these kernels, and of its absolute values
    /// for the others.
    static bool sums_squares(const Kernel& kernel) {
        return kernel.kind != Kind::laplacian && !needs_histograms(kernel);
    }
    static bool needs_histograms(const Kernel& kernel) {
        return kernel.kind == Kind::chi_squared || kernel.kind == Kind::intersection;
    }
    static bool is_exponential(const Kernel& kernel) {
        return kernel.ignores_origin() || kernel.kind == Kind::chi_squared;
    }

    KernelPlan() = default;

    /// `longest` is the greatest length in the data; a sum has about `terms` terms.
    KernelPlan(const Kernel& kernel, double longest, double terms, bool sparse)
        : kernel_(kernel), sum_roundoffs_(3 + std::sqrt(terms) / 2) {
        const double reach = kernel.gamma * longest;
        if (is_exponential(kernel)) {
            expanded_ = sparse ? reach <= reach_of_double_expansion
                               : kernel.kind == Kind::rbf && reach <= reach_of_dense_expansion;
        }
        const double float_reach = !is_direct() ? reach_of_float_expansion : reach_of_float;
        has_float_ = suits_float(longest) && suits_float(kernel.gamma) &&
                     (reach <= float_reach || !is_bounded()) && !(sparse && is_direct());
        if (expanded_) mass_per_length_ = kernel.kind == Kind::rbf ? -0.5 : 1;
        formula_ = choose_formula();
    }

    /// For sums that come exactly, and in units of `unit` squared.
    static KernelPlan of_quantised(const Kernel& kernel, double unit) {
        KernelPlan plan(kernel, infinity, 0, false);  // At that reach nothing is expanded.
        plan.formula_.factor *= unit * unit;
        plan.has_float_ = suits_float(std::abs(plan.formula_.factor));
        return plan;
    }

    [[nodiscard]] const Kernel& kernel() const { return kernel_; }
    [[nodiscard]] const simd::Formula& formula() const { return formula_; }
    [[nodiscard]] bool has_float() const { return has_float_; }

    /// Whether a distance is summed feature by feature, without expansion.
    [[nodiscard]] bool is_direct() const { return is_exponential(kernel_) && !expanded_; }

    [[nodiscard]] double roundoffs() const {
        if (is_bounded()) return outer_roundoffs;
        const int power = kernel_.kind == Kind::polynomial ? kernel_.degree : 1;
        return outer_roundoffs / 2 + sum_roundoffs_ * power;
    }

    [[nodiscard]] double mass(double length) const { return mass_per_length_ * length; }

    /// For bounded kernels the magnitude exceeds 1 only to cover the rounding of the sum.
    [[nodiscard]] Measures measure(double length) const {
        const double reach = kernel_.gamma * length;
        const double extent = reach + std::abs(kernel_.coef0);
        const auto covering = [](double roundoffs) {
            return std::sqrt(1 + roundoffs / outer_roundoffs);
        };
        if (expanded_) return {1, covering(sum_roundoffs_ * reach)};
        if (is_direct()) {
            // Differences are exact but for the rounding of the features themselves to float32.
            const double features = kernel_.kind == Kind::rbf ? std::sqrt(reach) : reach;
            return {1, covering(sum_roundoffs_ + (has_float_ ? 2 * features : 0))};
        }
        if (kernel_.kind == Kind::sigmoid) {
            // Small values are small in their rounding too, and saturated ones have none.
            return {std::tanh(reach + kernel_.coef0),
                    std::sqrt(std::min(1.0, 16 * extent)) *
                        covering(sum_roundoffs_ * std::min(extent, reach_of_float_expansion))};
        }
        if (kernel_.kind == Kind::polynomial) {
            return {std::pow(reach + kernel_.coef0, kernel_.degree),
                    std::pow(extent, kernel_.degree / 2.0)};
        }
        return {length, std::sqrt(length)};
    }

    /// Sparse rows that reach further than this are better treated as dense ones.
    static constexpr double reach_of_float_expansion = 256;

private:
    using Kind = Kernel::Kind;

    static constexpr double reach_of_dense_expansion = 64;
    static constexpr double reach_of_double_expansion = 1e4;
    static constexpr double reach_of_float = 1e5;
    /// The exponential's polynomial, and the short float32 sums of accumulate.
    static constexpr double outer_roundoffs = 12;

    static bool suits_float(double value) { return value > 1e-20 && value < 1e20; }

    [[nodiscard]] bool is_bounded() const {
        return is_exponential(kernel_) || kernel_.kind == Kind::sigmoid;
    }

    [[nodiscard]] simd::Formula choose_formula() const {
        using enum simd::Term;
        using simd::Outer;
        const double decay = -kernel_.gamma * std::numbers::log2e;
        switch (kernel_.kind) {
            case Kind::polynomial:
                return {product, Outer::power, kernel_.gamma, kernel_.coef0, kernel_.degree};
            case Kind::sigmoid: return {product, Outer::tanh, kernel_.gamma, kernel_.coef0};
            case Kind::rbf:
                if (expanded_) return {product, Outer::exp2, -2 * decay};
                return {squared_difference, Outer::exp2, decay};
            case Kind::laplacian: return {absolute_difference, Outer::exp2, decay};
            case Kind::chi_squared: return {chi_squared, Outer::exp2, decay};
            case Kind::intersection: return {minimum, Outer::identity};
            default: return {product, Outer::identity};
        }
    }

    Kernel kernel_;
    double sum_roundoffs_ = 0;
    double mass_per_length_ = 0;
    bool expanded_ = false;
    bool has_float_ = false;
    simd::Formula formula_;
};

/// The lengths of some rows of `source`, by length(position in `rows`). Refuses unusable values.
template <class Length>
std::vector<double> checked_lengths(const Matrix& source, Indices rows, const Kernel& kernel,
                                    Cost each, ThreadPool& pool, const Length& length) {
    std::vector<double> lengths(rows.size());
    pool.run_ranges(std::ssize(rows), each, [&](Index begin, Index end) {
        for (Index r = begin; r < end; ++r) {
            lengths[r] = length(r);
            if (!std::isfinite(lengths[r])) {
                source.require_finite(rows[r]);
                refuse("X has values too large for float64 arithmetic (row ", rows[r],
                       "); scale the features");
            }
            if (!KernelPlan::needs_histograms(kernel)) continue;
            source.for_each_entry(rows[r], [&](Index column, double value) {
                require(value >= 0, "Negative values in data (row ", rows[r], ", column ", column,
                        "): the chi-squared and intersection kernels compare histograms");
            });
        }
    });
    return lengths;
}

}  // namespace smo
