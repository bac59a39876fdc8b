// What every way of training starts from: checked examples, their Gram, and threads.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "smo/kernel/function_gram.hpp"
#include "smo/kernel/make_gram.hpp"
#include "smo/model/predictor.hpp"
#include "smo/train/examples.hpp"

namespace smo {

/// The cheap checks come first, and the Gram only after them. The arguments must outlive this.
struct Session {
    ThreadPool pool;
    Examples examples;
    Table stand_ins;
    std::unique_ptr<Gram> gram;

    /// `reads_absent` keeps the values of rows without weight, for terms that are being withdrawn.
    Session(const Matrix& data, std::span<const double> targets, const Kernel& kernel,
            const Parameters& parameters, bool reads_absent = false)
        : Session(data.rows(), targets, parameters) {
        gram = make_gram(reads_absent ? data : without_absent(data), kernel,
                         origin_for(parameters.formulation), pool);
    }

    Session(Index count, std::span<const double> targets, const KernelFunction& kernel,
            const Parameters& parameters)
        : Session(count, targets, parameters) {
        // Where each call is expensive, few samples or many pairs are served best by one pass over
        // K.
        constexpr Index few_samples = 512;
        const bool fits = count * count * Index{sizeof(double)} <= parameters.cache_bytes() / 2;
        const bool once =
            !kernel.concurrent && fits && (count <= few_samples || examples.classes() > 4);
        gram = std::make_unique<FunctionGram>(once ? tabulated(kernel, count, pool) : kernel, count,
                                              pool);
    }

private:
    /// Absent rows may hold anything, and must not sway the centre or the precision. Copies of
    /// other rows take their places, which keeps the numbering.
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
        for (const Index row : present) data.require_finite(row);
        stand_ins = Table(data, rows);
        return stand_ins.view();
    }

    Session(Index count, std::span<const double> targets, const Parameters& parameters)
        : pool(parameters.threads, parameters.observer, parameters.max_seconds),
          examples(count, targets, parameters) {}
};

}  // namespace smo
