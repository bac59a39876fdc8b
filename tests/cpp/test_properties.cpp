// What is proved holds on random problems. SMO_EXAMPLES and SMO_LARGE_EXAMPLES say how many small
// and large ones to draw, and SMO_SEED which.
#include <array>
#include <cstdlib>
#include <iostream>
#include <optional>
#include <string>

#include "check.hpp"
#include "random_problem.hpp"

using smo::Index;
using smo::Kernel;

namespace {

Index setting(const char* name, Index usual) {
    const char* text = std::getenv(name);
    return text != nullptr ? std::stoll(text) : usual;
}

/// A decision value in Real, with what Real itself can have rounded.
template <class Real>
struct Reference {
    Real value;
    double slack;

    Reference(const oracle::Task& task, const smo::Expansion& expansion, const double* x)
        : value(oracle::output<Real>(task.data, task.kernel, expansion, x) +
                expansion.intercepts[0]),
          slack(1e-3 * smo::roundoff64 * std::abs(expansion.intercepts[0])) {}

    [[nodiscard]] bool is_within(double found, double bound) const {
        return std::abs(found - value) <= bound + slack;
    }
};

/// Training rows, and points between pairs of them that close in on the boundary.
oracle::Data queries_for(oracle::RandomProblem& problem, const smo::Predictor& predictor) {
    constexpr Index pairs = 4;
    constexpr Index halvings = 30;
    const oracle::Data& data = problem.task().data;
    const Index width = data.columns;
    oracle::Data queries(pairs * (halvings + 2), width, 0);
    smo::ThreadPool pool(1);
    const auto row = [&](Index r) { return &queries.values[r * width]; };
    const auto is_positive = [&](Index r) {
        double value = 0;
        predictor.decide(smo::Dense<double>{row(r), 1, width}, &value, pool);
        return value > 0;
    };
    for (Index first = 0; first < queries.rows; first += halvings + 2) {
        std::array ends = {first, first + 1};
        for (const Index end : ends)
            std::copy_n(data.row(2 * problem.dice().below(data.rows / 2) + end % 2), width,
                        row(end));
        const bool first_is_positive = is_positive(first);
        for (Index r = first + 2; r < first + halvings + 2; ++r) {
            for (Index f = 0; f < width; ++f) row(r)[f] = (row(ends[0])[f] + row(ends[1])[f]) / 2;
            ends[is_positive(r) == first_is_positive ? 0 : 1] = r;
        }
    }
    return queries;
}

void check_predictions(oracle::RandomProblem& problem, const smo::Expansion& expansion) {
    const oracle::Task task = problem.task();
    const smo::Table support(problem.view(), expansion.support);
    smo::ThreadPool pool(1);
    const smo::Predictor predictor(expansion, task.kernel, support.view(), pool,
                                   task.parameters.tuning);
    const oracle::Data queries = queries_for(problem, predictor);
    std::vector<double> values(queries.rows);
    predictor.decide(queries.dense(), values.data(), pool);
    if (smo::is_classifier(expansion.formulation)) {
        std::vector<Index> winners(queries.rows);
        predictor.classify(queries.dense(), winners.data(), pool);
        for (Index r = 0; r < queries.rows; ++r) CHECK(winners[r] == (values[r] > 0 ? 0 : 1));
    }
    // A linear model is its weight vector, which takes the coefficients' sum to be exactly zero.
    if (task.kernel.kind == Kernel::Kind::linear) return;
    const auto judge = [&](Index r, const smo::Decisions& found) {
        if (found.precision == smo::Precision::float32) {
            CHECK(!(std::abs(found.values[0] - values[r]) > found.bound(0)));
        } else if (r % 31 == 0) {
            CHECK(Reference<long double>(task, expansion, queries.row(r))
                      .is_within(found.values[0], found.bound(0)));
        }
        return false;
    };
    predictor.settle(queries.dense(), smo::Precision::float32, pool, [&] { return judge; });
}

/// Every stored error is within its bound, near the margin or not.
void check_state(const oracle::Task& task, const smo::IncrementalState& state) {
    if (task.kernel.kind == Kernel::Kind::linear) return;
    for (Index i = 0; i < task.data.rows; i += 1 + task.data.rows / 16) {
        const Reference<long double> exact(task, state.fit.expansion, task.data.row(i));
        CHECK(exact.is_within(state.decisions[i], state.bounds[i]));
    }
}

/// Fits the rows with other weights, and from there adapts to the true ones.
smo::Fit fit_by_update(const oracle::RandomProblem& problem) {
    const oracle::Task task = problem.task();
    std::vector<double> weights(task.parameters.sample_weights.begin(),
                                task.parameters.sample_weights.end());
    for (Index i = 0; i < task.data.rows; ++i)
        weights[i] = i % 7 == 6 || weights[i] == 0 ? 1 : weights[i];
    smo::Parameters parameters = task.parameters;
    parameters.sample_weights = weights;
    smo::IncrementalState state =
        smo::adapt(problem.view(), task.data.labels, task.kernel, parameters);
    smo::KeptKernel kept;
    // Where values are kept, the second update fills the store and the third finds it.
    for (Index left = parameters.tuning.expensive_value == 0 ? 3 : 1; left > 0; --left) {
        check_state({task.data, task.kernel, parameters}, state);
        for (Index i = left - 1; i < task.data.rows; i += left) weights[i] = task.weight(i);
        state.standings[0].settled = false;
        const smo::Earlier earlier{&state.fit.expansion, state.fit.labels, state.decisions,
                                   state.bounds,         state.standings,  task.data.rows};
        state = smo::adapt(problem.view(), task.data.labels, task.kernel, parameters, earlier,
                           smo::Strategy::resume, &kept);
    }
    check_state(task, state);
    return std::move(state.fit);
}

/// Nothing if the problem has no model, and the error says so.
std::optional<smo::Fit> fit_any_way(oracle::RandomProblem& problem) {
    using enum smo::Formulation;
    const oracle::Task task = problem.task();
    const smo::Formulation kind = task.parameters.formulation;
    if (kind != nu_svc && kind != nu_svr && problem.dice().chance(0.3))
        return fit_by_update(problem);
    if ((kind == c_svc || kind == epsilon_svr) && problem.dice().chance(0.2)) {
        smo::Parameters first = task.parameters;
        first.c /= 4;
        return smo::fit_path(smo::Session(problem.view(), task.data.labels, task.kernel, first),
                             first, std::array{1.0, 4.0})
            .back();
    }
    try {
        return smo::fit(problem.view(), task.data.labels, task.kernel, task.parameters);
    } catch (const smo::InputError& error) {
        const std::string message = error.what();
        CHECK(kind == nu_svc && (message.find("infeasible") != std::string::npos ||
                                 message.find("vanished") != std::string::npos));
        return std::nullopt;
    }
}

/// Returns how many problems took each short cut and converged.
template <class Real>
std::array<Index, smo::short_cut_count> check_problems(Index count, bool is_large) {
    std::array<Index, smo::short_cut_count> taken = {};
    std::array<Index, 5> by_status = {};
    const Index first = setting("SMO_SEED", 0);
    std::string failures;
    for (Index seed = first; seed < first + count; ++seed) {
        try {
            oracle::RandomProblem problem(seed, is_large);
            const std::optional<smo::Fit> fit = fit_any_way(problem);
            if (!fit) continue;
            check_predictions(problem, fit->expansion);
            ++by_status[static_cast<int>(fit->summary.status)];
            if (fit->summary.status != smo::Status::converged) continue;
            const double tolerance = problem.task().parameters.tolerance;
            CHECK_NEAR(oracle::gap<Real>(problem.task(), fit->expansion), 0, tolerance);
            CHECK(fit->summary.kkt_gap <= tolerance);
            for (int k = 0; k < smo::short_cut_count; ++k)
                taken[k] += fit->summary.short_cuts.has(static_cast<smo::ShortCut>(k)) ? 1 : 0;
        } catch (const std::exception& error) {
            failures += "\nseed " + std::to_string(seed) + ", " + error.what();
        }
    }
    std::cout << count << (is_large ? " large" : " small") << " problems: " << by_status[0]
              << " converged, " << by_status[1] << " beyond float64, "
              << by_status[2] + by_status[3] << " stopped at a limit\n";
    check::expect(failures.empty(), __LINE__, failures);
    CHECK(2 * by_status[0] >= count - 1);
    return taken;
}

}  // namespace

TEST(converged_is_true_and_predictions_agree_on_every_path) {
    const Index count = setting("SMO_EXAMPLES", 500);
    const auto taken = check_problems<long double>(count, false);
    for (int k = 0; k < smo::short_cut_count && count >= 500; ++k) {
        const auto one = static_cast<smo::ShortCut>(k);
        const bool needs_integers = one == smo::ShortCut::quantised_tiles ||
                                    one == smo::ShortCut::sketch ||
                                    one == smo::ShortCut::short_products;
        const bool exists = !needs_integers || !smo::simd::instruction_set().packings.empty();
        check::expect(taken[k] > 0 || !exists, __LINE__, "no problem took short cut ", k);
    }
}

TEST(converged_is_true_and_predictions_agree_on_thousands_of_rows) {
    check_problems<double>(setting("SMO_LARGE_EXAMPLES", 2), true);
}
