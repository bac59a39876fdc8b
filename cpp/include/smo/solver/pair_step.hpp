// The closed-form solution for two variables (Platt, 1998, section 2.1).
//
// Adding s to one coefficient and taking s from the other changes the objective by
//
//     -slope * s + curvature * s^2 / 2,   slope = E2 - E1,   curvature = K11 + K22 - 2 K12.
#pragma once

#include <algorithm>
#include <cmath>

namespace smo {

/// A coefficient in its box.
struct Bounded {
    double value;
    double lower;
    double upper;

    /// value + step, or the bound if only rounding keeps it from there.
    [[nodiscard]] double plus(double step) const {
        const double moved = value + step;
        const double rounding = 0x1p-51 * std::max(std::abs(value), std::abs(step));
        if (step > 0 && moved >= upper - rounding) return upper;
        if (step < 0 && moved <= lower + rounding) return lower;
        return moved;
    }
};

inline double pair_gain(double slope, double curvature, double step) {
    return step * (slope - curvature * step / 2);
}

/// The best s that keeps both coefficients in their boxes.
inline double pair_step(Bounded first, Bounded second, double slope, double curvature) {
    const double least = std::max(first.lower - first.value, second.value - second.upper);  // L
    const double most = std::min(first.upper - first.value, second.value - second.lower);   // H
    if (curvature > 0) return std::clamp(slope / curvature, least, most);
    // Duplicate samples, or a kernel that is not positive: the better end of the segment.
    return pair_gain(slope, curvature, most) >= pair_gain(slope, curvature, least) ? most : least;
}

/// How many times as far as its optimum a pair is moved.
struct Relaxation {
    double usual = 1;
    double crawling = 1;
    double crawl = infinity;  ///< Steps that fail to halve the gap before they count as crawling.

    [[nodiscard]] double after(double steps_without_halving) const {
        return steps_without_halving > crawl ? crawling : usual;
    }
};

}  // namespace smo
