#include <numeric>

#include "check.hpp"
#include "oracle.hpp"

using smo::Formulation;
using smo::Index;
using smo::Kernel;

namespace {

/// Each update gives weight to a few more rows and takes it from a few others. Every state must be
/// optimal, and its decisions within their bounds. Returns the last.
smo::IncrementalState slide(const oracle::Data& data, const smo::Matrix& rows, const Kernel& kernel,
                            smo::Parameters parameters, smo::KeptKernel* kept) {
    constexpr Index updates = 5;
    constexpr Index batch = 4;
    std::vector<double> weights(data.rows, 1);
    std::fill(weights.end() - updates * batch, weights.end(), 0);
    parameters.sample_weights = weights;
    smo::Parameters sharp = parameters;
    sharp.tuning.forbidden.add(smo::ShortCut::float32);
    smo::IncrementalState state = smo::adapt(rows, data.labels, kernel, sharp);
    for (Index u = 0; u < updates; ++u) {
        const smo::Model model(state.fit.expansion, kernel,
                               smo::Table(rows, state.fit.expansion.support), state.fit.labels);
        const smo::Screened screened = smo::screen(model, parameters.epsilon, rows, data.labels);
        for (Index k = u * batch; k < (u + 1) * batch; ++k) {
            const Index arriving = data.rows - 1 - k;
            weights[k] = 0;
            weights[arriving] = 1;
            state.decisions[arriving] = screened.decisions[arriving];
            state.bounds[arriving] = screened.bounds[arriving];
        }
        state.standings[0].settled = false;
        const smo::Earlier earlier{&state.fit.expansion, state.fit.labels, state.decisions,
                                   state.bounds,         state.standings,  data.rows};
        state =
            smo::adapt(rows, data.labels, kernel, parameters, earlier, smo::Strategy::resume, kept);
        const smo::Expansion& expansion = state.fit.expansion;
        CHECK(state.fit.summary.status == smo::Status::converged);
        CHECK(oracle::gap({data, kernel, parameters}, expansion) <= parameters.tolerance);
        for (Index i = 0; i < data.rows; i += 3) {
            const long double exact =
                oracle::output<long double>(data, kernel, expansion, data.row(i)) +
                expansion.intercepts[0];
            CHECK(weights[i] == 0 || std::abs(exact - state.decisions[i]) <= state.bounds[i]);
        }
    }
    return state;
}

double mean_bound(const smo::IncrementalState& state, smo::Indices rows) {
    const std::vector<double> bounds = smo::gather(state.bounds, rows);
    return std::accumulate(bounds.begin(), bounds.end(), 0.0) / static_cast<double>(rows.size());
}

}  // namespace

TEST(updates_on_narrowed_values_stay_within_bounds_that_are_far_sharper) {
    const oracle::Data data(300, 24);
    const std::vector<Index> staying = smo::index_range(20, 300);
    for (const Formulation formulation : {Formulation::c_svc, Formulation::epsilon_svr}) {
        for (const Kernel& kernel : {Kernel::rbf(0.5), Kernel::polynomial(0.1, 3, 1)}) {
            smo::Parameters parameters{.formulation = formulation,
                                       .threads = 1,
                                       .tuning = {.expensive_value = 0, .small_block = 128}};
            smo::KeptKernel kept;
            const smo::IncrementalState state =
                slide(data, data.dense(), kernel, parameters, &kept);
            CHECK(kept.store() != nullptr && kept.store()->bytes() > 0);
            parameters.threads = 5;
            kept.clear();
            CHECK(slide(data, data.dense(), kernel, parameters, &kept).fit.expansion.coefficients ==
                  state.fit.expansion.coefficients);
            const smo::IncrementalState plain =
                slide(data, data.dense(), kernel, parameters, nullptr);
            CHECK(mean_bound(state, staying) < mean_bound(plain, staying) / 4);
        }
    }
}

TEST(updates_on_sparse_rows_and_on_a_lattice_keep_their_values_on_any_number_of_threads) {
    const oracle::Data sparse(300, 1200, 0.02);
    oracle::Data whole(300, 200);
    for (double& value : whole.values) value = std::round(value * 4) / 4;
    for (const bool is_sparse : {true, false}) {
        const oracle::Data& data = is_sparse ? sparse : whole;
        const smo::Matrix rows = is_sparse ? data.sparse() : data.dense();
        const Kernel kernel = Kernel::rbf(is_sparse ? 0.1 : 0.03);
        smo::Parameters parameters{
            .threads = 1, .tuning = {.greatest_head = 8, .expensive_value = 0, .small_block = 128}};
        smo::KeptKernel kept;
        const smo::Fit fit = slide(data, rows, kernel, parameters, &kept).fit;
        // A store that had begun afresh would have no holes.
        CHECK(kept.store() != nullptr && kept.store()->layout().width(0) > 280);
        parameters.threads = 5;
        kept.clear();
        CHECK(slide(data, rows, kernel, parameters, &kept).fit.expansion.coefficients ==
              fit.expansion.coefficients);
    }
}

TEST(kept_panels_and_records_give_the_plain_values_and_hold_nothing_of_a_wiped_sample) {
    oracle::Data data(300, 200);
    for (double& value : data.values) value = std::round(value * 4) / 4;
    const Kernel kernel = Kernel::rbf(0.03);
    smo::ThreadPool pool(2);
    const std::vector<double> centre(200, 0.5);
    smo::KeptRecords records;
    smo::PackedPanels panels;
    const std::vector<Index> some = {0, 259, 140};
    const smo::RowBuffer<double> found(3, 320);
    const smo::RowBuffer<double> expected(3, 320);
    for (const Index count : {260, 270, 300}) {
        const smo::Matrix rows = smo::Dense<double>{data.values.data(), count, 200};
        std::vector<Index> subset = smo::index_range(0, count);
        subset[count / 4] = 1;
        const auto gram = smo::make_gram(rows, kernel, smo::Origin::fixed, pool, {},
                                         {.centre = centre, .records = &records});
        gram->columns_in(panels, subset, pool)->rows(some, found.rows(), pool);
        smo::make_gram(rows, kernel, smo::Origin::fixed, pool, {}, {.centre = centre})
            ->columns<double>(subset, pool)
            ->rows(some, expected.rows(), pool);
        for (Index r = 0; r < 3; ++r) CHECK(std::equal(found[r], found[r] + count, expected[r]));
        CHECK(records.count == (gram->traits().quantised ? count : 0));
    }
    const auto is_blank = [](const auto* cells, Index size) {
        return std::all_of(cells, cells + size, [](auto cell) { return cell == decltype(cell){}; });
    };
    panels.wipe([](Index i) { return i == 2; });
    CHECK(is_blank(panels.cells.data(), panels.panel_bytes));
    CHECK(!is_blank(panels.cells.data() + panels.panel_bytes, panels.panel_bytes));
    records.wipe(0);
    CHECK(records.count == 0 || is_blank(records.words->data(), records.depth));
}

TEST(a_narrowed_value_is_within_its_one_roundoff) {
    const oracle::Data data(64, 200);
    smo::ThreadPool pool(2);
    const std::vector<Index> all = smo::index_range(0, 64);
    const smo::RowBuffer<float> values(64, 64);
    for (const Kernel& kernel :
         {Kernel::rbf(0.02), Kernel::polynomial(0.01, 3, 1), Kernel::laplacian(1)}) {
        const smo::NarrowedGram gram(
            smo::make_gram(data.dense(), kernel, smo::Origin::fixed, pool));
        gram.columns<float>(all, pool)->rows(all, values.rows(), pool);
        const std::vector<double>& rounding = gram.rounding(smo::Precision::float32);
        for (Index k = 0; k < 64 * 64; ++k) {
            const auto [i, j] = std::pair(k / 64, k % 64);
            const auto exact =
                oracle::kernel_value<long double>(kernel, data.row(i), data.row(j), 200);
            CHECK(std::abs(values[i][j] - exact) <= 0x1p-24 * rounding[i] * rounding[j]);
            CHECK(rounding[i] < 1.1 * gram.magnitudes()[i]);
        }
    }
}

TEST(updates_of_mostly_bound_vectors_keep_their_margin_sharp) {
    const oracle::Data data(1500, 2);
    for (const Formulation formulation :
         {Formulation::c_svc, Formulation::epsilon_svr, Formulation::one_class}) {
        const smo::IncrementalState state =
            slide(data, data.dense(), Kernel::rbf(2), {.formulation = formulation}, nullptr);
        CHECK(state.fit.summary.short_cuts.has(smo::ShortCut::float32));
        // A certificate alone would leave little more than the free ones so.
        const auto is_sharp = [](double bound) { return bound < 1e-7; };
        const Index sharp = std::ranges::count_if(state.bounds, is_sharp);
        CHECK(formulation != Formulation::c_svc || (sharp > 20 && sharp < data.rows / 2));
    }
}

TEST(a_joint_product_gives_each_problem_its_own_sum_within_its_bound) {
    const oracle::Data data(700, 5);
    const Kernel kernel = Kernel::rbf(1);
    smo::ThreadPool pool(3);
    const auto gram = smo::make_gram(data.dense(), kernel, smo::Origin::fixed, pool);
    std::vector<smo::Change> changes(3);
    for (Index k = 0; k < 3 * 650; ++k) {
        // The last fifty samples move in one problem each.
        const Index i = k / 3;
        if (i < 600 || k % 3 == i % 3) changes[k % 3].add(i, smo::uniform(k) - 0.5);
    }
    std::vector<smo::Change> rest = changes;
    const std::vector<double> zeros(31);
    std::vector<smo::Variables> problems(3, {smo::index_range(669, 700), {}, {}, {}, zeros, zeros});
    CHECK(smo::JointProduct(*gram, rest).add_to(problems, pool));
    for (Index p = 0; p < 3; ++p) {
        CHECK(changes[p].samples.size() - rest[p].samples.size() == 600);
        for (Index k = 0; k < 31; ++k) {
            long double exact = 0;
            for (Index t = 0; t < 600; ++t)
                exact += changes[p].steps[t] * oracle::kernel_value<long double>(
                                                   kernel, data.row(t), data.row(669 + k), 5);
            CHECK(std::abs(exact - problems[p].error[k]) <= problems[p].error_bound[k]);
            CHECK(problems[p].error_bound[k] < 1e-2);
        }
    }
}

TEST(folds_that_resettle_side_by_side_give_the_probabilities_of_separate_ones) {
    const oracle::Data data(900, 8);
    for (const Formulation formulation : {Formulation::c_svc, Formulation::nu_svc}) {
        smo::Parameters parameters{
            .formulation = formulation, .c = 10, .probability = true, .threads = 1};
        const auto sigmoid = [&] {
            return smo::fit(data.dense(), data.labels, Kernel::rbf(2), parameters)
                .expansion.sigmoids[0];
        };
        parameters.tuning.small_block = 10'000;
        const smo::Sigmoid apart = sigmoid();
        parameters.tuning.small_block = 96;
        const smo::Sigmoid joint = sigmoid();
        CHECK_NEAR(joint.slope, apart.slope, 2e-3);
        CHECK_NEAR(joint.offset, apart.offset, 2e-3);
        parameters.threads = 5;
        CHECK(sigmoid().slope == joint.slope);
    }
}

TEST(a_path_ends_at_the_first_solution_that_its_cost_does_not_constrain) {
    const oracle::Data data(300, 10);
    const Kernel kernel = Kernel::rbf(2);
    const std::vector<double> factors = {1, 10, 1e4, 1e5, 1e6};
    for (const Formulation formulation : {Formulation::c_svc, Formulation::epsilon_svr}) {
        smo::Parameters parameters{.formulation = formulation, .c = 0.01};
        const std::vector<smo::Fit> fits = smo::fit_path(
            smo::Session(data.dense(), data.labels, kernel, parameters), parameters, factors);
        CHECK(fits[2].summary.steps[0] > 0 && fits[3].summary.steps[0] == 0);
        CHECK(fits[4].expansion.coefficients == fits[2].expansion.coefficients);
        for (Index k = 0; k < std::ssize(factors); ++k) {
            parameters.c = 0.01 * factors[k];
            CHECK(oracle::gap({data, kernel, parameters}, fits[k].expansion) <= 1e-3);
        }
    }
}
