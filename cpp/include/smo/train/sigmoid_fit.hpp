// Platt scaling: a sigmoid fitted to scores by maximum likelihood (Platt, 1999), with Newton's
// method and a line search as Lin, Lin and Weng (2007) advise.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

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
        for (const Scored& sample : samples)
            spread_ += sample.weight / total_ * std::abs(sample.score - mean_);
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
        constexpr int most_halvings = 30;
        constexpr double least_rise = 1e-3;
        // Scores of an SVM are calibrated to about this slope by their margin.
        Sigmoid fit{-std::min(2 * spread_, 8.0), -std::clamp(2 * mean_, -8.0, 8.0)};
        Local here = examine(fit);
        for (int step = 0; step < most_steps && here.decrement > 1e-11; ++step) {
            // The loss is convex, so its slope along the step shows an overshoot cheaply.
            const Local from = here;
            const Sigmoid start = fit;
            const double longest = std::max(std::abs(from.step.slope), std::abs(from.step.offset));
            double length = std::min(1.0, (4 + std::abs(start.slope)) / longest);
            for (int halvings = 0; halvings < most_halvings; ++halvings, length /= 2) {
                fit = {start.slope + length * from.step.slope,
                       start.offset + length * from.step.offset};
                here = examine(fit);
                if (dot(here.gradient, from.step) < from.decrement / 4) break;
            }
        }
        if (fit.slope > -least_rise) fit = {-least_rise, flat_offset_};
        return {fit.slope / spread_, fit.offset - fit.slope * mean_ / spread_};
    }

private:
    struct Local {
        Sigmoid gradient;
        Sigmoid step;      // Newton's.
        double decrement;  // Twice the fall in the loss that the step promises.
    };

    static double dot(Sigmoid a, Sigmoid b) { return a.slope * b.slope + a.offset * b.offset; }

    /// `fit` applies to standardised scores.
    [[nodiscard]] Local examine(Sigmoid fit) const {
        constexpr double ridge = 1e-12;
        Sigmoid gradient;
        const double per_spread = 1 / spread_;
        const double per_total = 1 / total_;
        double xx = ridge;
        double x1 = 0;
        double ones = ridge;
        for (const Scored& sample : samples_) {
            const double x = (sample.score - mean_) * per_spread;
            const double z = fit.slope * x + fit.offset;
            const double p = 1 / (1 + std::exp(std::min(z, 700.0)));
            const double target = sample.positive ? high_ : low_;
            const double weight = sample.weight * per_total;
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
        return {gradient, step, -dot(step, gradient)};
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
