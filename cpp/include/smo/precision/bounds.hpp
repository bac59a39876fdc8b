// Bounds on rounding that hold for every input. This folder alone decides what a rounded number
// proves: kernel_values.hpp bounds one kernel value, this file bounds sums of them, choice.hpp
// chooses the precision, and certificate.hpp recomputes what is in doubt and gives the verdict.
//
// The model is IEEE arithmetic: an operation is off by at most u times its result, where u is the
// unit roundoff (Higham, "Accuracy and Stability of Numerical Algorithms", 2002, chapters 2 to 4).
// A *roundoff* is one such u. Roundoffs are only ever added, because among equal rows they do all
// fall the same way. Analyses are to first order, and `higher_orders` covers the rest.
//
// Each sample has a magnitude m and, in each precision, a rounding r, such that for the true kernel
// K and the computed one K~
//
//     |K[i, j]| <= m_i m_j,    |K[i, j]| <= r_i r_j / 10,
//     |K~[i, j] - K[i, j]| + 10 u |K[i, j]| <= u r_i r_j.
//
// The 10 pays for a term's way into float64: one roundoff in the step, which is a difference, one
// in narrowing it, and at most eight in a run of narrow sums. From there n terms are summed in
// float64 in any order, onto a number e, which costs at most n u64 (|e| + sum |terms|). So a
// computed e + sum_j K[i, j] step_j is off by at most
//
//     r_i (u + n u64 / 5) sum_j r_j |step_j| + n u64 |result|.
//
// The bound is a product of a part for the sample and a part for the steps, so keeping it costs
// one multiplication for each error.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "smo/dual/gram.hpp"
#include "smo/dual/problem.hpp"

namespace smo {

/// Half the distance between neighbouring numbers near 1.
constexpr double unit_roundoff(Precision precision) {
    return precision == Precision::float32 ? 0x1p-24 : 0x1p-53;
}

inline constexpr double roundoff64 = unit_roundoff(Precision::float64);

/// What a term's way into float64 costs.
inline constexpr double summing_roundoffs = simd::longest_run + 2;

/// No first-order count may come to more than this share of its value. Float32 is not used where
/// one would, and in float64 none can. Terms of higher order, and the rounding of the bounds
/// themselves, then stay within the factor.
inline constexpr double greatest_relative_error = 1.0 / 128;
inline constexpr double higher_orders = 1 + 1.0 / 32;

/// No rounding r, and no r |step|, counts as less than this. That covers results that underflow,
/// whose error is absolute.
constexpr double underflow_floor(Precision precision) {
    return precision == Precision::float32 ? 0x1p-50 : 0x1p-400;
}

/// The bound on e + sum_j K[i, j] step_j, for any sample i.
class SumBound {
public:
    /// For sums as Gram::accumulate makes them. `extra_roundoffs` are for longer narrow runs.
    explicit SumBound(Precision precision, double extra_roundoffs = 0)
        : precision_(precision), extra_roundoffs_(extra_roundoffs) {}

    SumBound(const Gram& gram, Precision precision, Indices samples, std::span<const double> steps)
        : SumBound(precision) {
        for (Index t = 0; t < std::ssize(samples); ++t)
            add_term(gram.scale(samples[t], precision), steps[t]);
    }

    void add_term(Scale sample, double step) {
        by_rounding_ += sample.rounding * std::abs(step) + underflow_floor(precision_);
        by_magnitude_ += sample.magnitude * std::abs(step);
        ++terms_;
    }

    /// The bound is this times the sample's rounding, and a little for the size of the result.
    [[nodiscard]] double per_rounding() const {
        const double longer_runs = extra_roundoffs_ * by_magnitude_ / std::sqrt(summing_roundoffs);
        return higher_orders * unit_roundoff(precision_) * (by_rounding_ + longer_runs) +
               2 * per_result() / summing_roundoffs * by_rounding_;
    }

    [[nodiscard]] double of(double rounding, double result) const {
        return rounding * per_rounding() + per_result() * std::abs(result);
    }

    /// Adds to the bounds of errors that have just taken in the sum.
    void widen(std::span<double> bounds, const Gram& gram, Indices samples,
               std::span<const double> errors) const {
        const double* rounding = gram.rounding(precision_).data();
        const double first = per_rounding();
        const double second = per_result();
        for (Index k = 0; k < std::ssize(bounds); ++k)
            bounds[k] += rounding[samples[k]] * first + second * std::abs(errors[k]);
    }

private:
    [[nodiscard]] double per_result() const { return higher_orders * (terms_ + 1) * roundoff64; }

    Precision precision_;
    double extra_roundoffs_;
    double terms_ = 0;
    double by_rounding_ = 0;
    double by_magnitude_ = 0;
};

/// For a decision value, whose terms simd::Loops::weigh sums in longer runs. A float32 bound also
/// covers the distance to the float64 value, which suits_float32 keeps far smaller.
inline SumBound decision_bound(Precision precision) {
    return SumBound(precision, simd::weigh_roundoffs - simd::longest_run);
}

/// The bound on a value that was never computed. It is finite, so that it can be stored anywhere.
inline constexpr double unknown_bound = 1e300;

/// The bound on an error after a few more float64 operations, on numbers of at most `size`.
inline double after_arithmetic(double bound, double size) {
    constexpr double operations = 4;
    return bound + operations * roundoff64 * size;
}

/// Adds a term with a bound of its own to an error. A term that has overflowed proves nothing.
inline void add_bounded(double& error, double& bound, double term, double term_bound) {
    const bool is_known = std::isfinite(term) && term_bound < unknown_bound;
    if (is_known) error += term;
    bound = is_known ? after_arithmetic(bound + term_bound, std::abs(error)) : unknown_bound;
}

/// sum_j m_j |b_j|. Rounding each coefficient moves output i by at most u64 m_i times this.
inline double coefficient_size(const Gram& gram, const Variables& variables) {
    double size = 0;
    for (const Index k : variables.support())
        size += std::abs(variables.coefficient[k]) * gram.magnitudes()[variables.sample[k]];
    return size;
}

/// The bound on variable k's output, error + target + shift, once the coefficients have been
/// rounded again: by scaling, or by adding a sample's two.
inline double bound_after_rescaling(const Problem& problem, const Gram& gram, Index k,
                                    double coefficient_size, double shift = 0) {
    const Variables& all = problem.variables;
    const double size = std::abs(all.error[k]) + std::abs(problem.target[k]) + std::abs(shift) +
                        gram.magnitudes()[all.sample[k]] * coefficient_size;
    return std::min(unknown_bound, after_arithmetic(all.error_bound[k], size));
}

/// The precision that Gram::accumulate works in when asked for `wanted`. A weight vector is always
/// in float64.
inline Precision accumulate_precision(const Gram& gram, Precision wanted) {
    return gram.traits().has_weights() ? Precision::float64 : wanted;
}

/// Whether a computed value has the sign of the true one. Never after an overflow.
inline bool has_sure_sign(double value, double bound) {
    return std::abs(value) > bound && std::abs(value) < infinity;
}

}  // namespace smo
