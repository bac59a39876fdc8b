#include "check.hpp"
#include "oracle.hpp"

using smo::Formulation;
using smo::Index;
using smo::Kernel;

namespace {

/// Columns of tags, or of values, that each follow other features.
std::vector<double> columns_for(const oracle::Data& data, Index count, bool are_tags) {
    std::vector<double> targets;
    for (Index c = 0; c < count; ++c) {
        for (Index i = 0; i < data.rows; ++i) {
            const double value = data.row(i)[c] - data.row(i)[c + 2] + smo::uniform(i) - 0.5;
            targets.push_back(are_tags ? static_cast<double>(value > 0) : value);
        }
    }
    return targets;
}

smo::Expansion only_column(smo::Expansion expansion, Index column) {
    const auto first = expansion.coefficients.begin() + column * expansion.size();
    expansion.coefficients = std::vector(first, first + expansion.size());
    return expansion;
}

}  // namespace

TEST(each_column_is_certified_on_any_number_of_threads) {
    using enum Formulation;
    oracle::Data data(330, 140);
    const Kernel kernel = Kernel::rbf(0.1);
    for (const Formulation formulation : {c_svc, nu_svc, epsilon_svr, nu_svr}) {
        const std::vector<double> targets = columns_for(data, 3, smo::is_classifier(formulation));
        smo::Parameters parameters{
            .formulation = formulation,
            .c = 3,
            .columns = 3,
            .cache_megabytes = 0.8,
            .threads = 1,
            .tuning = {.symmetric_strip_bytes = 512, .small_block = 64, .likely_rows = 4}};
        const smo::Fit one = smo::fit(data.dense(), targets, kernel, parameters);
        CHECK(one.summary.status == smo::Status::converged);
        CHECK(one.summary.short_cuts.has(smo::ShortCut::cached_rows));
        double greatest = 0;
        for (Index c = 0; c < 3; ++c) {
            data.labels.assign(&targets[c * data.rows], &targets[c * data.rows] + data.rows);
            greatest = std::max(
                greatest, oracle::gap({data, kernel, parameters}, only_column(one.expansion, c)));
        }
        CHECK(greatest <= parameters.tolerance);
        CHECK(greatest <= one.summary.kkt_gap + 1e-7);
        // In a tube of no width nu-SVR uses both of a sample's variables, which the oracle merges.
        if (formulation != nu_svr) CHECK_NEAR(one.summary.kkt_gap, greatest, 1e-7);
        parameters.threads = 5;
        const smo::Fit many = smo::fit(data.dense(), targets, kernel, parameters);
        CHECK(one.expansion.coefficients == many.expansion.coefficients);
    }
}

TEST(one_pass_recomputes_the_errors_of_several_problems_within_their_bounds) {
    const oracle::Data data(400, 30);
    const Kernel kernel = Kernel::rbf(0.3);
    smo::ThreadPool pool(2);
    const auto gram = smo::make_gram(data.dense(), kernel, smo::Origin::fixed, pool);
    // Some samples are only terms, some only in doubt, and the rest both. The first are far from
    // the extremes, and so must be left alone.
    std::vector<smo::Problem> problems(5);
    std::vector<smo::Problem*> pointers;
    for (Index p = 0; p < 5; ++p) {
        smo::Variables& all = problems[p].variables;
        for (Index i = 0; i < data.rows; ++i) {
            problems[p].add_variable(i, 0, 1, 0);
            if (i < 70) all.coefficient[i] = 1;
            if (i >= 150 && i % 9 != p) all.coefficient[i] = smo::uniform(5 * i + p);
            all.error.push_back(i < 70 ? -50 : 0);
        }
        all.error_bound.assign(data.rows, 1);
        all.split = data.rows;
        pointers.push_back(&problems[p]);
    }
    smo::JointRecomputation(pointers, *gram, {.symmetric_strip_bytes = 512}, pool).run();
    for (const smo::Problem& problem : problems) {
        const smo::Variables& all = problem.variables;
        CHECK(all.error[0] == -50 && all.error_bound[69] == 1);
        for (Index i = 70; i < data.rows; i += 3) {
            long double output = 0;
            for (Index j = 0; j < data.rows; ++j) {
                output += all.coefficient[j] *
                          oracle::kernel_value<long double>(kernel, data.row(i), data.row(j), 30);
            }
            CHECK(all.error_bound[i] < 1e-9);
            CHECK(std::abs(output - all.error[i]) <= all.error_bound[i]);
        }
    }
}

TEST(a_model_of_tags_predicts_each_by_its_sign) {
    const oracle::Data data(120, 6);
    std::vector<double> targets = columns_for(data, 3, true);
    std::fill_n(targets.begin(), data.rows, 1);
    const smo::Model model =
        smo::train(data.dense(), targets, Kernel::rbf(1), {.columns = 3}).model;
    const std::vector<double> tags = model.predict(data.dense());
    const std::vector<double> values = model.decision_values(data.dense());
    CHECK(std::ssize(tags) == 3 * data.rows && tags[0] == 1);
    for (Index k = 0; k < 3 * data.rows; ++k) CHECK((tags[k] == 1) == (values[k] <= 0));
    targets[130] = 2;
    CHECK_THROWS(smo::InputError, "column 1 of y",
                 smo::fit(data.dense(), targets, Kernel::rbf(1), {.columns = 3}));
}
