// Platt scaling: a sigmoid fitted to scores by maximum likelihood (Platt, 1999), with Newton's
// method and a line search as Lin, Lin and Weng (2007) advise.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <tuple>
#include <utility>

#include "smo/model/expansion.hpp"

namespace smo {

struct Scored {
    double score;
    double weight;
    bool positive;
};

class SigmoidFit {
public:
    explicit SigmoidFit(std::span<const Scored> samples) : samples_(samples) {
        double positives = 0;
        double negatives = 0;
        for (const Scored& sample : samples) {
            (sample.positive ? positives : negatives) += sample.weight;
            mean_ += sample.weight * sample.score;
        }
        total_ = positives + negatives;
        mean_ /= total_;
        for (const Scored& sample : samples) spread_ += sample.weight / total_ * std::abs(sample.score - mean_);
        if (!(spread_ > 1e-9 * std::abs(mean_))) spread_ = 1;
        // Platt's softened targets keep the slope finite on separable scores. Weights that sum to
        // less than the count are taken as relative, or they would soften everything to a half.
        const double repeats = std::max(1.0, static_cast<double>(samples.size()) / total_);
        high_ = (positives * repeats + 1) / (positives * repeats + 2);
        low_ = 1 / (negatives * repeats + 2);
        const double base_rate = (positives * high_ + negatives * low_) / total_;
        flat_offset_ = std::log((1 - base_rate) / base_rate);
    }

    /// The best sigmoid that rises with the score, if only barely.
    [[nodiscard]] Sigmoid best() const {
        constexpr int most_steps = 100;
        constexpr double least_rise = 1e-3;
        Sigmoid fit{0, flat_offset_};
        Local here = examine(fit);
        for (int step = 0; step < most_steps && here.decrement > 1e-14; ++step) {
            bool improved = false;
            for (int halvings = 0; halvings < 30 && !improved; ++halvings) {
                const double length = std::ldexp(1.0, -halvings);
                const Sigmoid trial{fit.slope + length * here.step.slope, fit.offset + length * here.step.offset};
                const Local there = examine(trial);
                improved = there.loss < here.loss - 1e-4 * length * here.decrement;
                if (improved) std::tie(fit, here) = std::pair(trial, there);
            }
            if (!improved) break;
        }
        if (fit.slope > -least_rise) fit = {-least_rise, flat_offset_};
        return {fit.slope / spread_, fit.offset - fit.slope * mean_ / spread_};
    }

private:
    struct Local {
        double loss;
        Sigmoid step;      // Newton's.
        double decrement;  // Twice the fall in the loss that the step promises.
    };

    /// `fit` applies to standardised scores.
    [[nodiscard]] Local examine(Sigmoid fit) const {
        constexpr double ridge = 1e-12;
        double loss = 0;
        Sigmoid gradient;
        double xx = ridge;
        double x1 = 0;
        double ones = ridge;
        for (const Scored& sample : samples_) {
            const double x = (sample.score - mean_) / spread_;
            const double z = fit.slope * x + fit.offset;
            const double small = std::exp(-std::abs(z));
            const double p = (z > 0 ? small : 1) / (1 + small);
            const double target = sample.positive ? high_ : low_;
            const double weight = sample.weight / total_;
            loss += weight * (std::log(1 + small) + std::max(z, 0.0) - (1 - target) * z);
            gradient.slope += weight * (target - p) * x;
            gradient.offset += weight * (target - p);
            const double curvature = weight * p * (1 - p);
            xx += curvature * x * x;
            x1 += curvature * x;
            ones += curvature;
        }
        const double determinant = xx * ones - x1 * x1;
        const Sigmoid step{(x1 * gradient.offset - ones * gradient.slope) / determinant,
                           (x1 * gradient.slope - xx * gradient.offset) / determinant};
        return {loss, step, -(step.slope * gradient.slope + step.offset * gradient.offset)};
    }

    std::span<const Scored> samples_;
    double total_ = 0;
    double mean_ = 0;
    double spread_ = 0;
    double high_ = 0;
    double low_ = 0;
    double flat_offset_ = 0;
};

}  // namespace smo
