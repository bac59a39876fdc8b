// A *sketch* of wide dense rows under the RBF kernel: the rows rotated and rounded to bytes, whose
// Gram matrix costs a quarter to a half as much. It is the exact kernel of slightly different data,
// so a solver may search with it, and nothing is ever proved with it.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <vector>

#include "smo/kernel/make_gram.hpp"
#include "smo/kernel/rotation.hpp"

namespace smo {

namespace detail {

/// Takes rows to bytes. Each thread needs a copy of its own.
class Rounder {
public:
    Rounder(const Matrix& data, const Survey& survey)
        : data_(data), centre_(survey.centre()), rotation_(data.columns()), row_(data.columns()) {
        std::vector<float> values;
        for (const Index row : survey.rows()) {
            rotate(row);
            values.insert(values.end(), row_.begin(), row_.end());
        }
        unit_ = best_unit(values);
    }

    /// The step of the grid; zero if the surveyed rows are all alike.
    [[nodiscard]] double unit() const { return unit_; }

    bool operator()(Index row, simd::Quantised* out) {
        rotate(row);
        const auto per_unit = static_cast<float>(1 / unit_);
        std::ranges::transform(row_, out, [per_unit](float value) {
            const float steps = std::min(top, std::max(0.0F, value * per_unit + (top + 1) / 2));
            return static_cast<simd::Quantised>(static_cast<int>(steps));
        });
        return true;
    }

private:
    static constexpr float top = 255;

    /// The step that loses least on these values, between rounding and clipping.
    static double best_unit(const std::vector<float>& values) {
        constexpr int candidates = 24;
        constexpr double shrinkage = 0.85;
        double half_range = 0;
        for (const double value : values) half_range = std::max(half_range, std::abs(value));
        double best = 0;
        double least_loss = infinity;
        for (int k = 0; k < candidates; ++k, half_range *= shrinkage) {
            const double unit = 2 * half_range / top;
            double loss = static_cast<double>(values.size()) * unit * unit / 12;
            for (const double value : values) {
                const double clipped = std::abs(value) - half_range;
                if (clipped > 0) loss += clipped * clipped;
            }
            if (loss >= least_loss) break;
            least_loss = loss;
            best = unit;
        }
        return best;
    }

    void rotate(Index row) {
        float* to = row_.data();
        const double* centre = centre_.data();
        std::ranges::transform(centre_, to,
                               [](double value) { return static_cast<float>(-value); });
        data_.for_each_entry(row, [to, centre](Index j, double value) {
            to[j] = static_cast<float>(value - centre[j]);
        });
        rotation_.apply(row_, scratch_);
    }

    Matrix data_;
    std::vector<double> centre_;
    Rotation rotation_;
    std::vector<float> row_;
    std::vector<float> scratch_;
    double unit_ = 0;
};

}  // namespace detail

/// Null where a sketch would not be much faster than `gram`, the kernel's own Gram on that data.
inline std::unique_ptr<Gram> make_sketch(const Matrix& data, const Kernel& kernel, const Gram& gram,
                                         const Tuning& tuning, ThreadPool& pool) {
    const auto& packings = simd::instruction_set().packings;
    const Gram::Traits& traits = gram.traits();
    if (kernel.kind != Kernel::Kind::rbf || packings.empty() || traits.quantised ||
        !traits.has_float || traits.value_cost <= tuning.expensive_value ||
        data.columns() > QuantisedSamples::most_columns) {
        return nullptr;
    }
    const simd::QuantisedLoops& loops = packings.back();
    const Cost cost = QuantisedSamples::sum_cost(data.columns(), loops) + outer_cost;
    if (tuning.least_quantised_gain * cost > traits.value_cost) return nullptr;
    const detail::Rounder rounder(data, detail::Survey(data, tuning));
    if (!(rounder.unit() > 0)) return nullptr;
    auto sketch = std::make_unique<TileGram<QuantisedSamples>>(QuantisedSamples(
        data, kernel, {.unit = rounder.unit(), .round = rounder}, loops, tuning, pool));
    return sketch->traits().has_float ? std::move(sketch) : nullptr;
}

}  // namespace smo
