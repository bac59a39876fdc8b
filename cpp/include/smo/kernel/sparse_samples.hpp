// Sparse rows as the tile needs them.
//
// The head of a row meets dense panels and costs its non-zeros. The tail meets an inverted index
// and costs only the non-zeros that two rows share.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <numeric>
#include <optional>
#include <vector>

#include "smo/data/sparse_rows.hpp"
#include "smo/dual/gram.hpp"
#include "smo/kernel/kernel_plan.hpp"

namespace smo {

class SparseSamples {
public:
    template <class T>
    using Cell = T;

    /// The heads of a few rows, ready to meet panels.
    template <class T>
    struct Batch {
        Buffer<T> values;
        std::vector<simd::SparseVector<T>> rows;
    };

    /// What the panels of a subset leave out.
    template <class T>
    class Remainder;

    /// A load for each multiply-add: from the first-level cache if the panel is shallow, and from
    /// the second if not.
    static Cost head_entry_cost(Index depth) { return depth <= 160 ? 2.5 : 4; }

    SparseSamples(const Matrix& source, const Kernel& kernel, const Tuning& tuning,
                  ThreadPool& pool, std::optional<Indices> head = {})
        : SparseSamples(source, index_range(0, source.rows()), kernel,
                        std::make_shared<Vocabulary>(source, tuning.greatest_head, pool, head),
                        pool) {
        const auto count = static_cast<double>(std::max<Index>(1, source.rows()));
        const double longest = lengths_.empty() ? 0 : std::ranges::max(lengths_);
        Index most_entries = 0;
        for (Index i = 0; i < source.rows(); ++i)
            most_entries = std::max(most_entries, rows_.all(i).size);
        plan_ = KernelPlan::sparse(kernel, longest, most_entries, tuning);
        sum_cost_ = plan_.is_direct() ? merge_step_cost * entries_ : estimate_sum_cost(count);
    }

    /// Rows of new data, prepared like `model`.
    SparseSamples(const Matrix& source, Indices rows, const SparseSamples& model, ThreadPool& pool)
        : SparseSamples(source, rows, model.plan_.kernel(), model.vocabulary_, pool) {
        plan_ = model.plan_;
    }

    /// Whoever keeps values of sparse rows gives the head, and keeps no panels.
    [[nodiscard]] static std::vector<double> encoding() { return {}; }
    [[nodiscard]] const KernelPlan& plan() const { return plan_; }
    [[nodiscard]] const std::vector<double>& lengths() const { return lengths_; }
    [[nodiscard]] Index depth() const { return plan_.is_direct() ? 0 : vocabulary_->head_size(); }
    [[nodiscard]] double sum_depth(Index i) const { return plan_.sparse_depth(rows_.all(i).size); }
    [[nodiscard]] static std::vector<Index> unserved() { return {}; }
    [[nodiscard]] bool has_remainder() const { return depth() < features() || plan_.is_direct(); }
    [[nodiscard]] Cost sum_cost() const { return sum_cost_; }
    /// Sparse rows share no loads, so nothing is gained by guessing at more of them.
    [[nodiscard]] static Index batch() { return 1; }

    /// Rows of equal length in a run let the processor predict where each one's loop ends.
    void arrange(std::vector<Index>& order, Indices samples) const {
        std::ranges::stable_sort(order, {}, [&](Index r) { return rows_.head(samples[r]).size; });
    }
    [[nodiscard]] Cost read_cost() const { return 400 + 60 * entries_; }

    template <class T>
    void pack(Indices samples, T* panel) const {
        const Index width = simd::loops<T>().panel_width;
        std::fill_n(panel, depth() * width, T{0});
        for (Index j = 0; j < std::ssize(samples); ++j) {
            const Entries head = packed_part(samples[j]);
            for (Index k = 0; k < head.size; ++k) {
                panel[head.features[k] * width + j] = static_cast<T>(head.values[k]);
            }
        }
    }

    template <class T>
    [[nodiscard]] Batch<T> load(Indices samples) const {
        Index total = 0;
        for (const Index i : samples) total += packed_part(i).size;
        Batch<T> batch{Buffer<T>(total), {}};
        batch.rows.reserve(samples.size());
        T* to = batch.values.data();
        for (const Index i : samples) {
            const Entries head = packed_part(i);
            batch.rows.push_back({head.features, to, head.size});
            to = std::transform(head.values, head.values + head.size, to,
                                [](double value) { return static_cast<T>(value); });
        }
        return batch;
    }

    template <class T>
    void sums(const Batch<T>& batch, Index first, Index count, const simd::Tile<T>& tile) const {
        simd::loops<T>().sparse_sums(plan_.formula().term, &batch.rows[first], count, tile);
    }

    // Arithmetic with a weight vector, for the linear kernel.

    [[nodiscard]] Index features() const { return vocabulary_->size(); }
    [[nodiscard]] Index column(Index f) const {
        return vocabulary_->column(static_cast<Feature>(f));
    }
    [[nodiscard]] static double origin(Index /*feature*/) { return 0; }

    void expect(Index soon, Index later) const { rows_.expect(soon, later); }

    template <class Visit>
    void for_each_entry(Index i, const Visit& visit) const {
        const Entries row = rows_.all(i);
        for (Index k = 0; k < row.size; ++k) visit(row.features[k], row.values[k]);
    }

    void add_to(double* weights, Index i, double scale) const {
        for_each_entry(i, [&](Index f, double value) { weights[f] += scale * value; });
    }

    [[nodiscard]] double dot(const double* weights, Index i) const {
        const Entries row = rows_.all(i);
        const auto term = [&](Index k) { return weights[row.features[k]] * row.values[k]; };
        double product = row.size % 2 == 1 ? term(0) : 0;
        for (Index k = row.size % 2; k < row.size; k += 2) product += term(k) + term(k + 1);
        return product;
    }

private:
    static constexpr Cost tail_step_cost = 60;
    static constexpr Cost merge_step_cost = 500;

    SparseSamples(const Matrix& source, Indices rows, const Kernel& kernel,
                  std::shared_ptr<const Vocabulary> vocabulary, ThreadPool& pool)
        : vocabulary_(std::move(vocabulary)), rows_(source, rows, *vocabulary_, pool) {
        const bool squares = KernelPlan::sums_squares(kernel);
        entries_ =
            static_cast<double>(rows_.stored()) / std::max(1.0, static_cast<double>(rows.size()));
        lengths_ = checked_lengths(source, rows, kernel, read_cost(), pool, [&](Index i) {
            const Entries row = rows_.all(i);
            return std::accumulate(
                row.values, row.values + row.size, 0.0,
                [&](double sum, double x) { return sum + (squares ? x * x : std::abs(x)); });
        });
    }

    [[nodiscard]] Entries packed_part(Index i) const {
        return depth() > 0 ? rows_.head(i) : Entries{nullptr, nullptr, 0};
    }

    [[nodiscard]] Cost estimate_sum_cost(double count) const {
        Cost cost = 0;
        for (Feature f = 0; f < features(); ++f) {
            const double share = static_cast<double>(vocabulary_->uses(f)) / count;
            cost += f < depth() ? head_entry_cost(depth()) * share : tail_step_cost * share * share;
        }
        return cost;
    }

    std::shared_ptr<const Vocabulary> vocabulary_;
    SparseRows rows_;
    KernelPlan plan_;
    std::vector<double> lengths_;
    double entries_ = 0;  // In the mean row.
    Cost sum_cost_ = 0;
};

template <class T>
class SparseSamples::Remainder {
public:
    Remainder(const SparseSamples& samples, Indices subset) : samples_(samples) {
        if (samples.plan_.is_direct()) {
            subset_.assign(subset.begin(), subset.end());
        } else if (samples.has_remainder()) {
            invert(subset);
        }
    }

    /// Completes the sums between one row of `from` and the subset.
    void add(const SparseSamples& from, Index row, T* sums) const {
        simd::with_term(samples_.plan_.formula().term, [&](auto term) {
            if (!starts_.empty()) add_overlaps<term.value>(from.rows_.tail(row), sums);
            for (Index j = 0; j < std::ssize(subset_); ++j) {
                sums[j] = static_cast<T>(
                    merged_sum<term.value>(from.rows_.all(row), samples_.rows_.all(subset_[j])));
            }
        });
    }

private:
    struct Posting {
        std::int32_t position;
        T value;
    };

    /// A counting sort of the tails by feature. The list of the unknown feature stays empty.
    void invert(Indices subset) {
        starts_.resize(samples_.features() + 3);
        for (const Index i : subset) {
            const Entries tail = samples_.rows_.tail(i);
            for (Index k = 0; k < tail.size; ++k) ++starts_[tail.features[k] + 2];
        }
        std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
        postings_.reserve(starts_.back() + 1);
        for (Index j = 0; j < std::ssize(subset); ++j) {
            const Entries tail = samples_.rows_.tail(subset[j]);
            for (Index k = 0; k < tail.size; ++k) {
                postings_[starts_[tail.features[k] + 1]++] = {static_cast<std::int32_t>(j),
                                                              static_cast<T>(tail.values[k])};
            }
        }
    }

    template <simd::Term term>
    void add_overlaps(const Entries& tail, T* sums) const {
        // Most lists are short or empty. Looking many up before walking any lets the misses
        // overlap.
        struct List {
            const Posting* begin;
            const Posting* end;
            T value;
        };
        constexpr Index ahead = 64;
        List lists[ahead];
        for (Index k = 0; k < tail.size;) {
            Index count = 0;
            for (; k < tail.size && count < ahead; ++k) {
                const Index* start = &starts_[tail.features[k]];
                lists[count] = {&postings_[start[0]], &postings_[start[1]],
                                static_cast<T>(tail.values[k])};
                __builtin_prefetch(lists[count].begin);
                count += start[1] > start[0] ? 1 : 0;
            }
            for (const auto& [begin, end, x] : std::span(lists, count)) {
                for (const auto [j, y] : std::span(begin, end))
                    sums[j] = simd::scalar::add_overlap<term, T>(sums[j], x, y);
            }
        }
    }

    /// The slow way, for distances that expansion would cancel away.
    template <simd::Term term>
    [[nodiscard]] double merged_sum(const Entries& x, const Entries& y) const {
        const Index unknown = samples_.features();
        double sum = 0;
        for (Index a = 0, b = 0; a < x.size || b < y.size;) {
            const bool alone = a < x.size && x.features[a] == unknown;
            const bool in_x =
                alone || b == y.size || (a < x.size && x.features[a] <= y.features[b]);
            const bool in_y =
                !alone && (a == x.size || (b < y.size && y.features[b] <= x.features[a]));
            sum = simd::scalar::add_term<term, double>(sum, in_x ? x.values[a++] : 0.0,
                                                       in_y ? y.values[b++] : 0.0);
        }
        return sum;
    }

    const SparseSamples& samples_;
    std::vector<Index> starts_;  // By feature, into postings_.
    Buffer<Posting> postings_;
    std::vector<Index> subset_;  // Only for merged sums.
};

}  // namespace smo
