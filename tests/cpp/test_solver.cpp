#include <numeric>

#include "check.hpp"
#include "oracle.hpp"

using smo::Index;
using smo::Kernel;

TEST(a_pair_step_is_clipped_to_the_box_or_takes_the_better_end) {
    CHECK(smo::pair_step({0, 0, 5}, {0, -5, 0}, 2, 1) == 2);
    CHECK(smo::pair_step({0, 0, 5}, {0, -1, 0}, 2, 1) == 1);
    CHECK(smo::pair_step({1, 0, 5}, {-3, -5, 0}, -9, 1) == -1);
    CHECK(smo::pair_step({1, 0, 5}, {-1, -5, 0}, 0.1, 0) == 4);
    CHECK(smo::pair_step({4, 0, 5}, {-4, -5, 0}, 0.1, -1) == -4);
}

TEST(cholesky_solves_across_panel_boundaries_and_rejects_indefinite_matrices) {
    smo::ThreadPool pool(2);
    for (const Index size : {1, 15, 32, 101}) {
        const auto entry = [](Index i, Index j) {
            return std::exp(-0.3 * static_cast<double>(std::abs(i - j)));
        };
        smo::Cholesky factor(size);
        std::vector<double> x(factor.padded_size());
        for (Index j = 0; j < size; ++j) {
            factor.set_column(j, size, [&](Index i) { return entry(i, j); });
            for (Index i = 0; i < size; ++i) x[i] += entry(i, j) * static_cast<double>(j);
        }
        CHECK(factor.factor(pool));
        factor.solve_lower(x);
        factor.solve_upper(x);
        for (Index i = 0; i < size; ++i) CHECK_NEAR(x[i], static_cast<double>(i), 1e-10);
    }
    smo::Cholesky indefinite(2);
    indefinite.at(1, 0) = 2;
    CHECK(!indefinite.factor(pool));
}

TEST(both_solvers_reach_the_gap_that_they_report) {
    for (const oracle::Data& data : {oracle::Data(200, 6), oracle::Data(150, 900, 0.02)}) {
        for (const Kernel& kernel : oracle::every_kernel()) {
            const smo::Fit block = smo::fit(data.dense(), data.labels, kernel);
            const smo::Fit platt =
                smo::fit(data.sparse(), data.labels, kernel, {.solver = smo::Solver::platt});
            for (const smo::Fit* fit : {&block, &platt}) {
                CHECK(fit->summary.status == smo::Status::converged &&
                      fit->summary.kkt_gap <= 1e-3);
                CHECK_NEAR(oracle::gap(data, kernel, fit->expansion, 1), fit->summary.kkt_gap,
                           1e-7);
            }
            CHECK_NEAR(block.summary.objective, platt.summary.objective, 1e-3);
        }
    }
}

TEST(seeding_shrinking_and_a_tiny_cache_all_reach_the_optimum) {
    const oracle::Data data(2500, 4);
    const Kernel kernel = Kernel::rbf(1);
    const smo::Fit usual = smo::fit(data.dense(), data.labels, kernel);
    for (const smo::Parameters& parameters :
         {smo::Parameters{}, {.cache_megabytes = 0.01}, {.shrinking = false}}) {
        const smo::Fit fit = smo::fit(data.dense(), data.labels, kernel, parameters);
        CHECK(oracle::gap(data, kernel, fit.expansion, 1) <= 1e-3);
        CHECK_NEAR(fit.summary.objective, usual.summary.objective, 1e-2);
    }
}

TEST(newton_steps_finish_an_ill_conditioned_problem) {
    oracle::Data data(100, 2);
    for (double& value : data.values) value *= 1000;
    const smo::Fit fit = smo::fit(data.dense(), data.labels, Kernel::linear());
    CHECK(fit.summary.status == smo::Status::converged && fit.summary.steps[0] < 20000);
    CHECK(oracle::gap(data, Kernel::linear(), fit.expansion, 1) <= 1e-3);
}

TEST(a_stopped_fit_resumes_from_its_expansion) {
    const oracle::Data data(300, 4);
    const Kernel kernel = Kernel::rbf(1);
    const smo::Fit stopped = smo::fit(data.dense(), data.labels, kernel, {.max_steps = 50});
    CHECK(stopped.summary.status == smo::Status::step_limit && stopped.summary.steps[0] == 50);
    const smo::Fit resumed =
        smo::fit(data.dense(), data.labels, kernel, {.warm_start = &stopped.expansion});
    CHECK(oracle::gap(data, kernel, resumed.expansion, 1) <= 1e-3);
    CHECK(smo::fit(data.dense(), data.labels, kernel, {.warm_start = &resumed.expansion})
              .summary.steps[0] < 10);
}
