// Test data, and slow, plain versions of what the engine computes fast.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "smo/smo.hpp"

namespace oracle {

using smo::Index;
using smo::Kernel;

/// Rows held both ways, with class labels 0, 1, ... that shift some of the features.
struct Data {
    Index rows;
    Index columns;
    std::vector<double> values;
    std::vector<double> labels;
    std::vector<double> nonzeros;
    std::vector<std::int32_t> indices;
    std::vector<std::int32_t> starts = {0};

    Data(Index count, Index width, double density = 1, Index classes = 2, std::uint64_t seed = 0)
        : rows(count), columns(width), values(count * width) {
        std::uint64_t key = smo::scramble(seed);
        for (Index i = 0; i < rows; ++i) {
            labels.push_back(static_cast<double>(i % classes));
            for (Index j = 0; j < columns; ++j) {
                // The first few columns are frequent, as some always are in real sparse data.
                if (smo::uniform(key++) >= (j < 3 ? std::max(density, 0.5) : density)) continue;
                const double value = smo::uniform(key++) + (j % classes == i % classes ? 0.3 : 0);
                values[i * columns + j] = value;
                nonzeros.push_back(value);
                indices.push_back(static_cast<std::int32_t>(j));
            }
            starts.push_back(static_cast<std::int32_t>(indices.size()));
        }
    }

    [[nodiscard]] const double* row(Index i) const { return &values[i * columns]; }
    [[nodiscard]] smo::Matrix dense() const {
        return smo::Dense<double>{values.data(), rows, columns};
    }
    [[nodiscard]] smo::Matrix sparse() const {
        return smo::Csr<double, std::int32_t>{nonzeros.data(), indices.data(), starts.data(), rows,
                                              columns};
    }
};

inline double kernel_value(const Kernel& kernel, const double* x, const double* y, Index width) {
    using enum Kernel::Kind;
    if (kernel.is_composite()) {
        std::vector<double> a(x, x + width);
        std::vector<double> b(y, y + width);
        if (!kernel.columns.empty()) {
            a = smo::gather(a, kernel.columns);
            b = smo::gather(b, kernel.columns);
        }
        double value = kernel.kind == sum ? 0 : 1;
        for (const Kernel& part : kernel.parts) {
            const double next = kernel_value(part, a.data(), b.data(), std::ssize(a));
            value = kernel.kind == sum ? value + next : value * next;
        }
        return kernel.scale * value;
    }
    double total = 0;
    for (Index f = 0; f < width; ++f) {
        const double d = x[f] - y[f];
        switch (kernel.kind) {
            case rbf: total += d * d; break;
            case laplacian: total += std::abs(d); break;
            case chi_squared: total += d == 0 ? 0 : d * d / (x[f] + y[f]); break;
            case intersection: total += std::min(x[f], y[f]); break;
            default: total += x[f] * y[f];
        }
    }
    switch (kernel.kind) {
        case linear:
        case intersection: return total;
        case polynomial: return std::pow(kernel.gamma * total + kernel.coef0, kernel.degree);
        case sigmoid: return std::tanh(kernel.gamma * total + kernel.coef0);
        default: return std::exp(-kernel.gamma * total);
    }
}

inline std::vector<Kernel> every_kernel() {
    return {Kernel::linear(),
            Kernel::polynomial(0.3, 3, 1),
            Kernel::rbf(0.4),
            Kernel::sigmoid(0.02, -0.1),
            Kernel::laplacian(0.2),
            Kernel::chi_squared(0.3),
            Kernel::intersection(),
            2.0 * Kernel::rbf(1).on({0, 2}) + Kernel::linear() * Kernel::laplacian(0.1).on({1})};
}

/// The KKT gap of a two-class C-SVC, from its expansion alone.
inline double gap(const Data& data, const Kernel& kernel, const smo::Expansion& expansion,
                  double c) {
    std::vector<double> b(data.rows);
    for (Index s = 0; s < expansion.size(); ++s)
        b[expansion.support[s]] = expansion.coefficients[s];
    double low = smo::infinity;
    double high = -smo::infinity;
    for (Index i = 0; i < data.rows; ++i) {
        const bool positive = data.labels[i] == 0;
        double error = positive ? -1 : 1;
        for (const Index s : expansion.support) {
            error += b[s] * kernel_value(kernel, data.row(i), data.row(s), data.columns);
        }
        if (b[i] < (positive ? c : 0)) low = std::min(low, error);
        if (b[i] > (positive ? 0 : -c)) high = std::max(high, error);
    }
    return std::max(0.0, high - low);
}

}  // namespace oracle
