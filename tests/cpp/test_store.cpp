#include <atomic>

#include "check.hpp"
#include "oracle.hpp"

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
    const auto source = [&](smo::Indices part) { return gram->columns<float>(part, pool); };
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
            source(subset)->rows(samples, expected.rows(), pool);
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
