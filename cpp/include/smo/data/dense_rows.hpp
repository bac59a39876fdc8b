// Rows as contiguous arrays: the caller's own memory where it has that form, and a copy otherwise.
#pragma once

#include <algorithm>
#include <optional>
#include <variant>

#include "smo/base/buffer.hpp"
#include "smo/base/thread_pool.hpp"
#include "smo/data/matrix.hpp"

namespace smo {

class DenseRows {
public:
    /// Every row of `source`, which must outlive this.
    DenseRows(const Matrix& source, ThreadPool& pool)
        : width_(source.columns()), numbering_(source) {
        if (adopt(source.dense<float>(), floats_, pool)) return;
        if (adopt(source.dense<double>(), doubles_, pool)) return;
        numbering_.reset();
        expand(source, index_range(0, source.rows()));
    }

    /// A copy of some rows, renumbered from 0.
    DenseRows(const Matrix& source, Indices rows) : width_(source.columns()) {
        expand(source, rows);
    }

    [[nodiscard]] Index width() const { return width_; }
    /// Where a row starts.
    [[nodiscard]] Index offset(Index row) const {
        return (numbering_ ? numbering_->stored_row(row) : row) * stride_;
    }

    /// Calls visitor(the values), with a pointer to float or to double.
    template <class Visit>
    void visit(const Visit& visitor) const {
        std::visit(visitor, values_);
    }

private:
    template <class Value>
    bool adopt(const Dense<Value>* view, Buffer<Value>& copy, ThreadPool& pool) {
        if (view == nullptr) return false;
        if (view->column_stride == 1) {
            values_ = view->values;
            stride_ = view->row_stride;
            return true;
        }
        copy.reserve(view->rows * width_);
        values_ = copy.data();
        // A band of rows at a time, so that a column-major source is read by whole cache lines.
        constexpr Index band = 32;
        constexpr Cost element_cost = 100;
        const Cost band_cost = element_cost * static_cast<double>(band * width_);
        pool.run_ranges(ceil_div(view->rows, band), band_cost, [&](Index begin, Index end) {
            for (Index first = begin * band; first < end * band; first += band) {
                const Index last = std::min(view->rows, first + band);
                for (Index j = 0; j < width_; ++j) {
                    const Value* column = view->values + j * view->column_stride;
                    for (Index i = first; i < last; ++i) {
                        copy[i * width_ + j] = column[i * view->row_stride];
                    }
                }
            }
        });
        return true;
    }

    void expand(const Matrix& source, Indices rows) {
        doubles_ = Buffer<double>(std::ssize(rows) * width_, 0.0);
        values_ = doubles_.data();
        for (Index r = 0; r < std::ssize(rows); ++r) {
            double* row = doubles_.data() + r * width_;
            source.for_each_entry(rows[r], [&](Index j, double value) { row[j] = value; });
        }
    }

    Index width_;
    Index stride_ = width_;
    std::optional<Matrix> numbering_;  // Of the rows, where they lie as in the source.
    std::variant<const float*, const double*> values_;
    Buffer<float> floats_;
    Buffer<double> doubles_;
};

}  // namespace smo
