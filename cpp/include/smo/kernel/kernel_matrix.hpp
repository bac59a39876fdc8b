// A whole matrix of kernel values, for looking at a kernel. Training never needs one.
#pragma once

#include <algorithm>
#include <vector>

#include "smo/kernel/packed_samples.hpp"

namespace smo {

/// out[i * b.rows() + j] = k(row i of a, row j of b), in float64.
inline void kernel_matrix(const Kernel& kernel, const Matrix& a, const Matrix& b, double* out,
                          ThreadPool& pool) {
    constexpr Index height = 48;
    require(a.columns() == b.columns(), "the two inputs have ", a.columns(), " and ", b.columns(),
            " features");
    const PackedSamples packed(make_gram(b, kernel, Origin::fixed, pool), b, kernel);
    packed.prepare<double>(pool);
    const Cost each = packed.gram().traits().value_cost * static_cast<double>(height * b.rows());
    pool.run_ranges(ceil_div(a.rows(), height), each, [&](Index begin, Index end) {
        const RowBuffer<double> values(height, row_stride(b.rows()));
        std::vector<Scale> scales(height);
        for (Index first = begin * height; first < end * height; first += height) {
            const std::vector<Index> rows = index_range(first, std::min(a.rows(), first + height));
            packed.query(a, rows, values.rows(), scales.data(), pool);
            for (const Index i : rows) std::copy_n(values[i - first], b.rows(), out + i * b.rows());
        }
    });
}

}  // namespace smo
