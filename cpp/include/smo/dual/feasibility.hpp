// From any guess at the coefficients to a feasible point near it.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

#include "smo/base/exact.hpp"
#include "smo/dual/problem.hpp"

namespace smo {

namespace detail {

/// Moves some of `givers` towards their bounds by `amount` in all. Returns what is left of it.
inline double spread(const Variables& variables, double amount, double negligible, Indices givers,
                     std::vector<double>& guess) {
    // Files are often sorted, so the givers are taken in strides of the golden ratio.
    const Index count = std::ssize(givers);
    auto stride = static_cast<Index>(static_cast<double>(count) / std::numbers::phi);
    while (count > 0 && std::gcd(stride, count) != 1) ++stride;
    for (Index taken = 0, at = 0; taken < count && std::abs(amount) > negligible;
         ++taken, at = (at + stride) % count) {
        const Index k = givers[at];
        const double end = amount > 0 ? variables.upper[k] : variables.lower[k];
        const double room = end - guess[k];
        const bool fills = std::abs(room) <= std::abs(amount) + negligible;
        guess[k] = fills ? end : guess[k] + amount;
        amount = fills ? amount - room : 0;
    }
    return amount;
}

}  // namespace detail

/// Moves `guess` into the box and gives each group its sum, by changing few coefficients.
inline void make_feasible(const Variables& box, const PerGroup<double>& sums,
                          std::vector<double>& guess) {
    for (const int group : groups) {
        Exact excess = {-sums[group], 0};
        double largest = std::abs(sums[group]);
        for (Index k = box.begin(group); k < box.end(group); ++k) {
            guess[k] = std::clamp(guess[k], box.lower[k], box.upper[k]);
            const Exact sum = exact_sum(excess.value, guess[k]);
            excess = {sum.value, excess.error + sum.error};
            largest = std::max(largest, std::abs(guess[k]));
        }
        double shortfall = -(excess.value + excess.error);
        const double negligible = 0x1p-50 * largest;
        if (std::abs(shortfall) <= negligible) continue;

        // Free variables give first, then other support vectors, then the rest.
        const auto rank = [&](Index k) {
            if (guess[k] == 0) return 2;
            return guess[k] > box.lower[k] && guess[k] < box.upper[k] ? 0 : 1;
        };
        for (int turn = 0; turn < 3 && std::abs(shortfall) > negligible; ++turn) {
            const std::vector<Index> givers =
                box.where([&](Index k) { return box.group_of(k) == group && rank(k) == turn; });
            shortfall = detail::spread(box, shortfall, negligible, givers, guess);
        }
    }
}

}  // namespace smo
