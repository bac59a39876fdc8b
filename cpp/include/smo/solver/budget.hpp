// What ends a solver's run other than the optimum: its limits, and stagnation.
#pragma once

#include <limits>
#include <vector>

#include "smo/base/monitor.hpp"
#include "smo/precision/certificate.hpp"

namespace smo {

/// Counts pair steps and work against the limits, and notes the short cuts that were taken.
class Budget {
public:
    Budget(Index max_steps, Monitor& monitor)
        : max_steps_(max_steps < 0 ? std::numeric_limits<Index>::max() : max_steps),
          monitor_(monitor) {}

    void count_step(Cost cost) {
        constexpr Index steps_between_checks = 128;
        work_ += cost;
        if (++steps_ % steps_between_checks == 0) check();
    }

    void count_work(Cost cost) { work_ += cost; }

    /// Looks at the clock, and throws if the call has been cancelled.
    void check() {
        monitor_.checkpoint();
        out_of_time_ = monitor_.out_of_time();
    }

    void report(double gap) {
        // The work so far shows how hard the problem is, and further digits cost no more than a
        // few times that.
        constexpr double growth = 4;
        if (gap <= ration_below_ && max_work_ == infinity)
            max_work_ = work_ + growth * (work_ - work_before_) + ration_;
        monitor_.report_gap(gap);
        check();
    }

    /// Once a gap of at most `gap` has been reported, only about `work` more may be done.
    void ration(double gap, Cost work) {
        ration_below_ = gap;
        ration_ = work;
        work_before_ = work_;
        max_work_ = infinity;
    }

    void lift_ration() { ration(-infinity, 0); }

    /// Ends the work, as a ration that has run out does.
    void exhaust_ration() { max_work_ = -1; }

    void note(ShortCut taken) { taken_.add(taken); }

    [[nodiscard]] Index steps() const { return steps_; }
    [[nodiscard]] ShortCuts short_cuts() const { return taken_; }
    [[nodiscard]] bool is_spent() const {
        return steps_ >= max_steps_ || out_of_time_ || work_ > max_work_;
    }

    /// Why a solver that has stopped short did so.
    [[nodiscard]] Status reason() const {
        if (out_of_time_) return Status::time_limit;
        if (steps_ >= max_steps_) return Status::step_limit;
        return work_ > max_work_ ? Status::work_limit : Status::precision_limit;
    }

private:
    Index max_steps_;
    Monitor& monitor_;
    Index steps_ = 0;
    bool out_of_time_ = false;
    Cost work_ = 0;
    Cost work_before_ = 0;
    Cost max_work_ = infinity;
    Cost ration_ = 0;
    double ration_below_ = -infinity;
    ShortCuts taken_;
};

/// Notices when round after round sets no record for either the gap or the objective. The objective
/// is measured from one fixed point and not summed over rounds, which would look like progress
/// round a cycle. Rounding can cause cycles, and so can a "kernel" that is not symmetric.
class Stagnation {
public:
    bool is_stuck(const Variables& now, double gap) {
        ++idle_rounds_;
        if (gap < best_gap_) {
            best_gap_ = gap;
            idle_rounds_ = 0;
            coefficient_.clear();
        } else if (coefficient_.empty()) {
            coefficient_ = now.coefficient;
            error_ = now.error;
            best_gain_ = 0;
        } else if (const double gain = gain_since_mark(now); gain > best_gain_) {
            best_gain_ = gain;
            idle_rounds_ = 0;
        }
        return idle_rounds_ > most_idle_rounds;
    }

private:
    static constexpr Index most_idle_rounds = 12;

    [[nodiscard]] double gain_since_mark(const Variables& now) const {
        double gain = 0;
        for (Index k = 0; k < now.size(); ++k) {
            gain -= (now.coefficient[k] - coefficient_[k]) * (now.error[k] + error_[k]) / 2;
        }
        return gain;
    }

    double best_gap_ = infinity;
    double best_gain_ = 0;
    Index idle_rounds_ = 0;
    std::vector<double> coefficient_;
    std::vector<double> error_;
};

}  // namespace smo
