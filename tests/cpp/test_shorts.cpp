// Sums from rows rounded to 16 bits stay within their bounds.
#include "check.hpp"
#include "oracle.hpp"

using smo::Index;
using smo::Kernel;

namespace {

/// Checks the rough sums of all the rows against the first `terms`, and returns the greatest share
/// of its bound that an error takes.
double greatest_share(const oracle::Data& data, double gamma, const std::vector<double>& steps) {
    smo::ThreadPool pool(2);
    const Kernel kernel = Kernel::rbf(gamma);
    const auto gram = smo::make_gram(data.dense(), kernel, smo::Origin::fixed, pool,
                                     {.least_rows_to_quantise = data.rows + 1});
    CHECK(gram->traits().has_rough_sums);
    const std::vector<Index> moved = smo::index_range(0, std::ssize(steps));
    std::vector<double> sums(data.rows);
    std::vector<double> bounds(data.rows);
    CHECK(
        gram->accumulate_roughly(moved, steps, smo::index_range(0, data.rows), sums, bounds, pool));
    double share = 0;
    for (Index i = 0; i < data.rows; ++i) {
        long double exact = 0;
        for (const Index j : moved) {
            exact += steps[j] * oracle::kernel_value<long double>(kernel, data.row(i), data.row(j),
                                                                  data.columns);
        }
        const auto miss = static_cast<double>(std::abs(sums[i] - exact));
        CHECK(miss <= bounds[i]);
        share = std::max(share, miss / bounds[i]);
    }
    return share;
}

std::vector<double> random_steps(Index count) {
    std::vector<double> steps(count);
    for (Index k = 0; k < count; ++k) steps[k] = smo::uniform(k) - 0.5;
    return steps;
}

}  // namespace

TEST(rough_sums_are_within_their_bounds_with_spikes_and_outliers) {
    if (smo::simd::instruction_set().shorts == nullptr) return;
    for (const Index width : {127, 128, 257, 400}) {
        oracle::Data data(90, width);
        const double gamma = 12.0 / static_cast<double>(width);
        CHECK(greatest_share(data, gamma, random_steps(70)) > 1e-4);
        for (Index i = 0; i < data.rows; i += 7) data.values[i * width + i] = 20;
        std::fill_n(&data.values[80 * width], width, 3.0);
        for (const double factor : {1e-4, 1.0, 5.0})
            greatest_share(data, factor * gamma, random_steps(70));
    }
}

TEST(rough_sums_are_within_their_bounds_when_all_roundings_fall_one_way) {
    if (smo::simd::instruction_set().shorts == nullptr) return;
    // One entry sets the unit, and each other is just under half a unit above a multiple of it.
    // Half of the rows mirror the others, and the rest are zero, so that the centre is zero too.
    constexpr Index width = 256;
    for (const double level : {0.0, 100.0, 2000.0}) {
        oracle::Data data(96, width);
        for (Index i = 0; i < 40; ++i) {
            const double sign = i < 20 ? 1 : -1;
            std::fill_n(&data.values[i * width], width, sign * (level + 0.49) / 32760);
            data.values[i * width] = sign;
        }
        for (Index i = 40; i < data.rows; ++i)
            std::fill_n(&data.values[i * width], width, 1e-30 * (smo::uniform(i) - 0.5));
        // Rows that lie along the losses feel them most.
        std::fill_n(&data.values[40 * width], width, 1.0 / 16);
        double share = 0;
        for (const double gamma : {0.01, 0.3, 2.0})
            share = std::max(share, greatest_share(data, gamma, std::vector(20, 1.0)));
        CHECK(share > 0.3);
    }
}

TEST(a_vote_in_16_bits_settles_most_rows_as_float64_does) {
    if (smo::simd::instruction_set().shorts == nullptr) return;
    for (const Index classes : {2, 4}) {
        oracle::Data data(600, 200);
        for (Index i = 0; i < data.rows; ++i) data.labels[i] = static_cast<double>(i % classes);
        smo::ThreadPool pool(2);
        const Kernel kernel = Kernel::rbf(0.06);
        const smo::Expansion expansion =
            smo::fit(smo::Dense<double>{data.values.data(), 120, data.columns},
                     std::span(data.labels).first(120), kernel, {})
                .expansion;
        const smo::Table support(data.dense(), expansion.support);
        const auto gram = smo::make_gram(support.view(), kernel, smo::Origin::fixed, pool);
        const smo::ShortClassifier voter(expansion, dynamic_cast<const smo::WideGram&>(*gram),
                                         pool);
        std::vector<double> exact(data.rows * expansion.functions());
        smo::Predictor(expansion, kernel, support.view(), pool)
            .decide(data.dense(), exact.data(), pool);
        voter.settle(data.dense(), smo::index_range(0, data.rows),
                     [&](Index row, const double* decisions, std::span<const double> bounds) {
                         for (Index f = 0; f < expansion.functions(); ++f)
                             CHECK_NEAR(decisions[f], exact[row * expansion.functions() + f],
                                        bounds[f]);
                         return false;
                     });
        std::vector<Index> winners(data.rows);
        data.values.back() = std::nan("");
        for (Index row = 0; row < data.rows; row += 48) data.values[row * data.columns] = 1e60;
        const std::vector<Index> open = voter.classify(data.dense(), winners.data(), pool);
        CHECK(5 * std::ssize(open) < data.rows && open.back() == data.rows - 1);
        smo::Ballot ballot(classes);
        for (Index row = 0; row < data.rows; ++row) {
            CHECK(std::ranges::binary_search(open, row) ||
                  winners[row] == ballot.winner(&exact[row * expansion.functions()]));
        }
    }
}
