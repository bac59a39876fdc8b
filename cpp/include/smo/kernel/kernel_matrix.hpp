// A whole matrix of kernel values, for looking at a kernel. Training never needs one.
#pragma once

#include <algorithm>
#include <vector>

#include "smo/kernel/make_gram.hpp"

namespace smo {

/// out[i * b.rows() + j] = k(row i of a, row j of b), in float64.
inline void kernel_matrix(const Kernel& kernel, const Matrix& a, const Matrix& b, double* out,
                          ThreadPool& pool) {
    constexpr Index height = 48;
    require(a.columns() == b.columns(), "the two inputs have ", a.columns(), " and ", b.columns(),
            " features");
    const auto gram = make_gram(b, kernel, Origin::fixed, pool);
    const auto columns = gram->columns<double>(index_range(0, b.rows()), pool);
    const Cost each = gram->traits().value_cost * static_cast<double>(height * b.rows());
    pool.run_ranges(ceil_div(a.rows(), height), each, [&](Index begin, Index end) {
        const RowBuffer<double> values(height, row_stride(b.rows()));
        std::vector<double> magnitudes(height);
        for (Index first = begin * height; first < end * height; first += height) {
            const std::vector<Index> rows = index_range(first, std::min(a.rows(), first + height));
            columns->query(a, rows, values.rows(), magnitudes.data(), pool);
            for (const Index i : rows) std::copy_n(values[i - first], b.rows(), out + i * b.rows());
        }
    });
}

}  // namespace smo
