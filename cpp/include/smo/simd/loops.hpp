// The hot loops as the rest of the engine sees them: a table of functions for one instruction set.
//
// Every built-in kernel has the form
//
//     k(x, y) = outer(factor * (sum_f term(x_f, y_f) + mass(x) + mass(y)) + offset)
//
// The sums come from a register tile that meets a few rows with a *panel*: `panel_width` samples
// stored feature by feature, so that one vector holds one feature of many samples. Each value is
// summed in feature order whatever else shares its tile, so batching never changes a result.
#pragma once

#include <algorithm>
#include <cstdint>

#include "smo/base/index.hpp"

namespace smo::simd {

/// Arrays given to the loops marked "padded" have a length that is a multiple of this.
inline constexpr Index padding = 16;

/// The most terms that outer_and_total sums in float32 before it widens them.
inline constexpr Index longest_run = 8;
/// weigh does so after this many in each lane, and then folds up to sixteen lanes in four steps.
inline constexpr Index longest_weighed_run = 16;
inline constexpr Index weigh_roundoffs = longest_weighed_run + 4;
/// A dense sum adds this many features at a time, and then the slices. A slice of a panel stays in
/// the first-level cache while the rows pass by.
inline constexpr Index slice = 128;

/// The most additions that a term goes through in dense_sums, and in dot or squared_distance.
constexpr Index sum_depth(Index features) {
    return features <= slice ? features : slice + features / slice;
}
/// The same for the term of one feature. The later it comes in its slice, the fewer.
constexpr Index sum_depth(Index features, Index feature) {
    const Index before = feature % slice;
    const Index size = std::min(slice, features - (feature - before));
    return std::min(size, size - before + 1) + (features <= slice ? 0 : features / slice);
}
constexpr Index dot_depth(Index features) { return features < 16 ? features : features / 8 + 16; }

enum class Term : std::uint8_t {
    product,              ///< x y
    squared_difference,   ///< (x - y)^2
    absolute_difference,  ///< |x - y|
    chi_squared,          ///< (x - y)^2 / (x + y)
    minimum,              ///< min(x, y)
};

enum class Outer : std::uint8_t { identity, power, tanh, exp2 };

struct Formula {
    Term term = Term::product;
    Outer outer = Outer::identity;
    double factor = 1;
    double offset = 0;
    int degree = 1;
};

/// The non-zeros of one row, or of one feature across samples.
template <class T>
struct SparseVector {
    const std::int32_t* indices;
    const T* values;
    Index size;
};

/// Consecutive panels, and where their sums go: out[row][first], out[row][first + 1], ...
template <class T, class Cell = T>
struct Tile {
    const Cell* panels;
    Index panel_count;
    Index depth;  ///< Features in a panel.
    T* const* out;
    Index first;
};

/// Errors, with masks that are 0 where a variable can move that way and infinite where it cannot.
template <class T>
struct MaskedErrors {
    T* errors;
    const T* rise_mask;  ///< 0 or +infinity
    const T* fall_mask;  ///< 0 or -infinity
};

/// The smallest error that can rise and the largest that can fall; infinite if there is none.
struct Extremes {
    double low = infinity;
    double high = -infinity;
    Index low_at = 0;
    Index high_at = 0;

    [[nodiscard]] double gap() const { return high - low; }
};

/// The lowest rising and the highest falling error in each of `padding` interleaved parts.
template <class T>
struct Leaders {
    T low[padding];
    T low_at[padding];
    T high[padding];
    T high_at[padding];
};

/// The arrays of a problem's variables.
struct Boxes {
    const double* error;
    const double* coefficient;
    const double* lower;
    const double* upper;
};

/// Passes over variables [begin, end).
struct Filters {
    /// Without their places.
    Extremes (*extremes)(const Boxes&, Index begin, Index end);
    /// Lists the variables that can rise with an error of at most `low`, or (and) can fall with one
    /// of at least `high`. Returns their number; `out` needs room for `padding` more.
    Index (*either)(const Boxes&, Index begin, Index end, double low, double high, Index* out);
    Index (*both)(const Boxes&, Index begin, Index end, double low, double high, Index* out);
};

template <class T>
struct Loops {
    Index panel_width;

    /// Writes rows[0..count), less `centre`, as a panel; the unused samples become 0.
    void (*pack_floats)(const float* const* rows, Index count, Index depth, const double* centre,
                        T* panel);
    void (*pack_doubles)(const double* const* rows, Index count, Index depth, const double* centre,
                         T* panel);

    /// out = row - centre.
    void (*centre_floats)(const float* row, Index size, const double* centre, T* out);
    void (*centre_doubles)(const double* row, Index size, const double* centre, T* out);

    /// The sums of terms between `count` rows of tile.depth features each and the panels.
    void (*dense_sums)(Term, const T* rows, Index count, const Tile<T>& tile);
    /// The same for sparse rows, less term(x, 0) and term(0, y), which belong to the masses.
    void (*sparse_sums)(Term, const SparseVector<T>* rows, Index count, const Tile<T>& tile);

    /// Turns a row of sums into kernel values, in place, for whole panels.
    void (*apply_outer)(const Formula&, T* sums, Index size, T row_mass, const T* masses);
    /// totals[j] += sum_r steps[r] * k(r, j), from `count` rows of sums for one panel.
    void (*outer_and_total)(const Formula&, const T* sums, Index count, const T* row_masses,
                            const T* masses, const T* steps, double* totals);

    /// errors += step * (raised - lowered) over [begin, end), and the new extremes there. Padded.
    Extremes (*update_errors)(const MaskedErrors<T>&, const T* raised, const T* lowered, T step,
                              Index begin, Index end);
    /// The variable in [begin, end) to lower for the greatest gain against one with error `low`
    /// and kernel row `row`. Curvatures are at least `least_curvature`. Padded.
    Index (*best_partner)(const MaskedErrors<T>&, const T* row, const T* diagonal, Index raised,
                          T least_curvature, Index begin, Index end);
    /// Among the variables in [begin, end) whose `barred` is 0 and not infinity. Padded.
    Leaders<T> (*leaders)(const MaskedErrors<T>&, const T* barred, Index begin, Index end);

    /// out[r][c] = rows[r][begin..end) . weights[c][begin..end), where weights[c] starts at
    /// weights + c * stride and out[r] at out + r * outputs. Rows and weights are read in whole
    /// vectors, up to `stride`, which is at least `padding`.
    void (*weigh)(const T* const* rows, Index count, const T* weights, Index stride, Index outputs,
                  Index begin, Index end, double* out);

    /// y += sum_r scales[r] * rows[r], in double and in that order.
    void (*add_rows)(const double* scales, const T* const* rows, Index count, double* y,
                     Index size);
    /// y += scale * (x - centre), and (x - centre) . y, in double. `centre` may be null.
    void (*add_scaled)(double scale, const T* x, const double* centre, double* y, Index size);
    double (*dot)(const T* x, const double* centre, const double* y, Index size);
    /// |x - centre|^2, in double.
    double (*squared_distance)(const T* x, const double* centre, Index size);
    /// The same with a weight for each entry.
    double (*weighted_squares)(const T* x, const double* centre, const double* weights, Index size);
};

}  // namespace smo::simd
