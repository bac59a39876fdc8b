// Which variables are worth working on. Every function returns rising positions.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "smo/base/random.hpp"
#include "smo/solver/problem.hpp"
#include "smo/solver/shortlist.hpp"

namespace smo {

/// The variables that are in some violating pair. The others can be shrunk away for a while.
inline std::vector<Index> candidates(const Variables& variables,
                                     const PerGroup<Extremes>& extremes) {
    return variables.where([&](Index k) {
        const Extremes& ends = extremes[variables.group_of(k)];
        // The differences are NaN, and compare as false, where a whole side of a group is missing.
        return Variables::either(ends.high - variables.rising_error(k) >= 0,
                                 variables.falling_error(k) - ends.low >= 0);
    });
}

/// The variables in `kept`, and about `wanted` more from both ends of each group's errors.
///
/// The ranking is blurred by `jitter` times the gap, differently for each `seed`. Errors start out
/// equal and files are often sorted, so ties must not go by position; and the very worst violators
/// tend to be neighbours, of which one step cures many, so a spread of them does more good.
inline std::vector<Index> working_set(const Variables& variables,
                                      const PerGroup<Extremes>& extremes, Indices kept,
                                      Index wanted, double jitter, std::uint64_t seed) {
    std::vector<char> chosen(variables.size());
    for (const Index k : kept) chosen[k] = 1;
    const double gap = gap_of(extremes);
    const Index each_end = ceil_div(wanted, 2 * variables.group_count());
    const std::uint64_t salt = scramble(seed);
    for (const int group : groups) {
        // Scores are measured from the extremes, where the blur is not rounded away.
        const double low = extremes[group].low;
        const double high = extremes[group].high;
        if (!(high > low)) continue;
        Shortlist rising(each_end, -infinity);
        Shortlist falling(each_end, -infinity);
        Index worst_rising = 0;
        Index worst_falling = 0;
        for (Index k = variables.begin(group); k < variables.end(group); ++k) {
            const double rise = low - variables.rising_error(k);
            const double fall = variables.falling_error(k) - high;
            const double blur = jitter * gap * uniform(salt + k);
            worst_rising = rise == 0 ? k : worst_rising;
            worst_falling = fall == 0 ? k : worst_falling;
            if (!Variables::either(rise - blur > rising.cutoff(), fall - blur > falling.cutoff()))
                continue;
            if (chosen[k] != 0) continue;
            rising.offer(rise - blur, k);
            falling.offer(fall - blur, k);
        }
        const auto choose = [&](Index k) { chosen[k] = 1; };
        choose(worst_rising);  // With the worst pair in, every round makes progress.
        choose(worst_falling);
        rising.deliver(choose);
        falling.deliver(choose);
    }
    return variables.where([&](Index k) { return chosen[k] != 0; });
}

}  // namespace smo
