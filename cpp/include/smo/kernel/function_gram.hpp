// Kernels of the caller's own: a function of two samples, a function that fills blocks, or a matrix
// of values computed beforehand. All are computed in double.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "smo/kernel/narrowed_columns.hpp"
#include "smo/precision/choice.hpp"

namespace smo {

/// Kernel values between numbered rows and numbered columns, which need not be the same samples.
struct KernelFunction {
    /// Sets out[r][j] = k(rows[r], columns[j]) for the columns that it was made for.
    using Rows = std::function<void(Indices rows, double* const* out)>;
    /// totals[j] += sum_r steps[r] * k(rows[r], first + j).
    using AddRows = std::function<void(Indices rows, const double* steps, Index first,
                                       std::span<double> totals)>;

    static constexpr Cost lookup_cost = 100;

    std::function<Rows(Indices columns)> over;
    Cost value_cost = 1000;
    Index batch = 1;         ///< Rows worth asking for together, if each call has an overhead.
    bool concurrent = true;  ///< Whether several threads may call it at once.
    /// Whether a solver may search on its values rounded to float32, which take half the memory.
    bool narrows = false;
    AddRows add_rows = {};  ///< Only where whole rows lie in memory.

    /// From any function object k(row number, column number), safe to call from many threads.
    template <class Function>
    static KernelFunction of_pairs(Function k, Cost value_cost = 1000) {
        const auto over = [k = std::make_shared<const Function>(std::move(k))](Indices subset) {
            return [k, columns = std::vector(subset.begin(), subset.end())](Indices rows,
                                                                            double* const* out) {
                for (const Index i : rows) {
                    std::ranges::transform(columns, *out++, [&](Index j) { return (*k)(i, j); });
                }
            };
        };
        return {.over = over, .value_cost = value_cost};
    }

    /// From a dense matrix of values, which must outlive the result.
    template <class Value>
    static KernelFunction precomputed(const Dense<Value>& values) {
        KernelFunction function = of_pairs(
            [values](Index i, Index j) -> double {
                return values.values[i * values.row_stride + j * values.column_stride];
            },
            lookup_cost);
        if (values.column_stride != 1) return function;
        function.add_rows = [values](Indices rows, const double* steps, Index first,
                                     std::span<double> totals) {
            std::vector<const Value*> starts;
            for (const Index i : rows)
                starts.push_back(values.values + i * values.row_stride + first);
            simd::loops<Value>().add_rows(steps, starts.data(), std::ssize(rows), totals.data(),
                                          std::ssize(totals));
        };
        return function;
    }

    /// From some rows and columns of such a matrix, which are numbered anew from 0.
    template <class Value>
    static KernelFunction precomputed(const Dense<Value>& values, std::vector<Index> rows,
                                      std::vector<Index> columns) {
        const auto to_offsets = [](std::vector<Index>& numbers, Index count, Index stride) {
            for (Index& number : numbers) {
                require(number >= 0 && number < count, "the kernel matrix has no sample ", number);
                number *= stride;
            }
        };
        to_offsets(rows, values.rows, values.row_stride);
        to_offsets(columns, values.columns, values.column_stride);
        return of_pairs(
            [first = values.values, rows = std::move(rows), columns = std::move(columns)](
                Index i, Index j) -> double { return first[rows[i] + columns[j]]; },
            lookup_cost);
    }
};

class FunctionColumns final : public Columns<double> {
public:
    static constexpr double greatest_value = 1e150;

    FunctionColumns(const KernelFunction& function, Indices subset)
        : function_(function),
          subset_(subset.begin(), subset.end()),
          rows_(function.over(subset)) {}

    void rows(Indices samples, double* const* out, ThreadPool& pool) const override {
        const Index size = std::ssize(subset_);
        const auto fill = [&](Index begin, Index end) {
            rows_(samples.subspan(begin, end - begin), out + begin);
            for (Index r = begin; r < end; ++r) {
                require_finite(samples[r], out[r]);
                std::fill(out[r] + size, out[r] + round_up(size, simd::padding), 0.0);
            }
        };
        const Index count = std::ssize(samples);
        if (function_.concurrent) {
            pool.run_ranges(count, function_.value_cost * static_cast<double>(size), fill);
            return;
        }
        const Index height = std::max(function_.batch, values_a_call / std::max<Index>(1, size));
        for (Index first = 0; first < count; first += height) {
            pool.monitor().checkpoint();
            fill(first, std::min(count, first + height));
        }
    }

private:
    /// Enough to hide the overhead of a call, and few enough for its temporaries to stay in cache.
    static constexpr Index values_a_call = Index{1} << 17U;

    void require_finite(Index sample, const double* row) const {
        const Index size = std::ssize(subset_);
        if (std::isfinite(simd::loops<double>().squared_distance(row, nullptr, size))) return;
        for (Index j = 0; j < size; ++j) {
            require(std::abs(row[j]) < greatest_value, "the kernel gave ",
                    std::isnan(row[j]) ? "NaN" : "infinity or a value too large", " for samples ",
                    sample, " and ", subset_[j]);
        }
    }

    const KernelFunction& function_;
    std::vector<Index> subset_;
    KernelFunction::Rows rows_;
};

class FunctionGram final : public Gram {
public:
    /// The Gram matrix of samples 0 to size - 1.
    FunctionGram(KernelFunction function, Index size, ThreadPool& pool)
        : function_(std::move(function)) {
        // The diagonal comes from blocks along it. An indefinite kernel's diagonal does not bound
        // its other values, so the magnitudes take in the rest of each block's row too.
        const Index side = std::max<Index>(2, function_.batch);
        Measures measures(size);
        const RowBuffer<double> block(side, row_stride(side));
        double asymmetry = 0;
        double total = 0;
        for (Index first = 0; first < size; first += side) {
            const std::vector<Index> part = index_range(first, std::min(size, first + side));
            FunctionColumns(function_, part).rows(part, block.rows(), pool);
            for (Index r = 0; r < std::ssize(part); ++r) {
                double largest = 0;
                for (Index j = 0; j < std::ssize(part); ++j) {
                    const bool bounded = block[r][j] * block[r][j] <= block[r][r] * block[j][j];
                    asymmetry += std::abs(block[r][j] - block[j][r]);
                    total += std::abs(block[r][j]);
                    if (j == r || !bounded) largest = std::max(largest, std::abs(block[r][j]));
                }
                measures.diagonal[first + r] = block[r][r];
                measures.magnitudes[first + r] = std::sqrt(largest);
                measures.rounding(Precision::float64)[first + r] =
                    exact_scale(std::sqrt(largest)).rounding;
                measures.rounding(Precision::float32)[first + r] =
                    narrowed_rounding(std::sqrt(largest));
            }
        }
        require(asymmetry <= 0.01 * total,
                "the kernel is not symmetric: k(x, y) must equal k(y, x)");

        const bool has_float = function_.narrows && function_.concurrent && suits_float32(measures);
        describe({.value_cost = function_.value_cost,
                  .batch = function_.batch,
                  .shares_loads = function_.batch > 1,
                  .has_float = has_float,
                  .concurrent = function_.concurrent},
                 std::move(measures));
    }

    void accumulate(Indices moved, std::span<const double> steps, Indices subset,
                    std::span<double> errors, Precision precision,
                    ThreadPool& pool) const override {
        constexpr Index values_a_line = 8;  // Picking that many would read as much of the memory.
        if (function_.add_rows && values_a_line * std::ssize(subset) >= size()) {
            constexpr Index strip = 1536;
            const Index strips = round_up(ceil_div(size(), strip), pool.threads());
            const Index width = row_stride(ceil_div(size(), strips));
            std::vector<double> totals(size());
            pool.run(
                ceil_div(size(), width), accumulate_cost(std::ssize(moved), size()), [&](Index s) {
                    function_.add_rows(
                        moved, steps.data(), s * width,
                        std::span(totals).subspan(s * width, std::min(width, size() - s * width)));
                });
            // A value that is unusable is found again, and named, the usual way.
            const auto is_usable = [&](Index i) {
                return std::abs(totals[i]) < FunctionColumns::greatest_value;
            };
            if (std::ranges::all_of(subset, is_usable)) {
                for (Index j = 0; j < std::ssize(subset); ++j) errors[j] += totals[subset[j]];
                return;
            }
        }
        Gram::accumulate(moved, steps, subset, errors, precision, pool);
    }

protected:
    std::unique_ptr<Columns<float>> float_columns(Indices subset, ThreadPool& pool) const override {
        constexpr Index height = 8;
        return std::make_unique<NarrowedColumns>(double_columns(subset, pool), std::ssize(subset),
                                                 KernelFunction::lookup_cost, height);
    }
    std::unique_ptr<Columns<double>> double_columns(Indices subset,
                                                    ThreadPool& /*pool*/) const override {
        return std::make_unique<FunctionColumns>(function_, subset);
    }

private:
    KernelFunction function_;
};

}  // namespace smo
