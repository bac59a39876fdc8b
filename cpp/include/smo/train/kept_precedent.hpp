// What each update's Gram takes over from the last: see Precedent.
//
// A sum over the features rounds differently with another centre, or with another choice of the
// sparse columns that come first. So both stay as the first update chose them. They outlast
// forgotten rows, so the centre comes from many rows and is rounded.
#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "smo/kernel/make_gram.hpp"

namespace smo {

class KeptPrecedent {
public:
    /// Brings it up to date. Returns whether it may now make a Gram compute other values than the
    /// last.
    bool revise(const Matrix& data, const Kernel& kernel, const Tuning& tuning) {
        const bool is_other = columns_ != data.columns();
        if (is_other) *this = {};
        columns_ = data.columns();
        // The values of narrow rows are not kept.
        if (static_cast<double>(data.columns()) + outer_cost <= tuning.expensive_value)
            return is_other;
        const detail::Survey survey(data, tuning);
        const bool may_be_dense = survey.is_dense() || data.columns() <= tuning.widest_to_centre;
        const bool needs_centre = centre_.empty() && kernel.ignores_origin() && may_be_dense;
        if (needs_centre) centre_ = rounded(survey.centre(std::ssize(survey.rows())), kernel);
        const bool needs_head =
            !head_ && data.columns() > tuning.greatest_head && !survey.is_dense();
        if (needs_head) head_ = frequent_columns(data, tuning);
        return is_other || needs_centre || (needs_head && head_);
    }

    /// It refers to this.
    Precedent get() { return {centre_, head_, &records_}; }

    void forget(Indices rows) const {
        for (const Index i : rows) records_.wipe(i);
    }

    /// For when the rows get new numbers.
    void drop_records() { records_ = {}; }

private:
    /// To a small share of the kernel's width.
    static std::vector<double> rounded(std::vector<double> centre, const Kernel& kernel) {
        const double each = 1 / (kernel.gamma * static_cast<double>(centre.size()));
        const double step = (KernelPlan::sums_squares(kernel) ? std::sqrt(each) : each) / 8;
        for (double& value : centre) {
            const double nearest = std::round(value / step) * step;
            value = std::isfinite(nearest) ? nearest : 0;
        }
        return centre;
    }

    /// Nothing while the head has room for every column, which leaves them in their own order.
    static std::optional<std::vector<Index>> frequent_columns(const Matrix& data,
                                                              const Tuning& tuning) {
        ThreadPool pool(1);
        const Vocabulary vocabulary(data, tuning.greatest_head, pool);
        if (vocabulary.head_size() == vocabulary.size()) return std::nullopt;
        std::vector<Index> head(vocabulary.head_size());
        for (Feature f = 0; f < vocabulary.head_size(); ++f) head[f] = vocabulary.column(f);
        return head;
    }

    Index columns_ = 0;
    std::vector<double> centre_;
    std::optional<std::vector<Index>> head_;
    KeptRecords records_;
};

}  // namespace smo
