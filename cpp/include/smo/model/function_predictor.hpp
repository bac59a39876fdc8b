// Prediction under a kernel of the caller's own. Its rows are the new samples, and its columns are
// numbers of training rows, of which only support vectors are asked for.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "smo/kernel/function_gram.hpp"
#include "smo/model/combiner.hpp"
#include "smo/model/output.hpp"

namespace smo {

/// Calls deliver(first row, rows, their decisions, their kernel values) for `count` rows in turn.
template <class Deliver>
void for_each_decision_batch(const Expansion& expansion, const KernelFunction& kernel, Index count,
                             ThreadPool& pool, const Deliver& deliver) {
    constexpr Index values_at_once = Index{1} << 19U;
    expansion.validate();
    const Combiner<double> combiner(expansion);
    const FunctionColumns columns(kernel, expansion.support);
    const Index height =
        std::min(count, ceil_div(values_at_once, expansion.size() + expansion.functions()));
    const RowBuffer<double> values(height, row_stride(expansion.size()));
    Buffer<double> decisions(height * expansion.functions());
    for (Index first = 0; first < count; first += height) {
        const std::vector<Index> rows = index_range(first, std::min(count, first + height));
        if (expansion.size() > 0) columns.rows(rows, values.rows(), pool);
        combiner.decide(values.rows(), std::ssize(rows), decisions.data());
        deliver(first, std::ssize(rows), decisions.data(), values);
    }
}

/// Writes output_width(expansion, output) numbers for each of `count` rows.
inline void decide(const Expansion& expansion, const KernelFunction& kernel, Index count,
                   double* out, ThreadPool& pool, Output output = Output::decisions) {
    const Index width = output_width(expansion, output);
    for_each_decision_batch(
        expansion, kernel, count, pool,
        [&](Index first, Index rows, const double* decisions, const RowBuffer<double>& /*values*/) {
            write_output(expansion, output, decisions, rows, out + first * width, pool);
        });
}

/// For each row and column, writes the number of the class that wins the vote.
inline void classify(const Expansion& expansion, const KernelFunction& kernel, Index count,
                     Index* out, ThreadPool& pool) {
    for_each_decision_batch(
        expansion, kernel, count, pool,
        [&](Index first, Index rows, const double* decisions, const RowBuffer<double>& /*values*/) {
            write_winners(expansion, decisions, rows, out + first * expansion.columns());
        });
}

/// Calls visit(row, its Decisions) for `count` rows in turn.
template <class Visit>
void for_each_decision(const Expansion& expansion, const KernelFunction& kernel, Index count,
                       ThreadPool& pool, const Visit& visit) {
    // Each row is measured by its greatest kernel value, and the support vectors then count as 1.
    const std::vector<double> bounds =
        decision_bounds(expansion, Precision::float64, [](Index) { return exact_scale(1); });
    for_each_decision_batch(
        expansion, kernel, count, pool,
        [&](Index first, Index rows, const double* decisions, const RowBuffer<double>& values) {
            for (Index r = 0; r < rows; ++r) {
                double greatest = 0;
                for (Index s = 0; s < expansion.size(); ++s)
                    greatest = std::max(greatest, std::abs(values[r][s]));
                visit(first + r, Decisions{decisions + r * expansion.functions(), bounds,
                                           exact_scale(greatest).rounding, Precision::float64});
            }
        });
}

}  // namespace smo
