// Finds out whether data lies on a lattice: pixels, small counts and yes-or-no features.
//
// If every value is origin + unit * q for a whole q from 0 to 255, products and distances are sums
// of whole numbers, which are exact and several times faster. The lattice is guessed from some
// rows and checked on all.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "smo/kernel/quantised_samples.hpp"

namespace smo {

/// The coarsest lattice that holds the rows' values, with the greatest q among them.
inline std::optional<simd::Lattice> guess_lattice(const Matrix& data, Indices rows,
                                                  const Kernel& kernel) {
    constexpr Index most_values = 256;
    constexpr Index enough_entries = 1 << 14;
    std::vector<double> values;
    const auto note = [&](double value) {
        if (std::ssize(values) > most_values) return;
        const auto place = std::ranges::lower_bound(values, value);
        if (place == values.end() || *place != value) values.insert(place, value);
    };
    Index entries = 0;
    for (Index k = 0; k < std::ssize(rows) && entries < enough_entries; ++k) {
        const Index before = entries;
        data.for_each_entry(rows[k], [&](Index /*column*/, double value) {
            if (value == 0) return;
            note(value);
            ++entries;
        });
        if (entries - before < data.columns() || !kernel.ignores_origin()) note(0);
        if (std::ssize(values) > most_values) return std::nullopt;
    }
    if (values.size() < 2 || (values.front() != 0 && !kernel.ignores_origin())) return std::nullopt;
    double spacing = infinity;
    for (Index k = 1; k < std::ssize(values); ++k)
        spacing = std::min(spacing, values[k] - values[k - 1]);
    const double range = values.back() - values.front();
    const double top = std::round(range / spacing);
    // Far from zero, the rounding of the values is no longer small beside their differences.
    if (top >= most_values || std::abs(values.front()) > range) return std::nullopt;
    for (const double tolerance :
         {lattice_tolerance(Precision::float64), lattice_tolerance(Precision::float32)}) {
        const simd::Lattice lattice{values.front(), range / top, top, tolerance};
        std::vector<simd::Quantised> quantised(values.size());
        if (simd::instruction_set().packings.front().quantise_doubles(
                lattice, values.data(), std::ssize(values), quantised.data())) {
            return lattice;
        }
    }
    return std::nullopt;
}

/// The rows as whole numbers, if they are on a lattice and sums of them cost less than the
/// `plain_cost` of a sum in floating point. The lattice is guessed from the rows in `some`.
inline std::optional<QuantisedSamples> quantise(const Matrix& data, Indices some,
                                                const Kernel& kernel, Cost plain_cost,
                                                const Tuning& tuning, ThreadPool& pool,
                                                KeptRecords* kept = nullptr) {
    const auto is_faster = [&](const simd::QuantisedLoops& loops) {
        const Cost cost = QuantisedSamples::sum_cost(data.columns(), loops) + outer_cost;
        return tuning.least_quantised_gain * cost < plain_cost + outer_cost;
    };
    const auto& packings = simd::instruction_set().packings;
    if (!tuning.allows(ShortCut::quantised_tiles) || kernel.kind == Kernel::Kind::linear ||
        !KernelPlan::sums_squares(kernel) || data.rows() < tuning.least_rows_to_quantise ||
        data.columns() > QuantisedSamples::most_columns ||
        std::ranges::none_of(packings, is_faster)) {
        return std::nullopt;
    }
    const std::optional<simd::Lattice> guess = guess_lattice(data, some, kernel);
    for (const simd::QuantisedLoops& loops : packings) {
        if (!guess || guess->top > static_cast<double>(loops.top) || !is_faster(loops)) continue;
        simd::Lattice lattice = *guess;
        lattice.top = static_cast<double>(loops.top);
        QuantisedSamples samples(data, kernel, lattice, loops, tuning, pool, kept);
        if (samples.unserved().empty()) return samples;
    }
    return std::nullopt;
}

}  // namespace smo
