// The bound on f(x) = sum_j c_j K(x, y_j) for the RBF kernel, when the rows have been rounded to
// 16 bits. Like those of bounds.hpp it holds for every input. The rounding is a thousand times
// float32's, so the bound has to follow the values that were computed.
//
// Write K = exp(2 gamma x . y - gamma |x|^2 - gamma |y|^2), with the true lengths. If x lost e_x
// and y lost e_y, the exponent moves by some d, and by Cauchy and Schwarz, for any k > 0,
//
//     |d| <= 2 gamma (|e_x| |y| + |x| |e_y|) <= r_x r_y,   r^2 = 2 gamma (|e|^2 / k + k |x|^2),
//
// where |x| is the greater of the row's norms before and after. The value moves by K d + K d^2 at
// most, and float32 adds some roundoffs of K. All but K d come to at most K s_x s_y, with
// s = r^2 + sqrt(n u) (1 + p) for the row's reach p and the count n below.
//
// Wide rows are nearly orthogonal, so K is near a_x a_y, where a = exp(-p) is a row's *closeness*
// to the centre. That part of K d sums to a_x times the move in one product, of x with w = sum_j
// c_j a_j y_j, in which the losses of the y_j cancel. So f is off by at most
//
//     t_x sum_j |c_j| t_j |K~ - a_x a_j| + a_x (r_x r_w + s_x sum_j |c_j| a_j s_j),
//
// where K~ is the computed value and t^2 = r^2 + s^2. Each |K~ - a_x a_j| is an *excess*, and their
// weighted sum is the row's *load*. The bound holds for any numbers a, zeros too.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "smo/precision/kernel_values.hpp"

namespace smo {

struct ShortScale {
    double shift = 0;      ///< r
    double roundoffs = 0;  ///< s
    float closeness = 0;

    [[nodiscard]] double total() const { return std::sqrt(shift * shift + roundoffs * roundoffs); }
};

class ShortBound {
public:
    ShortBound(double gamma, Index features)
        : gamma_(gamma),
          roundoff_(std::sqrt(unit_roundoff(Precision::float32) * roundoff_count(features))) {}

    [[nodiscard]] ShortScale scale(simd::ShortRow row, bool uses_closeness) const {
        const double shift = shift_of(row);
        const double reach = gamma_ * row.length;
        return {shift, roundoff_ * (1 + reach) + shift * shift,
                uses_closeness ? static_cast<float>(std::exp(-reach)) : 0};
    }

    void add_term(const ShortScale& sample, double coefficient) {
        close_roundoffs_ += std::abs(coefficient) * sample.closeness * sample.roundoffs;
        greatest_ = std::max(greatest_, sample.total());
        ++terms_;
    }

    /// From the squared lengths of w and of what it lost.
    void set_weights(simd::ShortRow weights) { weights_shift_ = shift_of(weights); }

    /// To be added to each excess. It covers values that were held above underflow, the
    /// sums in float64, and the distance to the result that float64 would give.
    [[nodiscard]] float least_excess() const { return static_cast<float>(0x1p-29 * (64 + terms_)); }

    /// Turns a row's loads into the bounds of their sums.
    void apply(const ShortScale& row, std::span<double> loads) const {
        constexpr double greatest_move = 1.0 / 8;  // Of an exponent.
        const double total = row.total();
        const double move = total * greatest_;
        const double growth = move <= greatest_move ? higher_orders * (1 + 2 * move) : infinity;
        const double rest =
            row.closeness * (row.shift * weights_shift_ + row.roundoffs * close_roundoffs_) +
            0x1p-120 * terms_;
        for (double& load : loads) load = growth * (total * load + rest);
    }

private:
    /// The exponent is off by (slices + 10) (p_x + p_y) roundoffs, and the value and its sum by a
    /// greater constant. Together that is within their sum, less the 10, times (1 + p_x) (1 + p_y).
    static double roundoff_count(Index features) {
        constexpr double other_roundoffs = 4;  // Two in a coefficient, its product, and a_x a_j.
        return exp_roundoffs + simd::weigh_roundoffs + other_roundoffs +
               static_cast<double>(ceil_div(features, simd::slice));
    }

    [[nodiscard]] double shift_of(simd::ShortRow row) const {
        constexpr double usual_share = 1e-4;  // k: the bound is tightest where |e| is k |x|.
        const double norm = std::sqrt(row.length) + std::sqrt(row.loss);
        return std::sqrt(2 * gamma_ * (row.loss / usual_share + usual_share * norm * norm));
    }

    double gamma_;
    double roundoff_;
    double terms_ = 0;
    double greatest_ = 0;
    double close_roundoffs_ = 0;
    double weights_shift_ = 0;
};

}  // namespace smo
