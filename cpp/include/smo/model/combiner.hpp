// From rows of kernel values against the support vectors to decision values.
#pragma once

#include <algorithm>

#include <cmath>
#include <span>
#include <type_traits>
#include <vector>

#include "smo/model/expansion.hpp"
#include "smo/precision/bounds.hpp"

namespace smo {

/// The decision values of one row.
struct Decisions {
    const double* values;
    std::span<const double> unit_bounds;  ///< For each function, on a row of rounding 1.
    double rounding;                      ///< The row's.
    Precision precision;

    /// The most that rounding can have moved a value.
    [[nodiscard]] double bound(Index f) const {
        return after_arithmetic(rounding * unit_bounds[f], std::abs(values[f]));
    }
};

/// The unit bounds of a Combiner's decisions, from scale_of(support vector).
template <class ScaleOf>
std::vector<double> decision_bounds(const Expansion& expansion, Precision precision,
                                    const ScaleOf& scale_of) {
    std::vector<double> bounds;
    expansion.for_each_function([&](Indices vectors, std::span<const double> coefficients) {
        SumBound bound = decision_bound(precision);
        for (Index t = 0; t < std::ssize(vectors); ++t)
            bound.add_term(scale_of(vectors[t]), coefficients[t]);
        bounds.push_back(bound.per_rounding());
    });
    return bounds;
}

/// Each kernel value is read for all the functions that its support vector is in.
template <class T>
class Combiner {
public:
    /// The expansion must outlive this.
    explicit Combiner(const Expansion& expansion)
        : expansion_(expansion), starts_(expansion.class_starts()), stride_(expansion.size()) {
        if constexpr (std::is_same_v<T, double>) {
            // With many classes the coefficients are most of a model, so they are read in place.
            weights_ = expansion.coefficients.data();
            if (expansion.size() >= simd::padding) return;
        }
        stride_ = row_stride(expansion.size()) + simd::padding;
        copy_ = Buffer<T>(expansion.rows() * stride_, T{0});
        weights_ = copy_.data();
        for (Index row = 0; row < expansion.rows(); ++row) {
            const double* from = expansion.coefficients.data() + row * expansion.size();
            std::transform(from, from + expansion.size(), &copy_[row * stride_],
                           [](double value) { return static_cast<T>(value); });
        }
    }

    /// out[r * functions + f] = function f of row r.
    void decide(const T* const* values, Index count, double* out) const {
        const Index classes = expansion_.classes();
        const Index rows = expansion_.rows();
        // shares[own][r][row]: what the support vectors of one class add to one function.
        Buffer<double> shares(classes * count * rows);
        for (Index own = 0; own < classes; ++own) {
            simd::loops<T>().weigh(values, count, weights_, stride_, rows, starts_[own],
                                   starts_[own + 1], &shares[own * count * rows]);
        }
        for (Index r = 0; r < count; ++r) {
            const auto share = [&](Index own, Index row) {
                return shares[(own * count + r) * rows + row];
            };
            const double* intercept = expansion_.intercepts.data();
            for (Index row = 0; classes == 1 && row < rows; ++row)
                *out++ = share(0, row) + *intercept++;
            for (Index i = 0; i < classes; ++i) {
                for (Index j = i + 1; j < classes; ++j)
                    *out++ = share(i, j - 1) + share(j, i) + *intercept++;
            }
        }
    }

private:
    const Expansion& expansion_;
    std::vector<Index> starts_;
    Index stride_;
    Buffer<T> copy_;
    const T* weights_ = nullptr;
};

}  // namespace smo
