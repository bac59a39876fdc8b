// The hot loops for quantised samples, whose features are small whole numbers.
//
// Several quantised values share a 32-bit word, and one instruction multiplies and adds all of
// them. The sums are exact. A sample's *record* is its words and then `record_extras` more that the
// sums need; a panel holds records as it otherwise holds features.
#pragma once

#include <cstdint>
#include <span>
#include <tuple>

#include "smo/simd/loops.hpp"

namespace smo::simd {

using Word = std::uint32_t;
using Quantised = std::uint8_t;

inline constexpr Index record_extras = 2;

/// The values origin + unit * q, for whole q from 0 to `top`.
struct Lattice {
    double origin = 0;
    double unit = 1;
    double top = 1;
    double tolerance = 0;  ///< A value may miss its point by this share of |value| + |origin|.

    bool operator==(const Lattice&) const = default;
};

template <class T>
struct QuantisedTile {
    /// Writes records[0..count) as a panel for values of type T; the unused samples become 0.
    void (*pack)(const Word* const* records, Index count, Index depth, Word* panel);
    /// Products or squared distances between `count` flipped records and the panels.
    void (*sums)(Term, const Word* records, Index count, const Tile<T, Word>& tile);
};

/// For one way of packing quantised values into words.
struct QuantisedLoops {
    Index values_a_word;
    Index top;         ///< The greatest quantised value.
    double word_cost;  ///< In multiply-adds.
    Word flip;         ///< A record that meets a panel has these bits of each word inverted.

    /// Quantises `size` values. Returns whether all of them are on the lattice.
    bool (*quantise_floats)(const Lattice&, const float* values, Index size, Quantised* quantised);
    bool (*quantise_doubles)(const Lattice&, const double* values, Index size,
                             Quantised* quantised);
    /// The record of words * values_a_word values.
    void (*encode)(const Quantised* quantised, Index words, Word* record);

    std::tuple<QuantisedTile<float>, QuantisedTile<double>> tiles;
};

/// The squared lengths of a row and of what rounding it lost.
struct ShortRow {
    double length;
    double loss;
};

/// For any dense row, rounded to signed 16-bit numbers in a unit of its own. Its record is the
/// numbers, two to a word, and then the unit as a float. Each slice of a product is exact.
struct ShortLoops {
    double word_cost;  ///< In multiply-adds.

    /// `values` must have zeros after its end, up to a multiple of `slice`. It is left with what
    /// the rounding lost.
    ShortRow (*encode)(double* values, Index size, Word* record);
    /// Writes records[0..count) as a panel; the unused samples become 0.
    void (*pack)(const Word* const* records, Index count, Index depth, Word* panel);
    /// The products between `count` records and the panels.
    void (*sums)(const Word* records, Index count, const Tile<float, Word>& tile);
};

}  // namespace smo::simd
