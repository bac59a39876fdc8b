// What every way of training starts from: checked examples, their Gram, and threads.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "smo/kernel/function_gram.hpp"
#include "smo/kernel/sketch.hpp"
#include "smo/model/linear_weights.hpp"
#include "smo/train/examples.hpp"

namespace smo {

/// The cheap checks come first, and the Gram only after them. The arguments must outlive this.
struct Session {
    ThreadPool pool;
    std::span<const double> targets;
    Examples examples;             ///< With several functions on the same rows, just those rows.
    std::vector<Index> stand_ins;  ///< The row that each sample is read from, if any is absent.
    std::unique_ptr<Gram> gram;
    std::unique_ptr<Gram> sketch;  ///< May be null.

    /// `reads_absent` keeps the values of rows without weight, for terms that are being withdrawn.
    Session(const Matrix& data, std::span<const double> values, const Kernel& kernel,
            const Parameters& parameters, bool reads_absent = false)
        : Session(data.rows(), values, parameters) {
        const Matrix rows = reads_absent ? data : without_absent(data);
        gram = make_gram(rows, kernel, origin_for(parameters.formulation), pool, parameters.tuning);
        const auto is_large = [&](ClassPair pair) {
            return suits_sketch(examples.count(pair), parameters.cache_bytes(), parameters.tuning);
        };
        // An update moves too few coefficients to pay for a pass that rounds the data.
        if (!reads_absent && std::ranges::any_of(class_pairs(examples.classes()), is_large))
            sketch = make_sketch(rows, kernel, *gram, parameters.tuning, pool);
    }

    Session(Index count, std::span<const double> values, const KernelFunction& kernel,
            const Parameters& parameters)
        : Session(count, values, parameters) {
        // Where each call is expensive, few samples or many pairs are served best by one pass over
        // K.
        const Tuning& tuning = parameters.tuning;
        const bool fits = table_fits(count, parameters.cache_bytes());
        const bool once = !kernel.concurrent && fits &&
                          (count <= tuning.few_samples_to_tabulate ||
                           examples.classes() >= tuning.many_classes_to_tabulate);
        gram = std::make_unique<FunctionGram>(once ? tabulated(kernel, count, pool) : kernel, count,
                                              pool);
    }

    /// The targets of one of several functions. Quantiles all have the same.
    [[nodiscard]] std::span<const double> column(Index number) const {
        const Index count = gram->size();
        return targets.subspan(std::ssize(targets) > count ? number * count : 0, count);
    }

private:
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
    Matrix without_absent(const Matrix& data) {
        std::vector<Index> rows = index_range(0, data.rows());
        std::vector<Index> present = rows;
        if (std::erase_if(present, [&](Index i) { return examples.weight(i) <= 0; }) == 0)
            return data;
        for (Index& row : rows) {
            if (examples.weight(row) > 0) continue;
            data.require_finite(row);
            row = present[scramble(row) % present.size()];
        }
        stand_ins = std::move(rows);
        return data.choose_rows(stand_ins);
    }

    Session(Index count, std::span<const double> values, const Parameters& parameters)
        : pool(parameters.threads, parameters.observer, parameters.max_seconds),
          targets(values),
          examples(examples_of(count, values, parameters)) {}
};

}  // namespace smo
