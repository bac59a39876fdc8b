// Another Gram, whose float32 values are replaced by its float64 ones, rounded once.
//
// They cost as much as those, so they suit a store that will serve them many times. In return a
// term is off by one roundoff, where a sum over the features in float32 has tens to thousands, and
// errors that are kept from one update to the next stay sharp enough for the certificate.
//
// Every sum of these values must be in float64, as those of a solver are. So the roundings leave
// out the ten roundoffs that precision/bounds.hpp sets aside for narrow sums, and pay for the wide
// ones themselves.
#pragma once

#include <cmath>
#include <memory>
#include <utility>

#include "smo/kernel/narrowed_columns.hpp"

namespace smo {

class NarrowedGram final : public Gram {
public:
    static constexpr Index most_samples = Index{1} << 25U;

    static bool suits(const Gram& wide) {
        return wide.traits().has_float && wide.size() < most_samples;
    }

    explicit NarrowedGram(std::shared_ptr<const Gram> wide) : wide_(std::move(wide)) {
        constexpr double ratio = roundoff64 / unit_roundoff(Precision::float32);
        // Of a term's size: the rounding, and what a sum of the most terms adds in float64.
        constexpr double roundoffs = 1 + ratio * static_cast<double>(most_samples);
        Measures measures(wide_->size());
        measures.diagonal = wide_->diagonal();
        measures.magnitudes = wide_->magnitudes();
        measures.rounding(Precision::float64) = wide_->rounding(Precision::float64);
        for (Index i = 0; i < wide_->size(); ++i) {
            const auto [magnitude, rounding] = wide_->scale(i, Precision::float64);
            measures.rounding(Precision::float32)[i] =
                std::sqrt(roundoffs * magnitude * magnitude + ratio * rounding * rounding) +
                underflow_floor(Precision::float32);
        }
        Traits traits = wide_->traits();
        traits.has_rough_sums = false;
        describe(traits, std::move(measures));
    }

    void accumulate(Indices moved, std::span<const double> steps, Indices subset,
                    std::span<double> errors, Precision /*precision*/,
                    ThreadPool& pool) const override {
        wide_->accumulate(moved, steps, subset, errors, Precision::float64, pool);
    }

    /// As columns_in(), in float32.
    std::unique_ptr<Columns<float>> narrowed_in(PackedPanels& kept, Indices subset,
                                                ThreadPool& pool) const {
        return narrowed(wide_->columns_in(kept, subset, pool), subset);
    }

protected:
    std::unique_ptr<Columns<float>> float_columns(Indices subset, ThreadPool& pool) const override {
        return narrowed(double_columns(subset, pool), subset);
    }
    std::unique_ptr<Columns<double>> double_columns(Indices subset,
                                                    ThreadPool& pool) const override {
        return wide_->columns<double>(subset, pool);
    }

private:
    [[nodiscard]] std::unique_ptr<Columns<float>> narrowed(std::unique_ptr<Columns<double>> wide,
                                                           Indices subset) const {
        constexpr Index height = 48;  // Enough rows to pay for reading the panels.
        return std::make_unique<NarrowedColumns>(std::move(wide), std::ssize(subset),
                                                 2 * traits().value_cost, height);
    }

    std::shared_ptr<const Gram> wide_;
};

}  // namespace smo
