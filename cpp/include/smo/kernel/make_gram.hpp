// Chooses the implementation of a built-in kernel's Gram matrix.
//
// The choice follows the values and not the container: a dense array that is mostly zeros is
// treated as sparse and the reverse, so both forms of one data set give one model.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "smo/base/random.hpp"
#include "smo/kernel/composite_gram.hpp"
#include "smo/kernel/dense_samples.hpp"
#include "smo/kernel/lattice.hpp"
#include "smo/kernel/linear_gram.hpp"
#include "smo/kernel/mixed_gram.hpp"
#include "smo/kernel/sparse_samples.hpp"
#include "smo/kernel/wide_gram.hpp"

namespace smo {

/// Whether the linear kernel may measure from the middle of the data, which keeps an offset in the
/// features from drowning the rest. That adds only a constant to every error, provided that the
/// coefficients sum to zero; Hyperplane::at_origin is that constant.
enum class Origin : std::uint8_t { fixed, movable };

/// What a Gram takes over from an earlier one on the same rows, so that it computes the same values
/// and prepares only the new rows. Each may be absent.
struct Precedent {
    std::span<const double> centre = {};  ///< Of dense rows, for a kernel that ignores the origin.
    std::optional<Indices> head = {};     ///< The columns of sparse rows that are packed, rising.
    KeptRecords* records = nullptr;
};

namespace detail {

/// What a few rows say about the data.
class Survey {
public:
    Survey(const Matrix& data, const Tuning& tuning) : data_(data), tuning_(tuning) {
        const Index count = std::min(data.rows(), sample_size);
        for (Index k = 0; k < count; ++k) {
            // One row from each stretch, at a place that no period in the data can match.
            const Index stretch = data.rows() / count;
            rows_.push_back(k * data.rows() / count + static_cast<Index>(scramble(k) % stretch));
            data.for_each_entry(rows_.back(), [&](Index /*column*/, double value) {
                nonzeros_ += value != 0 ? 1.0 / static_cast<double>(count) : 0;
            });
        }
    }

    [[nodiscard]] Indices rows() const { return rows_; }

    /// Whether dense panels and rows beat sparse ones for speed.
    [[nodiscard]] bool is_dense() const {
        const double advantage =
            tuning_.dense_preference * SparseSamples::head_entry_cost(data_.columns());
        return advantage * nonzeros_ + 8 >= static_cast<double>(data_.columns());
    }

    /// About what a sum over the features of two rows costs.
    [[nodiscard]] Cost sum_cost() const {
        return is_dense() ? static_cast<double>(data_.columns())
                          : SparseSamples::head_entry_cost(data_.columns()) * nonzeros_;
    }

    /// The median of each column, which no outlier moves.
    [[nodiscard]] std::vector<double> centre() const {
        // For few rows or many columns a rough centre serves as well, and costs less.
        return centre(std::min<Index>(std::ssize(rows_), data_.rows() / 64 + 3));
    }

    /// The same from so many of the surveyed rows.
    [[nodiscard]] std::vector<double> centre(Index count) const {
        std::vector<double> centre(data_.columns());
        std::vector<double> values(data_.columns() * count);
        for (Index k = 0; k < count; ++k) {
            const Index row = rows_[k * std::ssize(rows_) / count];
            data_.require_finite(row);
            data_.for_each_entry(row,
                                 [&](Index j, double value) { values[j * count + k] = value; });
        }
        for (Index j = 0; j < data_.columns() && count > 0; ++j) {
            double* column = &values[j * count];
            std::nth_element(column, column + count / 2, column + count);
            centre[j] = column[count / 2];
        }
        return centre;
    }

    /// Whether sparse arithmetic, which cannot centre, would lose many digits.
    [[nodiscard]] bool needs_centre(const Kernel& kernel) const {
        const bool affordable = kernel.kind == Kernel::Kind::linear &&
                                data_.rows() * data_.columns() <= tuning_.most_cells_to_centre;
        if (data_.columns() > tuning_.widest_to_centre && !affordable) return false;
        const std::vector<double> middle = centre();
        double offset = 0;
        for (const double value : middle) offset += value * value;
        double length = 0;
        double spread = 0;
        for (const Index row : rows_) {
            spread += offset;
            data_.for_each_entry(row, [&](Index j, double value) {
                length += KernelPlan::sums_squares(kernel) ? value * value : std::abs(value);
                spread += value * (value - 2 * middle[j]);
            });
        }
        const auto count = static_cast<double>(rows_.size());
        if (kernel.kind == Kernel::Kind::linear)
            return offset * count > tuning_.greatest_linear_offset * spread;
        return kernel.gamma * length > tuning_.expanded_float32_reach * count;
    }

private:
    static constexpr Index sample_size = 127;

    Matrix data_;
    const Tuning& tuning_;
    std::vector<Index> rows_;
    double nonzeros_ = 0;  // In the mean row.
};

template <class Samples>
std::unique_ptr<Gram> gram_over(Samples samples) {
    if (samples.plan().kernel().kind == Kernel::Kind::linear) {
        return std::make_unique<LinearGram<Samples>>(std::move(samples));
    }
    return std::make_unique<TileGram<Samples>>(std::move(samples));
}

/// In floating point.
inline std::unique_ptr<Gram> plain_gram(const Matrix& data, const Survey& survey,
                                        const Kernel& kernel, Origin origin, const Tuning& tuning,
                                        ThreadPool& pool, const Precedent& precedent) {
    const bool centred = kernel.ignores_origin() ||
                         (kernel.kind == Kernel::Kind::linear && origin == Origin::movable);
    if (survey.is_dense() || (centred && survey.needs_centre(kernel))) {
        std::vector<double> centre(precedent.centre.begin(), precedent.centre.end());
        if (centre.empty())
            centre = centred ? survey.centre() : std::vector<double>(data.columns());
        DenseSamples samples(data, kernel, std::move(centre), tuning, pool);
        if (!WideGram::suits(samples, tuning)) return gram_over(std::move(samples));
        return std::make_unique<WideGram>(std::move(samples), data);
    }
    return gram_over(SparseSamples(data, kernel, tuning, pool, precedent.head));
}

}  // namespace detail

/// The Gram matrix of `kernel` on the rows of `data`, which must outlive it.
inline std::unique_ptr<Gram> make_gram(const Matrix& data, const Kernel& kernel, Origin origin,
                                       ThreadPool& pool, const Tuning& tuning = {},
                                       const Precedent& precedent = {}) {
    kernel.validate(data.columns());
    require(data.columns() > 0, "X has no columns");
    if (kernel.is_composite()) {
        for (Index i = 0; i < data.rows() && !kernel.columns.empty(); ++i) data.require_finite(i);
        return std::make_unique<CompositeGram>(
            data, kernel, [&](const Matrix& seen, const Kernel& part) {
                return make_gram(seen, part, Origin::fixed, pool, tuning);
            });
    }
    const detail::Survey survey(data, tuning);
    std::optional<QuantisedSamples> quantised =
        quantise(data, survey.rows(), kernel, survey.sum_cost(), tuning, pool, precedent.records);
    const bool is_exact =
        quantised && quantised->lattice().tolerance == lattice_tolerance(Precision::float64);
    if (!quantised || !(is_exact || quantised->plan().has_float()))
        return detail::plain_gram(data, survey, kernel, origin, tuning, pool, precedent);

    auto gram = std::make_unique<TileGram<QuantisedSamples>>(std::move(*quantised));
    if (is_exact) return gram;
    return std::make_unique<MixedGram>(
        std::move(gram), detail::plain_gram(data, survey, kernel, origin, tuning, pool, precedent));
}

/// The linear kernel on weight vectors, for meeting rows like those of `samples`. A sum of sparse
/// rows is dense, but the next row must still cost only its non-zeros.
inline std::unique_ptr<Gram> make_gram_of_weights(const Matrix& weights, const Matrix& samples,
                                                  const Tuning& tuning, ThreadPool& pool) {
    if (detail::Survey(samples, tuning).is_dense())
        return make_gram(weights, Kernel::linear(), Origin::fixed, pool, tuning);
    return detail::gram_over(SparseSamples(weights, Kernel::linear(), tuning, pool));
}

}  // namespace smo
