// The errors of several problems catch up from their changes in one pass over K.
//
// Where the problems have moved the same coefficients, as the folds of one fit do, each kernel
// value is computed once, and costs each problem a multiply-add.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "smo/dual/product.hpp"
#include "smo/precision/bounds.hpp"

namespace smo {

class JointProduct {
public:
    /// Takes the terms out of the changes that enough of them share, and leaves the others. No
    /// change may repeat a sample.
    JointProduct(const Gram& gram, std::span<Change> changes)
        : gram_(gram), count_(std::ssize(changes)), taken_(changes.size()) {
        const Cost value = gram.traits().value_cost;
        const Cost joint = value + weighing_cost * static_cast<double>(count_ + 1);
        std::vector<Index> uses(gram.size());
        for (const Change& change : changes) {
            for (const Index i : change.samples) ++uses[i];
        }
        std::vector<Index> place(gram.size(), -1);
        for (Index i = 0; i < gram.size(); ++i) {
            if (static_cast<double>(uses[i]) * value <= joint) continue;
            place[i] = std::ssize(terms_);
            terms_.push_back(i);
        }
        stride_ = row_stride(std::ssize(terms_)) + simd::padding;
        steps_ = Buffer<float>(count_ * stride_, 0);
        for (Index p = 0; p < count_; ++p) {
            Change rest;
            for (Index t = 0; t < std::ssize(changes[p].samples); ++t) {
                const Index i = changes[p].samples[t];
                const double step = changes[p].steps[t];
                (place[i] < 0 ? rest : taken_[p]).add(i, step);
                if (place[i] >= 0) steps_[p * stride_ + place[i]] = static_cast<float>(step);
            }
            changes[p] = std::move(rest);
        }
    }

    /// Adds the terms to the errors of each problem, in float32. All have the same samples. Returns
    /// false if the time limit cut that short.
    bool add_to(std::span<Variables> problems, ThreadPool& pool) const {
        if (terms_.empty()) return true;
        const Indices samples = problems.front().sample;
        const Index count = std::ssize(terms_);
        const Index width = row_stride(ceil_div(count, ceil_div(count, widest)));
        for (Index first = 0; first < count; first += width) {
            const Index size = std::min(width, count - first);
            const auto columns = gram_.columns<float>(Indices(terms_).subspan(first, size), pool);
            const Cost each = gram_.accumulate_cost(size, height);
            const bool is_complete =
                in_slabs(gram_, size, std::ssize(samples), pool, [&](Index top, Index rows) {
                    pool.run_ranges(ceil_div(rows, height), each, [&](Index begin, Index end) {
                        add_strip(*columns, first, size, top + begin * height,
                                  top + std::min(rows, end * height), problems, pool);
                    });
                });
            if (!is_complete) return false;
        }
        for (Index p = 0; p < count_; ++p) {
            SumBound bound = decision_bound(Precision::float32);
            for (Index t = 0; t < std::ssize(taken_[p].samples); ++t) {
                bound.add_term(gram_.scale(taken_[p].samples[t], Precision::float32),
                               taken_[p].steps[t]);
            }
            bound.widen(problems[p].error_bound, gram_, samples, problems[p].error);
        }
        return true;
    }

private:
    /// Of one problem's multiply-add, and as much again for storing the value.
    static constexpr Cost weighing_cost = 1.5;
    /// So many values stay in the first-level cache until they have been weighed.
    static constexpr Index height = 12;
    static constexpr Index widest = 512;

    void add_strip(const Columns<float>& columns, Index first, Index size, Index begin, Index end,
                   std::span<Variables> problems, ThreadPool& pool) const {
        const RowBuffer<float> values(height, row_stride(size) + simd::padding);
        std::vector<double> sums(height * count_);
        for (Index top = begin; top < end; top += height) {
            const Index rows = std::min(height, end - top);
            columns.rows(Indices(problems.front().sample).subspan(top, rows), values.rows(), pool);
            simd::loops<float>().weigh(values.rows(), rows, &steps_[first], stride_, count_, 0,
                                       size, sums.data());
            for (Index p = 0; p < count_; ++p) {
                for (Index r = 0; r < rows; ++r) problems[p].error[top + r] += sums[r * count_ + p];
            }
        }
    }

    const Gram& gram_;
    Index count_;
    std::vector<Change> taken_;  // By problem.
    std::vector<Index> terms_;
    Index stride_ = 0;
    Buffer<float> steps_;  // Problems x terms.
};

}  // namespace smo
