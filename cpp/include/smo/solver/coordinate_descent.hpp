// Dual coordinate descent, for kernels whose outputs come from a weight vector (Hsieh, Chang, Lin,
// Keerthi and Sundararajan, 2008).
//
// With w = sum b x at hand, one variable's error and step each cost one sample, however many
// variables are free. A lone step breaks its group's sum, so the method of multipliers restores it:
// an excess s in the sum adds multiplier * s + stiffness * s^2 / 2 to the objective, and after each
// pass the multiplier takes over the force, stiffness * s.
//
// This only finds a starting point. It stops at the target or when it crawls, and the block solver
// goes on from there.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <vector>

#include "smo/base/random.hpp"
#include "smo/solver/budget.hpp"
#include "smo/solver/error_cache.hpp"
#include "smo/solver/halving.hpp"

namespace smo {

class CoordinateDescent {
public:
    /// Whether more variables may be free than suit the block solver's working sets.
    static bool suits(const ErrorCache& cache) {
        const Index many_free = cache.tuning().many_free;
        const Variables& all = cache.problem().variables;
        const Gram::Traits& traits = cache.gram().traits();
        // Few more than the rank stay free, though many more pass through.
        if (!traits.has_weights() || 2 * traits.rank < many_free ||
            !cache.tuning().allows(ShortCut::coordinate_descent))
            return false;
        return (cache.is_cold() ? all.size() : std::ssize(all.free())) > many_free;
    }

    CoordinateDescent(ErrorCache& cache, Budget& budget) : cache_(cache), budget_(budget) {}

    void run(double target) {
        if (gap_of(cache_.variables().extremes()) <= target) return;
        prepare();
        if (!(stiffness_ > 0)) return;
        budget_.note(ShortCut::coordinate_descent);
        double goal = infinity;
        while (!budget_.is_spent() && !crawls()) {
            const bool is_whole = active_ == std::ssize(coordinates_);
            const double gap = pass();
            budget_.report(gap);
            if (is_whole && gap <= target) break;
            if (is_whole) {
                wakings_.count(gap, 1);
                goal = std::max(safety * target, shrunk_share * gap);
            }
            if (gap <= goal) wake_all();
        }
        std::vector<double> guess(coordinates_.size());
        for (const Coordinate& coordinate : coordinates_)
            guess[coordinate.position] = coordinate.value;
        cache_.move_to(std::move(guess));
    }

private:
    /// Of a typical sample's curvature. More would shorten every step, and less let the sums stray.
    static constexpr double stiffness_share = 0.05;
    /// Shrunken variables return when the gap has fallen to this share of what it was with them.
    static constexpr double shrunk_share = 0.1;
    static constexpr double safety = 0.8;  // Leaves room for what they bring back with them.
    /// Samples are prefetched this many steps before their turn.
    static constexpr Index lookahead = 6;

    struct Coordinate {
        Index position;
        Index sample;
        double value;
        double lower;
        double upper;
        double target;
        double curvature;
    };

    void prepare() {
        const Variables& all = cache_.variables();
        std::vector<double> diagonal = gather(cache_.gram().diagonal(), all.sample);
        weights_ = cache_.gram().weights();
        coordinates_.reserve(all.size());
        for (Index k = 0; k < all.size(); ++k) {
            coordinates_.push_back({k, all.sample[k], all.coefficient[k], all.lower[k],
                                    all.upper[k], cache_.problem().target[k], diagonal[k]});
            if (all.coefficient[k] != 0) weights_->add(all.sample[k], all.coefficient[k]);
        }
        const auto middle = diagonal.begin() + all.size() / 2;
        std::ranges::nth_element(diagonal, middle);
        stiffness_ = stiffness_share * (*middle > 0 ? *middle : std::ranges::max(diagonal));
        for (const int group : groups) multipliers_[group] = -all.threshold(group);
    }

    /// Steps on each active variable in random order. Returns the gap that it met.
    double pass() {
        Coordinate* const order = coordinates_.data();
        random_.shuffle(std::span(order, active_));
        const Index split = cache_.variables().split;
        Extremes met{.low = 0, .high = 0};
        Index staying = 0;
        free_ = 0;
        for (Index n = 0; n < active_ && !budget_.is_spent(); ++n) {
            Coordinate& own = order[n];
            const int group = own.position < split ? 0 : 1;
            weights_->expect(order[std::min(n + lookahead, active_ - 1)].sample,
                             order[std::min(n + 2 * lookahead, active_ - 1)].sample);
            const double slope = weights_->dot(own.sample) - own.target + multipliers_[group] +
                                 stiffness_ * excess_[group];
            const bool can_rise = own.value < own.upper;
            const bool can_fall = own.value > own.lower;
            if ((!can_fall && slope > limits_.high) || (!can_rise && slope < limits_.low)) continue;
            if (can_rise) met.low = std::min(met.low, slope);
            if (can_fall) met.high = std::max(met.high, slope);
            const double value =
                std::clamp(own.value - slope / (own.curvature + stiffness_), own.lower, own.upper);
            if (value != own.value) {
                weights_->add(own.sample, value - own.value);
                excess_[group] += value - own.value;
                own.value = value;
                budget_.count_step(2 * cache_.gram().traits().sample_cost);
            }
            free_ += value > own.lower && value < own.upper ? 1 : 0;
            std::swap(own, order[staying++]);
        }
        active_ = staying;
        limits_ = met;
        // The force that the sums still exert belongs to the gap.
        double gap = met.gap();
        for (const int group : groups) {
            multipliers_[group] += stiffness_ * excess_[group];
            gap = std::max(gap, 2 * stiffness_ * std::abs(excess_[group]));
        }
        passes_.count(gap, 1);
        return gap;
    }

    void wake_all() {
        active_ = std::ssize(coordinates_);
        limits_ = {.low = -infinity, .high = infinity};
        passes_.restart();
    }

    /// The more variables are free, the less the block solver could do better.
    [[nodiscard]] bool crawls() const {
        constexpr double least_patience = 9;
        constexpr double most_wakings = 64;  // Of all variables, without halving their gap.
        constexpr double passes_for_each_free = 0.02;
        const auto free = static_cast<double>(std::min(free_, cache_.gram().traits().rank));
        const double patience = least_patience + passes_for_each_free * free;
        return passes_.work() > patience || wakings_.work() > most_wakings + patience;
    }

    ErrorCache& cache_;
    Budget& budget_;
    std::unique_ptr<Weights> weights_;
    std::vector<Coordinate> coordinates_;  // The active ones first.
    Index active_ = cache_.variables().size();
    Index free_ = 0;  // After the last pass.
    Random random_{0};
    double stiffness_ = 0;
    PerGroup<double> multipliers_ = {};
    PerGroup<double> excess_ = {};
    /// Variables that a slope beyond these holds at a bound are shrunk away.
    Extremes limits_{.low = -infinity, .high = infinity};
    Halving passes_;
    Halving wakings_;
};

}  // namespace smo
