// Errors computed afresh in float64, each with its bound, at two prices.
//
// The fast way is Gram::accumulate, whose bound grows with the number of terms. The careful way
// sums each row pairwise, so that its bound grows with the logarithm, and for the linear kernel it
// rounds w only once. It is needed only near the limit of float64.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "smo/dual/change.hpp"
#include "smo/dual/problem.hpp"
#include "smo/dual/product.hpp"
#include "smo/precision/kernel_values.hpp"

namespace smo {

class Recomputation {
public:
    /// For the problem's present coefficients.
    Recomputation(Problem& problem, const Gram& gram, const Tuning& tuning, ThreadPool& pool)
        : problem_(problem),
          gram_(gram),
          tuning_(tuning),
          pool_(pool),
          terms_(terms_of(problem, gram)),
          fast_bound_(gram, Precision::float64, terms_.samples, terms_.steps) {}

    /// The coefficient of each support vector.
    [[nodiscard]] const Change& terms() const { return terms_; }

    /// About the bound that fast() would leave on a variable's error.
    [[nodiscard]] double fast_bound(Index k) const {
        const Variables& all = problem_.variables;
        return fast_bound_.of(rounding(all.sample[k]),
                              std::abs(all.error[k]) + std::abs(problem_.target[k]));
    }

    // Both return false, and change nothing, if the time limit cuts them short.

    bool fast(Indices positions) {
        return renew(positions, [&](Indices samples, std::span<Output> outputs) {
            std::vector<double> values(samples.size());
            if (!add_product<double>(gram_, terms_, samples, values, tuning_, pool_)) return false;
            for (Index j = 0; j < std::ssize(samples); ++j) {
                outputs[j] = {values[j], fast_bound_.of(rounding(samples[j]), values[j])};
            }
            return true;
        });
    }

    bool careful(Indices positions) {
        return renew(positions, [&](Indices samples, std::span<Output> outputs) {
            if (gram_.traits().has_weights()) {
                through_weights(samples, outputs);
                return true;
            }
            return in_slabs(gram_, std::ssize(terms_.samples), std::ssize(samples), pool_,
                            [&](Index first, Index size) {
                                by_rows(samples.subspan(first, size), outputs.subspan(first, size));
                            });
        });
    }

    /// Takes output_of(sample), which must have been summed from terms() as fast() would.
    template <class OutputOf>
    void take(Indices positions, const OutputOf& output_of) {
        renew(positions, [&](Indices samples, std::span<Output> outputs) {
            for (Index j = 0; j < std::ssize(samples); ++j) {
                const double value = output_of(samples[j]);
                outputs[j] = {value, fast_bound_.of(rounding(samples[j]), value)};
            }
            return true;
        });
    }

private:
    struct Output {
        double value = 0;  // (Kb)[i]
        double bound = 0;
    };

    static Change terms_of(const Problem& problem, const Gram& gram) {
        const Variables& all = problem.variables;
        Change terms;
        for (const Index k : all.support()) terms.add(all.sample[k], all.coefficient[k]);
        return (problem.shares_samples ? terms.merged(gram.size()) : terms).balanced();
    }

    [[nodiscard]] double rounding(Index sample) const {
        return gram_.rounding(Precision::float64)[sample];
    }

    template <class Compute>
    bool renew(Indices positions, const Compute& compute) {
        Variables& all = problem_.variables;
        const Distinct distinct(gather(all.sample, positions), gram_.size(),
                                problem_.shares_samples);
        std::vector<Output> outputs(distinct.samples.size());
        if (!terms_.samples.empty() && !compute(distinct.samples, outputs)) return false;
        for (Index j = 0; j < std::ssize(positions); ++j) {
            const Index k = positions[j];
            const Output output = outputs[distinct.places[j]];
            all.error[k] = output.value - problem_.target[k];
            all.error_bound[k] = output.bound + roundoff64 * std::abs(all.error[k]);
        }
        return true;
    }

    /// Each entry of w is off by one roundoff of itself and by n^2 u^2 of its terms (Ogita, Rump
    /// and Oishi, 2005). Its product with x then rounds like a kernel value.
    void through_weights(Indices samples, std::span<Output> outputs) const {
        const auto weights = gram_.weights();
        weights->add_exactly(terms_.samples, terms_.steps, pool_);
        const double norm = weights->norm();
        const double leftover = roundoff64 * static_cast<double>(4 * std::ssize(terms_.samples));
        for (Index j = 0; j < std::ssize(samples); ++j) {
            const double length = std::sqrt(gram_.diagonal()[samples[j]]);
            const double r = rounding(samples[j]);
            const double own = length > 0 ? r * r / length * norm : r * norm;
            outputs[j] = {weights->dot(samples[j]),
                          higher_orders * roundoff64 * own + leftover * fast_bound_.of(r, 0)};
        }
    }

    void by_rows(Indices samples, std::span<Output> outputs) const {
        const Index count = std::ssize(terms_.samples);
        const Index height = std::clamp<Index>((Index{1} << 19U) / count, 1, 48);
        const auto columns = gram_.columns<double>(terms_.samples, pool_);
        const RowBuffer<double> rows(height, row_stride(count));
        for (Index first = 0; first < std::ssize(samples); first += height) {
            const Indices some =
                samples.subspan(first, std::min(height, std::ssize(samples) - first));
            columns->rows(some, rows.rows(), pool_);
            pool_.run(std::ssize(some), 100 * static_cast<double>(count * height),
                      [&](Index r) { outputs[first + r] = sum_row(some[r], rows[r]); });
        }
    }

    /// Overwrites the row.
    [[nodiscard]] Output sum_row(Index sample, double* row) const {
        const Index count = std::ssize(terms_.samples);
        double roundoffs = 0;
        double size = 0;
        for (Index t = 0; t < count; ++t) {
            const double prior = rounding(sample) * rounding(terms_.samples[t]);
            roundoffs += std::abs(terms_.steps[t]) *
                         (gram_.traits().saturating ? saturated_roundoffs(row[t], prior) : prior);
            row[t] *= terms_.steps[t];
            size += std::abs(row[t]);
        }
        for (Index left = count; left > 1; left = ceil_div(left, 2)) {
            for (Index t = 0; t < left / 2; ++t) row[t] += row[t + ceil_div(left, 2)];
        }
        // The roundings already pay for a run of sums.
        const auto depth = static_cast<double>(std::bit_width(static_cast<std::uint64_t>(count)));
        roundoffs += std::max(0.0, depth - simd::longest_run) * size;
        return {row[0], higher_orders * roundoff64 * roundoffs};
    }

    Problem& problem_;
    const Gram& gram_;
    const Tuning& tuning_;
    ThreadPool& pool_;
    Change terms_;
    SumBound fast_bound_;
};

}  // namespace smo
