#include <numeric>
#include <thread>

#include "check.hpp"
#include "oracle.hpp"

using smo::Formulation;
using smo::Index;
using smo::Kernel;

TEST(every_formulation_gives_the_same_bits_on_any_number_of_threads) {
    const oracle::Data data(1800, 40, 1, 3);
    for (const Formulation formulation :
         {Formulation::c_svc, Formulation::nu_svc, Formulation::one_class, Formulation::epsilon_svr,
          Formulation::nu_svr}) {
        smo::Parameters parameters{.formulation = formulation,
                                   .nu = 0.2,
                                   .probability = formulation == Formulation::c_svc,
                                   .threads = 1};
        const smo::Fit one = smo::fit(data.dense(), data.labels, Kernel::rbf(0.05), parameters);
        parameters.threads = 5;
        const smo::Fit many = smo::fit(data.dense(), data.labels, Kernel::rbf(0.05), parameters);
        CHECK(one.summary.status == smo::Status::converged);
        CHECK(one.expansion.coefficients == many.expansion.coefficients);
        CHECK(one.expansion.intercepts == many.expansion.intercepts);
    }
}

TEST(decision_values_are_the_sums_that_the_expansion_states) {
    for (const oracle::Data& data :
         {oracle::Data(120, 5, 1, 3), oracle::Data(120, 1500, 0.01, 3)}) {
        const oracle::Data queries(23, data.columns, data.columns > 5 ? 0.02 : 0.6, 3, 1);
        for (const Kernel& kernel : oracle::every_kernel()) {
            const smo::Model model = smo::train(data.sparse(), data.labels, kernel).model;
            const smo::Expansion& expansion = model.expansion();
            const std::vector<double> values = model.decision_values(queries.dense());
            CHECK(values == model.decision_values(queries.sparse()));
            const std::vector<double> winners = model.predict(queries.dense());
            for (Index r = 0; r < queries.rows; ++r) {
                for (Index f = 0; f < 3; ++f) {
                    double value = expansion.intercepts[f];
                    expansion.for_each_term(
                        smo::class_pairs(3)[f], expansion.class_starts(), [&](Index s, double b) {
                            value += b * oracle::kernel_value(kernel, queries.row(r),
                                                              data.row(expansion.support[s]),
                                                              data.columns);
                        });
                    CHECK_NEAR(values[3 * r + f], value, 1e-10);
                }
                CHECK(winners[r] == static_cast<double>(smo::Ballot(3).winner(&values[3 * r])));
            }
        }
    }
}

TEST(a_function_object_trains_and_predicts_like_the_built_in_kernel) {
    const oracle::Data data(150, 4);
    const Kernel kernel = Kernel::rbf(1);
    const auto function = smo::KernelFunction::of_pairs([&](Index i, Index j) {
        return oracle::kernel_value(kernel, data.row(i), data.row(j), 4);
    });
    const smo::Fit fit = smo::fit(data.rows, data.labels, function, {.tolerance = 1e-9});
    smo::ThreadPool pool(2);
    std::vector<double> values(data.rows);
    smo::decide(fit.expansion, function, data.rows, values.data(), pool);
    const std::vector<double> expected =
        smo::train(data.dense(), data.labels, kernel, {.tolerance = 1e-9})
            .model.decision_values(data.dense());
    for (Index r = 0; r < data.rows; ++r) CHECK_NEAR(values[r], expected[r], 1e-6);
}

TEST(one_model_serves_many_threads_at_once) {
    const oracle::Data data(300, 8, 1, 3);
    const smo::Model model =
        smo::train(data.dense(), data.labels, Kernel::rbf(1), {.probability = true}).model;
    std::vector<std::vector<double>> found(4);
    std::vector<std::thread> threads;
    threads.reserve(found.size());
    for (auto& result : found)
        threads.emplace_back([&] { result = model.probabilities(data.dense()); });
    for (std::thread& thread : threads) thread.join();
    for (const auto& result : found) CHECK(result == found[0]);
    CHECK_NEAR(std::accumulate(found[0].begin(), found[0].end(), 0.0), 300, 1e-9);
}

TEST(bad_input_is_refused_by_name) {
    oracle::Data data(20, 3);
    const auto train = [&](const smo::Parameters& parameters,
                           const Kernel& kernel = Kernel::rbf(1)) {
        return smo::train(data.dense(), data.labels, kernel, parameters);
    };
    CHECK_THROWS(smo::InputError, "C must be positive", train({.c = 0}));
    CHECK_THROWS(smo::InputError, "gamma", train({}, Kernel::rbf(-1)));
    CHECK_THROWS(smo::InputError, "column 3", train({}, Kernel::linear().on({3})));
    CHECK_THROWS(smo::InputError, "one threshold",
                 train({.formulation = Formulation::nu_svc, .solver = smo::Solver::platt}));
    CHECK_THROWS(smo::InputError, "4 features",
                 train({}).model.predict(oracle::Data(2, 4).dense()));
    data.values[22] = std::nan("");
    CHECK_THROWS(smo::InputError, "NaN (row 7, column 1)", train({}));
    data.labels.assign(20, 1);
    CHECK_THROWS(smo::InputError, "1 class", train({}));
}

TEST(a_path_of_costs_gives_the_fits_of_each_cost) {
    const oracle::Data data(900, 4);
    const Kernel kernel = Kernel::rbf(1);
    const smo::Parameters parameters{.c = 0.25};
    const std::vector<double> factors = {1, 4, 64};
    const std::vector<smo::Fit> fits = smo::fit_path(
        smo::Session(data.dense(), data.labels, kernel, parameters), parameters, factors);
    for (Index k = 0; k < 3; ++k)
        CHECK(oracle::gap(data, kernel, fits[k].expansion, 0.25 * factors[k]) <= 1e-3);
}

TEST(adapting_to_new_and_forgotten_rows_gives_the_fresh_fit) {
    oracle::Data data(700, 4, 1, 3);
    for (double& label : data.labels) label = 2 * label - 1;  // Labels are not class numbers.
    const Kernel kernel = Kernel::rbf(1);
    const smo::Dense<double> first{data.values.data(), 600, 4};
    const smo::Dense<double> later{data.row(600), 100, 4};
    const std::span<const double> labels = data.labels;
    std::vector<double> weights(700, 1.0);
    std::fill_n(weights.begin(), 50, 0.0);
    const smo::Parameters parameters{.sample_weights = weights};
    const double expected = smo::fit(data.dense(), labels, kernel, parameters).summary.objective;

    smo::IncrementalState state = smo::adapt(first, labels.first(600), kernel, {});
    const smo::Expansion& expansion = state.fit.expansion;
    const smo::Model model(expansion, kernel, smo::Table(first, expansion.support),
                           state.fit.labels);
    const smo::Screened screened = smo::screen(model, 0, later, labels.subspan(600));
    state.decisions.insert(state.decisions.end(), screened.decisions.begin(),
                           screened.decisions.end());
    state.bounds.insert(state.bounds.end(), screened.bounds.begin(), screened.bounds.end());
    const smo::Earlier earlier{&expansion,   state.fit.labels, state.decisions,
                               state.bounds, state.standings,  600};
    for (const smo::Strategy strategy : {smo::Strategy::resume, smo::Strategy::merge}) {
        const smo::Summary summary =
            smo::adapt(data.dense(), labels, kernel, parameters, earlier, strategy).fit.summary;
        CHECK(summary.status == smo::Status::converged);
        CHECK_NEAR(summary.objective, expected, 1e-3);
    }
}

TEST(with_one_class_left_an_update_predicts_it_and_a_fit_refuses) {
    const oracle::Data data(60, 4, 1, 3);
    const Kernel kernel = Kernel::rbf(1);
    const double left = data.labels[1];
    const std::vector<double> same(60, left);
    std::vector<double> weights = data.labels;
    for (double& weight : weights) weight = weight == left ? 1 : 0;
    const smo::Parameters parameters{.sample_weights = weights};
    for (const std::vector<double>& labels : {data.labels, same}) {
        CHECK_THROWS(smo::InputError, "class", smo::fit(data.dense(), labels, kernel, parameters));
        const smo::IncrementalState state = smo::adapt(data.dense(), labels, kernel, parameters);
        const smo::Expansion& expansion = state.fit.expansion;
        const smo::Model model(expansion, kernel, smo::Table(data.dense(), expansion.support),
                               state.fit.labels);
        CHECK(model.predict(data.dense()) == same);

        const smo::Earlier earlier{&expansion,   state.fit.labels, state.decisions,
                                   state.bounds, state.standings,  60};
        CHECK_NEAR(smo::adapt(data.dense(), data.labels, kernel, {}, earlier).fit.summary.objective,
                   smo::fit(data.dense(), data.labels, kernel).summary.objective, 1e-3);
    }
}

TEST(a_part_of_a_precomputed_matrix_is_numbered_anew) {
    const std::vector<float> values{1, 2, 3, 4, 5, 6};
    const smo::Dense<float> matrix{values.data(), 2, 3};
    const auto part = smo::KernelFunction::precomputed(matrix, {1}, {2, 0});
    std::vector<double> row(2);
    double* out = row.data();
    part.over(smo::index_range(0, 2))(smo::index_range(0, 1), &out);
    CHECK(row == std::vector<double>{6, 4});
    CHECK_THROWS(smo::InputError, "no sample 2",
                 smo::KernelFunction::precomputed(matrix, {2}, {0}));
}
