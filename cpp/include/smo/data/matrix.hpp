// Borrowed views of the caller's rows. The engine never writes through them.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <type_traits>
#include <variant>

#include "smo/base/errors.hpp"
#include "smo/base/index.hpp"

namespace smo {

/// Element (i, j) is values[i * row_stride + j * column_stride]; row-major by default.
template <class Value>
struct Dense {
    const Value* values = nullptr;
    Index rows = 0;
    Index columns = 0;
    Index row_stride = columns;
    Index column_stride = 1;

    [[nodiscard]] Index stored() const { return rows * columns; }

    template <class Visit>
    void for_each_entry(Index row, const Visit& visit) const {
        const Value* start = values + row * row_stride;
        for (Index j = 0; j < columns; ++j) visit(j, static_cast<double>(start[j * column_stride]));
    }
};

/// Compressed sparse rows: row i holds entries starts[i] to starts[i + 1], in rising column order.
template <class Value, class Integer>
struct Csr {
    const Value* values = nullptr;
    const Integer* indices = nullptr;
    const Integer* starts = nullptr;
    Index rows = 0;
    Index columns = 0;

    [[nodiscard]] Index stored() const { return starts[rows]; }

    template <class Visit>
    void for_each_entry(Index row, const Visit& visit) const {
        for (Index k = starts[row]; k < starts[row + 1]; ++k) {
            visit(static_cast<Index>(indices[k]), static_cast<double>(values[k]));
        }
    }

    /// Whether the columns of every row rise strictly. Refuses indices outside the matrix.
    [[nodiscard]] bool is_ordered() const {
        require(starts[0] == 0 && std::is_sorted(starts, starts + rows + 1),
                "the sparse matrix is damaged: its row starts do not rise from 0");
        // Whole arrays at a time: the only falls from one index to the next may be between rows.
        const Index count = stored();
        Index falls = 0;
        Integer least = 0;
        Integer greatest = count > 0 ? indices[0] : -1;
        for (Index k = 0; k < count; ++k) {
            least = std::min(least, indices[k]);
            greatest = std::max(greatest, indices[k]);
        }
        require(least >= 0 && greatest < columns,
                "the sparse matrix is damaged: a column index lies outside its shape");
        for (Index k = 1; k < count; ++k) falls += indices[k] <= indices[k - 1] ? 1 : 0;
        for (Index i = 0; i < rows; ++i) {
            const Index k = starts[i];
            if (k > 0 && k < starts[i + 1] && indices[k] <= indices[k - 1]) --falls;
        }
        return falls == 0;
    }
};

/// Either kind of view. A Matrix that exists has a valid structure.
class Matrix {
public:
    template <class Value>
    Matrix(const Dense<Value>& view) : view_(view), rows_(view.rows), columns_(view.columns) {}

    template <class Value, class Integer>
    Matrix(const Csr<Value, Integer>& view)
        : view_(view), rows_(view.rows), columns_(view.columns) {
        require(view.is_ordered(), "the columns of each sparse row must rise strictly");
    }

    [[nodiscard]] Index rows() const { return rows_; }
    [[nodiscard]] Index columns() const { return columns_; }

    /// A view whose row i is row chosen[i] of this one. `chosen` must outlive it.
    [[nodiscard]] Matrix choose_rows(Indices chosen) const {
        Matrix view = *this;
        view.chosen_ = chosen;
        view.rows_ = std::ssize(chosen);
        return view;
    }

    /// Where a row is in the Dense or Csr view.
    [[nodiscard]] Index stored_row(Index row) const { return chosen_.empty() ? row : chosen_[row]; }

    /// visitor(the Dense or Csr view, stored_row(row)).
    template <class Visit>
    [[nodiscard]] decltype(auto) visit_row(Index row, const Visit& visitor) const {
        return std::visit([&](const auto& view) { return visitor(view, stored_row(row)); }, view_);
    }

    /// Entries held in memory, zeros among them included.
    [[nodiscard]] Index stored() const {
        return std::visit([](const auto& view) { return view.stored(); }, view_);
    }

    [[nodiscard]] double mean_stored() const {
        return static_cast<double>(stored()) / static_cast<double>(std::max<Index>(1, rows_));
    }

    /// Calls visit(column, value) for the stored entries of a row, in column order.
    template <class Visit>
    void for_each_entry(Index row, const Visit& visitor) const {
        visit_row(row, [&](const auto& view, Index at) { view.for_each_entry(at, visitor); });
    }

    /// The dense view, if this is one with that type of value.
    template <class Value>
    [[nodiscard]] const Dense<Value>* dense() const {
        return std::get_if<Dense<Value>>(&view_);
    }

    /// Refuses NaN and infinity in a row, and names the place.
    void require_finite(Index row) const {
        for_each_entry(row, [&](Index column, double value) {
            if (std::isfinite(value)) return;
            refuse("X contains ", std::isnan(value) ? "NaN" : "infinity", " (row ", stored_row(row),
                   ", column ", column, ")");
        });
    }

private:
    template <class... Integers>
    using Views = std::variant<Dense<float>, Dense<double>, Csr<float, Integers>...,
                               Csr<double, Integers>...>;

    std::conditional_t<std::is_same_v<Index, std::int64_t>, Views<std::int32_t, Index>,
                       Views<std::int32_t, std::int64_t, Index>>
        view_;
    Index rows_;
    Index columns_;
    Indices chosen_;
};

}  // namespace smo
