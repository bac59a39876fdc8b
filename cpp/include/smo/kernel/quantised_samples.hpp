// Rows on a lattice as the tile needs them: each is a record of whole numbers, packed into words.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "smo/kernel/lattice_reader.hpp"
#include "smo/kernel/tile_gram.hpp"

namespace smo {

/// Writes a row's whole numbers, and returns whether they stand for it. Each thread takes a copy.
using RowReader = std::function<bool(Index row, simd::Quantised* out)>;

/// Takes any row to bytes, whose differences count `unit` each.
struct Rounding {
    double unit;
    RowReader round;
};

/// The records of the first rows of some data, for later samples of the same rows to take over.
struct KeptRecords {
    simd::Lattice lattice = {};
    const simd::QuantisedLoops* loops = nullptr;
    Index depth = 0;
    Index count = 0;
    Index capacity = 0;
    std::shared_ptr<Buffer<simd::Word>> words = {};

    /// Keeps those that it has only if they are of this kind, and makes room for so many rows.
    void prepare(const simd::Lattice& wanted, const simd::QuantisedLoops& by, Index words_each,
                 Index rows) {
        if (wanted != lattice || &by != loops || words_each != depth || rows < count)
            *this = {wanted, &by, words_each};
        if (words && rows <= capacity) return;
        capacity = rows + rows / 4;
        auto larger = std::make_shared<Buffer<simd::Word>>(capacity * depth);
        if (words) std::copy_n(words->data(), count * depth, larger->data());
        words = std::move(larger);
    }

    void wipe(Index row) const {
        if (row >= 0 && row < count) std::fill_n(words->data() + row * depth, depth, simd::Word{0});
    }
};

class QuantisedSamples {
public:
    static constexpr Index most_columns = 33000;  // 255^2 times this fits in 31 bits.

    template <class T>
    using Cell = simd::Word;
    template <class T>
    using Batch = Buffer<simd::Word>;
    template <class T>
    using Remainder = NoRemainder;

    QuantisedSamples(const Matrix& source, const Kernel& kernel, const simd::Lattice& lattice,
                     const simd::QuantisedLoops& loops, const Tuning& tuning, ThreadPool& pool,
                     KeptRecords* kept = nullptr)
        : QuantisedSamples(source, index_range(0, source.rows()), lattice, loops, pool,
                           LatticeReader(source, lattice, loops), kept) {
        plan_ = KernelPlan::quantised(kernel, std::ranges::max(lengths_), lattice, source.columns(),
                                      tuning);
    }

    /// The rounded rows, as data of their own.
    QuantisedSamples(const Matrix& source, const Kernel& kernel, const Rounding& rounding,
                     const simd::QuantisedLoops& loops, const Tuning& tuning, ThreadPool& pool)
        : QuantisedSamples(source, index_range(0, source.rows()), {.unit = rounding.unit}, loops,
                           pool, rounding.round) {
        plan_ = KernelPlan::quantised(kernel, std::ranges::max(lengths_), lattice_,
                                      source.columns(), tuning);
    }

    /// Rows of new data, prepared like `model`.
    QuantisedSamples(const Matrix& source, Indices rows, const QuantisedSamples& model,
                     ThreadPool& pool)
        : QuantisedSamples(source, rows, model.lattice_, *model.loops_, pool,
                           LatticeReader(source, model.lattice_, *model.loops_)) {
        plan_ = model.plan_;
    }

    static Cost sum_cost(Index columns, const simd::QuantisedLoops& loops) {
        constexpr Cost finishing_cost = 2;
        return loops.word_cost * static_cast<double>(ceil_div(columns, loops.values_a_word)) +
               finishing_cost;
    }

    [[nodiscard]] const simd::Lattice& lattice() const { return lattice_; }
    [[nodiscard]] std::vector<double> encoding() const {
        return {lattice_.origin, lattice_.unit, lattice_.tolerance,
                static_cast<double>(loops_->values_a_word)};
    }
    [[nodiscard]] const KernelPlan& plan() const { return plan_; }
    [[nodiscard]] const std::vector<double>& lengths() const { return lengths_; }
    [[nodiscard]] Index depth() const { return words_ + simd::record_extras; }
    [[nodiscard]] double sum_depth(Index /*sample*/) const { return plan_.arithmetic().sum_depth; }
    /// The rows that are off the lattice, whose records mean nothing.
    [[nodiscard]] std::vector<Index> unserved() const {
        std::vector<Index> strays;
        for (Index r = 0; r < std::ssize(fits_); ++r) {
            if (fits_[r] == 0) strays.push_back(r);
        }
        return strays;
    }
    [[nodiscard]] static bool has_remainder() { return false; }
    [[nodiscard]] Cost sum_cost() const {
        return sum_cost(words_ * loops_->values_a_word, *loops_);
    }
    [[nodiscard]] Cost read_cost() const { return 400 + 15 * static_cast<double>(depth()); }
    [[nodiscard]] Index batch() const { return depth() < 24 ? 1 : 6; }
    static void arrange(std::vector<Index>& /*order*/, Indices /*samples*/) {}

    template <class T>
    void pack(Indices samples, simd::Word* panel) const {
        std::array<const simd::Word*, row_stride(1)> starts;
        std::ranges::transform(samples, starts.begin(),
                               [&](Index i) { return &records_[i * depth()]; });
        tile_loops<T>().pack(starts.data(), std::ssize(samples), depth(), panel);
    }

    template <class T>
    [[nodiscard]] Batch<T> load(Indices samples) const {
        Batch<T> batch(std::ssize(samples) * depth());
        simd::Word* to = batch.data();
        for (const Index i : samples) {
            const simd::Word* record = &records_[i * depth()];
            to = std::transform(record, record + words_, to,
                                [flip = loops_->flip](simd::Word word) { return word ^ flip; });
            to = std::copy_n(record + words_, simd::record_extras, to);
        }
        return batch;
    }

    template <class T>
    void sums(const Batch<T>& batch, Index first, Index count,
              const simd::Tile<T, simd::Word>& tile) const {
        tile_loops<T>().sums(plan_.formula().term, &batch[first * depth()], count, tile);
    }

private:
    /// Some rows of `source`, renumbered from 0.
    QuantisedSamples(const Matrix& source, Indices rows, const simd::Lattice& lattice,
                     const simd::QuantisedLoops& loops, ThreadPool& pool, const RowReader& reader,
                     KeptRecords* kept = nullptr)
        : lattice_(lattice),
          loops_(&loops),
          words_(ceil_div(source.columns(), loops.values_a_word)),
          lengths_(rows.size()),
          fits_(rows.size(), 1) {
        if (kept != nullptr) kept->prepare(lattice, loops, depth(), std::ssize(rows));
        storage_ = kept != nullptr
                       ? kept->words
                       : std::make_shared<Buffer<simd::Word>>(std::ssize(rows) * depth());
        records_ = storage_->data();
        const Index known = kept != nullptr ? kept->count : 0;
        pool.run_ranges(std::ssize(rows) - known, 3000 + 40 * source.mean_stored(),
                        [&](Index begin, Index end) {
                            RowReader read = reader;
                            std::vector<simd::Quantised> row(words_ * loops.values_a_word);
                            for (Index r = known + begin; r < known + end; ++r) {
                                fits_[r] = read(rows[r], row.data()) ? 1 : 0;
                                loops.encode(row.data(), words_, &records_[r * depth()]);
                            }
                        });
        for (Index r = 0; r < std::ssize(rows); ++r)
            lengths_[r] = lattice.unit * lattice.unit * records_[r * depth() + words_];
        if (kept != nullptr) kept->count = std::ssize(rows);
        if (kept != nullptr && !unserved().empty()) *kept = {};
    }

    template <class T>
    [[nodiscard]] const simd::QuantisedTile<T>& tile_loops() const {
        return std::get<simd::QuantisedTile<T>>(loops_->tiles);
    }

    KernelPlan plan_;
    simd::Lattice lattice_;
    const simd::QuantisedLoops* loops_;
    Index words_;
    std::shared_ptr<Buffer<simd::Word>> storage_;
    simd::Word* records_ = nullptr;
    std::vector<double> lengths_;
    std::vector<char> fits_;
};

}  // namespace smo
