// One Gram for float32 and another for float64: quantised tiles and the plain ones, for data that
// is on a lattice only to float32's accuracy.
#pragma once

#include <algorithm>
#include <iterator>
#include <memory>
#include <utility>
#include <vector>

#include "smo/precision/choice.hpp"

namespace smo {

class MixedGram final : public Gram {
public:
    MixedGram(std::unique_ptr<Gram> narrow, std::unique_ptr<Gram> wide)
        : narrow_(std::move(narrow)), wide_(std::move(wide)) {
        Measures measures(0);
        measures.diagonal = wide_->diagonal();
        measures.magnitudes = wide_->magnitudes();
        measures.roundings = {narrow_->rounding(Precision::float32),
                              wide_->rounding(Precision::float64)};
        Traits traits = narrow_->traits();
        traits.has_float = suits_float32(measures);
        describe(traits, std::move(measures));
    }

    void accumulate(Indices moved, std::span<const double> steps, Indices subset,
                    std::span<double> errors, Precision precision,
                    ThreadPool& pool) const override {
        (precision == Precision::float32 ? narrow_ : wide_)
            ->accumulate(moved, steps, subset, errors, precision, pool);
    }

    std::unique_ptr<Columns<double>> columns_in(PackedPanels& kept, Indices subset,
                                                ThreadPool& pool) const override {
        return wide_->columns_in(kept, subset, pool);
    }

    [[nodiscard]] std::vector<double> encoding() const override {
        std::vector<double> both = narrow_->encoding();
        std::ranges::copy(wide_->encoding(), std::back_inserter(both));
        return both;
    }

protected:
    std::unique_ptr<Columns<float>> float_columns(Indices subset, ThreadPool& pool) const override {
        return narrow_->columns<float>(subset, pool);
    }
    std::unique_ptr<Columns<double>> double_columns(Indices subset,
                                                    ThreadPool& pool) const override {
        return wide_->columns<double>(subset, pool);
    }

private:
    std::unique_ptr<Gram> narrow_;
    std::unique_ptr<Gram> wide_;
};

}  // namespace smo
