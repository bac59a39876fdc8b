// The Gram matrix of a built-in kernel, computed tile by tile. `Samples` is DenseSamples,
// SparseSamples or QuantisedSamples.
//
// Columns keep their panels. Accumulate packs one panel at a time, passes all the moved rows over
// it while it is in the processor's cache and keeps only totals, so its memory is that of the moved
// rows and never that of a block of K.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "smo/dual/gram.hpp"
#include "smo/kernel/kernel_plan.hpp"

namespace smo {

/// Of turning a sum into a kernel value.
inline constexpr Cost outer_cost = 12;

/// For samples whose panels hold every feature, which leaves nothing for a second pass.
struct NoRemainder {
    NoRemainder(const auto& /*samples*/, Indices /*subset*/) {}
    void add(const auto& /*from*/, Index /*row*/, auto* /*sums*/) const {}
};

template <class Samples>
class TileGram : public Gram {
public:
    explicit TileGram(Samples samples) : samples_(std::move(samples)) {
        const KernelPlan& plan = samples_.plan();
        const std::vector<double>& lengths = samples_.lengths();
        Measures measures(std::ssize(lengths));
        std::ranges::transform(lengths, measures.diagonal.begin(),
                               [&](double length) { return plan.diagonal(length); });
        const Precision first = plan.has_float() ? Precision::float32 : Precision::float64;
        const ValueBound bound(plan.arithmetic(), first);
        const ValueBound wide_bound(plan.arithmetic(), Precision::float64);
        for (Index i = 0; i < std::ssize(lengths); ++i) {
            const Scale scale = bound.scale(lengths[i], samples_.sum_depth(i));
            measures.magnitudes[i] = scale.magnitude;
            measures.rounding(first)[i] = scale.rounding;
            measures.rounding(Precision::float64)[i] =
                wide_bound.rounding(lengths[i], samples_.sum_depth(i));
        }
        Traits traits{.value_cost = samples_.sum_cost() + outer_cost,
                      .batch = samples_.batch(),
                      .shares_loads = samples_.batch() > 1,
                      .has_float = plan.has_float() && suits_float32(measures),
                      .quantised = std::is_same_v<Cell<float>, simd::Word>,
                      .saturating = plan.formula().outer == simd::Outer::tanh};
        if constexpr (requires { samples_.features(); }) {
            if (plan.kernel().kind == Kernel::Kind::linear) {  // See LinearGram.
                traits.sample_cost = samples_.read_cost();
                traits.rank = samples_.features();
            }
        }
        describe(traits, std::move(measures));
    }

    void accumulate(Indices moved, std::span<const double> steps, Indices subset,
                    std::span<double> errors, Precision precision,
                    ThreadPool& pool) const override {
        if (samples_.has_remainder()) {
            Gram::accumulate(moved, steps, subset, errors, precision, pool);
            return;
        }
        const Index most = std::max(least_rows_a_pass, values_a_pass / (samples_.depth() + 1));
        std::vector<Index> order = index_range(0, std::ssize(moved));
        samples_.arrange(order, moved);
        for (Index first = 0; first < std::ssize(moved); first += most) {
            const Indices some =
                Indices(order).subspan(first, std::min(most, std::ssize(moved) - first));
            if (precision == Precision::float32) {
                stream<float>(gather(moved, some), gather(steps, some), subset, errors, pool);
            } else {
                stream<double>(gather(moved, some), gather(steps, some), subset, errors, pool);
            }
        }
    }

    std::unique_ptr<Columns<double>> columns_in(PackedPanels& kept, Indices subset,
                                                ThreadPool& pool) const override {
        // The features of sparse rows are numbered anew for each Gram.
        return std::make_unique<Panels<double>>(*this, subset, pool,
                                                traits().shares_loads ? &kept : nullptr);
    }

    [[nodiscard]] std::vector<double> encoding() const override {
        std::vector<double> all = samples_.encoding();
        const simd::Formula& formula = samples_.plan().formula();
        all.push_back(static_cast<double>(formula.term));
        all.push_back(formula.factor);
        all.push_back(traits().quantised ? 1 : 0);
        return all;
    }

protected:
    [[nodiscard]] const Samples& samples() const { return samples_; }

    std::unique_ptr<Columns<float>> float_columns(Indices subset, ThreadPool& pool) const override {
        return std::make_unique<Panels<float>>(*this, subset, pool);
    }
    std::unique_ptr<Columns<double>> double_columns(Indices subset,
                                                    ThreadPool& pool) const override {
        return std::make_unique<Panels<double>>(*this, subset, pool);
    }

private:
    /// The sums of this many rows and one panel stay in the first-level cache.
    static constexpr Index rows_at_once = 48;
    /// Bounds the moved rows held at once, while keeping the cost of packing small beside theirs.
    static constexpr Index values_a_pass = Index{1} << 19U;
    static constexpr Index least_rows_a_pass = 192;

    template <class T>
    class Panels;
    template <class T>
    using Cell = typename Samples::template Cell<T>;

    template <class T>
    static T mass_of(const Samples& samples, Index i) {
        return static_cast<T>(samples.plan().mass(samples.lengths()[i]));
    }

    template <class T>
    [[nodiscard]] Buffer<T> masses_of(Indices subset) const {
        Buffer<T> masses(row_stride(std::ssize(subset)), T{0});
        for (Index j = 0; j < std::ssize(subset); ++j) masses[j] = mass_of<T>(samples_, subset[j]);
        return masses;
    }

    static Indices panel_of(Indices subset, Index panel, Index width) {
        return subset.subspan(panel * width, std::min(width, std::ssize(subset) - panel * width));
    }

    template <class T>
    void stream(Indices moved, std::span<const double> steps, Indices subset,
                std::span<double> errors, ThreadPool& pool) const {
        const simd::Loops<T>& loops = simd::loops<T>();
        const Index width = loops.panel_width;
        const Index count = std::ssize(moved);
        const auto batch = samples_.template load<T>(moved);
        const Buffer<T> row_masses = masses_of<T>(moved);
        const std::vector<T> narrow_steps(steps.begin(), steps.end());
        const Cost each = static_cast<double>(width) *
                          (samples_.read_cost() + static_cast<double>(count) * traits().value_cost);
        pool.run_ranges(ceil_div(std::ssize(subset), width), each, [&](Index begin, Index end) {
            Buffer<Cell<T>> panel(samples_.depth() * width);
            Buffer<T> masses(width, T{0});
            Buffer<double> totals(width);
            const RowBuffer<T> sums(rows_at_once, width);
            const simd::Tile<T, Cell<T>> tile{panel.data(), 1, samples_.depth(), sums.rows(), 0};
            for (Index p = begin; p < end; ++p) {
                const Indices part = panel_of(subset, p, width);
                samples_.template pack<T>(part, panel.data());
                for (Index j = 0; j < std::ssize(part); ++j)
                    masses[j] = mass_of<T>(samples_, part[j]);
                std::fill_n(totals.data(), width, 0.0);
                for (Index r = 0; r < count; r += rows_at_once) {
                    const Index height = std::min(rows_at_once, count - r);
                    samples_.template sums<T>(batch, r, height, tile);
                    loops.outer_and_total(samples_.plan().formula(), sums[0], height,
                                          &row_masses[r], masses.data(), &narrow_steps[r],
                                          totals.data());
                }
                for (Index j = 0; j < std::ssize(part); ++j) errors[p * width + j] += totals[j];
            }
        });
    }

    Samples samples_;
};

template <class Samples>
template <class T>
class TileGram<Samples>::Panels final : public Columns<T> {
public:
    Panels(const TileGram& gram, Indices subset, ThreadPool& pool, PackedPanels* kept = nullptr)
        : gram_(gram),
          size_(std::ssize(subset)),
          panel_count_(ceil_div(size_, width_)),
          panel_size_(gram.samples_.depth() * width_),
          own_(kept != nullptr ? 0 : panel_count_ * panel_size_),
          panels_(kept != nullptr ? room_in(*kept) : own_.data()),
          masses_(gram.masses_of<T>(subset)),
          remainder_(gram.samples_, subset) {
        const Cost each = static_cast<double>(width_) * gram.samples_.read_cost();
        pool.run_ranges(panel_count_, each, [&](Index begin, Index end) {
            for (Index p = begin; p < end; ++p) {
                const Indices part = panel_of(subset, p, width_);
                const bool is_kept = kept != nullptr && p * width_ < std::ssize(kept->samples) &&
                                     std::ranges::equal(part, panel_of(kept->samples, p, width_));
                if (!is_kept) gram.samples_.template pack<T>(part, panels_ + p * panel_size_);
            }
        });
        if (kept != nullptr) kept->samples.assign(subset.begin(), subset.end());
    }

    void rows(Indices samples, T* const* out, ThreadPool& pool) const override {
        evaluate(gram_.samples_, samples, out, pool);
    }

    std::vector<Index> query(const Matrix& data, Indices rows, T* const* out, Scale* scales,
                             ThreadPool& pool) const override {
        const Samples queries(data, rows, gram_.samples_, pool);
        const ValueBound bound(queries.plan().arithmetic(), precision_of<T>);
        for (Index r = 0; r < std::ssize(rows); ++r)
            scales[r] = bound.scale(queries.lengths()[r], queries.sum_depth(r));
        std::vector<Index> unserved = queries.unserved();
        if (unserved.size() < rows.size())
            evaluate(queries, index_range(0, std::ssize(rows)), out, pool);
        return unserved;
    }

private:
    /// About this many sums become kernel values at a time, while still in the first-level cache.
    static constexpr Index values_at_once = 6144;

    Cell<T>* room_in(PackedPanels& kept) const {
        const Index bytes = panel_size_ * Index{sizeof(Cell<T>)};
        if (kept.panel_bytes != bytes || kept.capacity < panel_count_ ||
            std::ssize(kept.samples) > size_) {
            kept = {};  // First, so that both never exist at once.
            const Index capacity = panel_count_ + panel_count_ / 8 + 1;
            kept = {Buffer<std::byte>(capacity * bytes), capacity, width_, bytes, {}};
        }
        return reinterpret_cast<Cell<T>*>(kept.cells.data());
    }

    void evaluate(const Samples& from, Indices rows, T* const* out, ThreadPool& pool) const {
        const Index count = std::ssize(rows);
        const Cost row_cost = gram_.traits().value_cost * static_cast<double>(size_);
        // Threads share out the rows if there are many or a remainder spans all the panels, and
        // otherwise the panels, so that each reads only its own part of them.
        const Index height =
            from.has_remainder() ? std::clamp<Index>(count / 4, 4, rows_at_once) : rows_at_once;
        const bool split_panels = !from.has_remainder() && count < 4 * height;
        pool.run_ranges(
            ceil_div(count, height), split_panels ? 0 : row_cost * height,
            [&](Index begin, Index end) {
                for (Index first = begin * height; first < end * height; first += height) {
                    const Indices part = rows.subspan(first, std::min(height, count - first));
                    const auto batch = from.template load<T>(part);
                    const auto fill_panels = [&](Index first_panel, Index last_panel) {
                        fill(from, part, batch, out + first, first_panel, last_panel);
                    };
                    if (split_panels) {
                        const auto values = static_cast<double>(std::ssize(part) * width_);
                        pool.run_ranges(panel_count_, gram_.traits().value_cost * values,
                                        fill_panels);
                    } else {
                        fill_panels(0, panel_count_);
                    }
                }
            });
    }

    void fill(const Samples& from, Indices rows, const typename Samples::template Batch<T>& batch,
              T* const* out, Index begin, Index end) const {
        const KernelPlan& plan = from.plan();
        const Index count = std::ssize(rows);
        const Index step = from.has_remainder() ? end : ceil_div(values_at_once, count * width_);
        T row_masses[rows_at_once];
        for (Index r = 0; r < count; ++r) {
            row_masses[r] = mass_of<T>(from, rows[r]);
        }
        for (Index p = begin; p < end; p += step) {
            const Index panels = std::min(step, end - p);
            const Index first = p * width_;
            from.template sums<T>(batch, 0, count,
                                  {panels_ + p * panel_size_, panels, from.depth(), out, first});
            for (Index r = 0; r < count; ++r) {
                if (from.has_remainder()) remainder_.add(from, rows[r], out[r]);
                simd::loops<T>().apply_outer(plan.formula(), out[r] + first, panels * width_,
                                             row_masses[r], &masses_[first]);
            }
        }
    }

    const TileGram& gram_;
    Index width_ = simd::loops<T>().panel_width;
    Index size_;
    Index panel_count_;
    Index panel_size_;
    Buffer<Cell<T>> own_;
    Cell<T>* panels_;
    Buffer<T> masses_;
    typename Samples::template Remainder<T> remainder_;
};

}  // namespace smo
