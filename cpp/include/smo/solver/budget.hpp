// What ends a solver's run other than the optimum: its limits, and stagnation.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "smo/base/monitor.hpp"
#include "smo/dual/problem.hpp"

namespace smo {

/// Ordered by precedence: a fit reports the last that any of its problems met.
enum class Status : std::uint8_t {
    converged,
    precision_limit,  ///< Float64 cannot resolve the tolerance on this problem.
    step_limit,
    time_limit,
};

/// Counts pair steps against the limits.
class Budget {
public:
    Budget(Index max_steps, Monitor& monitor)
        : max_steps_(max_steps < 0 ? std::numeric_limits<Index>::max() : max_steps),
          monitor_(monitor) {}

    void count_step() {
        constexpr Index steps_between_checks = 128;
        if (++steps_ % steps_between_checks == 0) check();
    }

    /// Looks at the clock, and throws if the call has been cancelled.
    void check() {
        monitor_.checkpoint();
        out_of_time_ = monitor_.out_of_time();
    }

    void report(double gap) {
        monitor_.report_gap(gap);
        check();
    }

    [[nodiscard]] Index steps() const { return steps_; }
    [[nodiscard]] bool is_spent() const { return steps_ >= max_steps_ || out_of_time_; }
    [[nodiscard]] Status limit() const {
        return out_of_time_ ? Status::time_limit : Status::step_limit;
    }

private:
    Index max_steps_;
    Monitor& monitor_;
    Index steps_ = 0;
    bool out_of_time_ = false;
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
