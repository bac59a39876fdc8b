// Which variables are worth working on.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "smo/base/random.hpp"
#include "smo/solver/problem.hpp"
#include "smo/solver/shortlist.hpp"

namespace smo {

/// The variables that are in some violating pair, or within `slack` times the gap of being so.
inline std::vector<Index> candidates(const Variables& variables, const PerGroup<Extremes>& extremes,
                                     double slack) {
    const double reach = slack * gap_of(extremes);
    return variables.where([&](Index k) {
        const Extremes& ends = extremes[variables.group_of(k)];
        return Variables::either(variables.rising_error(k) <= ends.high + reach && variables.can_rise(k),
                                 variables.falling_error(k) >= ends.low - reach && variables.can_fall(k));
    });
}

/// The variables in `kept`, and about `wanted` more from both ends of each group's errors; rising.
/// Ties fall differently for each `seed`: errors start out equal, and files are often sorted.
inline std::vector<Index> working_set(const Variables& variables, const PerGroup<Extremes>& extremes,
                                      Indices kept, Index wanted, std::uint64_t seed) {
    std::vector<char> chosen(variables.size());
    for (const Index k : kept) chosen[k] = 1;
    const double gap = gap_of(extremes);
    const double jitter = 1e-6 * gap;
    const Index ends = variables.split > 0 && variables.split < variables.size() ? 4 : 2;
    const std::uint64_t salt = scramble(seed);
    for (const int group : groups) {
        // Scores are measured from the extremes, where the jitter is not rounded away.
        const auto [low, high, low_at, high_at] = extremes[group];
        if (!(high > low)) continue;
        Shortlist rising(ceil_div(wanted, ends), -2 * gap);
        Shortlist falling(ceil_div(wanted, ends), -2 * gap);
        for (Index k = variables.begin(group); k < variables.end(group); ++k) {
            const double rise = low - variables.rising_error(k);
            const double fall = variables.falling_error(k) - high;
            if (!Variables::either(rise > rising.cutoff(), fall > falling.cutoff()) || chosen[k] != 0) continue;
            const double noise = jitter * 0x1p-64 * static_cast<double>(scramble(salt + k));
            rising.offer(rise - noise, k);
            falling.offer(fall - noise, k);
        }
        const auto choose = [&](Index k) { chosen[k] = 1; };
        rising.deliver(choose);
        falling.deliver(choose);
    }
    return variables.where([&](Index k) { return chosen[k] != 0; });
}

}  // namespace smo
