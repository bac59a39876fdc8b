// The threads of one call into the engine.
//
// Loops may nest: a thread with nothing left to do joins the newest open loop, so threads that run
// out of class pairs help with the kernel values of the pairs that remain. Threads start on first
// need and end with the pool, which leaves nothing behind to break after a fork.
//
// Which thread runs a task is arbitrary, so no task may let that affect its result.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <functional>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#ifdef __linux__
#include <sched.h>
#endif

#include "smo/base/index.hpp"
#include "smo/base/monitor.hpp"

namespace smo {

/// The cores that this process may run on, capped by OMP_NUM_THREADS.
inline int available_threads() {
    long cores = 0;
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);
#endif
    if (cores == 0) cores = std::max(1U, std::thread::hardware_concurrency());
    const char* setting = std::getenv("OMP_NUM_THREADS");
    const long limit = setting != nullptr ? std::strtol(setting, nullptr, 10) : 0;
    return static_cast<int>(limit > 0 ? std::min(limit, cores) : cores);
}

/// Work is estimated in operations: multiply-adds in a vector loop, some hundred a nanosecond.
/// Estimates come from sizes and never from clocks, so that decisions based on them repeat.
using Cost = double;

class ThreadPool {
public:
    /// `threads` counts the caller; zero means available_threads().
    explicit ThreadPool(int threads = 0, Observer observer = {}, double max_seconds = infinity)
        : threads_(threads > 0 ? threads : available_threads()),
          monitor_(std::move(observer), max_seconds) {}

    ThreadPool(const ThreadPool&) = delete;
    ThreadPool& operator=(const ThreadPool&) = delete;

    ~ThreadPool() {
        {
            const std::scoped_lock lock(mutex_);
            closing_ = true;
            announce();
        }
        for (std::thread& worker : workers_) worker.join();
    }

    [[nodiscard]] int threads() const { return threads_; }
    Monitor& monitor() { return monitor_; }

    /// Runs task(0), ..., task(count - 1), which cost `total` together. Rethrows a task's
    /// exception.
    template <class Task>
    void run(Index count, Cost total, const Task& task) {
        const Cost least = started_ ? least_shared_cost : least_cost_to_start;
        if (count > 1 && threads_ > 1 && total >= least) {
            Loop loop{.task = std::cref(task), .count = count};
            share(loop);
            return;
        }
        for (Index k = 0; k < count; ++k) {
            if (total >= least_shared_cost) monitor_.checkpoint();  // It reads the clock.
            task(k);
        }
    }

    /// Runs task(begin, end) over pieces of [0, count); each item costs `each`.
    template <class Task>
    void run_ranges(Index count, Cost each, const Task& task) {
        const Cost total = each * static_cast<double>(count);
        const double pieces = std::max(std::min(total / least_shared_cost * 2, 8.0 * threads_),
                                       total / greatest_piece_cost);
        const Index size = std::max<Index>(1, ceil_div(count, static_cast<Index>(pieces) + 1));
        run(ceil_div(count, size), total,
            [&](Index k) { task(k * size, std::min(count, (k + 1) * size)); });
    }

private:
    static constexpr Cost least_shared_cost = 1e6;    // Handing over takes about a microsecond,
    static constexpr Cost least_cost_to_start = 2e7;  // and starting a thread about fifty.
    static constexpr Cost greatest_piece_cost = 5e8;  // Keeps checkpoints milliseconds apart.
    // Solvers alternate short serial and parallel phases; waking a sleeper would outlast them.
    static constexpr std::chrono::microseconds spin_time{1000};
    static constexpr std::chrono::milliseconds sleep_time{20};

    struct Loop {
        std::function<void(Index)> task;
        Index count = 0;
        std::atomic<Index> next = 0;
        Index serial = 0;  // This member and those below are guarded by mutex_.
        int helpers = 0;
        std::exception_ptr failure = nullptr;
    };
    using Lock = std::unique_lock<std::mutex>;

    void share(Loop& loop) {
        Lock lock(mutex_);
        if (!started_) start_workers();
        loop.serial = ++loops_opened_;
        open_.push_back(&loop);
        announce();
        work_on(loop, lock);
        std::erase(open_, &loop);
        while (loop.helpers > 0) {
            help_or_wait(loop.serial, lock);
            attempt(loop, lock, [&] { monitor_.checkpoint(); });
        }
        if (loop.failure) std::rethrow_exception(loop.failure);
    }

    void start_workers() {
        started_ = true;
        try {
            while (std::ssize(workers_) + 1 < threads_) {
                workers_.emplace_back([this] {
                    Lock lock(mutex_);
                    while (!closing_) help_or_wait(0, lock);
                });
            }
        } catch (const std::system_error&) {
            return;  // The threads that did start give the same result.
        }
    }

    /// Joins the newest unfinished loop opened after loop number `after`, or waits for news.
    void help_or_wait(Index after, Lock& lock) {
        const auto found = std::find_if(open_.rbegin(), open_.rend(), [&](const Loop* loop) {
            return loop->serial > after && loop->next < loop->count;
        });
        if (found == open_.rend()) {
            wait_for_news(lock);
            return;
        }
        Loop& loop = **found;
        ++loop.helpers;
        work_on(loop, lock);
        if (--loop.helpers == 0) announce();  // Only the last to leave has news, for the owner.
    }

    void work_on(Loop& loop, Lock& lock) {
        attempt(loop, lock, [&] {
            for (Index k = loop.next++; k < loop.count; k = loop.next++) {
                monitor_.checkpoint();
                loop.task(k);
            }
        });
    }

    /// Runs `action` unlocked. An exception ends the loop and is kept for the loop's owner.
    template <class Action>
    static void attempt(Loop& loop, Lock& lock, const Action& action) {
        lock.unlock();
        try {
            action();
            relock(lock);
        } catch (...) {
            lock.lock();
            loop.next = loop.count;
            if (!loop.failure) loop.failure = std::current_exception();
        }
    }

    void wait_for_news(Lock& lock) {
        const Index seen = news_;
        const auto deadline = std::chrono::steady_clock::now() + spin_time;
        lock.unlock();
        while (news_ == seen && std::chrono::steady_clock::now() < deadline) {
            std::this_thread::yield();
        }
        relock(lock);
        wake_.wait_for(lock, sleep_time, [&] { return news_ != seen; });
    }

    /// The mutex is held for nanoseconds, and blocking on it would cost tens of microseconds.
    static void relock(Lock& lock) {
        while (!lock.try_lock()) std::this_thread::yield();
    }

    void announce() {
        ++news_;
        wake_.notify_all();
    }

    int threads_;
    Monitor monitor_;
    std::mutex mutex_;
    std::condition_variable wake_;
    std::atomic<Index> news_ = 0;
    std::atomic<bool> started_ = false;
    bool closing_ = false;
    Index loops_opened_ = 0;
    std::vector<Loop*> open_;
    std::vector<std::thread> workers_;
};

}  // namespace smo
