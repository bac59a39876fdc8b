// The kernel values that one update leaves for the next.
//
// Each update has a Gram of its own, on rows that keep their numbers. The store goes on only while
// those Grams compute an old value in the same way, bit for bit, and bound it alike. So dense rows
// keep their centre, and the store is dropped if a rounding changes. Sparse sums run in an order
// that follows the data, so their values are not kept.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <utility>
#include <vector>

#include "smo/kernel/make_gram.hpp"
#include "smo/solver/cached_gram.hpp"
#include "smo/train/examples.hpp"

namespace smo {

/// For one update at a time. Clear it when the kernel or the numbering of the rows changes.
class KeptKernel {
public:
    void clear() { *this = {}; }

    /// Overwrites every value that involves these rows.
    void forget(Indices rows) {
        if (store_) store_->forget(rows);
        for (std::vector<double>& roundings : roundings_) {
            for (const Index i : rows) {
                if (i >= 0 && i < std::ssize(roundings)) roundings[i] = 0;
            }
        }
    }

    [[nodiscard]] const KernelStore* store() const { return store_.get(); }

    /// Whether the values on this data can be kept, and are worth it.
    static bool suits(const Matrix& data, const Kernel& kernel, const Tuning& tuning) {
        return !kernel.is_composite() && kernel.kind != Kernel::Kind::linear &&
               static_cast<double>(data.columns()) + outer_cost > tuning.expensive_value &&
               detail::Survey(data, tuning).is_dense();
    }

    /// The point to measure from, for data that suits(). It is rounded to a small share of the
    /// kernel's width, so that it holds no value of any row.
    std::span<const double> centre(const Matrix& data, const Kernel& kernel, const Tuning& tuning) {
        if (!kernel.ignores_origin() || std::ssize(centre_) == data.columns()) return centre_;
        clear();
        centre_ = detail::Survey(data, tuning).centre();
        const double each = 1 / (kernel.gamma * static_cast<double>(data.columns()));
        const double step = (KernelPlan::sums_squares(kernel) ? std::sqrt(each) : each) / 8;
        for (double& value : centre_) {
            const double rounded = std::round(value / step) * step;
            value = std::isfinite(rounded) ? rounded : 0;
        }
        return centre_;
    }

    /// The store, brought up to date with the examples; or null if it would not pay. `is_exact`
    /// says that the Gram's values are by definition what a function returned.
    KernelStore* lend(const Gram& gram, const Examples& examples, const Parameters& parameters,
                      bool is_exact, ThreadPool& pool) {
        const Index budget = whole_share(parameters.cache_bytes());
        std::vector<std::vector<Index>> parts = examples.parts();
        if (!suits_store(gram, parameters.tuning) ||
            !likely_rows_fit(budget, examples.pair_sizes().greatest, gram, parameters.tuning)) {
            store_ = nullptr;
            return nullptr;
        }
        const bool goes_on = store_ && store_->budget() == budget &&
                             (is_exact || computes_alike(gram, parts)) &&
                             store_->regroup(gram, parts, pool);
        if (!goes_on) {
            store_ = nullptr;
            store_ = std::make_unique<KernelStore>(gram.size(), std::move(parts), budget,
                                                   pool.threads(), KernelStore::Life::changing);
        }
        value_cost_ = gram.traits().value_cost;
        for (const Precision precision : precisions)
            roundings_[static_cast<int>(precision)] = gram.rounding(precision);
        return store_.get();
    }

    /// Before the Gram goes.
    void take_back() {
        if (store_) store_->drop_columns();
    }

private:
    [[nodiscard]] bool computes_alike(const Gram& gram,
                                      const std::vector<std::vector<Index>>& parts) const {
        const auto is_alike = [&](Index i) {
            return !store_->has(i) || std::ranges::all_of(precisions, [&](Precision precision) {
                return gram.rounding(precision)[i] == roundings_[static_cast<int>(precision)][i];
            });
        };
        return gram.traits().value_cost == value_cost_ &&
               std::ranges::all_of(
                   parts, [&](Indices part) { return std::ranges::all_of(part, is_alike); });
    }

    std::unique_ptr<KernelStore> store_;
    std::vector<double> centre_;
    Cost value_cost_ = 0;  // It differs between the implementations of a Gram.
    std::array<std::vector<double>, precisions.size()> roundings_;
};

}  // namespace smo
