// The Gram matrix K[i, j] = k(sample i, sample j): all that a solver knows of the data.
//
// Nothing here stores K. Values are asked for in batches, and a value never depends on the batch it
// came in or on the thread that made it. A Gram and its Columns do not change once they are made,
// and may be used from many threads.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <type_traits>
#include <vector>

#include "smo/base/buffer.hpp"
#include "smo/base/thread_pool.hpp"
#include "smo/base/tuning.hpp"
#include "smo/data/matrix.hpp"
#include "smo/simd/dispatch.hpp"

namespace smo {

enum class Precision : std::uint8_t { float32, float64 };

inline constexpr std::array precisions = {Precision::float32, Precision::float64};

template <class T>
inline constexpr Precision precision_of =
    std::is_same_v<T, float> ? Precision::float32 : Precision::float64;

constexpr Index value_bytes(Precision precision) {
    return precision == Precision::float32 ? sizeof(float) : sizeof(double);
}

/// The room that a row of `size` kernel values needs. Columns may write into the excess, and fill
/// it with finite numbers up to the next multiple of simd::padding.
constexpr Index row_stride(Index size) { return round_up(size, 64); }

/// How large a sample's kernel values are, and how inexact: see precision/bounds.hpp.
struct Scale {
    double magnitude = 0;
    double rounding = 0;
};

/// K[:, subset], made ready for computing many rows.
template <class T>
class Columns {
public:
    virtual ~Columns() = default;

    /// out[r][j] = K[samples[r], subset[j]].
    virtual void rows(Indices samples, T* const* out, ThreadPool& pool) const = 0;

    /// The same for some rows of new data, and their scales. A quantised Gram cannot serve rows
    /// that are off its lattice, and returns their positions in `rows`.
    virtual std::vector<Index> query(const Matrix& /*data*/, Indices /*rows*/, T* const* /*out*/,
                                     Scale* /*scales*/, ThreadPool& /*pool*/) const {
        throw std::logic_error("this kernel does not work on rows of features");
    }
};

/// The panels that Columns packed their samples into, for those of a later Gram to take over.
struct PackedPanels {
    Buffer<std::byte> cells;
    Index capacity = 0;  ///< In panels.
    Index width = 0;     ///< The samples in a panel.
    Index panel_bytes = 0;
    std::vector<Index> samples;  ///< Negative throughout a panel that has been wiped.

    /// Overwrites each panel that has a sample for which is_gone(sample) holds.
    template <class IsGone>
    void wipe(const IsGone& is_gone) {
        for (Index first = 0; first < std::ssize(samples); first += width) {
            const auto own =
                std::span(samples).subspan(first, std::min(width, std::ssize(samples) - first));
            if (own.front() < 0 || std::ranges::none_of(own, is_gone)) continue;
            std::ranges::fill(own, -1);
            std::fill_n(&cells[first / width * panel_bytes], panel_bytes, std::byte{0});
        }
    }
};

/// K[subset, :], made ready for many products.
class HeldSubset {
public:
    virtual ~HeldSubset() = default;

    /// As Gram::accumulate, on the subset and in the precision that this was made for.
    virtual void accumulate(Indices moved, std::span<const double> steps, std::span<double> errors,
                            ThreadPool& pool) const = 0;
};

/// A weighted sum of samples, by its non-zeros in no particular order.
struct Hyperplane {
    std::vector<Index> columns;
    std::vector<double> weights;
    double at_origin = 0;  ///< Its product with the point that the Gram takes for the origin.
};

/// A weighted sum of samples that can change.
class Weights {
public:
    virtual ~Weights() = default;

    [[nodiscard]] virtual double dot(Index sample) const = 0;
    [[nodiscard]] virtual double norm() const = 0;
    virtual void add(Index sample, double scale) = 0;
    /// Adds many samples as if in twice the precision, and rounds once.
    virtual void add_exactly(Indices samples, std::span<const double> scales, ThreadPool& pool) = 0;
    /// A hint at samples that will be asked for.
    virtual void expect(Index soon, Index later) const = 0;
};

class Gram {
public:
    /// What solvers plan by.
    struct Traits {
        Cost value_cost = 1;        ///< Of one kernel value in a large batch.
        Cost sample_cost = 0;       ///< If accumulate goes through w: its cost for each sample.
        Index rank = 0;             ///< If it does: the length of w, which bounds the rank of K.
        Index batch = 1;            ///< Rows worth computing together.
        bool shares_loads = false;  ///< Whether rows computed together read the others' data once.
        bool has_float = false;     ///< Whether float32 values exist and mean something.
        bool concurrent = true;     ///< Whether several solvers gain from calling at once.
        bool quantised = false;     ///< Whether values come from integer arithmetic.
        bool saturating = false;    ///< Whether values are the tanh of a sum.
        bool has_rough_sums = false;  ///< Whether it can accumulate_roughly().

        // For values that are computed far from the solver, where few large calls are best.
        Cost call_cost = 0;          ///< Of asking for anything at all.
        Cost handover_cost = 0;      ///< Of bringing one value of a row to the solver.
        Index block_size = 0;        ///< If not 0, blocks come whole, and best with this many rows.
        bool holds_subsets = false;  ///< Whether hold() saves work on a subset that comes again.

        [[nodiscard]] bool has_weights() const { return sample_cost > 0; }
        [[nodiscard]] bool has_whole_blocks() const { return block_size > 0; }
    };

    /// An entry for each sample.
    struct Measures {
        std::vector<double> diagonal;
        std::vector<double> magnitudes;
        std::array<std::vector<double>, precisions.size()> roundings;

        explicit Measures(Index size)
            : diagonal(size), magnitudes(size), roundings{diagonal, diagonal} {}

        std::vector<double>& rounding(Precision precision) {
            return roundings[static_cast<int>(precision)];
        }
    };

    virtual ~Gram() = default;

    [[nodiscard]] Index size() const { return std::ssize(diagonal()); }
    [[nodiscard]] const Traits& traits() const { return traits_; }
    [[nodiscard]] const std::vector<double>& diagonal() const { return measures_.diagonal; }
    [[nodiscard]] const std::vector<double>& magnitudes() const { return measures_.magnitudes; }
    [[nodiscard]] const std::vector<double>& rounding(Precision precision) const {
        return measures_.roundings[static_cast<int>(precision)];
    }
    [[nodiscard]] double greatest_magnitude() const { return greatest_magnitude_; }
    [[nodiscard]] Scale scale(Index sample, Precision precision) const {
        return {magnitudes()[sample], rounding(precision)[sample]};
    }

    template <class T>
    std::unique_ptr<Columns<T>> columns(Indices subset, ThreadPool& pool) const {
        if constexpr (std::is_same_v<T, float>) {
            return float_columns(subset, pool);
        } else {
            return double_columns(subset, pool);
        }
    }

    /// Columns in float64 that may live in `kept`, and pack only the panels that it lacks. Those
    /// that it has must be of a Gram that computes the same values.
    virtual std::unique_ptr<Columns<double>> columns_in(PackedPanels& /*kept*/, Indices subset,
                                                        ThreadPool& pool) const {
        return double_columns(subset, pool);
    }

    /// errors += K[subset, moved] @ steps, with kernel values of at least the given precision. At
    /// most simd::longest_run terms are summed in float32, and all else in float64, unless the
    /// Gram's float32 roundings are too great to prove anything.
    virtual void accumulate(Indices moved, std::span<const double> steps, Indices subset,
                            std::span<double> errors, Precision precision, ThreadPool& pool) const {
        if (precision == Precision::float32) {
            accumulate_by_rows<float>(moved, steps, subset, errors, pool);
        } else {
            accumulate_by_rows<double>(moved, steps, subset, errors, pool);
        }
    }

    /// As accumulate, for about half the price of float32, and widens each error's bound by what
    /// that has cost it. Returns false if the time limit cut it short.
    virtual bool accumulate_roughly(Indices /*moved*/, std::span<const double> /*steps*/,
                                    Indices /*subset*/, std::span<double> /*errors*/,
                                    std::span<double> /*bounds*/, ThreadPool& /*pool*/) const {
        throw std::logic_error("this kernel has no rough sums");
    }

    /// Two Grams of one kernel with equal encodings pack a row alike, and compute a value alike.
    [[nodiscard]] virtual std::vector<double> encoding() const { return {}; }

    /// Only if traits().holds_subsets.
    [[nodiscard]] virtual std::unique_ptr<HeldSubset> hold(Indices /*subset*/,
                                                           Precision /*precision*/) const {
        throw std::logic_error("this kernel holds no subsets");
    }

    /// What a working set of that size costs even if no step is taken: a call for its block, and
    /// one for the other errors to catch up.
    [[nodiscard]] Cost round_cost(Index size) const {
        return 2 * traits_.call_cost + traits_.handover_cost * static_cast<double>(size * size);
    }

    [[nodiscard]] Cost accumulate_cost(Index moved, Index subset) const {
        if (traits_.has_weights()) return traits_.sample_cost * static_cast<double>(moved + subset);
        return traits_.value_cost * static_cast<double>(moved) * static_cast<double>(subset);
    }

    /// sum_k coefficients[k] * sample k, from the linear kernel; nothing from any other.
    [[nodiscard]] virtual Hyperplane hyperplane(Indices /*samples*/,
                                                std::span<const double> /*coefficients*/) const {
        return {};
    }

    /// At zero. Only if traits().has_weights().
    [[nodiscard]] virtual std::unique_ptr<Weights> weights() const {
        throw std::logic_error("this kernel has no weight vector");
    }

protected:
    virtual std::unique_ptr<Columns<double>> double_columns(Indices subset,
                                                            ThreadPool& pool) const = 0;
    virtual std::unique_ptr<Columns<float>> float_columns(Indices /*subset*/,
                                                          ThreadPool& /*pool*/) const {
        throw std::logic_error("this kernel has no float32 values");
    }

    void offer_rough_sums() { traits_.has_rough_sums = traits_.has_float; }

    /// Called once, by the constructor of the implementation.
    void describe(Traits traits, Measures measures) {
        // Solvers square the errors and divide by curvatures, and none of that may overflow.
        constexpr double limit = 1e60;
        std::vector<double>& magnitudes = measures.magnitudes;
        double largest = 0;
        for (Index i = 0; i < std::ssize(magnitudes); ++i) {
            require(magnitudes[i] < limit, "the kernel overflows on row ", i,
                    ": its values are too large; scale the features");
            largest = std::max(largest, magnitudes[i]);
        }
        // A sample at the origin adds no rounding to the errors, but does to the group's sum.
        if (const Index count = std::min<Index>(15, std::ssize(magnitudes)); count > 0) {
            std::vector<double> some(count);
            for (Index k = 0; k < count; ++k)
                some[k] = magnitudes[k * std::ssize(magnitudes) / count];
            std::ranges::sort(some);
            const double least = (some[count / 2] > 0 ? some[count / 2] : largest) / 8;
            for (double& magnitude : magnitudes) magnitude = std::max(magnitude, least);
        }
        traits_ = traits;
        greatest_magnitude_ = largest;
        measures_ = std::move(measures);
    }

private:
    template <class T>
    void accumulate_by_rows(Indices moved, std::span<const double> steps, Indices subset,
                            std::span<double> errors, ThreadPool& pool) const {
        constexpr Index tallest = 192;
        constexpr Index widest = 4096;
        constexpr Index narrowest = 1024;  // Preparing columns has a price that width spreads.
        const Index count = std::ssize(moved);
        const Index size = std::ssize(subset);
        if (count == 0 || size == 0) return;
        // Threads take strips of the subset, and help with each other's rows when those run out.
        const Index threads = traits_.concurrent ? pool.threads() : 1;
        const Index strips =
            std::min(ceil_div(size, narrowest), round_up(ceil_div(size, widest), threads));
        const Index width = row_stride(ceil_div(size, strips));
        const Cost total = traits_.concurrent ? accumulate_cost(count, size) : 0;
        pool.run(ceil_div(size, width), total, [&](Index strip) {
            const Indices some =
                subset.subspan(strip * width, std::min(width, size - strip * width));
            const auto part = columns<T>(some, pool);
            const RowBuffer<T> block(std::min(tallest, count), width + simd::padding);
            for (Index top = 0; top < count; top += tallest) {
                const Index height = std::min(tallest, count - top);
                part->rows(moved.subspan(top, height), block.rows(), pool);
                simd::loops<T>().add_rows(&steps[top], block.rows(), height, &errors[strip * width],
                                          std::ssize(some));
            }
        });
    }

    Traits traits_;
    Measures measures_{0};
    double greatest_magnitude_ = 0;
};

/// Whether a row costs more than the steps that it will serve, so that all are worth keeping.
inline bool has_expensive_rows(const Gram& gram, const Tuning& tuning) {
    return gram.traits().value_cost > tuning.expensive_value && !gram.traits().has_weights();
}

/// The size of a working set, until it has to grow.
inline Index usual_block(const Gram& gram, const Tuning& tuning) {
    return gram.traits().has_whole_blocks() ? gram.traits().block_size : tuning.small_block;
}

}  // namespace smo
