// Decision functions f(x) = sum_s coefficient[s] * k(support vector s, x) + intercept, as data.
//
// A classifier has one for each pair of classes (i, j) with i < j, in the order (0, 1), (0, 2),
// ..., (1, 2), ...; it is positive for class i. The layout is LIBSVM's. Other models have one
// "class", and a function with a row of coefficients for each *column*: a target, a quantile or a
// tag. A tag's function is that of the classes 0 and 1, and so is positive where the tag is absent.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

#include "smo/base/errors.hpp"
#include "smo/base/index.hpp"

namespace smo {

enum class Formulation : std::uint8_t { c_svc, nu_svc, one_class, epsilon_svr, nu_svr };

constexpr bool is_classifier(Formulation formulation) {
    return formulation == Formulation::c_svc || formulation == Formulation::nu_svc;
}

/// One-vs-one needs a model for each pair, and this many classes make eight million.
inline constexpr Index most_classes = 4096;

struct ClassPair {
    Index first;
    Index second;
};

/// Every pair in order; for a single "class", the pair (0, 0).
inline std::vector<ClassPair> class_pairs(Index classes) {
    if (classes == 1) return {{0, 0}};
    std::vector<ClassPair> pairs;
    for (Index i = 0; i < classes; ++i) {
        for (Index j = i + 1; j < classes; ++j) pairs.push_back({i, j});
    }
    return pairs;
}

/// Its place in class_pairs(classes).
constexpr Index pair_number(ClassPair pair, Index classes) {
    return classes == 1 ? 0 : pair.first * (2 * classes - pair.first - 3) / 2 + pair.second - 1;
}

/// The row of coefficients that a support vector of class `own` has against class `other`.
constexpr Index coefficient_row(Index own, Index other) { return other > own ? other - 1 : other; }

/// The same in the function of `pair`, for a support vector of its first class or of its second.
constexpr Index coefficient_row(ClassPair pair, bool is_first) {
    return is_first ? coefficient_row(pair.first, pair.second)
                    : coefficient_row(pair.second, pair.first);
}

/// P(first class) = 1 / (1 + exp(slope * f + offset)).
struct Sigmoid {
    double slope = 0;
    double offset = 0;

    [[nodiscard]] double operator()(double f) const {
        return 1 / (1 + std::exp(slope * f + offset));
    }
};

struct Expansion {
    Formulation formulation = Formulation::c_svc;
    std::vector<Index> support;        ///< Numbers of training rows, class by class.
    std::vector<Index> class_sizes;    ///< Support vectors in each class; one entry if no classes.
    std::vector<double> coefficients;  ///< rows() x support vectors, row-major.
    std::vector<double> intercepts;    ///< For each function.
    std::vector<Sigmoid> sigmoids;     ///< For each function, or none.

    [[nodiscard]] Index size() const { return std::ssize(support); }
    [[nodiscard]] Index classes() const { return std::ssize(class_sizes); }
    [[nodiscard]] Index columns() const {
        return classes() == 1 ? std::max<Index>(1, std::ssize(intercepts)) : 1;
    }
    [[nodiscard]] bool has_tags() const { return is_classifier(formulation) && classes() == 1; }
    [[nodiscard]] Index rows() const { return std::max(columns(), classes() - 1); }
    [[nodiscard]] Index functions() const {
        return std::max(columns(), classes() * (classes() - 1) / 2);
    }

    /// Class c holds support vectors starts[c] to starts[c + 1].
    [[nodiscard]] std::vector<Index> class_starts() const {
        std::vector<Index> starts(classes() + 1);
        std::partial_sum(class_sizes.begin(), class_sizes.end(), starts.begin() + 1);
        return starts;
    }

    /// Calls visit(support vector, coefficient) for the non-zero terms of one function.
    template <class Visit>
    void for_each_term(ClassPair pair, Indices starts, const Visit& visit, Index column = 0) const {
        const auto side = [&](Index own, Index other) {
            const double* row =
                coefficients.data() + (coefficient_row(own, other) + column) * size();
            for (Index s = starts[own]; s < starts[own + 1]; ++s) {
                if (row[s] != 0) visit(s, row[s]);
            }
        };
        side(pair.first, pair.second);
        if (pair.second != pair.first) side(pair.second, pair.first);
    }

    /// Calls visit(support vectors, their coefficients) for each function in turn.
    template <class Visit>
    void for_each_function(const Visit& visit) const {
        const std::vector<Index> starts = class_starts();
        std::vector<Index> vectors;
        std::vector<double> weights;
        const auto note = [&](Index s, double coefficient) {
            vectors.push_back(s);
            weights.push_back(coefficient);
        };
        for (const ClassPair pair : class_pairs(classes())) {
            for (Index column = 0; column < columns(); ++column) {
                vectors.clear();
                weights.clear();
                for_each_term(pair, starts, note, column);
                visit(vectors, weights);
            }
        }
    }

    void require_support(Index vectors) const {
        require(vectors == size(), "the model is inconsistent: the support vectors");
    }

    /// Refuses parts that do not fit together.
    void validate() const {
        const auto finite = [](double value) { return std::isfinite(value); };
        const auto check = [](bool condition, const char* what) {
            require(condition, "the model is inconsistent: ", what);
        };
        check(is_classifier(formulation) && columns() == 1
                  ? classes() >= 2 && classes() <= most_classes
                  : classes() == 1,
              "the number of classes");
        check(formulation != Formulation::one_class || columns() == 1, "the intercepts");
        check(std::ranges::all_of(class_sizes, [&](Index n) { return n >= 0 && n <= size(); }) &&
                  class_starts().back() == size(),
              "the numbers of support vectors");
        check(std::ranges::all_of(support, [](Index row) { return row >= 0; }),
              "the support indices");
        check(std::ssize(coefficients) == rows() * size() &&
                  std::ranges::all_of(coefficients, finite),
              "the coefficients");
        check(std::ssize(intercepts) == functions() && std::ranges::all_of(intercepts, finite),
              "the intercepts");
        check(sigmoids.empty() || std::ssize(sigmoids) == functions(), "the probability sigmoids");
    }
};

}  // namespace smo
