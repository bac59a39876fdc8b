// The rounding of one kernel value, in the form that bounds.hpp needs: u r_i r_j.
//
// A sample's *length* is the sum of its squares, or for the kernels without squares of its
// absolute values, and its *reach* p is gamma times that. Each case below finds a count of
// roundoffs c_i = a + b p_i, and r_i^2 is c_i times the size of the sample's values. An error of
// u (a + b sqrt(p_i p_j)) is then within u sqrt(c_i c_j), by Cauchy and Schwarz.
//
// Products. A sum of depth d over features that carry f roundoffs each is off by at most
// (d + 2 f) u |x| |y|. Scaling it and adding coef0 cost a few more, a power multiplies the count by
// its degree, and tanh, whose slope is at most 1, passes it on.
//
// Exponentials, K = exp(-s). For all three distances (sqrt p_i - sqrt p_j)^2 <= s, and so
// p_i + p_j <= 2 sqrt(p_i p_j) + s. Also s exp(-s) <= 1 / e. An error in s of
// u (alpha s + beta (p_i + p_j)) therefore moves K by at most
//
//     u ((alpha + beta) / e + 2 beta sqrt(p_i p_j)).
//
// Summing a distance feature by feature adds to alpha; expanding it adds to beta.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "smo/precision/bounds.hpp"

namespace smo {

/// How a built-in kernel's values are computed on one data set.
struct Arithmetic {
    simd::Formula formula;
    double gamma = 1;
    double longest = 0;     ///< The greatest length in the data.
    bool expanded = false;  ///< Whether a distance is a sum over shared features, plus masses.
    /// The most additions that a term of a sum goes through, and that a term of a length does.
    double sum_depth = 0;
    double length_depth = 0;
    /// What the features have lost before any sum: to narrowing, centring or a lattice.
    double float32_feature_roundoffs = 1;
    double float64_feature_roundoffs = 1;
    /// Those roundoffs are shares of a point at most this much further from zero than the sample.
    double feature_offset = 0;
};

/// The simd loops' 2^t is off by at most this many roundoffs of its value, and their tanh by this
/// many of 1. Each is counted along its polynomial, and a test measures it.
inline constexpr double exp_roundoffs = 6;
inline constexpr double tanh_roundoffs = 10;

/// For data that is on a lattice in that precision: the value, the unit and their product have
/// each been rounded once.
constexpr double lattice_tolerance(Precision precision) { return 3 * unit_roundoff(precision); }

/// The depth of a sample's products, from its squares weighted by their features' own depths d_f.
/// It is their mean, since sum_f d_f |x_f y_f| <= sqrt(sum_f d_f x_f^2) sqrt(sum_f d_f y_f^2).
inline double mean_depth(double weighted_length, double length, double greatest) {
    constexpr double least_length = 0x1p-900;  // Smaller ones may have lost squares to underflow.
    return length > least_length ? std::min(greatest, weighted_length / length) : greatest;
}

/// Gives each sample its Scale in one precision.
class ValueBound {
public:
    ValueBound(const Arithmetic& arithmetic, Precision precision)
        : arithmetic_(arithmetic),
          precision_(precision),
          features_(precision == Precision::float32 ? arithmetic.float32_feature_roundoffs
                                                    : arithmetic.float64_feature_roundoffs),
          // Lengths are summed in float64, whose roundoffs are a small part of a float32 one.
          length_roundoffs_((arithmetic.length_depth + 3) * roundoff64 / unit_roundoff(precision)),
          least_length_(precision == Precision::float32 ? 0x1p-100 : 0x1p-1020) {
        if (arithmetic.formula.outer == simd::Outer::exp2) prepare_exponential();
    }

    /// `depth` is that of the sample's own sums: for a sparse row, its non-zeros.
    [[nodiscard]] double rounding(double length, double depth) const {
        return rounding_of(count(length, depth));
    }

    [[nodiscard]] Scale scale(double length, double depth) const {
        const Count found = count(length, depth);
        return {std::sqrt(found.size * noise_factor(length)), rounding_of(found)};
    }

private:
    /// Of a squared or an absolute difference, and of chi-squared's term.
    static constexpr double difference_roundoffs = 3;
    static constexpr double ratio_roundoffs = 6;
    /// Below this argument tanh comes from a series, whose error is relative.
    static constexpr double small_argument = 1.0 / 16;

    struct Count {
        double size;  // |K[i, j]| <= sqrt(size_i size_j).
        double roundoffs;
    };

    /// Magnitudes also tell the solver what noise to expect, and for a bounded kernel that grows
    /// with the reach. This is an estimate, and since it only raises them no bound depends on it.
    [[nodiscard]] double noise_factor(double length) const {
        constexpr double usual_roundoffs = 12;  // At a reach of zero.
        constexpr double saturation = 256;
        const simd::Formula& formula = arithmetic_.formula;
        const double reach = arithmetic_.gamma * length;
        double more = 0;
        if (formula.outer == simd::Outer::tanh || arithmetic_.expanded) {
            more =
                usual_sum_roundoffs_ * (arithmetic_.expanded ? reach : std::min(reach, saturation));
        } else if (formula.outer == simd::Outer::exp2) {
            const bool squares = formula.term == simd::Term::squared_difference;
            more = usual_sum_roundoffs_ +
                   2 * std::min(1.0, features_) * (squares ? std::sqrt(reach) : reach);
        }
        return 1 + more / usual_roundoffs;
    }

    [[nodiscard]] double rounding_of(const Count& found) const {
        const double total = summing_roundoffs + found.roundoffs;
        if (precision_ == Precision::float32 &&
            total * unit_roundoff(precision_) > greatest_relative_error)
            return infinity;
        return std::sqrt(found.size * total) + underflow_floor(precision_);
    }

    /// Of the argument: two sums or products, narrowing a constant, and two in float64 that made
    /// it.
    [[nodiscard]] double scaling_roundoffs() const {
        return 3 + 2 * roundoff64 / unit_roundoff(precision_);
    }

    [[nodiscard]] Count count(double length, double depth) const {
        using enum simd::Outer;
        length = std::max(length, least_length_);
        const simd::Formula& formula = arithmetic_.formula;
        if (formula.outer == exp2) return exponential(length, depth);
        // The product with a weight vector is summed as a length is.
        const double sum = std::max(depth, length_roundoffs_) + 2 * features_;
        if (formula.outer == identity) return {length, sum};
        const double argument = sum + scaling_roundoffs() + 1;  // With narrowing coef0.
        const double extent =
            std::max(arithmetic_.gamma * length + std::abs(formula.offset), least_length_);
        if (formula.outer == power)
            return {whole_power(extent, formula.degree), (argument + 1) * formula.degree};
        if (arithmetic_.gamma * arithmetic_.longest + std::abs(formula.offset) < small_argument)
            return {extent, argument + tanh_roundoffs / small_argument};
        return {1, tanh_roundoffs + argument * extent};
    }

    void prepare_exponential() {
        using enum simd::Term;
        const simd::Term term = arithmetic_.formula.term;
        const double deepest = arithmetic_.sum_depth;
        double alpha = scaling_roundoffs();
        double beta = 0;
        if (term == product) {
            // The masses are lengths, narrowed and added. Only shared non-zeros round the product.
            beta = 2 + length_roundoffs_;
            per_depth_ = 2 * arithmetic_.gamma;
            per_length_ = 2 * features_ * per_depth_;
        } else if (arithmetic_.expanded) {
            // Each shared feature adds a term and takes away its two masses.
            beta = 2 * deepest + ratio_roundoffs + 3 * features_ + 2 + length_roundoffs_;
        } else if (term == squared_difference) {
            // K has a slope of 2 sqrt(s) exp(-s) <= 0.86 in sqrt(s), which the features move by a
            // share of their own size, sqrt(p_i) + sqrt(p_j) <= 2 (p_i p_j)^(1/4) + sqrt(s).
            alpha += deepest + difference_roundoffs + 2 * features_;
            per_root_ = 2 * 0.86 * features_ * std::sqrt(arithmetic_.gamma);
        } else {
            alpha += deepest + (term == chi_squared ? ratio_roundoffs : difference_roundoffs);
            beta = 2 * features_;
        }
        per_length_ += 2 * beta * arithmetic_.gamma;
        // Terms that underflow are off by an absolute amount, which gamma then scales.
        const double underflow = arithmetic_.gamma * deepest * least_length_;
        least_ = exp_roundoffs + (alpha + beta) / std::numbers::e + underflow +
                 per_root_ * arithmetic_.feature_offset;
    }

    [[nodiscard]] Count exponential(double length, double depth) const {
        double roundoffs = least_ + (per_length_ + per_depth_ * depth) * length;
        if (per_root_ > 0) roundoffs += per_root_ * std::sqrt(length);
        if (depth > arithmetic_.sum_depth) {
            // A new row that is deeper than all the rows that it meets answers for both.
            const double excess = depth / std::max(1.0, arithmetic_.sum_depth);
            roundoffs = (summing_roundoffs + roundoffs) * excess * excess;
        }
        return {1, roundoffs};
    }

    static double whole_power(double base, int degree) {
        double result = 1;
        for (; degree > 0; degree /= 2, base *= base) result *= degree % 2 == 1 ? base : 1;
        return result;
    }

    Arithmetic arithmetic_;
    Precision precision_;
    double features_;
    double length_roundoffs_;
    double least_length_;  // A roundoff of it is more than a term loses by underflow.
    double usual_sum_roundoffs_ = 3 + std::sqrt(arithmetic_.sum_depth) / 2;
    // An exponential's roundoffs: the constant part, and those for each unit of the length, of
    // the length times the depth, and of the length's root.
    double least_ = 0;
    double per_length_ = 0;
    double per_depth_ = 0;
    double per_root_ = 0;
};

/// Of a value that the caller computed. It is exact by definition, and only summing rounds it.
inline Scale exact_scale(double magnitude) {
    return {magnitude,
            magnitude * std::sqrt(summing_roundoffs) + underflow_floor(Precision::float64)};
}

/// Such a value may be rounded to float32, which is one roundoff more, and to 0 if it is below
/// this.
inline constexpr double narrowing_floor = 0x1p-125;

inline double narrowed_rounding(double magnitude) {
    return magnitude * std::sqrt(summing_roundoffs + 1) + underflow_floor(Precision::float32);
}

// Scales under the sum, the product and a multiple of kernels. Each adds its own roundoffs, and
// Cauchy and Schwarz turn a sum of products r_i r_j into one.

inline Scale scale_of_sum(Scale a, Scale b) {
    const double size = a.magnitude * a.magnitude + b.magnitude * b.magnitude;
    return {std::sqrt(size), std::sqrt(a.rounding * a.rounding + b.rounding * b.rounding + size)};
}

inline Scale scale_of_product(Scale a, Scale b, Precision precision) {
    const double first = a.rounding * b.magnitude;
    const double second = b.rounding * a.magnitude;
    const double magnitude = a.magnitude * b.magnitude;
    const double both = a.rounding * b.rounding;  // The product of the two errors.
    return {magnitude, std::sqrt(first * first + second * second + magnitude * magnitude +
                                 unit_roundoff(precision) * both * both) +
                           underflow_floor(precision)};
}

inline Scale scale_of_multiple(Scale a, double factor, Precision precision) {
    return {std::sqrt(factor) * a.magnitude,
            std::sqrt(factor * (a.rounding * a.rounding + 2 * a.magnitude * a.magnitude)) +
                underflow_floor(precision)};
}

/// The roundoffs of a float64 tanh whose value is known. `prior` is r_i r_j, which assumes the
/// steepest slope; a saturated value forgets the rounding of its argument.
inline double saturated_roundoffs(double value, double prior) {
    const double shift = 2 * roundoff64 * prior;  // The slope grows by at most exp(shift).
    if (shift > 1) return prior;
    const double slope = (1 + 2 * shift) * (1 - value * value + 3 * tanh_roundoffs * roundoff64);
    return std::min(prior, summing_roundoffs + tanh_roundoffs + prior * slope);
}

}  // namespace smo
