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
        /// Every difference, product and sum hands on what it rounded away.
        void add_exactly(Indices samples, std::span<const double> scales,
                         ThreadPool& pool) override {
            constexpr Cost exact_cost = 8;  // In plain passes.
            const auto parts = in_parts(
                samples_, samples, scales, exact_cost, pool,
                [&](Indices some, std::span<const double> own) {
                    std::vector<Exact> sums(values_.size());
                    for (Index k = 0; k < std::ssize(some); ++k) {
                        samples_.for_each_entry(some[k], [&](Index f, double value) {
                            const Exact centred = exact_sum(value, -samples_.origin(f));
                            const Exact term = exact_product(own[k], centred.value);
                            add_to(sums[f], {term.value, term.error + own[k] * centred.error});
                        });
                    }
                    return sums;
                });
            for (Index f = 0; f < std::ssize(values_); ++f) {
                Exact total = {values_[f], 0};
                for (const auto& part : parts) add_to(total, (*part)[f]);
                values_[f] = total.value + total.error;
            }
        }
        void expect(Index soon, Index later) const override { samples_.expect(soon, later); }

        void add(const Sum& other) {
            simd::loops<double>().add_scaled(1, other.values_.data(), nullptr, values_.data(),
                                             std::ssize(values_));
        }

        [[nodiscard]] const std::vector<double>& values() const { return values_; }

    private:
        static void add_to(Exact& total, Exact term) {
            const Exact sum = exact_sum(total.value, term.value);
            total = {sum.value, total.error + (sum.error + term.error)};
        }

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

    /// The results of sum_of(some terms' samples, their scales), which costs so many `passes` over
    /// them. Threads take parts, whose number ignores the threads, so that the rounding does too.
    /// Each is long enough to pay for a weight vector of its own.
    template <class SumOf>
    static auto in_parts(const Samples& all, Indices samples, std::span<const double> scales,
                         Cost passes, ThreadPool& pool, const SumOf& sum_of) {
        constexpr Index most_parts = 64;
        const Index count = std::ssize(samples);
        const Cost cost = all.read_cost() * static_cast<double>(count);
        const Cost least_part = 1e6 + 1000 * static_cast<double>(all.features());
        const Index parts = std::clamp<Index>(static_cast<Index>(cost / least_part), 1, most_parts);
        using Part = decltype(sum_of(samples, scales));
        std::vector<std::unique_ptr<Part>> sums(parts);
        pool.run(parts, passes * cost, [&](Index part) {
            const Index first = part * count / parts;
            const Index size = (part + 1) * count / parts - first;
            sums[part] = std::make_unique<Part>(
                sum_of(samples.subspan(first, size), scales.subspan(first, size)));
        });
        return sums;
    }

    [[nodiscard]] Sum sum(Indices samples, std::span<const double> scales, ThreadPool& pool) const {
        auto parts = in_parts(this->samples(), samples, scales, 1, pool,
                              [&](Indices some, std::span<const double> own) {
                                  Sum part(this->samples());
                                  add_terms(part, some, own);
                                  return part;
                              });
        for (Index part = 1; part < std::ssize(parts); ++part) parts[0]->add(*parts[part]);
        return std::move(*parts[0]);
    }
};

}  // namespace smo
