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
#include "smo/precision/choice.hpp"

namespace smo {

class CompositeGram final : public Gram {
public:
    /// make_part(data, kernel) gives the Gram of one part.
    template <class MakePart>
    CompositeGram(const Matrix& data, Kernel kernel, const MakePart& make_part)
        : kernel_(std::move(kernel)) {
        if (chooses_columns()) chosen_ = Table(data, index_range(0, data.rows()), kernel_.columns);
        Traits traits{.value_cost = 0, .has_float = true};
        for (const Kernel& part : kernel_.parts) {
            const Gram& gram =
                *parts_.emplace_back(make_part(chooses_columns() ? chosen_.view() : data, part));
            traits.value_cost += gram.traits().value_cost + combining_cost;
            traits.batch = std::max(traits.batch, gram.traits().batch);
            traits.shares_loads |= gram.traits().shares_loads;
            traits.has_float &= gram.traits().has_float;
            traits.quantised |= gram.traits().quantised;
        }
        Measures measures(data.rows());
        for (Index i = 0; i < data.rows(); ++i) {
            double diagonal = is_sum() ? 0 : 1;
            for (const auto& part : parts_)
                diagonal =
                    is_sum() ? diagonal + part->diagonal()[i] : diagonal * part->diagonal()[i];
            measures.diagonal[i] = kernel_.scale * diagonal;
            for (const Precision precision : precisions) {
                const Scale scale =
                    combined(precision, [&](Index p) { return parts_[p]->scale(i, precision); });
                measures.magnitudes[i] = scale.magnitude;
                measures.rounding(precision)[i] = scale.rounding;
            }
        }
        traits.has_float = traits.has_float && suits_float32(measures);
        describe(traits, std::move(measures));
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

    /// From scale_of(number of a part), in the order in which the values are combined.
    template <class ScaleOf>
    [[nodiscard]] Scale combined(Precision precision, const ScaleOf& scale_of) const {
        Scale scale = scale_of(0);
        for (Index p = 1; p < std::ssize(parts_); ++p) {
            scale = is_sum() ? scale_of_sum(scale, scale_of(p))
                             : scale_of_product(scale, scale_of(p), precision);
        }
        return scale_of_multiple(scale, kernel_.scale, precision);
    }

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

        std::vector<Index> query(const Matrix& data, Indices rows, T* const* out, Scale* scales,
                                 ThreadPool& pool) const override {
            const Index count = std::ssize(rows);
            const bool choose = gram_.chooses_columns();
            for (const Index row : choose ? rows : Indices{}) data.require_finite(row);
            const Table chosen(data, choose ? rows : Indices{}, gram_.kernel_.columns);
            const std::vector<Index> renumbered = index_range(0, count);
            std::vector<Scale> of_parts(parts_.size() * count);
            Scale* next = of_parts.data();
            std::vector<Index> unserved;
            merge(count, out, [&](const Columns<T>& part, T* const* to) {
                const std::vector<Index> strays =
                    part.query(choose ? chosen.view() : data, choose ? Indices(renumbered) : rows,
                               to, next, pool);
                unserved.insert(unserved.end(), strays.begin(), strays.end());
                next += count;
            });
            for (Index r = 0; r < count; ++r) {
                scales[r] = gram_.combined(precision_of<T>,
                                           [&](Index p) { return of_parts[p * count + r]; });
            }
            std::ranges::sort(unserved);
            unserved.erase(std::unique(unserved.begin(), unserved.end()), unserved.end());
            return unserved;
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
