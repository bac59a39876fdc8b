// Class probabilities from pairwise ones: the second method of Wu, Lin and Weng (2004).
//
//     minimise  sum_{i < j} (r_ji p_i - r_ij p_j)^2   subject to  sum p = 1,
//
// where r_ij estimates P(i | i or j). That is p'Qp, so p is proportional to (Q + 11')^-1 1, and
// Q + 11' is positive definite. Solving directly costs classes^3 / 6 and needs no tolerance.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "smo/model/expansion.hpp"

namespace smo {

namespace detail {

/// Overwrites x with A^-1 x, and the upper triangle of A with its elimination.
inline void solve_symmetric(std::vector<double>& a, double* x, Index size) {
    for (Index i = 0; i < size; ++i) {
        const double* pivot_row = &a[i * size];
        for (Index j = i + 1; j < size; ++j) {
            const double factor = pivot_row[j] / pivot_row[i];
            for (Index k = j; k < size; ++k) a[j * size + k] -= factor * pivot_row[k];
            x[j] -= factor * x[i];
        }
    }
    for (Index i = size - 1; i >= 0; --i) {
        for (Index k = i + 1; k < size; ++k) x[i] -= a[i * size + k] * x[k];
        x[i] /= a[i * size + i];
    }
}

}  // namespace detail

/// Of two classes. It is not taken from 1, which would lose its digits where it is small.
inline double second_probability(Sigmoid first, double decision) {
    return std::max(Sigmoid{-first.slope, -first.offset}(decision), 1e-300);
}

/// p[c] = P(class c), from the decision values of one row. `system` is scratch.
inline void couple(const Expansion& expansion, const double* decisions, std::vector<double>& system,
                   double* p) {
    // LIBSVM's limit, which keeps every class possible and its logarithm finite.
    constexpr double least = 1e-7;
    const Index classes = expansion.classes();
    if (classes == 2) {
        const Sigmoid first = expansion.sigmoids[0];
        p[0] = std::max(first(*decisions), 1e-300);
        p[1] = second_probability(first, *decisions);
        return;
    }
    system.assign(classes * classes, 1.0);
    for (Index i = 0, f = 0; i < classes; ++i) {
        for (Index j = i + 1; j < classes; ++j, ++f) {
            const double r = std::clamp(expansion.sigmoids[f](decisions[f]), least, 1 - least);
            system[i * classes + i] += (1 - r) * (1 - r);
            system[j * classes + j] += r * r;
            system[i * classes + j] -= r * (1 - r);
        }
    }
    std::fill_n(p, classes, 1.0);
    detail::solve_symmetric(system, p, classes);
    std::for_each(p, p + classes, [](double& value) { value = std::max(value, least * least); });
    const double total = std::accumulate(p, p + classes, 0.0);
    std::for_each(p, p + classes, [total](double& value) { value /= total; });
}

}  // namespace smo
