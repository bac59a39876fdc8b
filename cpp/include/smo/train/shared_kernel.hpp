// A Gram and a store of its values for many fits, such as the folds of a search.
//
// Each fit is on all the samples, and leaves out those that it gives no weight. The fits may run at
// once on any threads. The rows that they leave in the store also predict the samples left out.
#pragma once

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "smo/kernel/function_gram.hpp"
#include "smo/kernel/sketch.hpp"
#include "smo/model/expansion.hpp"
#include "smo/solver/cached_gram.hpp"

namespace smo {

/// The store's values as a function whose row r is sample rows[r]. For what the store lacks,
/// source(subset, pool) makes columns.
template <class T, class Source>
KernelFunction stored_function(const std::shared_ptr<KernelStore>& store, std::vector<Index> rows,
                               const Source& source) {
    const auto over = [store, source, rows = std::make_shared<std::vector<Index>>(std::move(rows))](
                          Indices subset) {
        const auto columns = std::make_shared<StoredColumns<T>>(*store, subset, source);
        return [store, rows, columns](Indices some, double* const* out) {
            ThreadPool pool(1);
            columns->rows_as(gather(*rows, some), out, pool);
        };
    };
    return {.over = over, .value_cost = KernelFunction::lookup_cost};
}

class SharedKernel {
public:
    /// What the fits have in common.
    struct Plan {
        Indices classes;    ///< For each sample, a number from 0. It affects only the time.
        Index cache_bytes;  ///< Of which the store takes up to whole_share().
        Tuning tuning = {};
    };

    /// `data` must outlive this.
    SharedKernel(const Matrix& data, const Kernel& kernel, const Plan& plan, ThreadPool& pool)
        : SharedKernel(make_gram(data, kernel, Origin::fixed, pool, plan.tuning), plan, pool) {
        if (is_worthwhile() && !holds_all() &&
            suits_sketch(largest_pair_, plan.cache_bytes, plan.tuning))
            sketch_ = make_sketch(data, kernel, *gram_, plan.tuning, pool);
    }

    SharedKernel(Index count, const KernelFunction& kernel, const Plan& plan, ThreadPool& pool)
        : SharedKernel(std::make_unique<FunctionGram>(kernel, count, pool), plan, pool) {}

    /// If not, each fit does better with a Gram of its own, and this serves none.
    [[nodiscard]] bool is_worthwhile() const { return store_ != nullptr; }

    [[nodiscard]] const std::shared_ptr<const Gram>& gram() const { return gram_; }
    [[nodiscard]] const std::shared_ptr<const Gram>& sketch() const { return sketch_; }
    /// The most that the store takes. A fit's own cache is for its working sets alone.
    [[nodiscard]] Index bytes() const { return store_ ? store_->budget() : 0; }
    [[nodiscard]] KernelStore* store() const { return store_.get(); }

    /// Whether values() gives a model's decisions cheaply, and far more finely than `tolerance`.
    [[nodiscard]] bool predicts(const Expansion& expansion, double tolerance) const {
        constexpr double allowance = 32;
        double noise = 0;
        expansion.for_each_function([&](Indices vectors, std::span<const double> coefficients) {
            NoiseEstimate estimate(*gram_);
            for (Index t = 0; t < std::ssize(vectors); ++t)
                estimate.follow(sample(expansion.support[vectors[t]]), 0, coefficients[t]);
            noise =
                std::max(noise, estimate.at(gram_->greatest_magnitude(), best_precision(*gram_)));
        });
        return holds_all() && allowance * noise < tolerance;
    }

    /// The kernel between these samples and all.
    [[nodiscard]] KernelFunction values(std::vector<Index> rows) const {
        require(is_worthwhile(), "this kernel is not worth storing");
        for (Index& row : rows) row = sample(row);
        return gram_->traits().has_float ? values_in<float>(std::move(rows))
                                         : values_in<double>(std::move(rows));
    }

private:
    SharedKernel(std::unique_ptr<Gram> gram, const Plan& plan, ThreadPool& pool)
        : gram_(std::move(gram)) {
        const Index count = gram_->size();
        require(std::ssize(plan.classes) == count && count > 0, "each sample needs a class");
        const auto [least, greatest] = std::ranges::minmax(plan.classes);
        require(least >= 0 && greatest < most_classes, "the classes must be numbered from 0");
        // Every fit of two classes needs both.
        std::vector<std::vector<Index>> parts(greatest > 1 ? greatest + 1 : 1);
        std::vector<Index> by_class = index_range(0, count);
        std::ranges::stable_sort(by_class, {}, [&](Index i) { return plan.classes[i]; });
        for (const Index i : by_class) parts[greatest > 1 ? plan.classes[i] : 0].push_back(i);
        Index columns = 0;
        for (const auto& part : parts) {
            largest_pair_ = std::max(largest_pair_, std::min(count, 2 * std::ssize(part)));
            columns += row_stride(std::ssize(part));
        }
        // Pages waste up to a fifth.
        const Index value = value_bytes(best_precision(*gram_));
        const Index all_rows = count * (columns + std::ssize(parts) * simd::padding) * value;
        const Index budget = std::min(whole_share(plan.cache_bytes), all_rows + all_rows / 4);
        holds_all_ = all_rows <= budget;
        if (suits_store(*gram_, plan.tuning) &&
            likely_rows_fit(budget, largest_pair_, *gram_, plan.tuning))
            store_ = std::make_shared<KernelStore>(count, std::move(parts), budget, pool.threads());
    }

    [[nodiscard]] bool holds_all() const { return holds_all_ && is_worthwhile(); }

    [[nodiscard]] Index sample(Index number) const {
        require(number >= 0 && number < gram_->size(), "there is no sample ", number);
        return number;
    }

    template <class T>
    [[nodiscard]] KernelFunction values_in(std::vector<Index> rows) const {
        KernelFunction function = stored_function<T>(
            store_, std::move(rows), [gram = gram_](Indices part, ThreadPool& pool) {
                return gram->columns<T>(part, pool);
            });
        function.concurrent = gram_->traits().concurrent;
        return function;
    }

    std::shared_ptr<const Gram> gram_;
    std::shared_ptr<const Gram> sketch_;  // May be null.
    std::shared_ptr<KernelStore> store_;
    Index largest_pair_ = 0;
    bool holds_all_ = false;
};

}  // namespace smo
