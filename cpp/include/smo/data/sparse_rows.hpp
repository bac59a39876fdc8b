// Rows as lists of non-zeros, over only the columns that occur.
//
// Columns are renumbered as features. The frequent ones come first and form the head, which kernel
// code packs densely; the rest form the tail, which it reaches through an inverted index. Memory
// and time follow the non-zeros, however many empty columns the source has.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <unordered_map>
#include <utility>
#include <vector>

#include "smo/base/errors.hpp"
#include "smo/base/thread_pool.hpp"
#include "smo/data/matrix.hpp"

namespace smo {

using Feature = std::int32_t;

/// The numbering of a data set's columns as features.
class Vocabulary {
public:
    Vocabulary(const Matrix& source, ThreadPool& pool) {
        if (source.columns() <= 4 * source.stored() + 1024) table_.resize(source.columns());
        // Each column's slot first counts its non-zeros and then holds its feature number plus 1.
        for (Index i = 0; i < source.rows(); ++i) {
            if (i % 1024 == 0) pool.monitor().checkpoint();
            source.for_each_entry(i, [&](Index column, double value) {
                if (value != 0 && slot(column)++ == 0) columns_.push_back(column);
            });
        }
        require(std::in_range<Feature>(columns_.size() + 1),
                "X has non-zeros in more than 2^31 - 2 columns");
        std::ranges::sort(columns_);
        move_head_first(source.rows());
        for (Feature f = 0; f < size(); ++f) slot(columns_[f]) = f + 1;
    }

    [[nodiscard]] Feature size() const { return static_cast<Feature>(columns_.size()); }
    [[nodiscard]] Feature head_size() const { return head_size_; }
    [[nodiscard]] Index column(Feature feature) const { return columns_[feature]; }

    /// The feature of a column; size() for one that the data set never used.
    [[nodiscard]] Feature feature(Index column) const {
        if (!table_.empty()) return table_[column] == 0 ? size() : table_[column] - 1;
        const auto found = hashed_.find(column);
        return found == hashed_.end() ? size() : found->second - 1;
    }

private:
    // A packed panel of this many features stays in the second-level cache.
    static constexpr Feature greatest_head = 512;
    // A vector lane is about this many times cheaper than a step along an inverted list.
    static constexpr Index lane_advantage = 24;

    Feature& slot(Index column) { return table_.empty() ? hashed_[column] : table_[column]; }

    void move_head_first(Index rows) {
        head_size_ = size();
        if (size() <= greatest_head) return;
        std::vector<Feature> counts(columns_.size());
        std::ranges::transform(columns_, counts.begin(), [&](Index j) { return slot(j); });
        std::nth_element(counts.begin(), counts.begin() + greatest_head, counts.end(),
                         std::greater{});
        const Index cutoff = std::max<Index>(counts[greatest_head], rows / lane_advantage);
        const auto tail = std::stable_partition(columns_.begin(), columns_.end(),
                                                [&](Index j) { return slot(j) > cutoff; });
        head_size_ = static_cast<Feature>(tail - columns_.begin());
    }

    std::vector<Index> columns_;  // By feature; rising within the head and within the tail.
    Feature head_size_ = 0;
    std::vector<Feature> table_;                 // By column, where a table is affordable,
    std::unordered_map<Index, Feature> hashed_;  // and otherwise this.
};

/// A run of non-zeros in rising feature order.
struct Entries {
    const Feature* features;
    const double* values;
    Index size;
};

class SparseRows {
public:
    /// Some rows of `source`, renumbered from 0.
    SparseRows(const Matrix& source, Indices rows, const Vocabulary& vocabulary) {
        starts_.reserve(rows.size() + 1);
        tails_.reserve(rows.size());
        starts_.push_back(0);
        std::vector<std::pair<Feature, double>> tail;
        std::vector<double> unknown;
        for (const Index row : rows) {
            source.for_each_entry(row, [&](Index column, double value) {
                if (value == 0) return;
                const Feature feature = vocabulary.feature(column);
                if (feature < vocabulary.head_size()) {
                    append(feature, value);
                } else if (feature < vocabulary.size()) {
                    tail.emplace_back(feature, value);
                } else {
                    unknown.push_back(value);
                }
            });
            tails_.push_back(stored());
            for (const auto& [feature, value] : tail) append(feature, value);
            for (const double value : unknown) append(vocabulary.size(), value);
            starts_.push_back(stored());
            tail.clear();
            unknown.clear();
        }
    }

    [[nodiscard]] Index stored() const { return std::ssize(values_); }
    [[nodiscard]] Entries all(Index row) const { return run(starts_[row], starts_[row + 1]); }
    [[nodiscard]] Entries head(Index row) const { return run(starts_[row], tails_[row]); }
    [[nodiscard]] Entries tail(Index row) const { return run(tails_[row], starts_[row + 1]); }

private:
    void append(Feature feature, double value) {
        features_.push_back(feature);
        values_.push_back(value);
    }

    [[nodiscard]] Entries run(Index begin, Index end) const {
        return {features_.data() + begin, values_.data() + begin, end - begin};
    }

    std::vector<Index> starts_;
    std::vector<Index> tails_;
    std::vector<Feature> features_;
    std::vector<double> values_;
};

}  // namespace smo
