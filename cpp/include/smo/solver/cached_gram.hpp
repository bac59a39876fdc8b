// A Gram that keeps the rows of one problem, where they cost far more to compute than to read.
//
// Each row is computed once, over all of the problem's samples. Working sets gather their blocks
// from the kept rows and accumulate adds them up, in every round, fold and step of C. If the
// problem turns out to need more rows than planned, everything goes to the plain Gram from then on.
//
// Unlike other Grams this one is for a single solver at a time.
#pragma once

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "smo/solver/row_cache.hpp"

namespace smo {

class CachedGram final : public Gram {
public:
    /// Whether so many samples are too many for one block, and the rows that they are likely to
    /// use still fit.
    static bool suits(const Gram& plain, Index samples, Index plan_bytes) {
        // Rows that share no loads are sparse and wide. Those are nearly orthogonal, and most of
        // them become support vectors.
        const Index likely = std::max(likely_rows, samples / (plain.traits().batch > 1 ? 8 : 2));
        return plain.traits().has_expensive_rows() && samples > small_block &&
               planned_rows(samples, plan_bytes, best_precision(plain)) >= likely;
    }

    /// Subsets must lie within `samples`. Results depend on `plan_bytes`, and only the time on the
    /// memory's own budget.
    CachedGram(const Gram& plain, std::vector<Index> samples, Index plan_bytes, CacheMemory& memory)
        : plain_(plain),
          samples_(std::move(samples)),
          plan_bytes_(plan_bytes),
          memory_(memory),
          position_(plain.size(), foreign) {
        for (Index k = 0; k < std::ssize(samples_); ++k) position_[samples_[k]] = k;
        Traits traits = plain.traits();
        traits.batch = traits.batch > 1 ? long_batch : short_batch;
        describe(traits, plain.diagonal(), plain.magnitudes());
        start_keeping(best_precision(plain));
    }

    [[nodiscard]] bool keeps_rows() const override { return kept_.rows_left >= 0; }

    void accumulate(Indices moved, std::span<const double> steps, Indices subset,
                    std::span<double> errors, Precision precision,
                    ThreadPool& pool) const override {
        // A few errors are not worth new rows.
        const bool is_few = 8 * subset.size() < samples_.size();
        const auto is_usable = [&](Index i) {
            return position_[i] != foreign && (!is_few || kept_.used[position_[i]] != 0);
        };
        if (!keeps_rows() || precision != kept_.precision ||
            !std::ranges::all_of(moved, is_usable)) {
            plain_.accumulate(moved, steps, subset, errors, precision, pool);
            return;
        }
        std::vector<double> totals(samples_.size());
        if (precision == Precision::float32) {
            cache<float>(pool).add_to(totals, use(moved), steps);
        } else {
            cache<double>(pool).add_to(totals, use(moved), steps);
        }
        for (Index j = 0; j < std::ssize(subset); ++j) errors[j] += totals[position_[subset[j]]];
    }

protected:
    std::unique_ptr<Columns<float>> float_columns(Indices subset, ThreadPool& pool) const override {
        return choose_columns<float>(subset, pool);
    }
    std::unique_ptr<Columns<double>> double_columns(Indices subset,
                                                    ThreadPool& pool) const override {
        return choose_columns<double>(subset, pool);
    }

private:
    static constexpr Index foreign = -1;
    /// Whole rows meet panels that come from memory, and so many rows hide that. Where rows share
    /// nothing, a few at a time still keep the threads busy.
    static constexpr Index long_batch = 18;
    static constexpr Index short_batch = 8;

    template <class T>
    class Gathered final : public Columns<T> {
    public:
        Gathered(const CachedGram& gram, Indices subset)
            : gram_(gram), places_(gather(gram.position_, subset)) {
            places_.resize(round_up(std::ssize(subset), simd::padding));
        }

        void rows(Indices samples, T* const* out, ThreadPool& pool) const override {
            constexpr Cost gather_cost = 50;
            const Cost each = gather_cost * static_cast<double>(places_.size());
            const auto copy = [&](Index first, std::span<const T*> whole) {
                pool.run_ranges(std::ssize(whole), each, [&](Index begin, Index end) {
                    for (Index r = begin; r < end; ++r) {
                        std::ranges::transform(places_, out[first + r],
                                               [row = whole[r]](Index j) { return row[j]; });
                    }
                });
            };
            gram_.cache<T>(pool).for_each_batch(gather(gram_.position_, samples), copy);
        }

    private:
        const CachedGram& gram_;
        std::vector<Index> places_;
    };

    static Precision best_precision(const Gram& gram) {
        return gram.traits().has_float ? Precision::float32 : Precision::float64;
    }

    static Index planned_rows(Index samples, Index plan_bytes, Precision precision) {
        const Index bytes = precision == Precision::float32 ? sizeof(float) : sizeof(double);
        return plan_bytes / (RowCache<float>::stride_for(samples) * bytes);
    }

    void start_keeping(Precision precision) const {
        kept_ = {precision, std::vector<char>(samples_.size()),
                 planned_rows(std::ssize(samples_), plan_bytes_, precision)};
    }

    /// The kept rows follow the precision of the working sets.
    template <class T>
    std::unique_ptr<Columns<T>> choose_columns(Indices subset, ThreadPool& pool) const {
        if (!keeps_rows()) return plain_.columns<T>(subset, pool);
        if (kept_.precision != precision_of<T>) start_keeping(precision_of<T>);
        return std::make_unique<Gathered<T>>(*this, subset);
    }

    template <class T>
    RowCache<T>& cache(ThreadPool& pool) const {
        return memory_.rows_of<T>(plain_, samples_, pool);
    }

    /// The positions of samples that have moved. Only their rows count against the plan: which
    /// others a working set asks for depends on what its own cache holds, and so on the threads.
    std::vector<Index> use(Indices samples) const {
        std::vector<Index> positions = gather(position_, samples);
        for (const Index k : positions) kept_.rows_left -= 1 - std::exchange(kept_.used[k], 1);
        return positions;
    }

    const Gram& plain_;
    std::vector<Index> samples_;
    Index plan_bytes_;
    CacheMemory& memory_;
    std::vector<Index> position_;  // By sample.
    mutable struct {
        Precision precision;
        std::vector<char> used;  // By position.
        Index rows_left;
    } kept_;
};

}  // namespace smo
