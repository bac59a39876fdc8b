// The RBF kernel on wide dense rows, which can also make rough sums from 16-bit numbers.
#pragma once

#include <algorithm>
#include <atomic>
#include <span>
#include <utility>
#include <vector>

#include "smo/kernel/dense_samples.hpp"
#include "smo/kernel/short_panels.hpp"

namespace smo {

class WideGram final : public TileGram<DenseSamples> {
public:
    static bool suits(const DenseSamples& samples, const Tuning& tuning) {
        const KernelPlan& plan = samples.plan();
        return plan.kernel().kind == Kernel::Kind::rbf && plan.has_float() &&
               ShortPanels::pay(samples.features(), 1, tuning);
    }

    /// `data` holds the samples' rows.
    WideGram(DenseSamples samples, const Matrix& data) : TileGram(std::move(samples)), data_(data) {
        offer_rough_sums();
    }

    [[nodiscard]] ShortPanels short_panels(Indices subset, std::span<const double> coefficients,
                                           ThreadPool& pool) const {
        std::vector<double> centre(samples().features());
        for (Index f = 0; f < std::ssize(centre); ++f) centre[f] = samples().origin(f);
        return {data_,        subset, samples().plan().kernel().gamma, std::move(centre),
                coefficients, pool};
    }

    bool accumulate_roughly(Indices moved, std::span<const double> steps, Indices subset,
                            std::span<double> errors, std::span<double> bounds,
                            ThreadPool& pool) const override {
        const Index count = std::ssize(moved);
        const Index passes = ceil_div(count * data_.columns(), values_a_pass);
        for (Index pass = 0; pass < passes; ++pass) {
            const Index first = pass * count / passes;
            const Index size = (pass + 1) * count / passes - first;
            if (!add(moved.subspan(first, size), steps.subspan(first, size), subset, errors, bounds,
                     pool))
                return false;
        }
        return true;
    }

private:
    /// Keeps the panels in the last-level cache.
    static constexpr Index values_a_pass = Index{1} << 22U;

    bool add(Indices moved, std::span<const double> steps, Indices subset, std::span<double> errors,
             std::span<double> bounds, ThreadPool& pool) const {
        constexpr Index height = ShortPanels::tallest;
        const ShortPanels panels = short_panels(moved, steps, pool);
        const Index size = std::ssize(moved);
        const Index stride = panels.stride();
        std::vector<float> weights(2 * stride);  // Of the sum, and then of the load.
        for (Index j = 0; j < size; ++j) {
            weights[j] = static_cast<float>(steps[j]);
            weights[stride + j] = static_cast<float>(panels.load_weight(j, steps[j]));
        }
        std::atomic<bool> is_cut = false;
        const Index rows = std::ssize(subset);
        pool.run_ranges(
            ceil_div(rows, height), height * panels.row_cost(), [&](Index begin, Index end) {
                const RowBuffer<float> values(height, stride);
                ShortScale scales[height];
                double sums[height];
                double loads[height];
                if (pool.monitor().out_of_time()) is_cut = true;
                for (Index first = begin * height; first < end * height && !is_cut;
                     first += height) {
                    const Index count = std::min(height, rows - first);
                    const auto weigh = [&](const float* by, double* out) {
                        simd::loops<float>().weigh(values.rows(), count, by, stride, 1, 0, size,
                                                   out);
                    };
                    panels.query(data_, subset.subspan(first, count), values.rows(), scales);
                    weigh(weights.data(), sums);
                    for (Index r = 0; r < count; ++r) panels.to_excesses(values[r], scales[r]);
                    weigh(&weights[stride], loads);
                    for (Index r = 0; r < count; ++r) {
                        panels.bound().apply(scales[r], {&loads[r], 1});
                        add_bounded(errors[first + r], bounds[first + r], sums[r], loads[r]);
                    }
                }
            });
        return !is_cut;
    }

    Matrix data_;
};

}  // namespace smo
