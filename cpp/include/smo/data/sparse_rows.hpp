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
#include <numeric>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "smo/base/buffer.hpp"
#include "smo/base/errors.hpp"
#include "smo/base/thread_pool.hpp"
#include "smo/data/matrix.hpp"

namespace smo {

using Feature = std::int32_t;

/// The numbering of a data set's columns as features.
class Vocabulary {
public:
    /// The `head` is by default the most frequent columns. One that is given must rise.
    Vocabulary(const Matrix& source, Feature greatest_head, ThreadPool& pool,
               std::optional<Indices> head = {}) {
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
        if (head) {
            move_first([&](Index j) { return std::ranges::binary_search(*head, j); });
        } else {
            move_head_first(source.rows(), greatest_head);
        }
        for (Feature f = 0; f < size(); ++f)
            uses_.push_back(std::exchange(slot(columns_[f]), f + 1));
    }

    [[nodiscard]] Feature size() const { return static_cast<Feature>(columns_.size()); }
    [[nodiscard]] Feature head_size() const { return head_size_; }
    [[nodiscard]] Index column(Feature feature) const { return columns_[feature]; }
    /// The rows in which it is not zero.
    [[nodiscard]] Index uses(Feature feature) const { return uses_[feature]; }

    /// The feature of a column; size() for one that the data set never used.
    [[nodiscard]] Feature feature(Index column) const {
        if (!table_.empty()) return table_[column] == 0 ? size() : table_[column] - 1;
        const auto found = hashed_.find(column);
        return found == hashed_.end() ? size() : found->second - 1;
    }

private:
    // A vector lane is about this many times cheaper than a step along an inverted list.
    static constexpr Index lane_advantage = 20;

    Feature& slot(Index column) { return table_.empty() ? hashed_[column] : table_[column]; }

    void move_head_first(Index rows, Feature greatest_head) {
        head_size_ = size();
        if (size() <= greatest_head) return;
        std::vector<Feature> counts(columns_.size());
        std::ranges::transform(columns_, counts.begin(), [&](Index j) { return slot(j); });
        std::nth_element(counts.begin(), counts.begin() + greatest_head, counts.end(),
                         std::greater{});
        const Index cutoff = std::max<Index>(counts[greatest_head], rows / lane_advantage);
        move_first([&](Index j) { return slot(j) > cutoff; });
    }

    template <class IsHead>
    void move_first(const IsHead& is_head) {
        const auto tail = std::stable_partition(columns_.begin(), columns_.end(), is_head);
        head_size_ = static_cast<Feature>(tail - columns_.begin());
    }

    std::vector<Index> columns_;  // By feature; rising within the head and within the tail.
    std::vector<Feature> uses_;
    Feature head_size_ = 0;
    std::vector<Feature> table_;                 // By column, where a table is affordable,
    std::unordered_map<Index, Feature> hashed_;  // and otherwise this.
};

/// A run of non-zeros in rising feature order, but for the unknown feature, which may be anywhere
/// in the tail.
struct Entries {
    const Feature* features;
    const double* values;
    Index size;
};

class SparseRows {
public:
    /// Some rows of `source`, renumbered from 0.
    SparseRows(const Matrix& source, Indices rows, const Vocabulary& vocabulary, ThreadPool& pool)
        : starts_(rows.size() + 1), tails_(rows.size()) {
        const Cost each = 300 + 100 * source.mean_stored();
        pool.run_ranges(std::ssize(rows), each, [&](Index begin, Index end) {
            for (Index r = begin; r < end; ++r) {
                Index count = 0;
                source.for_each_entry(rows[r],
                                      [&](Index, double value) { count += value != 0 ? 1 : 0; });
                starts_[r + 1] = count;
            }
        });
        std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
        features_.reserve(stored());
        values_.reserve(stored());
        pool.run_ranges(std::ssize(rows), 2 * each, [&](Index begin, Index end) {
            for (Index r = begin; r < end; ++r) fill(r, source, rows[r], vocabulary);
        });
    }

    [[nodiscard]] Index stored() const { return starts_.back(); }
    [[nodiscard]] Entries all(Index row) const { return run(starts_[row], starts_[row + 1]); }
    [[nodiscard]] Entries head(Index row) const { return run(starts_[row], tails_[row]); }
    [[nodiscard]] Entries tail(Index row) const { return run(tails_[row], starts_[row + 1]); }

    /// Prefetches the offset of the `later` row first, since its entries' address depends on it.
    void expect(Index soon, Index later) const {
        prefetch(&starts_[later], 1);
        const Entries row = all(soon);
        prefetch(row.features, row.size);
        prefetch(row.values, row.size);
    }

private:
    /// The head goes in from the front and the tail from the back, which is then turned round.
    void fill(Index r, const Matrix& source, Index row, const Vocabulary& vocabulary) {
        Feature* const features = features_.data();
        double* const values = values_.data();
        const Feature head_size = vocabulary.head_size();
        Index front = starts_[r];
        Index back = starts_[r + 1];
        source.for_each_entry(row, [&](Index column, double value) {
            if (value == 0) return;
            const Feature feature = vocabulary.feature(column);
            const Index at = feature < head_size ? front : back - 1;
            front += feature < head_size ? 1 : 0;
            back -= feature < head_size ? 0 : 1;
            features[at] = feature;
            values[at] = value;
        });
        tails_[r] = front;
        std::reverse(features + front, features + starts_[r + 1]);
        std::reverse(values + front, values + starts_[r + 1]);
    }

    [[nodiscard]] Entries run(Index begin, Index end) const {
        return {features_.data() + begin, values_.data() + begin, end - begin};
    }

    std::vector<Index> starts_;
    std::vector<Index> tails_;
    Buffer<Feature> features_;
    Buffer<double> values_;
};

}  // namespace smo
