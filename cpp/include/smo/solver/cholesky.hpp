// A = L L' for a positive definite matrix, in n^3 / 6 multiply-adds.
//
// L is stored as the kernel code stores samples, in panels of rows, so that the bulk of the work is
// the same register tile. Panel p holds its rows' entries up to the end of its diagonal block.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "smo/base/buffer.hpp"
#include "smo/base/thread_pool.hpp"
#include "smo/simd/dispatch.hpp"

namespace smo {

class Cholesky {
public:
    /// Starts as the identity.
    explicit Cholesky(Index size)
        : panel_count_(ceil_div(size, width_)), values_(panel_offset(panel_count_), 0.0) {
        for (Index i = 0; i < padded_size(); ++i) at(i, i) = 1;
    }

    /// The length of the vectors to solve for; the excess stays zero.
    [[nodiscard]] Index padded_size() const { return panel_count_ * width_; }

    /// Entry (row, column) of A before factor() and of L after, for row >= column.
    double& at(Index row, Index column) {
        return panel(row / width_)[column * width_ + row % width_];
    }

    /// Sets A[i, column] = entry(i) for column <= i < size.
    template <class Entry>
    void set_column(Index column, Index size, const Entry& entry) {
        for (Index i = column; i < size;) {
            double* to = &at(i, column);
            for (const Index end = std::min(size, round_up(i + 1, width_)); i < end; ++i)
                *to++ = entry(i);
        }
    }

    /// Returns whether A is positive definite.
    bool factor(ThreadPool& pool) {
        Buffer<double> rows(width_ * padded_size());
        for (Index d = 0; d < panel_count_; ++d) {
            const Index done = d * width_;
            for (Index k = 0; k < done; ++k) {
                for (Index r = 0; r < width_; ++r) rows[r * done + k] = panel(d)[k * width_ + r];
            }
            subtract_finished(rows.data(), done, d, d + 1);
            if (!finish_block(d, d)) return false;
            const auto each = static_cast<Cost>(2 * width_ * width_ * (done + 4 * width_));
            pool.run_ranges(panel_count_ - d - 1, each, [&](Index begin, Index end) {
                subtract_finished(rows.data(), done, d + 1 + begin, d + 1 + end);
                for (Index p = d + 1 + begin; p < d + 1 + end; ++p) finish_block(p, d);
            });
        }
        return true;
    }

    /// x = L^-1 x
    void solve_lower(std::vector<double>& x) const {
        const Index first =
            (std::ranges::find_if(x, [](double v) { return v != 0; }) - x.begin()) / width_;
        const Index skipped = first * width_;
        const RowBuffer<double> sums(1, width_);
        for (Index p = first; p < panel_count_; ++p) {
            double* part = &x[p * width_];
            if (p > first) {
                loops_->dense_sums(
                    simd::Term::product, &x[skipped], 1,
                    {panel(p) + skipped * width_, 1, p * width_ - skipped, sums.rows(), 0});
                loops_->add_scaled(-1, sums[0], nullptr, part, width_);
            }
            for (Index c = 0; c < width_; ++c) {
                const double* column = block_column(p, p, c);
                const double value = part[c] /= column[c];
                for (Index r = c + 1; r < width_; ++r) part[r] -= value * column[r];
            }
        }
    }

    /// x = L'^-1 x
    void solve_upper(std::vector<double>& x) const {
        std::vector<double> products(padded_size());
        for (Index p = panel_count_ - 1; p >= 0; --p) {
            double* part = &x[p * width_];
            for (Index c = width_ - 1; c >= 0; --c) {
                const double* column = block_column(p, p, c);
                const double later =
                    loops_->dot(column + c + 1, nullptr, part + c + 1, width_ - c - 1);
                part[c] = (part[c] - later) / column[c];
            }
            const Index before = p * width_;
            loops_->weigh(&part, 1, panel(p), width_, before, 0, width_, products.data());
            loops_->add_scaled(-1, products.data(), nullptr, x.data(), before);
        }
    }

private:
    [[nodiscard]] Index panel_offset(Index p) const { return p * (p + 1) / 2 * width_ * width_; }
    double* panel(Index p) { return values_.data() + panel_offset(p); }
    [[nodiscard]] const double* panel(Index p) const { return values_.data() + panel_offset(p); }
    [[nodiscard]] const double* block_column(Index p, Index d, Index c) const {
        return panel(p) + (d * width_ + c) * width_;
    }

    /// Takes the first `done` columns of L out of the next block of panels [begin, end).
    void subtract_finished(const double* rows, Index done, Index begin, Index end) {
        const RowBuffer<double> sums(width_, width_);
        for (Index p = begin; p < end && done > 0; ++p) {
            loops_->dense_sums(simd::Term::product, rows, width_,
                               {panel(p), 1, done, sums.rows(), 0});
            loops_->add_scaled(-1, sums[0], nullptr, panel(p) + done * width_, width_ * width_);
        }
    }

    /// Block (p, d), column by column. With p = d this factors the diagonal block.
    bool finish_block(Index p, Index d) {
        double* block = panel(p) + d * width_ * width_;
        for (Index c = 0; c < width_; ++c) {
            double* column = block + c * width_;
            const double* pivots = block_column(d, d, c);
            if (p == d && !(pivots[c] > 0)) return false;
            const double scale = 1 / (p == d ? std::sqrt(pivots[c]) : pivots[c]);
            for (Index r = 0; r < width_; ++r) column[r] *= scale;
            if (p == d) std::fill_n(column, c, 0.0);
            for (Index later = c + 1; later < width_; ++later) {
                loops_->add_scaled(-pivots[later], column, nullptr, block + later * width_, width_);
            }
        }
        return true;
    }

    const simd::Loops<double>* loops_ = &simd::loops<double>();
    Index width_ = loops_->panel_width;
    Index panel_count_;
    Buffer<double> values_;
};

}  // namespace smo
