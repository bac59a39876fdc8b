// What every way of training starts from: checked examples, their Gram, and threads.
#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "smo/kernel/function_gram.hpp"
#include "smo/kernel/sketch.hpp"
#include "smo/model/linear_weights.hpp"
#include "smo/train/examples.hpp"
#include "smo/train/shared_kernel.hpp"

namespace smo {

/// Makes the Gram of rows that the engine cannot read itself. Sample i is row stand_ins[i], or row
/// i if there are none.
struct GramSource {
    std::function<std::unique_ptr<Gram>(Indices stand_ins, Origin, const Tuning&, ThreadPool&)>
        make;
};

/// The cheap checks come first, and the Gram only after them. The arguments must outlive this.
struct Session {
    ThreadPool pool;
    std::span<const double> targets;
    Examples examples;             ///< With several functions on the same rows, just those rows.
    std::vector<Index> stand_ins;  ///< The row that each sample is read from, if any is absent.
    std::shared_ptr<const Gram> gram;
    std::shared_ptr<const Gram> sketch;  ///< May be null.
    KernelStore* store = nullptr;        ///< One that outlasts this, if any.

    /// `reads_absent` keeps the values of rows without weight, for terms that are being withdrawn.
    Session(const Matrix& data, std::span<const double> values, const Kernel& kernel,
            const Parameters& parameters, bool reads_absent = false,
            const Precedent& precedent = {})
        : Session(data.rows(), values, parameters) {
        const Matrix rows = reads_absent ? data : without_absent(data);
        gram = make_gram(rows, kernel, origin_for(parameters.formulation), pool, parameters.tuning,
                         precedent);
        const bool is_large = suits_sketch(examples.pair_sizes().greatest, parameters.cache_bytes(),
                                           parameters.tuning);
        // An update moves too few coefficients to pay for a pass that rounds the data.
        if (!reads_absent && is_large)
            sketch = make_sketch(rows, kernel, *gram, parameters.tuning, pool);
    }

    Session(Index count, std::span<const double> values, const KernelFunction& kernel,
            const Parameters& parameters)
        : Session(count, values, parameters) {
        // Where each call is expensive, few samples or many pairs are served best by one pass over
        // K.
        const Tuning& tuning = parameters.tuning;
        const bool fits =
            rows_that_fit(parameters.cache_bytes() / 2, count, Precision::float64) >= count;
        const bool once = !kernel.concurrent && fits &&
                          (count <= tuning.few_samples_to_tabulate ||
                           examples.classes() >= tuning.many_classes_to_tabulate);
        gram =
            std::make_unique<FunctionGram>(once ? all_stored(kernel, count) : kernel, count, pool);
    }

    Session(Index count, std::span<const double> values, const GramSource& source,
            const Parameters& parameters)
        : Session(count, values, parameters) {
        choose_stand_ins(count);
        gram = source.make(stand_ins, origin_for(parameters.formulation), parameters.tuning, pool);
        require(gram->size() == count, "the kernel has ", gram->size(), " samples, not ", count);
        require(parameters.solver != Solver::platt || !gram->traits().has_whole_blocks(),
                "Platt's solver asks for one row at a time, which a device is too slow to give; "
                "use the default solver");
    }

    /// On all the kernel's samples, of which those without weight are left out.
    Session(const SharedKernel& kernel, std::span<const double> values,
            const Parameters& parameters)
        : Session(kernel.gram()->size(), values, parameters) {
        require(kernel.is_worthwhile(), "this kernel is not worth storing");
        gram = kernel.gram();
        sketch = kernel.sketch();
        store = kernel.store();
    }

    /// The targets of one of several functions. Quantiles all have the same.
    [[nodiscard]] std::span<const double> column(Index number) const {
        const Index count = gram->size();
        return targets.subspan(std::ssize(targets) > count ? number * count : 0, count);
    }

private:
    /// The same kernel from a store that has all its values.
    KernelFunction all_stored(const KernelFunction& kernel, Index count) {
        const std::vector<Index> all = index_range(0, count);
        const auto values = std::make_shared<KernelStore>(
            count, std::vector<std::vector<Index>>{all}, std::numeric_limits<Index>::max(), 1);
        const auto source = [&kernel](Indices subset, ThreadPool& /*pool*/) {
            return std::make_unique<FunctionColumns>(kernel, subset);
        };
        StoredColumns<double>(*values, all, source).prefetch(all, pool);
        return stored_function<double>(values, all, source);
    }

    static Examples examples_of(Index count, std::span<const double> targets,
                                const Parameters& parameters) {
        if (parameters.functions() == 1) return {count, targets, parameters};
        parameters.validate();
        require(std::ssize(targets) == count * parameters.columns, "X has ", count,
                " rows, but y has ", targets.size(), " values in ", parameters.columns, " columns");
        return {
            count,
            {},
            {.formulation = Formulation::one_class, .sample_weights = parameters.sample_weights}};
    }

    /// Absent rows may hold anything, and must not sway the centre or the precision. Other
    /// rows stand in for them, which keeps the numbering.
    void choose_stand_ins(Index count) {
        std::vector<Index> rows = index_range(0, count);
        std::vector<Index> present = rows;
        if (std::erase_if(present, [&](Index i) { return examples.weight(i) <= 0; }) == 0) return;
        for (Index& row : rows) {
            if (examples.weight(row) <= 0) row = present[scramble(row) % present.size()];
        }
        stand_ins = std::move(rows);
    }

    Matrix without_absent(const Matrix& data) {
        choose_stand_ins(data.rows());
        for (Index row = 0; row < std::ssize(stand_ins); ++row) {
            if (stand_ins[row] != row) data.require_finite(row);
        }
        return stand_ins.empty() ? data : data.choose_rows(stand_ins);
    }

    Session(Index count, std::span<const double> values, const Parameters& parameters)
        : pool(parameters.threads, parameters.observer, parameters.max_seconds),
          targets(values),
          examples(examples_of(count, values, parameters)) {}
};

}  // namespace smo
