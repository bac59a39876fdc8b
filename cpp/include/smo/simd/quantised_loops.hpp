// The hot loops for samples whose features are small whole numbers, or *levels*.
//
// Several levels share a 32-bit word, and one instruction multiplies and adds all of them. The sums
// are exact. A sample's *record* is its words and then `record_extras` more that the sums need; a
// panel holds records as it otherwise holds features.
#pragma once

#include <cstdint>
#include <span>
#include <tuple>

#include "smo/simd/loops.hpp"

namespace smo::simd {

using Word = std::uint32_t;
using Level = std::uint8_t;

inline constexpr Index record_extras = 2;

/// The values origin + unit * level, for levels 0 to `top`.
struct Lattice {
    double origin = 0;
    double unit = 1;
    double top = 1;
    double tolerance = 0;  ///< A value may miss its point by this share of |value| + |origin|.
};

template <class T>
struct WordTile {
    /// Writes records[0..count) as a panel for values of type T; the unused samples become 0.
    void (*pack)(const Word* const* records, Index count, Index depth, Word* panel);
    /// Products or squared distances, in levels, between `count` flipped records and the panels.
    void (*sums)(Term, const Word* records, Index count, const Tile<T, Word>& tile);
};

/// For one way of packing levels into words.
struct WordLoops {
    Index levels_a_word;
    Index top;         ///< The greatest level.
    double word_cost;  ///< In multiply-adds.
    Word flip;         ///< A record that meets a panel has these bits of each word inverted.

    /// Writes the levels of `size` values. Returns whether all of them are on the lattice.
    bool (*levels_of_floats)(const Lattice&, const float* values, Index size, Level* levels);
    bool (*levels_of_doubles)(const Lattice&, const double* values, Index size, Level* levels);
    /// The record of words * levels_a_word levels.
    void (*encode)(const Level* levels, Index words, Word* record);

    std::tuple<WordTile<float>, WordTile<double>> tiles;
};

}  // namespace smo::simd
