// A net change of coefficients, in the form that Gram::accumulate takes.
#pragma once

#include <algorithm>
#include <vector>

#include "smo/base/index.hpp"

namespace smo {

struct Change {
    std::vector<Index> samples;
    std::vector<double> steps;

    void add(Index sample, double step) {
        samples.push_back(sample);
        steps.push_back(step);
    }

    /// The same in an order that keeps the running sum of the steps, and so its rounding,
    /// small.
    [[nodiscard]] Change balanced() const {
        std::vector<Index> by_sign = index_range(0, std::ssize(steps));
        const auto ups_end = std::stable_partition(by_sign.begin(), by_sign.end(),
                                                   [&](Index k) { return steps[k] > 0; });
        std::vector<Index> order(steps.size());
        auto up = by_sign.begin();
        auto down = ups_end;
        double sum = 0;
        for (Index& next : order) {
            next = down == by_sign.end() || (up != ups_end && sum <= 0) ? *up++ : *down++;
            sum += steps[next];
        }
        return {gather(samples, order), gather(steps, order)};
    }
};

/// The distinct members of a list of samples, and where each entry of the list is among them.
struct Distinct {
    std::vector<Index> samples;
    std::vector<Index> places;

    Distinct(Indices list, Index sample_count) : places(list.size()) {
        std::vector<Index> place_of(sample_count, -1);
        for (Index k = 0; k < std::ssize(list); ++k) {
            if (place_of[list[k]] < 0) {
                place_of[list[k]] = std::ssize(samples);
                samples.push_back(list[k]);
            }
            places[k] = place_of[list[k]];
        }
    }
};

}  // namespace smo
