// How one built-in kernel is evaluated on one data set.
//
// An exponential kernel needs a distance. *Expanding* it into a sum over shared non-zeros plus each
// sample's own mass (|x - y|^2 = |x|^2 + |y|^2 - 2 x . y) is faster, and is what makes sparse rows
// cheap, but it cancels when samples lie many kernel widths from the origin. That *reach* decides.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "smo/base/thread_pool.hpp"
#include "smo/data/matrix.hpp"
#include "smo/kernel/kernel.hpp"
#include "smo/precision/choice.hpp"

namespace smo {

class KernelPlan {
public:
    /// A sample's *length* is the sum of its squares for these kernels, and of its absolute values
    /// for the others.
    static bool sums_squares(const Kernel& kernel) {
        return kernel.kind != Kind::laplacian && !needs_histograms(kernel);
    }
    static bool needs_histograms(const Kernel& kernel) {
        return kernel.kind == Kind::chi_squared || kernel.kind == Kind::intersection;
    }
    static bool is_exponential(const Kernel& kernel) {
        return kernel.ignores_origin() || kernel.kind == Kind::chi_squared;
    }

    KernelPlan() = default;

    /// For dense rows, of which the longest has that length.
    static KernelPlan dense(const Kernel& kernel, double longest, Index columns,
                            const Tuning& tuning) {
        const bool expands =
            kernel.kind == Kind::rbf && kernel.gamma * longest <= tuning.dense_expansion_reach;
        KernelPlan plan(kernel, longest, expands);
        plan.arithmetic_.sum_depth = static_cast<double>(simd::sum_depth(columns));
        plan.arithmetic_.length_depth =
            static_cast<double>(sums_squares(kernel) ? simd::dot_depth(columns) : columns);
        plan.has_float_ = suits_float32(plan.arithmetic_, tuning);
        if (!plan.wants_centre()) plan.arithmetic_.float64_feature_roundoffs = 0;
        return plan;
    }

    /// For sparse rows with at most so many non-zeros.
    static KernelPlan sparse(const Kernel& kernel, double longest, Index entries,
                             const Tuning& tuning) {
        const bool expands =
            is_exponential(kernel) && kernel.gamma * longest <= tuning.sparse_expansion_reach;
        KernelPlan plan(kernel, longest, expands);
        plan.arithmetic_.sum_depth = plan.sparse_depth(entries);
        plan.arithmetic_.length_depth = static_cast<double>(entries);
        plan.arithmetic_.float64_feature_roundoffs = 0;
        plan.has_float_ = !plan.is_direct() && suits_float32(plan.arithmetic_, tuning);
        return plan;
    }

    /// For rows on a lattice, whose sums come exactly, in its unit squared, and are rounded once.
    static KernelPlan quantised(const Kernel& kernel, double longest, const simd::Lattice& lattice,
                                Index columns, const Tuning& tuning) {
        KernelPlan plan(kernel, longest, false);
        Arithmetic& arithmetic = plan.arithmetic_;
        arithmetic.formula.factor *= lattice.unit * lattice.unit;
        arithmetic.sum_depth = 3;  // With the two products by the unit.
        // The test that a value is on the lattice rounds too.
        const double miss = lattice.tolerance + 2 * roundoff64;
        arithmetic.float32_feature_roundoffs = miss / unit_roundoff(Precision::float32);
        arithmetic.float64_feature_roundoffs = miss / roundoff64;
        arithmetic.feature_offset =
            2 * std::abs(lattice.origin) * std::sqrt(static_cast<double>(columns));
        plan.has_float_ = suits_float32(arithmetic, tuning);
        return plan;
    }

    [[nodiscard]] const Kernel& kernel() const { return kernel_; }
    [[nodiscard]] const Arithmetic& arithmetic() const { return arithmetic_; }
    [[nodiscard]] const simd::Formula& formula() const { return arithmetic_.formula; }
    [[nodiscard]] bool has_float() const { return has_float_; }

    /// Whether a distance is summed feature by feature, without expansion.
    [[nodiscard]] bool is_direct() const {
        return is_exponential(kernel_) && !arithmetic_.expanded;
    }

    /// Differences in float64 need no centre, and one would round away digits of far samples.
    [[nodiscard]] bool wants_centre() const { return !is_direct() || has_float_; }

    /// Of the sums of a sparse row. A direct distance runs over the non-zeros of both rows.
    [[nodiscard]] double sparse_depth(Index entries) const {
        return static_cast<double>(is_direct() ? 2 * entries : entries);
    }

    [[nodiscard]] double mass(double length) const { return mass_per_length_ * length; }

    /// k(x, x).
    [[nodiscard]] double diagonal(double length) const {
        if (is_exponential(kernel_)) return 1;
        const double argument = kernel_.gamma * length + kernel_.coef0;
        if (kernel_.kind == Kind::sigmoid) return std::tanh(argument);
        return kernel_.kind == Kind::polynomial ? std::pow(argument, kernel_.degree) : length;
    }

private:
    using Kind = Kernel::Kind;

    KernelPlan(const Kernel& kernel, double longest, bool expands)
        : kernel_(kernel),
          arithmetic_{
              .formula = {}, .gamma = kernel.gamma, .longest = longest, .expanded = expands} {
        if (expands) mass_per_length_ = kernel.kind == Kind::rbf ? -0.5 : 1;
        arithmetic_.formula = choose_formula();
    }

    [[nodiscard]] simd::Formula choose_formula() const {
        using enum simd::Term;
        using simd::Outer;
        const double decay = -kernel_.gamma * std::numbers::log2e;
        switch (kernel_.kind) {
            case Kind::polynomial:
                return {product, Outer::power, kernel_.gamma, kernel_.coef0, kernel_.degree};
            case Kind::sigmoid: return {product, Outer::tanh, kernel_.gamma, kernel_.coef0};
            case Kind::rbf:
                if (arithmetic_.expanded) return {product, Outer::exp2, -2 * decay};
                return {squared_difference, Outer::exp2, decay};
            case Kind::laplacian: return {absolute_difference, Outer::exp2, decay};
            case Kind::chi_squared: return {chi_squared, Outer::exp2, decay};
            case Kind::intersection: return {minimum, Outer::identity};
            default: return {product, Outer::identity};
        }
    }

    Kernel kernel_;
    Arithmetic arithmetic_;
    double mass_per_length_ = 0;
    bool has_float_ = false;
};

/// The lengths of some rows of `source`, by length(position in `rows`). Refuses unusable values.
template <class Length>
std::vector<double> checked_lengths(const Matrix& source, Indices rows, const Kernel& kernel,
                                    Cost each, ThreadPool& pool, const Length& length) {
    std::vector<double> lengths(rows.size());
    pool.run_ranges(std::ssize(rows), each, [&](Index begin, Index end) {
        for (Index r = begin; r < end; ++r) {
            lengths[r] = length(r);
            if (!std::isfinite(lengths[r])) {
                source.require_finite(rows[r]);
                refuse("X has values too large for float64 arithmetic (row ",
                       source.stored_row(rows[r]), "); scale the features");
            }
            if (!KernelPlan::needs_histograms(kernel)) continue;
            source.for_each_entry(rows[r], [&](Index column, double value) {
                require(value >= 0, "Negative values in data (row ", source.stored_row(rows[r]),
                        ", column ", column,
                        "): the chi-squared and intersection kernels compare histograms");
            });
        }
    });
    return lengths;
}

}  // namespace smo
