#include <atomic>
#include <stdexcept>
#include <thread>

#include "check.hpp"
#include "oracle.hpp"

using smo::Index;

TEST(nested_loops_run_every_task_once) {
    smo::ThreadPool pool(4);
    std::vector<std::atomic<int>> runs(2100);
    pool.run(7, 1e12, [&](Index outer) {
        pool.run_ranges(300, 1e7, [&](Index begin, Index end) {
            for (Index k = begin; k < end; ++k) ++runs[outer * 300 + k];
        });
    });
    for (const auto& count : runs) CHECK(count == 1);
}

TEST(an_exception_in_a_task_reaches_the_caller_and_the_pool_goes_on) {
    smo::ThreadPool pool(3);
    CHECK_THROWS(smo::InputError, "task 40",
                 pool.run(100, 1e12, [](Index k) { smo::require(k != 40, "task ", k); }));
    std::atomic<Index> total = 0;
    pool.run(100, 1e12, [&](Index k) { total += k; });
    CHECK(total == 4950);
}

TEST(the_observer_runs_on_the_calling_thread_and_cancels_all_threads) {
    const auto caller = std::this_thread::get_id();
    smo::ThreadPool pool(3, [&](const smo::Progress&) {
        throw std::runtime_error(std::this_thread::get_id() == caller ? "stop" : "wrong thread");
    });
    CHECK_THROWS(std::runtime_error, "stop", pool.run(3, 1e12, [&](Index) {
        while (true) pool.monitor().checkpoint();
    }));
}

TEST(damaged_sparse_rows_are_refused) {
    const std::vector<double> values = {1, 2};
    const auto view = [&](const std::vector<int>& indices, const std::vector<int>& starts) {
        return smo::Matrix(
            smo::Csr<double, int>{values.data(), indices.data(), starts.data(), 1, 3});
    };
    CHECK_THROWS(smo::InputError, "outside", view({0, 3}, {0, 2}));
    CHECK_THROWS(smo::InputError, "outside", view({-1, 1}, {0, 2}));
    CHECK_THROWS(smo::InputError, "rise strictly", view({1, 1}, {0, 2}));
    CHECK_THROWS(smo::InputError, "row starts", view({0, 1}, {2, 0}));
}
