// Which variables are worth working on. Every function returns rising positions.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "smo/base/random.hpp"
#include "smo/dual/problem.hpp"
#include "smo/solver/shortlist.hpp"

namespace smo {

/// The variables that are in some violating pair. The others can be shrunk away for a while.
inline std::vector<Index> candidates(const Variables& variables,
                                     const PerGroup<Extremes>& extremes) {
    return variables.beyond({{{.low = extremes[0].high, .high = extremes[0].low},
                              {.low = extremes[1].high, .high = extremes[1].low}}});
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
    // About this many of the wanted fall in a sample. The margin covers its luck.
    constexpr Index in_sample = 32;
    constexpr double margin = 4.0 / 3;
    const Index stride = each_end / in_sample | 1;  // Odd, for classes that alternate.
    const Index expected = each_end / stride + 1;
    const std::uint64_t salt = scramble(seed);
    for (const int group : groups) {
        // Scores are measured from the extremes, where the blur is not rounded away.
        const double low = extremes[group].low;
        const double high = extremes[group].high;
        if (!(high > low)) continue;
        const auto offer = [&](Index k, Shortlist& rising, Shortlist& falling) {
            if (chosen[k] != 0) return;
            const double blur = jitter * gap * uniform(salt + k);
            rising.offer(low - variables.rising_error(k) - blur, k);
            falling.offer(variables.falling_error(k) - high - blur, k);
        };
        // A sample shows about how bad the worst are, so that a filter can drop most of the rest.
        Shortlist rough_rising(static_cast<Index>(margin * static_cast<double>(expected)),
                               -infinity);
        Shortlist rough_falling = rough_rising;
        for (Index k = variables.begin(group); k < variables.end(group); k += stride)
            offer(k, rough_rising, rough_falling);

        Shortlist rising(each_end, rough_rising.least());
        Shortlist falling(each_end, rough_falling.least());
        // No cutoff is above 0, so both extremes pass the filter.
        Index worst_rising = variables.begin(group);
        Index worst_falling = worst_rising;
        for (const Index k : variables.beyond(low - rising.cutoff(), high + falling.cutoff(),
                                              variables.begin(group), variables.end(group))) {
            worst_rising = variables.rising_error(k) == low ? k : worst_rising;
            worst_falling = variables.falling_error(k) == high ? k : worst_falling;
            offer(k, rising, falling);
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
