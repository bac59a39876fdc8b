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
    std::vector<std::int32_t> starts;

    Data(Index count, Index width, double density = 1, Index classes = 2, std::uint64_t seed = 0)
        : rows(count), columns(width), values(count * width) {
        std::uint64_t key = smo::scramble(seed);
        for (Index i = 0; i < rows; ++i) {
            labels.push_back(static_cast<double>(i % classes));
            for (Index j = 0; j < columns; ++j) {
                // The first few columns are frequent, as some always are in real sparse data.
                if (smo::uniform(key++) >= (j < 3 ? std::max(density, 0.5) : density)) continue;
                values[i * columns + j] =
                    smo::uniform(key++) + (j % classes == i % classes ? 0.3 : 0);
            }
        }
        compress();
    }

    /// Brings the sparse form up to date with the dense one.
    void compress() {
        nonzeros.clear();
        indices.clear();
        starts = {0};
        for (Index k = 0; k < rows * columns; ++k) {
            if (values[k] != 0) {
                nonzeros.push_back(values[k]);
                indices.push_back(static_cast<std::int32_t>(k % columns));
            }
            if ((k + 1) % columns == 0) starts.push_back(static_cast<std::int32_t>(indices.size()));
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

template <class Real = double>
Real kernel_value(const Kernel& kernel, const double* x, const double* y, Index width) {
    using enum Kernel::Kind;
    if (kernel.is_composite()) {
        std::vector<double> a(x, x + width);
        std::vector<double> b(y, y + width);
        if (!kernel.columns.empty()) {
            a = smo::gather(a, kernel.columns);
            b = smo::gather(b, kernel.columns);
        }
        Real value = kernel.kind == sum ? 0 : 1;
        for (const Kernel& part : kernel.parts) {
            const Real next = kernel_value<Real>(part, a.data(), b.data(), std::ssize(a));
            value = kernel.kind == sum ? value + next : value * next;
        }
        return kernel.scale * value;
    }
    Real total = 0;
    for (Index f = 0; f < width; ++f) {
        const Real a = x[f];
        const Real b = y[f];
        const Real d = a - b;
        switch (kernel.kind) {
            case rbf: total += d * d; break;
            case laplacian: total += std::abs(d); break;
            case chi_squared: total += d == 0 ? 0 : d * d / (a + b); break;
            case intersection: total += std::min(a, b); break;
            default: total += a * b;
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

/// What a model of one function was fitted to. Two classes are labelled 0 and 1.
struct Task {
    const Data& data;
    const Kernel& kernel;
    const smo::Parameters& parameters;

    [[nodiscard]] double weight(Index i) const {
        return parameters.sample_weights.empty() ? 1 : parameters.sample_weights[i];
    }
};

/// The first function at x, without its intercept.
template <class Real>
Real output(const Data& data, const Kernel& kernel, const smo::Expansion& expansion,
            const double* x) {
    Real total = 0;
    for (Index s = 0; s < expansion.size(); ++s)
        total += expansion.coefficients[s] *
                 kernel_value<Real>(kernel, x, data.row(expansion.support[s]), data.columns);
    return total;
}

/// The outputs on the training rows. A linear function whose coefficients sum to zero is measured
/// from the first support vector, which shifts all alike and keeps an offset from drowning them.
template <class Real>
std::vector<Real> outputs(const Task& task, const smo::Expansion& expansion) {
    const Data& data = task.data;
    std::vector<Real> found(data.rows);
    if (task.kernel.kind != Kernel::Kind::linear || expansion.size() == 0) {
        for (Index i = 0; i < data.rows; ++i)
            found[i] = output<Real>(data, task.kernel, expansion, data.row(i));
        return found;
    }
    for (Index f = 0; f < data.columns; ++f) {
        const bool is_fixed = expansion.formulation == smo::Formulation::one_class;
        const long double origin = is_fixed ? 0 : data.row(expansion.support[0])[f];
        long double w = 0;
        for (Index s = 0; s < expansion.size(); ++s)
            w += expansion.coefficients[s] * (data.row(expansion.support[s])[f] - origin);
        for (Index i = 0; i < data.rows; ++i)
            found[i] += static_cast<Real>(w * (data.row(i)[f] - origin));
    }
    return found;
}

/// The extreme errors of one group.
template <class Real>
struct Ends {
    Real low = smo::infinity;
    Real high = -smo::infinity;

    /// For a variable whose box runs from 0 to sign * bound, of a sample with coefficient b.
    void add(Real error, int sign, double b, double bound) {
        const bool is_used = sign * b > 0;
        const bool has_room = std::max(0.0, sign * b) < bound;
        if (sign > 0 ? has_room : is_used) low = std::min(low, error);
        if (sign > 0 ? is_used : has_room) high = std::max(high, error);
    }
};

/// The KKT gap of any of the five SVMs, from its expansion alone.
template <class Real = double>
double gap(const Task& task, const smo::Expansion& expansion) {
    using enum smo::Formulation;
    const smo::Formulation kind = expansion.formulation;
    const Data& data = task.data;
    std::vector<double> b(data.rows);
    long double mass = 0;
    long double nu_weights = 0;
    for (Index s = 0; s < expansion.size(); ++s)
        b[expansion.support[s]] = expansion.coefficients[s];
    for (Index i = 0; i < data.rows; ++i) {
        mass += std::abs(b[i]);
        nu_weights += task.parameters.nu * task.weight(i);
    }
    double c = kind == one_class ? 1 : task.parameters.c;
    // Nu-SVC's bound has been divided by the margin, and can only be recovered to rounding.
    if (kind == nu_svc) c = static_cast<double>((1 - 1e-11) * mass / nu_weights);

    const std::vector<Real> found = outputs<Real>(task, expansion);
    Ends<Real> first;
    Ends<Real> second;
    Ends<Real>& negative = kind == nu_svc || kind == nu_svr ? second : first;
    const Real epsilon = kind == epsilon_svr ? task.parameters.epsilon : 0;
    const Real label = kind == c_svc ? 1 : 0;
    for (Index i = 0; i < data.rows; ++i) {
        if (kind == epsilon_svr || kind == nu_svr) {
            first.add(found[i] - data.labels[i] + epsilon, 1, b[i], c * task.weight(i));
            negative.add(found[i] - data.labels[i] - epsilon, -1, b[i], c * task.weight(i));
        } else if (kind == one_class || data.labels[i] == 0) {
            first.add(found[i] - label, 1, b[i], c * task.weight(i));
        } else {
            negative.add(found[i] + label, -1, b[i], c * task.weight(i));
        }
    }
    // Nu-SVR may leave some of its sum unused only if the tube has no width.
    const bool has_slack = kind == nu_svr && mass < (1 - 1e-6) * c * nu_weights;
    const Real width =
        has_slack ? (std::max(first.high, second.high) - std::min(first.low, second.low)) / 2 : 0;
    return static_cast<double>(std::max({width, first.high - first.low, second.high - second.low}));
}

/// Of a C-SVC.
inline double gap(const Data& data, const Kernel& kernel, const smo::Expansion& expansion,
                  double c) {
    return gap({data, kernel, {.c = c}}, expansion);
}

}  // namespace oracle
