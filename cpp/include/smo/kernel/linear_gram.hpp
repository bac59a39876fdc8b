// The linear kernel. Accumulate goes through w = sum_k steps[k] * x[moved[k]], so it costs the
// samples on both sides once and not their product.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "smo/base/exact.hpp"
#include "smo/kernel/tile_gram.hpp"

namespace smo {

template <class Samples>
class LinearGram final : public TileGram<Samples> {
public:
    using TileGram<Samples>::TileGram;

    void accumulate(Indices moved, std::span<const double> steps, Indices subset,
                    std::span<double> errors, Precision /*precision*/,
                    ThreadPool& pool) const override {
        const Sum change = sum(moved, steps, pool);
        pool.run_ranges(
            std::ssize(subset), this->traits().sample_cost, [&](Index begin, Index end) {
                walk(subset, begin, end, [&](Index j) { errors[j] += change.dot(subset[j]); });
            });
    }

    [[nodiscard]] Hyperplane hyperplane(Indices samples,
                                        std::span<const double> coefficients) const override {
        Sum total(this->samples());
        add_terms(total, samples, coefficients);
        const std::vector<double>& weights = total.values();
        Hyperplane plane;
        for (Index f = 0; f < std::ssize(weights); ++f) {
            if (weights[f] == 0) continue;
            plane.columns.push_back(this->samples().column(f));
            plane.weights.push_back(weights[f]);
            plane.at_origin += weights[f] * this->samples().origin(f);
        }
        return plane;
    }

    [[nodiscard]] std::unique_ptr<Weights> weights() const override {
        return std::make_unique<Sum>(this->samples());
    }

private:
    class Sum final : public Weights {
    public:
        explicit Sum(const Samples& samples) : samples_(samples), values_(samples.features()) {}

        [[nodiscard]] double dot(Index sample) const override {
            return samples_.dot(values_.data(), sample);
        }
        void add(Index sample, double scale) override {
            samples_.add_to(values_.data(), sample, scale);
        }
        [[nodiscard]] double norm() const override {
            return std::sqrt(simd::loops<double>().squared_distance(values_.data(), nullptr,
                                                                    std::ssize(values_)));
        }
        /// Every difference, product and sum hands what it rounded away to `lost`.
        void add_exactly(Indices samples, std::span<const double> scales) override {
            std::vector<double> lost(values_.size());
            for (Index k = 0; k < std::ssize(samples); ++k) {
                samples_.for_each_entry(samples[k], [&](Index f, double value) {
                    const Exact centred = exact_sum(value, -samples_.origin(f));
                    const Exact term = exact_product(scales[k], centred.value);
                    const Exact sum = exact_sum(values_[f], term.value);
                    values_[f] = sum.value;
                    lost[f] += sum.error + term.error + scales[k] * centred.error;
                });
            }
            for (Index f = 0; f < std::ssize(lost); ++f) values_[f] += lost[f];
        }
        void expect(Index soon, Index later) const override { samples_.expect(soon, later); }

        void add(const Sum& other) {
            simd::loops<double>().add_scaled(1, other.values_.data(), nullptr, values_.data(),
                                             std::ssize(values_));
        }

        [[nodiscard]] const std::vector<double>& values() const { return values_; }

    private:
        const Samples& samples_;
        std::vector<double> values_;
    };

    /// Calls visit(k) for k in [begin, end), and prefetches the samples that come next.
    template <class Visit>
    void walk(Indices samples, Index begin, Index end, const Visit& visit) const {
        constexpr Index lookahead = 8;
        for (Index k = begin; k < end; ++k) {
            if (k + 2 * lookahead < end)
                this->samples().expect(samples[k + lookahead], samples[k + 2 * lookahead]);
            visit(k);
        }
    }

    void add_terms(Sum& total, Indices samples, std::span<const double> scales) const {
        walk(samples, 0, std::ssize(samples), [&](Index k) { total.add(samples[k], scales[k]); });
    }

    /// Threads take parts, whose number ignores the threads, so that the rounding does too. Each is
    /// long enough to pay for a weight vector of its own.
    [[nodiscard]] Sum sum(Indices samples, std::span<const double> scales, ThreadPool& pool) const {
        constexpr Index most_parts = 64;
        const Index count = std::ssize(samples);
        const Cost cost = this->traits().sample_cost * static_cast<double>(count);
        const Cost least_part = 1e6 + 1000 * static_cast<double>(this->traits().rank);
        const Index parts = std::clamp<Index>(static_cast<Index>(cost / least_part), 1, most_parts);
        std::vector<Sum> sums;
        sums.reserve(parts);
        for (Index part = 0; part < parts; ++part) sums.emplace_back(this->samples());
        pool.run(parts, cost, [&](Index part) {
            const Index first = part * count / parts;
            const Index size = (part + 1) * count / parts - first;
            add_terms(sums[part], samples.subspan(first, size), scales.subspan(first, size));
        });
        for (Index part = 1; part < parts; ++part) sums[0].add(sums[part]);
        return std::move(sums[0]);
    }
};

}  // namespace smo
