// Integer arithmetic for data on a lattice: pixels, small counts and yes-or-no features.
//
// If every value is origin + unit * q for a whole q from 0 to 255, products and distances are
// sums of whole numbers, which are exact and several times faster. The ordinary Gram stays at hand
// for new rows that are off the lattice, and for float64 if the data is on it only to float32's
// accuracy.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "smo/kernel/quantised_samples.hpp"

namespace smo {

class LatticeGram final : public Gram {
public:
    /// A faster form of `plain`, the Gram of `kernel` on `data`, or else `plain` itself. The
    /// lattice is guessed from the rows in `some`.
    static std::unique_ptr<Gram> if_faster(std::unique_ptr<Gram> plain, const Matrix& data,
                                           Indices some, const Kernel& kernel, ThreadPool& pool) {
        const auto is_faster = [&](const simd::QuantisedLoops& loops) {
            const Cost cost = QuantisedSamples::sum_cost(data.columns(), loops) + outer_cost;
            return least_gain * cost < plain->traits().value_cost;
        };
        const auto packings = simd::instruction_set().packings;
        if (kernel.kind == Kernel::Kind::linear || !KernelPlan::sums_squares(kernel) ||
            data.rows() < least_rows || data.columns() > most_columns ||
            std::ranges::none_of(packings, is_faster)) {
            return plain;
        }
        const std::optional<simd::Lattice> guess = guess_lattice(data, some, kernel);
        if (!guess) return plain;
        const KernelPlan plan = KernelPlan::of_quantised(kernel, guess->unit);
        for (const simd::QuantisedLoops& loops : packings) {
            simd::Lattice lattice = *guess;
            lattice.top = static_cast<double>(loops.top);
            if (guess->top > lattice.top || !is_faster(loops) || !plan.has_float()) continue;
            QuantisedSamples samples(data, index_range(0, data.rows()), plan, lattice, loops, pool);
            if (std::ranges::any_of(samples.lengths(), [](double v) { return std::isnan(v); }))
                continue;
            return std::make_unique<LatticeGram>(std::move(plain), std::move(samples),
                                                 lattice.tolerance == exact_tolerance);
        }
        return plain;
    }

    LatticeGram(std::unique_ptr<Gram> plain, QuantisedSamples samples, bool exact)
        : plain_(std::move(plain)), quantised_(std::move(samples)), exact_(exact) {
        Traits traits = quantised_.traits();
        traits.roundoffs = std::max(traits.roundoffs, plain_->traits().roundoffs);
        traits.has_float &= plain_->traits().has_float;
        std::vector<double> magnitudes = plain_->magnitudes();
        for (Index i = 0; i < plain_->size(); ++i)
            magnitudes[i] = std::max(magnitudes[i], quantised_.magnitudes()[i]);
        describe(traits, plain_->diagonal(), std::move(magnitudes));
    }

    void accumulate(Indices moved, std::span<const double> steps, Indices subset,
                    std::span<double> errors, Precision precision,
                    ThreadPool& pool) const override {
        const Gram* gram = exact_ || precision == Precision::float32 ? &quantised_ : plain_.get();
        gram->accumulate(moved, steps, subset, errors, precision, pool);
    }

protected:
    std::unique_ptr<Columns<float>> float_columns(Indices subset, ThreadPool& pool) const override {
        return std::make_unique<Either<float>>(*this, subset, pool);
    }
    std::unique_ptr<Columns<double>> double_columns(Indices subset,
                                                    ThreadPool& pool) const override {
        if (!exact_) return plain_->columns<double>(subset, pool);
        return std::make_unique<Either<double>>(*this, subset, pool);
    }

private:
    static constexpr double least_gain = 1.25;
    static constexpr Index least_rows = 256;      // Fewer are done before the search has paid.
    static constexpr Index most_columns = 33000;  // 255^2 times this fits in 31 bits.
    // The value, the unit and their product have each been rounded once.
    static constexpr double exact_tolerance = 3 * unit_roundoff(Precision::float64);
    static constexpr double rough_tolerance = 3 * unit_roundoff(Precision::float32);

    /// The coarsest lattice that holds the rows' values, with the greatest q among them.
    static std::optional<simd::Lattice> guess_lattice(const Matrix& data, Indices rows,
                                                      const Kernel& kernel) {
        constexpr Index most_values = 256;
        constexpr Index enough_entries = 1 << 14;
        std::vector<double> values;
        const auto note = [&](double value) {
            if (std::ssize(values) > most_values) return;
            const auto place = std::ranges::lower_bound(values, value);
            if (place == values.end() || *place != value) values.insert(place, value);
        };
        Index entries = 0;
        for (Index k = 0; k < std::ssize(rows) && entries < enough_entries; ++k) {
            const Index before = entries;
            data.for_each_entry(rows[k], [&](Index /*column*/, double value) {
                if (value == 0) return;
                note(value);
                ++entries;
            });
            if (entries - before < data.columns() || !kernel.ignores_origin()) note(0);
            if (std::ssize(values) > most_values) return std::nullopt;
        }
        if (values.size() < 2 || (values.front() != 0 && !kernel.ignores_origin()))
            return std::nullopt;
        double spacing = infinity;
        for (Index k = 1; k < std::ssize(values); ++k)
            spacing = std::min(spacing, values[k] - values[k - 1]);
        const double range = values.back() - values.front();
        const double top = std::round(range / spacing);
        // Far from zero, the rounding of the values is no longer small beside their differences.
        if (top >= most_values || std::abs(values.front()) > range) return std::nullopt;
        for (const double tolerance : {exact_tolerance, rough_tolerance}) {
            const simd::Lattice lattice{values.front(), range / top, top, tolerance};
            std::vector<simd::Quantised> quantised(values.size());
            if (simd::instruction_set().packings.front().quantise_doubles(
                    lattice, values.data(), std::ssize(values), quantised.data())) {
                return lattice;
            }
        }
        return std::nullopt;
    }

    /// Levels for every row that has them. The plain columns are prepared if some row needs them.
    template <class T>
    class Either final : public Columns<T> {
    public:
        Either(const LatticeGram& gram, Indices subset, ThreadPool& pool)
            : gram_(gram),
              subset_(subset.begin(), subset.end()),
              quantised_(gram.quantised_.columns<T>(subset, pool)) {}

        void rows(Indices samples, T* const* out, ThreadPool& pool) const override {
            quantised_->rows(samples, out, pool);
        }

        void query(const Matrix& data, Indices rows, T* const* out, double* magnitudes,
                   ThreadPool& pool) const override {
            quantised_->query(data, rows, out, magnitudes, pool);
            std::vector<Index> strays = index_range(0, std::ssize(rows));
            std::erase_if(strays, [&](Index r) { return !std::isnan(magnitudes[r]); });
            if (strays.empty()) return;
            std::vector<double> found(strays.size());
            plain().query(data, gather(rows, strays),
                          gather(std::span(out, rows.size()), strays).data(), found.data(), pool);
            for (Index s = 0; s < std::ssize(strays); ++s) magnitudes[strays[s]] = found[s];
        }

    private:
        const Columns<T>& plain() const {
            const std::scoped_lock lock(preparing_);
            if (!plain_) {
                ThreadPool alone(1);  // The others may be waiting for the lock.
                plain_ = gram_.plain_->columns<T>(subset_, alone);
            }
            return *plain_;
        }

        const LatticeGram& gram_;
        std::vector<Index> subset_;
        std::unique_ptr<Columns<T>> quantised_;
        mutable std::mutex preparing_;
        mutable std::unique_ptr<Columns<T>> plain_;
    };

    std::unique_ptr<Gram> plain_;
    TileGram<QuantisedSamples> quantised_;
    bool exact_;
};

}  // namespace smo
