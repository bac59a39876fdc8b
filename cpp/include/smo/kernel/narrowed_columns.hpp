// Kernel values in float64, rounded to float32.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "smo/precision/kernel_values.hpp"

namespace smo {

class NarrowedColumns final : public Columns<float> {
public:
    /// `wide` is asked for `height` rows at a time.
    NarrowedColumns(std::unique_ptr<Columns<double>> wide, Index size, Cost value_cost,
                    Index height)
        : wide_(std::move(wide)),
          size_(round_up(size, simd::padding)),
          value_cost_(value_cost),
          height_(height) {}

    void rows(Indices samples, float* const* out, ThreadPool& pool) const override {
        // Subnormal numbers would slow every sum that they are in.
        const auto narrow = [](double value) {
            return static_cast<float>(std::abs(value) < narrowing_floor ? 0 : value);
        };
        const Index total = std::ssize(samples);
        const Index height = std::min(height_, total);
        const Cost each = value_cost_ * static_cast<double>(size_ * height);
        pool.run_ranges(ceil_div(total, height_), each, [&](Index begin, Index end) {
            const RowBuffer<double> values(height, row_stride(size_));
            for (Index first = begin * height; first < end * height; first += height) {
                const Index count = std::min(height, total - first);
                wide_->rows(samples.subspan(first, count), values.rows(), pool);
                for (Index r = 0; r < count; ++r)
                    std::transform(values[r], values[r] + size_, out[first + r], narrow);
            }
        });
    }

private:
    std::unique_ptr<Columns<double>> wide_;
    Index size_;
    Cost value_cost_;
    Index height_;
};

}  // namespace smo
