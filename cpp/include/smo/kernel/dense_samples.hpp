// Dense rows as the tile needs them. They are read where they lie, and centred and rounded on the
// way into each panel or batch, so no converted copy of the data set ever exists.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "smo/data/dense_rows.hpp"
#include "smo/kernel/tile_gram.hpp"

namespace smo {

class DenseSamples {
public:
    /// What panels are made of.
    template <class T>
    using Cell = T;

    /// A few rows, ready to meet panels.
    template <class T>
    struct Batch {
        Buffer<T> values;
    };

    template <class T>
    using Remainder = NoRemainder;

    /// `centre` is a point that the kernel may take for the origin.
    DenseSamples(const Matrix& source, const Kernel& kernel, std::vector<double> centre,
                 const Tuning& tuning, ThreadPool& pool)
        : rows_(source, pool), centre_(std::make_shared<std::vector<double>>(std::move(centre))) {
        measure(source, index_range(0, source.rows()), kernel, pool);
        const double longest = lengths_.empty() ? 0 : std::ranges::max(lengths_);
        plan_ = KernelPlan::dense(kernel, longest, depth(), tuning);
        if (!plan_.wants_centre()) std::ranges::fill(*centre_, 0.0);
    }

    /// Rows of new data, prepared like `model`.
    DenseSamples(const Matrix& source, Indices rows, const DenseSamples& model, ThreadPool& pool)
        : rows_(source, rows), centre_(model.centre_), plan_(model.plan_) {
        measure(source, rows, plan_.kernel(), pool);
    }

    [[nodiscard]] std::vector<double> encoding() const { return *centre_; }
    [[nodiscard]] const KernelPlan& plan() const { return plan_; }
    [[nodiscard]] const std::vector<double>& lengths() const { return lengths_; }
    [[nodiscard]] Index depth() const { return rows_.width(); }
    [[nodiscard]] double sum_depth(Index sample) const {
        return depths_.empty() ? plan_.arithmetic().sum_depth : depths_[sample];
    }
    [[nodiscard]] static std::vector<Index> unserved() { return {}; }
    [[nodiscard]] static bool has_remainder() { return false; }
    [[nodiscard]] Cost sum_cost() const { return static_cast<double>(depth()); }
    [[nodiscard]] Cost read_cost() const { return 400 + 30 * sum_cost(); }
    /// One row against deep panels waits for memory; several rows share each load.
    [[nodiscard]] Index batch() const { return depth() < 12 ? 1 : 6; }
    static void arrange(std::vector<Index>& /*order*/, Indices /*samples*/) {}

    template <class T>
    void pack(Indices samples, T* panel) const {
        rows_.visit([&]<class Value>(const Value* values) {
            std::array<const Value*, row_stride(1)> starts;
            std::ranges::transform(samples, starts.begin(),
                                   [&](Index i) { return values + rows_.offset(i); });
            const simd::Loops<T>& loops = simd::loops<T>();
            if constexpr (std::is_same_v<Value, float>) {
                loops.pack_floats(starts.data(), std::ssize(samples), depth(), centre(), panel);
            } else {
                loops.pack_doubles(starts.data(), std::ssize(samples), depth(), centre(), panel);
            }
        });
    }

    template <class T>
    [[nodiscard]] Batch<T> load(Indices samples) const {
        const Index width = depth();
        Batch<T> batch{Buffer<T>(std::ssize(samples) * width)};
        T* to = batch.values.data();
        const simd::Loops<T>& loops = simd::loops<T>();
        for (Index r = 0; r < std::ssize(samples); ++r) {
            if (r + 2 < std::ssize(samples)) expect(samples[r + 2], 0);
            with_row(samples[r], [&]<class Value>(const Value* row) {
                if constexpr (std::is_same_v<Value, float>) {
                    loops.centre_floats(row, width, centre(), to);
                } else {
                    loops.centre_doubles(row, width, centre(), to);
                }
            });
            to += width;
        }
        return batch;
    }

    template <class T>
    void sums(const Batch<T>& batch, Index first, Index count, const simd::Tile<T>& tile) const {
        simd::loops<T>().dense_sums(plan_.formula().term, &batch.values[first * depth()], count,
                                    tile);
    }

    // Arithmetic with a weight vector, for the linear kernel.

    [[nodiscard]] Index features() const { return depth(); }
    [[nodiscard]] static Index column(Index feature) { return feature; }
    [[nodiscard]] double origin(Index feature) const { return centre()[feature]; }

    void expect(Index soon, Index /*later*/) const {
        with_row(soon, [&](const auto* row) { prefetch(row, depth()); });
    }

    /// Calls visit(feature, value) for a sample as it was given, without the centre.
    template <class Visit>
    void for_each_entry(Index i, const Visit& visit) const {
        with_row(i, [&](const auto* row) {
            for (Index f = 0; f < depth(); ++f) visit(f, static_cast<double>(row[f]));
        });
    }

    void add_to(double* weights, Index i, double scale) const {
        with_row(i, [&]<class Value>(const Value* row) {
            simd::loops<Value>().add_scaled(scale, row, centre(), weights, depth());
        });
    }

    [[nodiscard]] double dot(const double* weights, Index i) const {
        double product = 0;
        with_row(i, [&]<class Value>(const Value* row) {
            product = simd::loops<Value>().dot(row, centre(), weights, depth());
        });
        return product;
    }

private:
    [[nodiscard]] const double* centre() const { return centre_->data(); }

    template <class Visit>
    void with_row(Index i, const Visit& visit) const {
        rows_.visit([&](const auto* values) { visit(values + rows_.offset(i)); });
    }

    void measure(const Matrix& source, Indices rows, const Kernel& kernel, ThreadPool& pool) {
        constexpr Index least_depth_to_weigh = 32;  // Below it, other roundings outweigh the sum's.
        const bool squares = KernelPlan::sums_squares(kernel);
        std::vector<double> feature_depths;
        if (squares && kernel.kind != Kernel::Kind::linear && depth() >= least_depth_to_weigh) {
            depths_.resize(rows.size());
            for (Index f = 0; f < depth(); ++f)
                feature_depths.push_back(static_cast<double>(simd::sum_depth(depth(), f)));
        }
        lengths_ = checked_lengths(source, rows, kernel, read_cost(), pool, [&](Index i) {
            double length = 0;
            with_row(i, [&]<class Value>(const Value* row) {
                const simd::Loops<Value>& loops = simd::loops<Value>();
                for (Index f = 0; !squares && f < depth(); ++f)
                    length += std::abs(row[f] - centre()[f]);
                if (squares) length = loops.squared_distance(row, centre(), depth());
                if (depths_.empty()) return;
                depths_[i] = mean_depth(
                    loops.weighted_squares(row, centre(), feature_depths.data(), depth()), length,
                    feature_depths[0]);
            });
            return length;
        });
    }

    DenseRows rows_;
    std::shared_ptr<std::vector<double>> centre_;
    KernelPlan plan_;
    std::vector<double> lengths_;
    std::vector<double> depths_;  // Empty if all samples have the plan's.
};

}  // namespace smo
