// The linear kernel. Accumulate goes through w = sum_k steps[k] * x[moved[k]], so it costs the
// samples on both sides once and not their product.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "smo/kernel/tile_gram.hpp"

namespace smo {

template <class Samples>
class LinearGram final : public TileGram<Samples> {
public:
    explicit LinearGram(Samples samples) : LinearGram(samples.read_cost(), samples) {}

    void accumulate(Indices moved, std::span<const double> steps, Indices subset,
                    std::span<double> errors, Precision /*precision*/,
                    ThreadPool& pool) const override {
        const std::vector<double> weights = sum(moved, steps);
        pool.run_ranges(std::ssize(subset), this->traits().sample_cost,
                        [&](Index begin, Index end) {
                            for (Index j = begin; j < end; ++j) {
                                errors[j] += this->samples().dot(weights.data(), subset[j]);
                            }
                        });
    }

    [[nodiscard]] Hyperplane hyperplane(Indices samples,
                                        std::span<const double> coefficients) const override {
        const std::vector<double> weights = sum(samples, coefficients);
        Hyperplane plane;
        for (Index f = 0; f < std::ssize(weights); ++f) {
            if (weights[f] == 0) continue;
            plane.columns.push_back(this->samples().column(f));
            plane.weights.push_back(weights[f]);
            plane.at_origin += weights[f] * this->samples().origin(f);
        }
        return plane;
    }

private:
    LinearGram(Cost sample_cost, Samples& samples)
        : TileGram<Samples>(std::move(samples), sample_cost) {}

    [[nodiscard]] std::vector<double> sum(Indices samples, std::span<const double> scales) const {
        std::vector<double> weights(this->samples().features());
        for (Index k = 0; k < std::ssize(samples); ++k) {
            this->samples().add_to(weights.data(), samples[k], scales[k]);
        }
        return weights;
    }
};

}  // namespace smo
