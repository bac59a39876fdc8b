// Rows that the engine owns: a model's support vectors, or chosen columns of the caller's rows.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "smo/base/index.hpp"
#include "smo/data/matrix.hpp"

namespace smo {

class Table {
public:
    Table() = default;

    /// Copies some rows of `source`; and only the columns in `kept`, which rise, if any are given.
    /// A sparse source stays sparse.
    Table(const Matrix& source, Indices rows, Indices kept = {})
        : rows_(std::ssize(rows)), columns_(kept.empty() ? source.columns() : std::ssize(kept)) {
        const bool sparse = source.dense<float>() == nullptr && source.dense<double>() == nullptr;
        if (sparse) starts_.push_back(0);
        if (!sparse) values_.reserve(rows_ * columns_);
        for (const Index row : rows) {
            auto next = kept.begin();
            source.for_each_entry(row, [&](Index column, double value) {
                if (!kept.empty()) {
                    next = std::lower_bound(next, kept.end(), column);
                    if (next == kept.end() || *next != column) return;
                    column = next - kept.begin();
                }
                values_.push_back(value);
                if (sparse) indices_.push_back(column);
            });
            if (sparse) starts_.push_back(std::ssize(values_));
        }
    }

    /// A sparse table with no rows yet.
    explicit Table(Index columns) : columns_(columns), starts_{0} {}

    /// Appends a row to a sparse table. The columns are distinct, in any order.
    void add_row(Indices columns, std::span<const double> values) {
        std::vector<Index> order = index_range(0, std::ssize(columns));
        if (!std::ranges::is_sorted(columns)) {
            std::ranges::sort(order, {}, [&](Index k) { return columns[k]; });
        }
        for (const Index k : order) {
            indices_.push_back(columns[k]);
            values_.push_back(values[k]);
        }
        starts_.push_back(std::ssize(values_));
        ++rows_;
    }

    [[nodiscard]] Matrix view() const {
        if (starts_.empty()) return Dense<double>{values_.data(), rows_, columns_};
        return Csr<double, Index>{values_.data(), indices_.data(), starts_.data(), rows_, columns_};
    }

    /// The arrays behind the view.
    [[nodiscard]] const std::vector<double>& values() const { return values_; }
    [[nodiscard]] const std::vector<Index>& indices() const { return indices_; }
    [[nodiscard]] const std::vector<Index>& starts() const { return starts_; }

private:
    Index rows_ = 0;
    Index columns_ = 0;
    std::vector<double> values_;
    std::vector<Index> indices_;
    std::vector<Index> starts_;  // Empty for dense rows.
};

}  // namespace smo
