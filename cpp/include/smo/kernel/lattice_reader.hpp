// Reads rows as the whole numbers of a lattice. Each thread needs a copy of its own.
#pragma once

#include <algorithm>
#include <type_traits>
#include <vector>

#include "smo/data/matrix.hpp"
#include "smo/simd/quantised_loops.hpp"

namespace smo {

class LatticeReader {
public:
    LatticeReader(const Matrix& source, const simd::Lattice& lattice,
                  const simd::QuantisedLoops& loops)
        : source_(source), lattice_(lattice), loops_(&loops) {
        const double zero = 0;
        has_zero_ = convert(&zero, 1, &zero_);
    }

    /// Returns whether the row is on the lattice.
    bool operator()(Index row, simd::Quantised* out) {
        return source_.visit_row(row,
                                 [&](const auto& view, Index at) { return read(view, at, out); });
    }

private:
    template <class Value>
    bool convert(const Value* from, Index size, simd::Quantised* to) const {
        if constexpr (std::is_same_v<Value, float>) {
            return loops_->quantise_floats(lattice_, from, size, to);
        } else {
            return loops_->quantise_doubles(lattice_, from, size, to);
        }
    }

    template <class Value>
    bool read(const Dense<Value>& view, Index row, simd::Quantised* out) {
        if (view.column_stride == 1)
            return convert(view.values + row * view.row_stride, view.columns, out);
        values_.resize(view.columns);
        view.for_each_entry(row, [&](Index j, double value) { values_[j] = value; });
        return convert(values_.data(), view.columns, out);
    }

    template <class Value, class Integer>
    bool read(const Csr<Value, Integer>& view, Index row, simd::Quantised* out) {
        const Index first = view.starts[row];
        const Index count = view.starts[row + 1] - first;
        entries_.resize(view.columns);
        const bool fits = convert(view.values + first, count, entries_.data());
        const simd::Quantised* from = entries_.data();
        const Integer* columns = view.indices + first;
        std::fill_n(out, view.columns, zero_);
        for (Index k = 0; k < count; ++k) out[columns[k]] = from[k];
        return fits && (has_zero_ || count == view.columns);
    }

    Matrix source_;
    simd::Lattice lattice_;
    const simd::QuantisedLoops* loops_;
    simd::Quantised zero_ = 0;
    bool has_zero_ = false;
    std::vector<simd::Quantised> entries_;
    std::vector<double> values_;
};

}  // namespace smo
