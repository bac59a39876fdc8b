// When float32 is worth using, and what noise to expect of it.
//
// The ranges below keep float32 from overflowing, which the bounds rely on. All else here is an
// estimate that guides the solver, and no verdict rests on it.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "smo/base/tuning.hpp"
#include "smo/dual/problem.hpp"
#include "smo/precision/kernel_values.hpp"

namespace smo {

/// Whether a built-in kernel's sums and constants fit float32, and leave it enough digits.
inline bool suits_float32(const Arithmetic& arithmetic, const Tuning& tuning) {
    const auto fits = [](double value) { return value > 1e-20 && value < 1e20; };
    const simd::Outer outer = arithmetic.formula.outer;
    const bool is_direct = outer == simd::Outer::exp2 && !arithmetic.expanded;
    const bool is_bounded = outer == simd::Outer::exp2 || outer == simd::Outer::tanh;
    const double reach = arithmetic.gamma * arithmetic.longest;
    return tuning.allows(ShortCut::float32) && fits(arithmetic.longest) &&
           fits(std::abs(arithmetic.formula.factor)) &&
           (!is_bounded ||
            reach <= (is_direct ? tuning.direct_float32_reach : tuning.expanded_float32_reach));
}

/// Whether the kernel's values fit it too, their rounding has a bound, and float64 is far finer.
inline bool suits_float32(Gram::Measures& measures) {
    constexpr double range = 1e6;
    constexpr double greatest_ratio = 1024;  // Squared, it is 2^-9 of that of the roundoffs.
    const std::vector<double>& narrow = measures.rounding(Precision::float32);
    const std::vector<double>& wide = measures.rounding(Precision::float64);
    double largest = 0;
    for (Index i = 0; i < std::ssize(narrow); ++i) {
        const bool suits = narrow[i] < infinity && wide[i] <= greatest_ratio * narrow[i];
        if (!suits) return false;
        largest = std::max(largest, measures.magnitudes[i]);
    }
    return largest < range && largest > 1 / range;
}

/// Float32 if it can tell errors apart at all while coefficients range over the box.
inline Precision starting_precision(const Problem& problem, const Gram& gram,
                                    const Tuning& tuning) {
    constexpr double range = 1e9;
    const Variables& all = problem.variables;
    const auto size = static_cast<double>(all.size());
    if (!gram.traits().has_float || !tuning.allows(ShortCut::float32) ||
        size * size * gram.traits().value_cost < tuning.least_float32_cost)
        return Precision::float64;
    // Wide sparse rows cost about the same in both precisions, and nearly all their support vectors
    // are free, so a recheck would compute again the one block that a small problem needs.
    if (!gram.traits().shares_loads && has_expensive_rows(gram, tuning) &&
        all.size() <= tuning.small_block)
        return Precision::float64;
    double effect = 0;  // Of one coefficient on an error, in the mean.
    double largest_target = 0;
    for (Index k = 0; k < all.size(); ++k) {
        const double magnitude = gram.magnitudes()[all.sample[k]];
        effect += (all.upper[k] - all.lower[k]) * magnitude * magnitude;
        largest_target = std::max(largest_target, std::abs(problem.target[k]));
    }
    effect /= size;
    const double unit = largest_target > 0 ? largest_target : effect;
    const bool fits =
        unit < range && problem.scale > 1 / range &&
        effect * unit_roundoff(Precision::float32) < tuning.greatest_float32_noise * unit;
    return fits ? Precision::float32 : Precision::float64;
}

/// For the run after one that was not certified. What a sketch leaves to mend is small, so float32
/// then gets a second run.
inline Precision next_precision(Precision last, int runs, ShortCuts taken) {
    return runs == 1 && taken.has(ShortCut::sketch) ? last : Precision::float64;
}

/// Whether to try decisions in float32, given their bounds on a row of rounding 1. With bounds as
/// wide as the margin, too many rows would be done twice. Sums that could overflow are far wider.
inline bool suits_float32_decisions(std::span<const double> bounds, const Gram& gram) {
    const auto [least, greatest] = std::ranges::minmax(bounds);
    if (gram.size() == 0 || !(greatest < 1e6)) return false;
    return least * gram.rounding(Precision::float32)[gram.size() / 2] <
           gram.magnitudes()[gram.size() / 2];
}

/// The usual size of the rounding in a fresh error, were roundings independent. It tells a solver
/// when a smaller gap would mean nothing.
class NoiseEstimate {
public:
    explicit NoiseEstimate(const Gram& gram) : magnitudes_(gram.magnitudes()) {}

    NoiseEstimate(const Gram& gram, const Variables& variables) : NoiseEstimate(gram) {
        for (Index k = 0; k < variables.size(); ++k) {
            if (variables.coefficient[k] != 0)
                follow(variables.sample[k], 0, variables.coefficient[k]);
        }
    }

    void follow(Index sample, double before, double after) {
        squares_ += (after - before) * (after + before) * magnitudes_[sample] * magnitudes_[sample];
    }

    /// For a sample of that magnitude.
    [[nodiscard]] double at(double magnitude, Precision precision) const {
        return 2 * unit_roundoff(precision) * magnitude * std::sqrt(std::max(0.0, squares_));
    }

    /// The gap to aim for so that `target` survives the noise, with `allowance` times the noise to
    /// spare; but not one so small that the noise would hide it. More allowance always lowers it.
    [[nodiscard]] double goal(double target, double allowance, double magnitude,
                              Precision precision) const {
        const double noise = at(magnitude, precision);
        return std::max(target - allowance * noise, (5 - allowance / 2) * noise);
    }

private:
    std::span<const double> magnitudes_;
    double squares_ = 0;  // The sum of (coefficient * magnitude)^2.
};

}  // namespace smo
