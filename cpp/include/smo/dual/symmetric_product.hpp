// K[samples, samples] @ steps in float64, from half of the kernel values.
#pragma once

#include <algorithm>
#include <atomic>
#include <span>
#include <vector>

#include "smo/dual/change.hpp"
#include "smo/dual/gram.hpp"

namespace smo {

/// Columns in one strip of the triangle. Dense panels of so many stay in the second-level cache.
/// Rows that share no loads are sparse, and each strip of those needs an index of its own.
inline Index symmetric_strip(const Gram& gram, Index size) {
    constexpr Index dense_width = 192;
    return gram.traits().batch > 1 ? dense_width
                                   : std::clamp<Index>(row_stride(size / 3), 2 * dense_width, 4096);
}

/// Each value is stored and read twice, which only one that costs more than that repays.
inline bool symmetry_pays(const Gram& gram, Index size) {
    constexpr Cost least_value_cost = 40;
    const Gram::Traits& traits = gram.traits();
    return traits.value_cost > least_value_cost && traits.concurrent && !traits.has_weights() &&
           2 * size > 3 * symmetric_strip(gram, size);
}

/// Adds it to `totals`. Returns false if the time limit cut it short.
inline bool add_symmetric_product(const Gram& gram, const Change& change, std::span<double> totals,
                                  ThreadPool& pool) {
    constexpr Index height = 96;
    constexpr Index most_parts = 32;  // Fixed, so that the order of the sums ignores the threads.
    const Index size = std::ssize(change.samples);
    const Index side = symmetric_strip(gram, size);
    const Index strips = ceil_div(size, side);
    const Index parts = std::min(strips, most_parts);
    const Cost cost = gram.accumulate_cost(size, size);
    const Indices samples = change.samples;
    const simd::Loops<double>& loops = simd::loops<double>();
    std::vector<double> sums(parts * size);
    std::atomic<bool> is_cut = false;
    pool.run(parts, cost, [&](Index part) {
        const RowBuffer<double> values(height, side + simd::padding);
        double* own = &sums[part * size];
        for (Index strip = strips - 1 - part; strip >= 0; strip -= parts) {
            pool.monitor().checkpoint();
            if (cost > slab_cost && pool.monitor().out_of_time()) is_cut = true;
            if (is_cut) return;
            const Index begin = strip * side;
            const Index width = std::min(side, size - begin);
            const auto columns = gram.columns<double>(samples.subspan(begin, width), pool);
            for (Index top = 0; top < begin + width; top += height) {
                const Index count = std::min(height, begin + width - top);
                columns->rows(samples.subspan(top, count), values.rows(), pool);
                loops.add_rows(&change.steps[top], values.rows(), count, own + begin, width);
                for (Index r = 0; r < std::min(count, begin - top); ++r)
                    own[top + r] += loops.dot(values[r], nullptr, &change.steps[begin], width);
            }
        }
    });
    for (Index part = 0; part < parts; ++part)
        loops.add_scaled(1, &sums[part * size], nullptr, totals.data(), size);
    return !is_cut;
}

}  // namespace smo
