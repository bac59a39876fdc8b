#include <atomic>

#include "check.hpp"
#include "oracle.hpp"
#include "smo/solver/changing_store.hpp"
#include "smo/train/distances.hpp"

using smo::Formulation;
using smo::Index;
using smo::Kernel;

namespace {

/// The RBF kernel as a function that counts its calls.
struct Counted {
    std::atomic<Index> calls = 0;
    smo::KernelFunction function;

    explicit Counted(const oracle::Data& data)
        : function(smo::KernelFunction::of_pairs([&](Index i, Index j) {
              ++calls;
              return oracle::kernel_value(Kernel::rbf(1), data.row(i), data.row(j), data.columns);
          })) {}
};

}  // namespace

TEST(a_store_of_any_size_gives_the_plain_values_and_keeps_to_its_budget) {
    const oracle::Data data(300, 20);
    smo::ThreadPool pool(3);
    const auto gram = smo::make_gram(data.dense(), Kernel::rbf(0.3), smo::Origin::fixed, pool);
    const auto source = [&](smo::Indices part, smo::ThreadPool& threads) {
        return gram->columns<float>(part, threads);
    };
    // Runs of both kinds, in both parts, with one part met twice.
    std::vector<Index> subset = smo::index_range(20, 200);
    subset.insert(subset.end(), {290, 210, 210, 7, 3});
    const Index size = std::ssize(subset);
    for (const Index budget : {20'000, 100'000, 10'000'000}) {
        smo::KernelStore store(300, {smo::index_range(0, 100), smo::index_range(100, 300)}, budget,
                               3);
        std::atomic<Index> wrong = 0;
        pool.run(12, 1e9, [&](Index task) {
            const std::vector<Index> samples = smo::index_range(17 * task, 17 * task + 70);
            const smo::RowBuffer<float> found(70, smo::row_stride(size));
            const smo::RowBuffer<float> expected(70, smo::row_stride(size));
            smo::StoredColumns<float>(store, subset, source).rows(samples, found.rows(), pool);
            source(subset, pool)->rows(samples, expected.rows(), pool);
            for (Index r = 0; r < 70; ++r)
                wrong += std::equal(found[r], found[r] + size, expected[r]) ? 0 : 1;
        });
        CHECK(wrong == 0);
        CHECK(store.bytes() > 0 && store.bytes() <= budget);
    }
}

TEST(pairs_share_the_values_within_a_class_and_reach_the_same_bits) {
    const oracle::Data data(600, 6, 1, 6);
    for (const Index small_block : {32, 1536}) {
        Counted shared(data);
        smo::Parameters parameters{.c = 0.1, .threads = 1, .tuning = {.small_block = small_block}};
        const smo::Fit fit = smo::fit(600, data.labels, shared.function, parameters);
        // Fifteen pairs that each computed their own block would take 600,000.
        CHECK(shared.calls < 380'000);
        CHECK(fit.summary.status == smo::Status::converged);
        parameters.threads = 7;
        CHECK(smo::fit(600, data.labels, shared.function, parameters).expansion.coefficients ==
              fit.expansion.coefficients);
    }
}

TEST(forgotten_samples_leave_nothing_in_a_store_and_new_ones_take_their_columns) {
    const oracle::Data data(120, 5);
    smo::ThreadPool pool(2);
    const auto gram = smo::make_gram(data.dense(), Kernel::rbf(1), smo::Origin::fixed, pool);
    const auto source = [&](smo::Indices part, smo::ThreadPool& threads) {
        return gram->columns<double>(part, threads);
    };
    const auto sum = [&](smo::Indices rows, smo::Indices columns) {
        double total = 0;
        for (const Index i : rows) {
            for (const Index j : columns)
                total += oracle::kernel_value(Kernel::rbf(1), data.row(i), data.row(j), 5);
        }
        return total;
    };
    using smo::index_range;
    auto owner =
        std::make_unique<smo::ChangingStore>(100, smo::Parts{index_range(0, 100)}, 1'000'000, 1);
    smo::ChangingStore& store = *owner;
    smo::StoredColumns<double>(store, index_range(0, 100), source)
        .prefetch(index_range(0, 50), pool);
    store.forget(index_range(0, 10));
    CHECK_NEAR(store.total(), sum(index_range(10, 50), index_range(10, 100)), 1e-9);

    store.forget(index_range(0, 20));
    store.admit(*gram, {index_range(100, 115)}, pool);
    CHECK(store.layout().width(0) == 100);
    CHECK_NEAR(store.total(), sum(index_range(20, 50), index_range(20, 115)), 1e-9);
    store.drop_columns();
    smo::StoredColumns<double>(store, index_range(20, 115), source)
        .prefetch(index_range(20, 60), pool);
    CHECK_NEAR(store.total(), sum(index_range(20, 60), index_range(20, 115)), 1e-9);

    // Sample k of another store is sample k + 20, and it wants the rows of the first thirty.
    smo::ChangingStore moved(95, {index_range(0, 95)}, 1'000'000, 1);
    std::vector<char> wanted(95);
    std::fill_n(wanted.begin(), 30, 1);
    moved.take_rows(std::move(owner), index_range(20, 115), wanted);
    CHECK_NEAR(moved.total(), sum(index_range(20, 50), index_range(20, 115)), 1e-9);
    moved.forget(index_range(0, 5));
    CHECK_NEAR(moved.total(), sum(index_range(25, 50), index_range(25, 115)), 1e-9);
    moved.forget(index_range(0, 120));
    CHECK(moved.total() == 0);
}

TEST(values_that_are_set_aside_make_way_before_those_that_are_needed_next) {
    const oracle::Data data(600, 3);
    Counted counted(data);
    smo::ThreadPool pool(1);
    const smo::FunctionGram gram(counted.function, 600, pool);
    const auto source = [&](smo::Indices part, smo::ThreadPool& threads) {
        return gram.columns<double>(part, threads);
    };
    smo::Parts parts;
    for (Index p = 0; p < 6; ++p) parts.push_back(smo::index_range(100 * p, 100 * p + 100));
    // The values between the parts take 3,456,000 bytes, and a fifth of them find no room.
    smo::KernelStore store(600, parts, 2'765'000, 1);
    for (int cycle = 0; cycle < 3; ++cycle) {
        counted.calls = 0;
        for (const auto [one, other] : smo::class_pairs(6)) {
            smo::StoredColumns<double>(store, parts[one], source).prefetch(parts[other], pool);
            smo::StoredColumns<double>(store, parts[other], source).prefetch(parts[one], pool);
            store.set_aside(one, other);
        }
    }
    CHECK(counted.calls > 0 && counted.calls < 300'000 / 4);
}

TEST(fits_on_a_shared_kernel_compute_each_value_once) {
    const oracle::Data data(300, 6, 1, 3);
    Counted counted(data);
    smo::ThreadPool pool(1);
    const std::vector<Index> classes(data.labels.begin(), data.labels.end());
    const smo::SharedKernel shared(300, counted.function, {classes, 10'000'000}, pool);
    for (Index fold = 0; fold < 4; ++fold) {
        std::vector<double> weights(300, 1);
        for (Index i = fold; i < 300; i += 4) weights[i] = 0;
        const smo::Parameters parameters{
            .sample_weights = weights, .tolerance = 1e-7, .threads = 1};
        const std::vector<double> factors = {1};
        const smo::Fit fit =
            fit_path(smo::Session(shared, data.labels, parameters), parameters, factors).front();
        const smo::Trained own = smo::train(data.dense(), data.labels, Kernel::rbf(1), parameters);
        CHECK(shared.predicts(fit.expansion, 1e-7));
        std::vector<double> decisions(3);
        smo::decide(fit.expansion, shared.values({fold}), 1, decisions.data(), pool);
        for (Index f = 0; f < 3; ++f)
            CHECK_NEAR(decisions[f], own.model.decision_values(data.dense())[3 * fold + f], 1e-5);
    }
    CHECK(counted.calls < 300 * 300 + 2000);
}

TEST(distances_give_the_kernel_at_any_gamma_within_their_reach) {
    oracle::Data data(70, 9);
    data.values[0] = 1e9;
    smo::ThreadPool pool(2);
    const std::vector<Index> some = {69, 0, 5, 6};
    const smo::RowBuffer<double> values(4, smo::row_stride(4));
    for (Kernel kernel : {Kernel::rbf(1e-3), Kernel::laplacian(1e-3)}) {
        const smo::Distances distances(data.dense(), kernel, pool);
        for (const double gamma : {1e-3, 0.7, 200.0}) {
            kernel.gamma = gamma;
            distances.at(gamma, some).over(some)(smo::index_range(0, 4), values.rows());
            for (Index k = 0; k < 16; ++k) {
                CHECK_NEAR(
                    values[k / 4][k % 4],
                    oracle::kernel_value(kernel, data.row(some[k / 4]), data.row(some[k % 4]), 9),
                    1e-10);
            }
        }
        CHECK(!distances.reaches(1e-4) && !distances.reaches(1e3));
    }
}

TEST(a_function_that_narrows_is_searched_in_float32_and_certified_in_float64) {
    const oracle::Data data(300, 4);
    Counted counted(data);
    counted.function.narrows = true;
    const smo::Parameters parameters{.c = 1000, .tolerance = 1e-5, .tuning = {.small_block = 64}};
    const smo::Fit fit = smo::fit(300, data.labels, counted.function, parameters);
    CHECK(fit.summary.short_cuts.has(smo::ShortCut::float32));
    CHECK(fit.summary.status == smo::Status::converged);
    CHECK(oracle::gap({data, Kernel::rbf(1), parameters}, fit.expansion) <= 1e-5);
}
