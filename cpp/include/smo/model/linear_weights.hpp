// The weight vectors of a model with the linear kernel.
#pragma once

#include <span>
#include <vector>

#include "smo/data/table.hpp"
#include "smo/kernel/make_gram.hpp"
#include "smo/model/expansion.hpp"

namespace smo {

constexpr Origin origin_for(Formulation formulation) {
    return formulation == Formulation::one_class ? Origin::fixed : Origin::movable;
}

struct LinearWeights {
    Table table;                 ///< The weight vector of each function, as sparse rows.
    std::vector<double> bounds;  ///< What their rounding does to a row of rounding 1.
};

inline LinearWeights linear_weights(const Expansion& expansion, const Matrix& support,
                                    ThreadPool& pool) {
    expansion.require_support(support.rows());
    const auto gram = make_gram(support, Kernel::linear(), origin_for(expansion.formulation), pool);
    LinearWeights weights{Table(support.columns()), {}};
    expansion.for_each_function([&](Indices terms, std::span<const double> coefficients) {
        pool.monitor().checkpoint();
        const Hyperplane plane = gram->hyperplane(terms, coefficients);
        weights.table.add_row(plane.columns, plane.weights);
        weights.bounds.push_back(
            SumBound(*gram, Precision::float64, terms, coefficients).per_rounding());
    });
    return weights;
}

}  // namespace smo
