#include "check.hpp"
#include "oracle.hpp"

using smo::Index;
using smo::Kernel;
using smo::ShortCut;

namespace {

/// The short cut runs where the tuning calls for it and not where it is forbidden, and both fits
/// reach one optimum.
void check_short_cut(ShortCut one, const oracle::Data& data, const Kernel& kernel,
                     smo::Parameters parameters) {
    parameters.tuning.few_samples_to_polish = 0;
    const smo::Fit with = smo::fit(data.dense(), data.labels, kernel, parameters);
    parameters.tuning.forbidden.add(one);
    const smo::Fit without = smo::fit(data.dense(), data.labels, kernel, parameters);
    CHECK(with.summary.short_cuts.has(one) && !without.summary.short_cuts.has(one));
    for (const smo::Fit* fit : {&with, &without}) {
        CHECK(fit->summary.status == smo::Status::converged);
        CHECK(oracle::gap({data, kernel, parameters}, fit->expansion) <=
              fit->summary.kkt_gap + 1e-7);
    }
    CHECK_NEAR(with.summary.objective, without.summary.objective,
               1e-3 * std::abs(with.summary.objective));
}

}  // namespace

TEST(float32_is_taken_and_changes_no_optimum) {
    check_short_cut(ShortCut::float32, {150, 4}, Kernel::rbf(1),
                    {.tuning = {.least_float32_cost = 0}});
}

TEST(quantised_tiles_are_taken_and_change_no_optimum) {
    if (smo::simd::instruction_set().packings.empty()) return;
    oracle::Data data(150, 60);
    for (double& value : data.values) value = std::round(8 * value) / 8;
    check_short_cut(ShortCut::quantised_tiles, data, Kernel::rbf(0.1),
                    {.tuning = {.least_rows_to_quantise = 0}});
}

TEST(the_sketch_is_taken_from_the_start_or_once_cached_rows_overflow) {
    using enum smo::Formulation;
    if (smo::simd::instruction_set().packings.empty()) return;
    for (const smo::Formulation formulation : {c_svc, nu_svc, one_class, epsilon_svr, nu_svr}) {
        for (const Index likely_rows : {1, 1000}) {
            check_short_cut(ShortCut::sketch, {200, 130}, Kernel::rbf(0.1),
                            {.formulation = formulation,
                             .cache_megabytes = 0.06,
                             .tuning = {.small_block = 64,
                                        .likely_rows = likely_rows,
                                        .least_to_sketch = 0,
                                        .roomy_share = 0,
                                        .few_violators = 8}});
        }
    }
}

TEST(short_products_are_taken_after_the_sketch_and_change_no_optimum) {
    using enum smo::Formulation;
    if (smo::simd::instruction_set().shorts == nullptr) return;
    for (const smo::Formulation formulation : {c_svc, nu_svc, one_class, epsilon_svr, nu_svr}) {
        check_short_cut(ShortCut::short_products, {200, 130}, Kernel::rbf(0.01),
                        {.formulation = formulation,
                         .cache_megabytes = 0.06,
                         .tuning = {.small_block = 64, .least_to_sketch = 0}});
    }
}

TEST(cached_rows_are_taken_and_change_no_optimum) {
    check_short_cut(ShortCut::cached_rows, {150, 4}, Kernel::rbf(1),
                    {.tuning = {.expensive_value = 0, .small_block = 32}});
}

TEST(seeding_is_taken_with_sums_of_zero_and_without) {
    using enum smo::Formulation;
    for (const smo::Formulation formulation : {c_svc, nu_svc, one_class, epsilon_svr, nu_svr}) {
        check_short_cut(ShortCut::seeding, {300, 4}, Kernel::rbf(1),
                        {.formulation = formulation, .tuning = {.least_to_seed = 50}});
    }
}

TEST(bound_prediction_is_taken_and_changes_no_optimum) {
    check_short_cut(ShortCut::bound_prediction, {300, 2}, Kernel::rbf(1),
                    {.tuning = {.least_to_seed = 50}});
}

TEST(shrinking_is_taken_and_changes_no_optimum) {
    check_short_cut(ShortCut::shrinking, {300, 4}, Kernel::rbf(1),
                    {.tuning = {.least_to_shrink = 20, .many_violators = 16}});
}

TEST(the_cures_for_crawling_are_taken_and_change_no_optimum) {
    for (const ShortCut one : {ShortCut::over_relaxation, ShortCut::newton_steps})
        check_short_cut(one, {200, 4}, Kernel::rbf(1), {.c = 1000});
    smo::Parameters parameters{.c = 1000, .tuning = {.least_thinning_group = 4}};
    parameters.tuning.forbidden.add(ShortCut::newton_steps);
    check_short_cut(ShortCut::thinning, {200, 2}, Kernel::linear(), parameters);
}

TEST(coordinate_descent_is_taken_and_changes_no_optimum) {
    check_short_cut(ShortCut::coordinate_descent, {200, 500, 0.05}, Kernel::linear(),
                    {.tuning = {.many_free = 50}});
}

TEST(work_below_the_tolerance_that_was_asked_for_is_rationed) {
    oracle::Data data(400, 6);
    for (Index i = 0; i < data.rows; ++i) data.labels[i] = 1e-4 * smo::uniform(i);
    smo::Parameters parameters{.formulation = smo::Formulation::nu_svr};
    const Kernel kernel = Kernel::rbf(1);
    const smo::Summary unlimited = smo::fit(data.dense(), data.labels, kernel, parameters).summary;
    CHECK(unlimited.status == smo::Status::converged && !unlimited.is_coarse);
    parameters.tuning = {.extra_work = 1e6, .extra_work_a_variable = 0, .extra_passes = 0};
    const smo::Fit rationed = smo::fit(data.dense(), data.labels, kernel, parameters);
    CHECK(rationed.summary.status == smo::Status::converged && rationed.summary.is_coarse);
    CHECK(10 * rationed.summary.steps[0] < unlimited.steps[0]);
    CHECK(oracle::gap({data, kernel, parameters}, rationed.expansion) <= 1e-3);
}
