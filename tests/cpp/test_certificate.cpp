#include "check.hpp"
#include "random_problem.hpp"

using smo::Index;
using smo::Kernel;

TEST(heavy_near_duplicates_far_from_the_rest_hide_no_violation) {
    for (std::uint64_t seed = 0; seed < 60; ++seed) {
        oracle::Dice dice(seed);
        oracle::Data data(300, 2);
        for (Index f = 0; f < 2; ++f) {
            data.values[f] = 3.5 + 0.3 * dice.normal();
            data.values[2 + f] = data.values[f] + 2e-6 * dice.normal();
            data.values[4 + f] = data.values[f] + 0.5 * dice.normal();
        }
        std::vector<double> weights(data.rows, 1.0);
        weights[0] = weights[1] = 1e5;
        const smo::Parameters parameters{
            .c = 10, .sample_weights = weights, .tuning = {.greatest_float32_noise = 1}};
        const Kernel kernel = Kernel::rbf(1);
        const smo::Fit fit = smo::fit(data.dense(), data.labels, kernel, parameters);
        CHECK(fit.summary.status == smo::Status::converged &&
              fit.summary.short_cuts.has(smo::ShortCut::float32));
        CHECK_NEAR(oracle::gap({data, kernel, parameters}, fit.expansion), fit.summary.kkt_gap,
                   1e-7);
    }
}

TEST(votes_of_thousands_of_equal_terms_agree_with_the_decision_values) {
    constexpr Index many = 20000;
    constexpr Index few = 200;
    smo::Expansion expansion{.support = smo::index_range(0, many + few),
                             .class_sizes = {many, few},
                             .coefficients = std::vector<double>(many + few, -0.7 / few),
                             .intercepts = {0.01},
                             .sigmoids = {}};
    std::fill_n(expansion.coefficients.begin(), many, 0.7 / many);
    std::vector<double> vectors(many + few, 1.1);
    std::fill_n(vectors.begin(), many, 0.3);
    const smo::Model model(
        expansion, Kernel::rbf(1),
        smo::Table(smo::Dense<double>{vectors.data(), many + few, 1}, expansion.support), {0, 1});
    for (double low = 0.3, high = 1.1; high - low > 1e-13;) {
        const double middle = (low + high) / 2;
        const smo::Dense<double> row{&middle, 1, 1};
        const bool is_first = model.decision_values(row)[0] > 0;
        CHECK(model.predict(row)[0] == (is_first ? 0 : 1));
        (is_first ? low : high) = middle;
    }
}

TEST(unscaled_linear_and_saturated_sigmoid_kernels_are_still_certified) {
    oracle::Data data(1500, 2);
    for (double& value : data.values) value = (value - 0.6) * 1e5;
    for (const Kernel& kernel : {Kernel::linear(), Kernel::sigmoid(0.5, 0)}) {
        const smo::Parameters parameters;
        const smo::Fit fit = smo::fit(data.dense(), data.labels, kernel);
        CHECK(fit.summary.status == smo::Status::converged);
        CHECK(oracle::gap({data, kernel, parameters}, fit.expansion) <= 1e-3);
    }
}

TEST(kernel_values_too_large_to_resolve_are_not_called_converged) {
    oracle::Data data(60, 3);
    for (double& value : data.values) value = value + 1000;
    const smo::Parameters parameters{.formulation = smo::Formulation::one_class, .nu = 0.33};
    CHECK(smo::fit(data.dense(), {}, Kernel::polynomial(1, 3, 0), parameters).summary.status ==
          smo::Status::precision_limit);
}

TEST(a_row_without_weight_is_absent_and_costs_no_copy) {
    oracle::Data data(50, 3);
    std::vector<double> weights(data.rows, 1.0);
    weights[7] = 0;
    data.values[21] = 1e200;
    const smo::Parameters parameters{.sample_weights = weights};
    const smo::Session session(data.dense(), data.labels, Kernel::linear(), parameters);
    const auto w = session.gram->weights();
    w->add(2, 1);
    const double before = w->dot(1);
    for (Index f = 0; f < 3; ++f)
        data.values[3 + f] += 1;  // The Gram reads the caller's own memory.
    CHECK(w->dot(1) != before && session.gram->diagonal()[7] < 10);
}
