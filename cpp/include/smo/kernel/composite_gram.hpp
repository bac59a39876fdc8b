// Sums and products of Gram matrices, scaled, each perhaps over chosen columns of the data.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "smo/data/table.hpp"
#include "smo/dual/gram.hpp"
#include "smo/kernel/kernel.hpp"

namespace smo {

class CompositeGram final : public Gram {
public:
    /// make_part(data, kernel) gives the Gram of one part.
    template <class MakePart>
    CompositeGram(const Matrix& data, Kernel kernel, const MakePart& make_part)
        : kernel_(std::move(kernel)) {
        if (chooses_columns()) chosen_ = Table(data, index_range(0, data.rows()), kernel_.columns);
        Traits traits{.value_cost = 0, .has_float = true};
        std::vector<double> diagonal(data.rows(), neutral());
        std::vector<double> squares(data.rows(), neutral());
        for (const Kernel& part : kernel_.parts) {
            const Gram& gram =
                *parts_.emplace_back(make_part(chooses_columns() ? chosen_.view() : data, part));
            traits.value_cost += gram.traits().value_cost + combining_cost;
            traits.roundoffs += gram.traits().roundoffs;
            traits.batch = std::max(traits.batch, gram.traits().batch);
            traits.has_float &= gram.traits().has_float;
            for (Index i = 0; i < data.rows(); ++i) {
                diagonal[i] = combine(diagonal[i], gram.diagonal()[i]);
                squares[i] = combine(squares[i], gram.magnitudes()[i] * gram.magnitudes()[i]);
            }
        }
        for (double& value : diagonal) value *= kernel_.scale;
        for (double& value : squares) value = std::sqrt(kernel_.scale * value);
        describe(traits, std::move(diagonal), std::move(squares));
    }

protected:
    std::unique_ptr<Columns<float>> float_columns(Indices subset, ThreadPool& pool) const override {
        return std::make_unique<Combined<float>>(*this, subset, pool);
    }
    std::unique_ptr<Columns<double>> double_columns(Indices subset,
                                                    ThreadPool& pool) const override {
        return std::make_unique<Combined<double>>(*this, subset, pool);
    }

private:
    static constexpr Cost combining_cost = 8;

    [[nodiscard]] bool chooses_columns() const { return !kernel_.columns.empty(); }
    [[nodiscard]] bool is_sum() const { return kernel_.kind == Kernel::Kind::sum; }
    [[nodiscard]] double neutral() const { return is_sum() ? 0 : 1; }
    [[nodiscard]] double combine(double a, double b) const { return is_sum() ? a + b : a * b; }

    template <class T>
    class Combined final : public Columns<T> {
    public:
        Combined(const CompositeGram& gram, Indices subset, ThreadPool& pool)
            : gram_(gram), size_(round_up(std::ssize(subset), simd::padding)) {
            for (const auto& part : gram.parts_) parts_.push_back(part->columns<T>(subset, pool));
        }

        void rows(Indices samples, T* const* out, ThreadPool& pool) const override {
            const Cost each = gram_.traits().value_cost * static_cast<double>(size_ * height);
            const Index count = std::ssize(samples);
            pool.run_ranges(ceil_div(count, height), each, [&](Index begin, Index end) {
                for (Index r = begin * height; r < end * height; r += height) {
                    const Indices some = samples.subspan(r, std::min(height, count - r));
                    merge(std::ssize(some), out + r,
                          [&](const Columns<T>& part, T* const* to) { part.rows(some, to, pool); });
                }
            });
        }

        void query(const Matrix& data, Indices rows, T* const* out, double* magnitudes,
                   ThreadPool& pool) const override {
            const Index count = std::ssize(rows);
            const bool choose = gram_.chooses_columns();
            for (const Index row : choose ? rows : Indices{}) data.require_finite(row);
            const Table chosen(data, choose ? rows : Indices{}, gram_.kernel_.columns);
            const std::vector<Index> renumbered = index_range(0, count);
            std::vector<double> squares(count, gram_.neutral());
            merge(count, out, [&](const Columns<T>& part, T* const* to) {
                part.query(choose ? chosen.view() : data, choose ? Indices(renumbered) : rows, to,
                           magnitudes, pool);
                for (Index r = 0; r < count; ++r) {
                    squares[r] = gram_.combine(squares[r], magnitudes[r] * magnitudes[r]);
                }
            });
            for (Index r = 0; r < count; ++r) {
                magnitudes[r] = std::sqrt(gram_.kernel_.scale * squares[r]);
            }
        }

    private:
        /// Rows combined at once: few enough that the parts' values are still in cache.
        static constexpr Index height = 12;

        template <class Evaluate>
        void merge(Index count, T* const* out, const Evaluate& evaluate) const {
            const RowBuffer<T> other(parts_.size() > 1 ? count : 0, row_stride(size_));
            const auto scale = static_cast<T>(gram_.kernel_.scale);
            const Index size = size_;
            evaluate(*parts_.front(), out);
            for (Index p = 1; p < std::ssize(parts_); ++p) {
                evaluate(*parts_[p], other.rows());
                for (Index r = 0; r < count; ++r) {
                    if (gram_.is_sum()) {
                        std::transform(out[r], out[r] + size, other[r], out[r], std::plus{});
                    } else {
                        std::transform(out[r], out[r] + size, other[r], out[r], std::multiplies{});
                    }
                }
            }
            for (Index r = 0; r < count && scale != 1; ++r) {
                std::for_each(out[r], out[r] + size, [scale](T& value) { value *= scale; });
            }
        }

        const CompositeGram& gram_;
        Index size_;
        std::vector<std::unique_ptr<Columns<T>>> parts_;
    };

    Kernel kernel_;
    Table chosen_;
    std::vector<std::unique_ptr<Gram>> parts_;
};

}  // namespace smo
