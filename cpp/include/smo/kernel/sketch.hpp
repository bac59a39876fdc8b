// A *sketch* of wide dense rows under the RBF kernel: the rows rounded to bytes, whose Gram matrix
// costs a quarter to a half as much. It is the exact kernel of slightly different data, so a
// solver may search with it, and nothing is ever proved with it.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <vector>

#include "smo/kernel/make_gram.hpp"

namespace smo {

namespace detail {

/// Each column is measured from the middle of its range in some rows. All share the step that
/// loses least on those rows, between rounding and clipping.
inline ByteGrid byte_grid(const Matrix& data, Indices rows) {
    constexpr double top = 255;
    constexpr int candidates = 12;
    constexpr double shrinkage = 0.8;
    const Index width = data.columns();
    std::vector<double> values(std::ssize(rows) * width);
    for (Index r = 0; r < std::ssize(rows); ++r)
        data.for_each_entry(rows[r], [&](Index j, double value) { values[r * width + j] = value; });
    std::vector<double> low(values.begin(), values.begin() + width);
    std::vector<double> high = low;
    for (Index r = 1; r < std::ssize(rows); ++r) {
        for (Index j = 0; j < width; ++j) {
            low[j] = std::min(low[j], values[r * width + j]);
            high[j] = std::max(high[j], values[r * width + j]);
        }
    }
    ByteGrid grid{.origins = std::vector<double>(width), .unit = 0};
    double half_range = 0;
    for (Index j = 0; j < width; ++j) {
        grid.origins[j] = (low[j] + high[j]) / 2;
        half_range = std::max(half_range, (high[j] - low[j]) / 2);
    }
    double least_loss = infinity;
    for (int k = 0; k < candidates; ++k, half_range *= shrinkage) {
        const double unit = 2 * half_range / top;
        double loss = static_cast<double>(values.size()) * unit * unit / 12;
        for (Index j = 0; j < width; ++j) {
            for (Index r = 0; r < std::ssize(rows) && high[j] - low[j] > 2 * half_range; ++r) {
                const double clipped =
                    std::max(0.0, std::abs(values[r * width + j] - grid.origins[j]) - half_range);
                loss += clipped * clipped;
            }
        }
        if (loss >= least_loss) break;
        least_loss = loss;
        grid.unit = unit;
    }
    for (double& origin : grid.origins) origin -= top / 2 * grid.unit;
    return grid;
}

}  // namespace detail

/// Null where a sketch would not be much faster than `gram`, the kernel's own Gram on that data.
inline std::unique_ptr<Gram> make_sketch(const Matrix& data, const Kernel& kernel, const Gram& gram,
                                         const Tuning& tuning, ThreadPool& pool) {
    const auto& packings = simd::instruction_set().packings;
    const Gram::Traits& traits = gram.traits();
    if (kernel.kind != Kernel::Kind::rbf || packings.empty() || traits.quantised ||
        !traits.has_float || traits.value_cost <= tuning.expensive_value ||
        data.columns() > QuantisedSamples::most_columns) {
        return nullptr;
    }
    const simd::QuantisedLoops& loops = packings.back();
    const Cost cost = QuantisedSamples::sum_cost(data.columns(), loops) + outer_cost;
    if (tuning.least_quantised_gain * cost > traits.value_cost) return nullptr;
    const ByteGrid grid = detail::byte_grid(data, detail::Survey(data, tuning).rows());
    if (!(grid.unit > 0)) return nullptr;
    auto sketch = std::make_unique<TileGram<QuantisedSamples>>(
        QuantisedSamples(data, kernel, grid, loops, tuning, pool));
    return sketch->traits().has_float ? std::move(sketch) : nullptr;
}

}  // namespace smo
