// When a Newton step is worth its price, judged from how the pair steps have fared.
//
// Two signs call for one. Pair steps have spent its price without halving the gap: they crawl near
// the optimum. Or they have spent a multiple of its price since the last: the multiple falls while
// Newton steps gain more for their cost than pair steps, and rises while they do not.
#pragma once

#include <algorithm>

#include "smo/base/thread_pool.hpp"
#include "smo/solver/halving.hpp"

namespace smo {

/// A fall in the objective, and what it took.
struct Yield {
    double gain = 0;
    Cost cost = 0;

    [[nodiscard]] double rate() const { return gain / cost; }
};

class NewtonSchedule {
public:
    void start_round(double gap) {
        if (gap > 2 * halving_.marked_gap()) halving_.restart(gap);
    }

    void count_step(double gap, Yield step) {
        halving_.count(gap, 1);
        ++steps_since_newton_;
        pairs_.gain += step.gain;
        pairs_.cost += step.cost;
    }

    [[nodiscard]] double steps_without_halving() const { return halving_.work(); }
    [[nodiscard]] double pair_rate() const { return pairs_.rate(); }

    /// Whether to ask is_due. That is too expensive for every step.
    bool wants_review() {
        if (steps_since_newton_ < next_review_) return false;
        next_review_ += first_review + steps_since_newton_ / 8;
        return true;
    }

    /// `price` is that of a Newton step, in pair steps.
    [[nodiscard]] bool is_due(double price) const {
        return halving_.work() >= crawl_patience_ * price || is_overdue(price);
    }
    [[nodiscard]] bool is_overdue(double price) const {
        return static_cast<double>(steps_since_newton_) >= patience_ * price;
    }

    void count_newton(Yield newton) {
        constexpr double least_patience = 0.25;
        constexpr double most_patience = 16;  // A kernel on which they all fail loses a sixteenth.
        const bool paid = newton.rate() > pairs_.rate();
        patience_ = paid ? std::max(least_patience, patience_ / 4) : 2 * patience_;
        const double after_gain = 2 * newton.rate() > pairs_.rate() ? least_patience : 1;
        crawl_patience_ =
            newton.gain > 0 ? after_gain : std::min(most_patience, 2 * crawl_patience_);
        pairs_ = {};
        halving_.restart(halving_.marked_gap());
        steps_since_newton_ = 0;
        next_review_ = first_review;
    }

private:
    static constexpr Index first_review = 16;

    Halving halving_;
    Index steps_since_newton_ = 0;
    Index next_review_ = first_review;
    Yield pairs_;  // Since the last Newton step.
    double patience_ = 8;
    double crawl_patience_ = 1;
};

}  // namespace smo
