#include "check.hpp"
#include "oracle.hpp"

using smo::Index;
using smo::Kernel;

namespace {

/// Rows and accumulate are within the rounding that the Gram itself claims.
template <class T>
void check_gram(const oracle::Data& data, const smo::Matrix& view, const Kernel& kernel) {
    smo::ThreadPool pool(2);
    const auto gram = smo::make_gram(view, kernel, smo::Origin::fixed, pool);
    constexpr smo::Precision precision = smo::precision_of<T>;
    if (precision == smo::Precision::float32 && !gram->traits().has_float) return;
    const std::vector<Index> subset = smo::index_range(3, data.rows);
    const std::vector<Index> rows = {5, 0, 7, 1, 9, 2, 11, 4, 6};
    const std::vector<double> steps = {1, -2, 0.5, 3, -1, 1e-3, 2, -4, 1};
    const smo::RowBuffer<T> values(std::ssize(rows), smo::row_stride(std::ssize(subset)));
    gram->columns<T>(subset, pool)->rows(rows, values.rows(), pool);
    std::vector<double> totals(subset.size(), 1.0);
    gram->accumulate(rows, steps, subset, totals, precision, pool);

    const std::vector<double>& rounding = gram->rounding(precision);
    const smo::SumBound of_sum(*gram, precision, rows, steps);
    for (Index j = 0; j < std::ssize(subset); ++j) {
        const Index column = subset[j];
        long double total = 1;
        for (Index r = 0; r < std::ssize(rows); ++r) {
            const auto exact = oracle::kernel_value<long double>(kernel, data.row(rows[r]),
                                                                 data.row(column), data.columns);
            const double unit = smo::unit_roundoff(precision);
            CHECK(std::abs(values[r][j] - exact) +
                      smo::summing_roundoffs * unit * std::abs(exact) <=
                  unit * rounding[column] * rounding[rows[r]]);
            CHECK(std::abs(exact) <=
                  (1 + 1e-13) * gram->magnitudes()[column] * gram->magnitudes()[rows[r]]);
            total += steps[r] * exact;
        }
        CHECK(std::abs(totals[j] - total) <= of_sum.of(rounding[column], totals[j]));
        const double own =
            oracle::kernel_value(kernel, data.row(column), data.row(column), data.columns);
        CHECK_NEAR(gram->diagonal()[column], own, 1e-13 * (1 + own));
    }
}

void check_both_precisions(const oracle::Data& data, const smo::Matrix& view,
                           const Kernel& kernel) {
    check_gram<float>(data, view, kernel);
    check_gram<double>(data, view, kernel);
}

}  // namespace

TEST(every_kernel_matches_its_formula_on_narrow_wide_and_sparse_rows) {
    for (const oracle::Data& data :
         {oracle::Data(70, 3), oracle::Data(150, 37), oracle::Data(70, 300),
          oracle::Data(90, 120, 0.1), oracle::Data(90, 3000, 0.01)}) {
        for (const Kernel& kernel : oracle::every_kernel()) {
            check_both_precisions(data, data.dense(), kernel);
            check_both_precisions(data, data.sparse(), kernel);
        }
    }
}

TEST(a_sketch_is_close_to_its_kernel_even_with_a_few_huge_columns) {
    if (smo::simd::instruction_set().packings.empty()) return;
    for (const Index columns : {256, 300, 511}) {
        oracle::Data data(200, columns);
        for (Index i = 0; i < data.rows; ++i) {
            data.values[i * columns] *= 20;
            data.values[i * columns + columns - 1] += 1e6;
        }
        smo::ThreadPool pool(2);
        const Kernel kernel = Kernel::rbf(0.01);
        const auto gram = smo::make_gram(data.dense(), kernel, smo::Origin::fixed, pool);
        const auto sketch = smo::make_sketch(data.dense(), kernel, *gram, {}, pool);
        const std::vector<Index> all = smo::index_range(0, data.rows);
        const smo::RowBuffer<float> values(data.rows, smo::row_stride(data.rows));
        sketch->columns<float>(all, pool)->rows(all, values.rows(), pool);
        double squares = 0;
        for (const Index i : all) {
            for (const Index j : all) {
                const double miss =
                    values[i][j] - oracle::kernel_value(kernel, data.row(i), data.row(j), columns);
                squares += miss * miss;
            }
        }
        CHECK(std::sqrt(squares) / static_cast<double>(data.rows) < 0.001);
    }
}

TEST(distances_survive_offsets_and_outliers) {
    for (const double far : {1e2, 1e5, 1e12}) {
        oracle::Data data(80, 5);
        for (Index k = 0; k < std::ssize(data.values); ++k) data.values[k] += k < 40 ? far : 0;
        check_both_precisions(data, data.dense(), Kernel::rbf(1));
        check_both_precisions(data, data.dense(), Kernel::laplacian(1));

        oracle::Data wide(40, 3000, 0.01);
        for (Index i = 0; i < wide.rows; ++i) wide.values[i * wide.columns + 7] += far;
        check_both_precisions(wide, wide.dense(), Kernel::rbf(0.1));
    }
}

TEST(values_on_a_lattice_match_the_formulas) {
    struct Case {
        Index width;
        double top, unit, origin;
        bool single;
    };
    for (const auto [width, top, unit, origin, single] :
         {Case{201, 255, 1.0 / 255, 0, false}, Case{201, 255, 1.0 / 255, 0, true},
          Case{70, 2, 0.5, -0.5, false}, Case{131, 1, 1, 0, false}}) {
        oracle::Data data(300, width);
        for (std::vector<double>* values : {&data.values, &data.nonzeros}) {
            for (double& value : *values) {
                value = origin + unit * std::min(top, std::floor(value * (top + 1)));
                if (single) value = static_cast<float>(value);
            }
        }
        smo::ThreadPool pool(1);
        const auto gram = smo::make_gram(data.dense(), Kernel::rbf(1), smo::Origin::fixed, pool);
        CHECK(gram->traits().quantised != smo::simd::instruction_set().packings.empty());
        for (const Kernel& kernel :
             {Kernel::rbf(0.03), Kernel::polynomial(0.01, 3, 1), Kernel::sigmoid(0.01, -0.1)}) {
            check_both_precisions(data, data.dense(), kernel);
            check_both_precisions(data, data.sparse(), kernel);
        }
    }
}

TEST(equal_features_whose_roundings_all_fall_one_way_stay_within_the_bound) {
    for (const Index width : {2, 9, 128, 700}) {
        oracle::Data data(40, width);
        for (Index k = 0; k < std::ssize(data.values); ++k)
            data.values[k] =
                (0.1 + smo::uniform(k / width)) / std::sqrt(static_cast<double>(width));
        for (const Kernel& kernel : oracle::every_kernel()) {
            if (width > 2 || !kernel.is_composite())
                check_both_precisions(data, data.dense(), kernel);
        }
    }
}

TEST(a_large_first_feature_has_the_depth_of_the_whole_sum_and_a_large_last_one_has_little) {
    // Each later product is just under half a unit in the last place of the first, and is lost.
    constexpr Index width = smo::simd::slice;
    oracle::Data data(40, width);
    std::ranges::fill(data.values, 0.99 * 0x1p-12);
    for (Index i = 0; i < data.rows; ++i) data.values[i * width + (i < 20 ? 0 : width - 1)] = 1;
    const Kernel kernel = Kernel::polynomial(1, 1, 0);
    check_both_precisions(data, data.dense(), kernel);
    smo::ThreadPool pool(1);
    const auto gram = smo::make_gram(data.dense(), kernel, smo::Origin::fixed, pool);
    const std::vector<double>& rounding = gram->rounding(smo::Precision::float32);
    CHECK(2 * rounding.back() < rounding.front());
}

TEST(the_outer_functions_are_as_accurate_as_the_bounds_assume) {
    const auto check = []<class T>(T /*type*/) {
        constexpr Index size = Index{1} << 16U;
        const double unit = smo::unit_roundoff(smo::precision_of<T>);
        const std::vector<T> masses(size);
        std::vector<T> arguments(size);
        for (Index k = 0; k < size; ++k)
            arguments[k] = static_cast<T>((smo::uniform(k) - 0.5) *
                                          std::exp2(5 - static_cast<double>(k % 12)));
        std::vector<T> powers = arguments;
        std::vector<T> tangents = arguments;
        smo::simd::loops<T>().apply_outer({.outer = smo::simd::Outer::exp2}, powers.data(), size, 0,
                                          masses.data());
        smo::simd::loops<T>().apply_outer({.outer = smo::simd::Outer::tanh}, tangents.data(), size,
                                          0, masses.data());
        for (Index k = 0; k < size; ++k) {
            const long double x = arguments[k];
            CHECK(std::abs(powers[k] / std::exp2(x) - 1) <= smo::exp_roundoffs * unit);
            CHECK(std::abs(tangents[k] - std::tanh(x)) <=
                  smo::tanh_roundoffs * unit * std::min(1.0L, 16 * std::abs(x)));
        }
    };
    check(0.0F);
    check(0.0);
}

TEST(a_matrix_is_added_up_where_it_lies_and_a_bad_value_is_named) {
    constexpr Index size = 203;
    std::vector<float> values(size * size);
    for (Index k = 0; k < size * size; ++k)
        values[k] = static_cast<float>(smo::uniform((k / size + 1) * (k % size + 1)));
    smo::ThreadPool pool(2);
    const smo::FunctionGram gram(
        smo::KernelFunction::precomputed(smo::Dense<float>{values.data(), size, size}), size, pool);
    const std::vector<Index> moved = {5, 200, 7, 1, 90};
    const std::vector<double> steps = {1, -2, 0.5, 3, -1};
    const auto sums_over = [&](const std::vector<Index>& subset) {
        std::vector<double> sums(subset.size(), 1.0);
        gram.accumulate(moved, steps, subset, sums, smo::Precision::float64, pool);
        return sums;
    };
    for (const Index first : {3, 195}) {
        const std::vector<double> sums = sums_over(smo::index_range(first, size));
        for (Index j = first; j < size; ++j) {
            double expected = 1;
            for (Index r = 0; r < std::ssize(moved); ++r)
                expected += steps[r] * values[moved[r] * size + j];
            CHECK_NEAR(sums[j - first], expected, 1e-14);
        }
    }
    values[7 * size + 50] = std::nanf("");
    CHECK_THROWS(std::invalid_argument, "NaN for samples 7 and 50",
                 sums_over(smo::index_range(0, size)));
}

TEST(a_symmetric_product_is_the_plain_one) {
    const oracle::Data data(4500, 30);
    smo::ThreadPool pool(2);
    const auto gram = smo::make_gram(data.dense(), Kernel::rbf(0.3), smo::Origin::fixed, pool);
    for (const Index size : {100, 700, 4300}) {
        smo::Change change;
        for (Index k = 0; k < size; ++k) change.add(4400 - k, smo::uniform(k) - 0.5);
        const std::vector<Index> samples = smo::index_range(4420 - size, 4500);
        std::vector<double> expected(samples.size(), 1.0);
        std::vector<double> wide = expected;
        std::vector<double> narrow = expected;
        gram->accumulate(change.samples, change.steps, samples, expected, smo::Precision::float64,
                         pool);
        CHECK(smo::add_product<double>(*gram, change, samples, wide, {}, pool));
        CHECK(smo::add_product<float>(*gram, change, samples, narrow, {}, pool));
        for (Index k = 0; k < std::ssize(samples); ++k) {
            CHECK_NEAR(wide[k], expected[k], 1e-12);
            CHECK_NEAR(narrow[k], expected[k], 1e-4);
        }
    }
}

TEST(cached_rows_give_the_plain_values_within_and_past_their_plan) {
    const oracle::Data data(100, 20);
    smo::ThreadPool pool(2);
    const auto plain = smo::make_gram(data.dense(), Kernel::rbf(0.3), smo::Origin::fixed, pool);
    const std::vector<Index> members = smo::index_range(10, 90);
    const std::vector<double> steps = {1, -2, 0.5, 3, -1, 2};
    const smo::Tuning tuning{.expensive_value = 0, .small_block = 0, .likely_rows = 0};
    smo::KernelStore store(100, {members}, 1, 1);
    smo::Workspace workspace{smo::CacheMemory(1), 0, &store};
    const Index ten_rows = 14 * smo::RowCache<float>::stride_for(80) * 4;
    smo::CachedGram cached(*plain, nullptr, members, ten_rows, workspace, tuning, pool);
    // The second batch has a sample from outside, and the third goes past the plan.
    for (const Index first : {10, 9, 40, 50}) {
        CHECK(cached.keeps_rows() == (first < 50));
        const std::vector<Index> moved = smo::index_range(first, first + 6);
        std::vector<double> expected(members.size());
        std::vector<double> found(members.size());
        plain->accumulate(moved, steps, members, expected, smo::Precision::float64, pool);
        cached.accumulate({moved, steps}, members, found, smo::Precision::float32);
        for (Index j = 0; j < std::ssize(members); ++j) CHECK_NEAR(found[j], expected[j], 1e-5);
    }
}

TEST(column_major_floats_give_the_values_of_row_major_ones) {
    const oracle::Data data(70, 20);
    const std::vector<float> by_rows(data.values.begin(), data.values.end());
    std::vector<float> by_columns(by_rows.size());
    for (Index k = 0; k < std::ssize(by_rows); ++k) by_columns[k % 20 * 70 + k / 20] = by_rows[k];
    smo::ThreadPool pool(1);
    const auto values = [&](const smo::Matrix& view) {
        std::vector<double> out(4900);
        smo::kernel_matrix(Kernel::rbf(0.5), view, view, out.data(), pool);
        return out;
    };
    CHECK(values(smo::Dense<float>{by_rows.data(), 70, 20}) ==
          values(smo::Dense<float>{by_columns.data(), 70, 20, 1, 70}));
}

TEST(the_row_cache_evicts_the_least_recently_used_row) {
    smo::ThreadPool pool(1);
    smo::CacheMemory memory(0);  // Room for the least number of rows, which is four.
    const auto source = [](smo::Indices samples, double* const* out) {
        for (const Index i : samples) (*out++)[5] = static_cast<double>(6 * i + 5);
    };
    smo::RowCache<double> cache(smo::index_range(0, 16), source, memory, pool);
    for (const Index row : {0, 1, 2, 3, 0, 9})
        CHECK(cache.row(row)[5] == static_cast<double>(6 * row + 5));
    CHECK(cache.holds(0) && !cache.holds(1) && cache.holds(2) && cache.holds(9));
}
