// A guess at the solution of a problem from the solution of a random part of it.
//
// Sending thousands of variables to their bound one pair at a time is most of what plain SMO does
// on noisy data, and each of them first has to be the worst violator. The part's solution already
// tells which they are, but for a band around the margin. So they go there at once, and the
// solver settles the band. A wrong guess costs time and nothing else.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "smo/dual/problem.hpp"
#include "smo/solver/pair_step.hpp"

namespace smo {

class BoundPrediction {
public:
    /// How many more variables will be at a bound with `growth` times the samples. The last such
    /// growth took their number from `before` to `now`.
    static Index expected_count(Index before, Index now, double growth) {
        constexpr Index least_for_trend = 300;
        constexpr double trusted_share = 0.97;
        // More data narrows the margin, so bound variables grow a little slower than the samples.
        constexpr double usual_share = 0.85;
        const auto count = static_cast<double>(now);
        if (before < least_for_trend) return static_cast<Index>(usual_share * (growth - 1) * count);
        const double trend = std::clamp(count / static_cast<double>(before), 1.0, growth);
        return static_cast<Index>(trusted_share * (trend - 1) * count);
    }

    /// Plans to move about `count` of the worst violators from one bound to the other.
    BoundPrediction(const Variables& variables, Index count)
        : variables_(variables), coefficients_(variables.coefficient), slacks_(variables.size()) {
        for (const int group : groups) {
            const double threshold = variables.threshold(group);
            Ranking rising;
            Ranking falling;
            for (Index k = variables.begin(group); k < variables.end(group); ++k) {
                slacks_[k] = std::min(variables.rising_error(k) - threshold,
                                      threshold - variables.falling_error(k));
                if (slacks_[k] >= 0 || variables.is_free(k)) continue;
                (variables.can_rise(k) ? rising : falling).emplace_back(slacks_[k], k);
            }
            violators_ += std::ssize(rising) + std::ssize(falling);
            pair_off(rising, falling, count / variables.group_count());
        }
    }

    /// All the coefficients after the move. Each group's sum is unchanged.
    [[nodiscard]] const std::vector<double>& coefficients() const { return coefficients_; }

    /// The variables left in doubt: violators that stay, free ones, and the nearest of the rest.
    [[nodiscard]] std::vector<Index> band(Index extra = 0) const {
        constexpr Index least_margin = 256;
        const Index free = std::ssize(variables_.free());
        const Index rank = violators_ + violators_ / 10 + 5 * free / 2 + least_margin + extra;
        std::vector<double> ordered = slacks_;
        const auto edge = ordered.begin() + std::min(rank, std::ssize(ordered) - 1);
        std::ranges::nth_element(ordered, edge);
        return variables_.where([&](Index k) {
            return Variables::both(slacks_[k] <= *edge,
                                   coefficients_[k] == variables_.coefficient[k]);
        });
    }

private:
    using Ranking = std::vector<std::pair<double, Index>>;

    void pair_off(Ranking& rising, Ranking& falling, Index count) {
        std::ranges::sort(rising);
        std::ranges::sort(falling);
        const auto bounded = [&](Index k) {
            return Bounded{coefficients_[k], variables_.lower[k], variables_.upper[k]};
        };
        for (Index a = 0, b = 0;
             a < std::ssize(rising) && b < std::ssize(falling) && a + b < count;) {
            const Index up = rising[a].second;
            const Index down = falling[b].second;
            const double step =
                pair_step(bounded(up), bounded(down), 1, 0);  // As far as both can go.
            coefficients_[up] = bounded(up).plus(step);
            coefficients_[down] = bounded(down).plus(-step);
            a += coefficients_[up] == variables_.upper[up] ? 1 : 0;
            b += coefficients_[down] == variables_.lower[down] ? 1 : 0;
        }
    }

    const Variables& variables_;
    std::vector<double> coefficients_;
    std::vector<double> slacks_;  // From the threshold; negative on its wrong side.
    Index violators_ = 0;
};

/// Of a solved problem, the variables that a small change to it may move. Missing one costs a
/// second pass over all the errors, so the band is generous.
inline std::vector<Index> near_margin(const Variables& variables) {
    return BoundPrediction(variables, 0).band(variables.size() / 16);
}

}  // namespace smo
