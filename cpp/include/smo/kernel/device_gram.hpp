// The Gram matrix of a built-in kernel on dense rows that lie on a device, such as a GPU.
//
// The device computes blocks and products, and this states what they cost and what they prove.
//
// Its float32 proves nothing. Matrix units may read only 8 or 10 bits of each factor, by settings
// that others can change at any moment, and even true float32 summed in an unknown order has a
// bound as wide as the margin on a large problem. So float32 only guides the search, and the
// certificate recomputes every error in float64. Of that it assumes IEEE arithmetic, with sums in
// any order, and an exp and a tanh that are as good as the engine's own.
#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "smo/kernel/make_gram.hpp"

namespace smo {

/// Rows on a device, each less a centre, with a kernel on them. Many threads may call it at once.
class DeviceSamples {
public:
    struct Description {
        std::vector<double> centre;
        std::vector<double> lengths;  ///< From the centre, in float64: see KernelPlan.
        /// Whether the RBF kernel's distances come from products and lengths. If a distance is
        /// summed feature by feature, float64 must leave the centre out.
        bool expands = false;
    };

    virtual ~DeviceSamples() = default;

    [[nodiscard]] virtual std::unique_ptr<Columns<float>> float_columns(Indices subset) const = 0;
    [[nodiscard]] virtual std::unique_ptr<Columns<double>> double_columns(Indices subset) const = 0;
    [[nodiscard]] virtual std::unique_ptr<HeldSubset> hold(Indices subset,
                                                           Precision precision) const = 0;

    // For the linear kernel alone.

    /// sum_k coefficients[k] * (sample k - centre), in float64.
    [[nodiscard]] virtual std::vector<double> combine(
        Indices samples, std::span<const double> coefficients) const = 0;
    /// All the rows, with their centre. Called at most once, near the limit of float64.
    [[nodiscard]] virtual Matrix on_host() = 0;
};

class DeviceGram final : public Gram {
public:
    DeviceGram(std::unique_ptr<DeviceSamples> samples, DeviceSamples::Description description,
               const Kernel& kernel, const Tuning& tuning)
        : samples_(std::move(samples)),
          centre_(std::move(description.centre)),
          is_linear_(kernel.kind == Kernel::Kind::linear) {
        const std::vector<double>& lengths = description.lengths;
        const Index width = std::ssize(centre_);
        kernel.validate(width);
        const KernelPlan plan =
            KernelPlan::dense(kernel, std::ranges::max(lengths), width,
                              {.forbidden = tuning.forbidden,
                               .dense_expansion_reach = description.expands ? infinity : -1,
                               .expanded_float32_reach = tuning.direct_float32_reach});
        const Arithmetic arithmetic = in_any_order(plan, width);
        const ValueBound bound(arithmetic, Precision::float64);
        Measures measures(std::ssize(lengths));
        for (Index i = 0; i < std::ssize(lengths); ++i) {
            const Scale scale = bound.scale(lengths[i], arithmetic.sum_depth);
            measures.diagonal[i] = plan.diagonal(lengths[i]);
            measures.magnitudes[i] = scale.magnitude;
            measures.rounding(Precision::float64)[i] = scale.rounding;
            measures.rounding(Precision::float32)[i] = unknown_rounding;
        }
        Traits traits = costs_for(width);
        traits.has_float = plan.has_float() && suits_float32(measures);
        traits.saturating = kernel.kind == Kernel::Kind::sigmoid;
        describe(traits, std::move(measures));
    }

    void accumulate(Indices moved, std::span<const double> steps, Indices subset,
                    std::span<double> errors, Precision precision,
                    ThreadPool& pool) const override {
        if (moved.empty() || subset.empty()) return;
        hold(subset, precision)->accumulate(moved, steps, errors, pool);
    }

    [[nodiscard]] std::unique_ptr<HeldSubset> hold(Indices subset,
                                                   Precision precision) const override {
        return samples_->hold(subset, accumulate_precision(*this, precision));
    }

    [[nodiscard]] Hyperplane hyperplane(Indices samples,
                                        std::span<const double> coefficients) const override {
        if (!is_linear_ || samples.empty()) return {};
        Hyperplane plane{index_range(0, std::ssize(centre_)),
                         samples_->combine(samples, coefficients)};
        for (const Index f : plane.columns) plane.at_origin += plane.weights[f] * centre_[f];
        return plane;
    }

    /// Exact sums go one number at a time, which is work for the host.
    [[nodiscard]] std::unique_ptr<Weights> weights() const override {
        const std::scoped_lock lock(fetching_);
        if (!on_host_) {
            ThreadPool alone(1);
            on_host_ = std::make_unique<LinearGram<DenseSamples>>(
                DenseSamples(samples_->on_host(), Kernel::linear(), centre_, {}, alone));
        }
        return on_host_->weights();
    }

protected:
    std::unique_ptr<Columns<float>> float_columns(Indices subset,
                                                  ThreadPool& /*pool*/) const override {
        return samples_->float_columns(subset);
    }
    std::unique_ptr<Columns<double>> double_columns(Indices subset,
                                                    ThreadPool& /*pool*/) const override {
        return samples_->double_columns(subset);
    }

private:
    /// One term with this rounding puts an error's bound beyond any gap, and many leave it finite.
    static constexpr double unknown_rounding = 1e100;

    /// A term may go through every addition of its sum, and through a scaling, a root and a square.
    /// A mass may be the product's first term, and so go through those as well as its own.
    static Arithmetic in_any_order(const KernelPlan& plan, Index width) {
        Arithmetic arithmetic = plan.arithmetic();
        arithmetic.sum_depth = static_cast<double>(width + 6);
        arithmetic.length_depth = (arithmetic.expanded ? 2 : 1) * arithmetic.sum_depth;
        if (plan.is_direct()) arithmetic.float64_feature_roundoffs = 0;
        return arithmetic;
    }

    /// Estimates for a GPU that multiplies a hundred times as fast as a core, takes 0.2 ms to
    /// answer, and sends 10 GB a second. No rank is given, so that no solver works row by row.
    [[nodiscard]] Traits costs_for(Index width) const {
        constexpr Cost greatest_value_cost = 32;  // Storing values on the host never pays.
        const auto features = static_cast<double>(width);
        return {.value_cost = std::min(1 + features / 100, greatest_value_cost),
                .sample_cost = is_linear_ ? 40 + features : 0,
                .shares_loads = true,
                .call_cost = 2e7,
                .handover_cost = 40,
                .block_size = 1536,
                .holds_subsets = true};
    }

    std::unique_ptr<DeviceSamples> samples_;
    std::vector<double> centre_;
    bool is_linear_;
    mutable std::mutex fetching_;
    mutable std::unique_ptr<Gram> on_host_;
};

}  // namespace smo
