// Wide dense samples under the RBF kernel, rounded to 16 bits and packed for meeting other rows.
//
// Products of such rows take half the time of float32's. Sums of the values come with a bound
// (precision/short_bound.hpp), which settles the rows that are not near a boundary.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>
#include <utility>
#include <vector>

#include "smo/kernel/tile_gram.hpp"
#include "smo/precision/short_bound.hpp"

namespace smo {

class ShortPanels {
public:
    /// Whether they are far cheaper than float32, when each value also goes into `outputs` sums.
    static bool pay(Index features, Index outputs, const Tuning& tuning) {
        const simd::ShortLoops* loops = simd::instruction_set().shorts;
        if (loops == nullptr || !tuning.allows(ShortCut::short_products)) return false;
        const auto width = static_cast<double>(features);
        const Cost rest = outer_cost + static_cast<double>(outputs);
        return tuning.least_quantised_gain * (loops->word_cost * width / 2 + 2 * rest) <
               width + rest;
    }

    /// Of some rows of `data`. If the values will go into one sum, its `coefficients` make the
    /// bound several times tighter.
    ShortPanels(const Matrix& data, Indices samples, double gamma, std::vector<double> centre,
                std::span<const double> coefficients, ThreadPool& pool)
        : centre_(std::move(centre)),
          formula_{simd::Term::product, simd::Outer::exp2, 2 * gamma * std::numbers::log2e},
          bound_(gamma, data.columns()),
          has_one_sum_(!coefficients.empty()),
          size_(std::ssize(samples)),
          panels_(panel_count_ * width_ * depth_),
          masses_(panel_count_ * width_, 0.0F),
          closenesses_(panel_count_ * width_, 0.0F),
          scales_(size_) {
        // For each panel, its part of w and then of what w lost.
        std::vector<double> weights(has_one_sum_ ? panel_count_ * 2 * features_ : 0);
        const Cost each = static_cast<double>(width_ * features_) * 200;
        pool.run_ranges(panel_count_, each, [&](Index begin, Index end) {
            for (Index p = begin; p < end; ++p)
                pack(data, samples, p, coefficients,
                     has_one_sum_ ? &weights[p * 2 * features_] : nullptr);
        });
        for (Index j = 0; j < size_; ++j)
            bound_.add_term(scales_[j], has_one_sum_ ? coefficients[j] : 0);
        if (weights.empty()) return;
        for (Index p = 1; p < panel_count_; ++p)
            wide_.add_scaled(1, &weights[p * 2 * features_], nullptr, weights.data(),
                             2 * features_);
        bound_.set_weights({wide_.squared_distance(weights.data(), nullptr, features_),
                            wide_.squared_distance(&weights[features_], nullptr, features_)});
    }

    /// Rows that meet the panels together.
    static constexpr Index tallest = 48;

    [[nodiscard]] Cost row_cost() const { return static_cast<double>(stride() * depth_); }
    /// The room that a row of values needs.
    [[nodiscard]] Index stride() const { return row_stride(size_) + simd::padding; }
    [[nodiscard]] const ShortBound& bound() const { return bound_; }
    /// What a sample's term adds to a load, for each unit of its excess.
    [[nodiscard]] double load_weight(Index sample, double coefficient) const {
        return std::abs(coefficient) * scales_[sample].total();
    }

    /// out[r][j] = k(row rows[r] of data, sample j), roughly. A row that is not finite gets a scale
    /// that proves nothing.
    void query(const Matrix& data, Indices rows, float* const* out, ShortScale* scales) const {
        const Index count = std::ssize(rows);
        Buffer<simd::Word> records(count * depth_);
        std::vector<double> row(round_up(features_, simd::slice));
        std::vector<float> row_masses(count);
        for (Index r = 0; r < count; ++r) {
            read(data, rows[r], row);
            const simd::ShortRow found = loops_.encode(row.data(), features_, &records[r * depth_]);
            scales[r] = bound_.scale(found, has_one_sum_);
            row_masses[r] = mass_of(found);
        }
        // A few panels at a time, so that their sums are still in the first-level cache.
        const Index step = ceil_div(4096, count * width_);
        for (Index p = 0; p < panel_count_; p += step) {
            const Index panels = std::min(step, panel_count_ - p);
            const Index first = p * width_;
            loops_.sums(records.data(), count,
                        {&panels_[first * depth_], panels, depth_, out, first});
            for (Index r = 0; r < count; ++r) {
                simd::loops<float>().apply_outer(formula_, out[r] + first, panels * width_,
                                                 row_masses[r], &masses_[first]);
            }
        }
    }

    /// No excess is greater, in a row whose bound is finite.
    [[nodiscard]] float greatest_excess() const { return 1.25F + bound_.least_excess(); }

    /// Turns a row of values into their excesses, whose weighted sum is its load.
    void to_excesses(float* __restrict values, const ShortScale& scale) const {
        const float* __restrict closenesses = closenesses_.data();
        const float least = bound_.least_excess();
        const float own = scale.closeness;
        for (Index j = 0; j < size_; ++j)
            values[j] = std::abs(values[j] - own * closenesses[j]) + least;
    }

private:
    static float mass_of(simd::ShortRow row) { return static_cast<float>(-row.length / 2); }

    void read(const Matrix& data, Index number, std::vector<double>& row) const {
        double* to = row.data();
        const double* centre = centre_.data();
        std::fill(std::ranges::transform(centre_, to, std::negate{}).out, to + row.size(), 0.0);
        data.for_each_entry(number,
                            [to, centre](Index f, double value) { to[f] = value - centre[f]; });
    }

    void pack(const Matrix& data, Indices samples, Index panel,
              std::span<const double> coefficients, double* weights) {
        const Index first = panel * width_;
        const Index count = std::min(width_, size_ - first);
        const RowBuffer<simd::Word> records(count, depth_);
        std::vector<double> row(round_up(features_, simd::slice));
        std::vector<double> lost;
        for (Index j = first; j < first + count; ++j) {
            read(data, samples[j], row);
            lost = row;
            const simd::ShortRow found = loops_.encode(lost.data(), features_, records[j - first]);
            scales_[j] = bound_.scale(found, has_one_sum_);
            masses_[j] = mass_of(found);
            closenesses_[j] = scales_[j].closeness;
            if (weights == nullptr) continue;
            const double share = coefficients[j] * closenesses_[j];
            wide_.add_scaled(share, row.data(), nullptr, weights, features_);
            wide_.add_scaled(share, lost.data(), nullptr, weights + features_, features_);
        }
        loops_.pack(records.rows(), count, depth_, &panels_[first * depth_]);
    }

    const simd::ShortLoops& loops_ = *simd::instruction_set().shorts;
    const simd::Loops<double>& wide_ = simd::loops<double>();
    std::vector<double> centre_;
    simd::Formula formula_;
    ShortBound bound_;
    bool has_one_sum_;
    Index size_;
    Index features_ = std::ssize(centre_);
    Index depth_ = ceil_div(features_, 2) + 1;
    Index width_ = simd::loops<float>().panel_width;
    Index panel_count_ = ceil_div(size_, width_);
    Buffer<simd::Word> panels_;
    Buffer<float> masses_;
    Buffer<float> closenesses_;
    std::vector<ShortScale> scales_;
};

}  // namespace smo
