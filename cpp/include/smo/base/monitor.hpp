// Progress reports, cancellation and the time limit of one call.
#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <functional>
#include <thread>
#include <utility>

#include "smo/base/index.hpp"

namespace smo {

struct Progress {
    Index solved = 0;       ///< Dual problems finished.
    Index problems = 0;     ///< Dual problems in the fit: one for each pair of classes.
    double gap = infinity;  ///< The latest KKT gap of a problem under way.
};

/// Called about twenty times a second, always on the thread that made the call into the engine.
/// An exception from it cancels the call and reaches the caller.
using Observer = std::function<void(const Progress&)>;

class Monitor {
public:
    explicit Monitor(Observer observer = {}, double max_seconds = infinity)
        : observer_(std::move(observer)), max_seconds_(max_seconds) {}

    /// Every long loop calls this, on any thread. Throws once the call has been cancelled.
    void checkpoint() {
        if (cancelled_.load(std::memory_order_acquire)) std::rethrow_exception(cause_);
        if (!observer_ || std::this_thread::get_id() != caller_ || seconds() < next_report_) return;
        try {
            observer_({.solved = solved_, .problems = problems_, .gap = gap_});
        } catch (...) {
            cancel(std::current_exception());
            throw;
        }
        next_report_ = seconds() + report_interval;
    }

    /// From now on every checkpoint throws the first cause that was given.
    void cancel(std::exception_ptr cause) {
        if (has_cause_.exchange(true)) return;
        cause_ = std::move(cause);
        cancelled_.store(true, std::memory_order_release);
    }

    [[nodiscard]] bool out_of_time() const {
        return max_seconds_ < infinity && seconds() > max_seconds_;
    }

    void expect_problems(Index count) { problems_ += count; }
    void report_solved() { ++solved_; }
    void report_gap(double gap) { gap_.store(gap, std::memory_order_relaxed); }

private:
    using Clock = std::chrono::steady_clock;
    static constexpr double report_interval = 0.05;

    [[nodiscard]] double seconds() const {
        return std::chrono::duration<double>(Clock::now() - start_).count();
    }

    Observer observer_;
    double max_seconds_;
    Clock::time_point start_ = Clock::now();
    std::thread::id caller_ = std::this_thread::get_id();
    double next_report_ = report_interval;
    std::exception_ptr cause_;
    std::atomic<bool> has_cause_ = false;
    std::atomic<bool> cancelled_ = false;
    std::atomic<Index> solved_ = 0;
    std::atomic<Index> problems_ = 0;
    std::atomic<double> gap_ = infinity;
};

}  // namespace smo
