// The customary default width of a kernel.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "smo/base/thread_pool.hpp"
#include "smo/data/matrix.hpp"
#include "smo/kernel/kernel.hpp"
#include "smo/simd/dispatch.hpp"

namespace smo {

/// The variance of all the entries of `data`, in which row i counts weights[i] times if weights
/// are given. Rows of no positive weight are absent.
inline double entry_variance(const Matrix& data, std::span<const double> weights,
                             ThreadPool& pool) {
    const auto weight = [&](Index i) { return weights.empty() ? 1 : std::max(0.0, weights[i]); };
    const auto width = static_cast<double>(data.columns());
    const Index rows = data.rows();
    require(weights.empty() || std::ssize(weights) == rows,
            "there must be one weight for each row");
    if (rows == 0 || width == 0) return 0;
    const bool dense = data.stored() == rows * data.columns();
    const std::vector<double> ones(dense ? data.columns() : 0, 1.0);

    // Sums are taken about the mean of one row, which keeps an offset from cancelling them.
    Index typical = 0;
    while (typical + 1 < rows && weight(typical) == 0) ++typical;
    double shift = 0;
    data.for_each_entry(typical, [&](Index /*column*/, double value) { shift += value; });
    shift /= width;
    const std::vector<double> shifts(ones.size(), shift);

    std::vector<double> sums(rows);
    std::vector<double> squares(rows);
    const auto by_vectors = [&]<class Value>(const Dense<Value>* view, Index i) {
        if (view == nullptr || view->column_stride != 1) return false;
        const Value* row = view->values + data.stored_row(i) * view->row_stride;
        sums[i] = simd::loops<Value>().dot(row, shifts.data(), ones.data(), view->columns);
        squares[i] = simd::loops<Value>().squared_distance(row, shifts.data(), view->columns);
        return true;
    };
    const Cost each = 400 + 30 * data.mean_stored();
    pool.run_ranges(rows, each, [&](Index begin, Index end) {
        for (Index i = begin; i < end; ++i) {
            if (by_vectors(data.dense<double>(), i) || by_vectors(data.dense<float>(), i)) continue;
            double zeros = width;
            double sum = 0;
            double square = 0;
            data.for_each_entry(i, [&](Index /*column*/, double value) {
                sum += value - shift;
                square += (value - shift) * (value - shift);
                --zeros;
            });
            sums[i] = sum - zeros * shift;
            squares[i] = square + zeros * shift * shift;
        }
    });

    double count = 0;
    double sum = 0;
    double square = 0;
    for (Index i = 0; i < rows; ++i) {
        if (!std::isfinite(squares[i])) data.require_finite(i);
        if (weight(i) == 0) continue;
        count += weight(i) * width;
        sum += weight(i) * sums[i];
        square += weight(i) * squares[i];
    }
    require(std::isfinite(square),
            "X has values too large for float64 arithmetic; scale the features");
    return count > 0 ? std::max(0.0, square / count - (sum / count) * (sum / count)) : 0;
}

/// gamma="scale" for data of that many columns and that entry_variance(), or 1 where they do not
/// vary. It cancels the features' unit, which some kernels square and others do not.
inline double scale_gamma(Kernel::Kind kind, Index columns, double variance) {
    const bool squares = kind != Kernel::Kind::laplacian && kind != Kernel::Kind::chi_squared;
    const double spread = squares ? variance : std::sqrt(variance);
    const double gamma = 1 / (static_cast<double>(columns) * spread);
    return std::isfinite(gamma) ? gamma : 1;
}

/// scikit-learn's gamma="scale": 1 / (columns * variance).
inline double scale_gamma(const Matrix& data, std::span<const double> weights, ThreadPool& pool) {
    return scale_gamma(Kernel::Kind::rbf, data.columns(), entry_variance(data, weights, pool));
}

}  // namespace smo
