// The loops on quantised values, for any packing in packings.inl.

using Words = Vector<Word>;

template <class Value>
bool quantise(const Lattice& lattice, const Value* __restrict values, Index size,
              Quantised* __restrict quantised) {
    constexpr double rounder = 0x1.8p52;  // Leaves the nearest integer in the low bits of a sum.
    const auto [origin, unit, top, tolerance] = lattice;
    const double per_unit = 1 / unit;
    std::uint64_t misses = 0;
    for (Index f = 0; f < size; ++f) {
        const double value = values[f];
        const double shifted = (value - origin) * per_unit + rounder;
        const double whole = shifted - rounder;
        const double miss = __builtin_fabs(value - (origin + unit * whole));
        const double allowed = tolerance * (__builtin_fabs(value) + __builtin_fabs(origin));
        quantised[f] = static_cast<Quantised>(__builtin_bit_cast(std::uint64_t, shifted));
        misses |= static_cast<std::uint64_t>(!(miss <= allowed)) |
                  static_cast<std::uint64_t>(whole < 0) | static_cast<std::uint64_t>(whole > top);
    }
    return misses == 0;
}

/// The extras are the sum of the squared values, and what flipping the other side takes from a
/// product with this one.
template <class Packing>
void encode(const Quantised* __restrict quantised, Index words, Word* __restrict record) {
    Word square = 0;
    Word total = 0;
    for (Index f = 0; f < words * Packing::values_a_word; ++f) {
        square += quantised[f] * quantised[f];
        total += quantised[f];
    }
    for (Index w = 0; w < words; ++w)
        record[w] = Packing::word_of(quantised + w * Packing::values_a_word);
    record[words] = square;
    record[words + 1] = total * (Packing::flip & 0xffU);
}

template <class T>
void store_converted(T* to, Words sums) {
    using Signed = typename VectorOf<std::int32_t, lanes<T> * sizeof(Word)>::type;
    Signed parts[lanes<Word> / lanes<T>];
    std::memcpy(&parts, &sums, sizeof sums);
    for (const Signed part : parts) {
        store(to, __builtin_convertvector(part, Vector<T>));
        to += lanes<T>;
    }
}

/// The sums between `height` records and `vectors` vectors of a panel.
template <class Packing, Term term, Index height, Index vectors, class T>
void quantised_tile(const Word* records, Index depth, const Word* panel, T* const* out, Index at) {
    const Index words = depth - record_extras;
    const Word* squares = panel + words * panel_width<T>;
    Words sums[height][vectors];
    SMO_UNROLL
    for (Index v = 0; v < vectors; ++v) {
        const Words excess = load(squares + panel_width<T> + v * lanes<Word>);
        SMO_UNROLL
        for (Index r = 0; r < height; ++r) sums[r][v] = excess;
    }
    for (Index w = 0; w < words; ++w) {
        Words columns[vectors];
        SMO_UNROLL
        for (Index v = 0; v < vectors; ++v)
            columns[v] = load(panel + w * panel_width<T> + v * lanes<Word>);
        SMO_UNROLL
        for (Index r = 0; r < height; ++r) {
            const Words row = broadcast(records[r * depth + w]);
            SMO_UNROLL
            for (Index v = 0; v < vectors; ++v)
                sums[r][v] = Packing::add_product(sums[r][v], columns[v], row);
        }
    }
    SMO_UNROLL
    for (Index r = 0; r < height; ++r) {
        T* to = out[r] + at;
        const Word square = records[r * depth + words];
        SMO_UNROLL
        for (Index v = 0; v < vectors; ++v) {
            const Words sum = sums[r][v];
            store_converted(to + v * lanes<Word>,
                            term == Term::product
                                ? sum
                                : load(squares + v * lanes<Word>) + square - (sum + sum));
        }
    }
}

template <class Packing, Term term, class T>
void quantised_sums_of(const Word* records, Index count, const Tile<T, Word>& tile) {
    constexpr Index vectors = std::min(tile_vectors, panel_width<T> / lanes<Word>);
    constexpr Index height = Packing::tile_rows;
    const Index depth = tile.depth;
    for (Index j = 0; j < tile.panel_count * panel_width<T>; j += vectors * lanes<Word>) {
        const Index inside = j % panel_width<T>;
        const Word* panel = tile.panels + (j - inside) * depth + inside;
        const Index at = tile.first + j;
        Index r = 0;
        for (; r + height <= count; r += height) {
            quantised_tile<Packing, term, height, vectors>(records + r * depth, depth, panel,
                                                           tile.out + r, at);
        }
        for (; r + 2 <= count; r += 2)
            quantised_tile<Packing, term, 2, vectors>(records + r * depth, depth, panel,
                                                      tile.out + r, at);
        if (r < count)
            quantised_tile<Packing, term, 1, vectors>(records + r * depth, depth, panel,
                                                      tile.out + r, at);
    }
}

template <class Packing, class T>
void quantised_sums(Term term, const Word* records, Index count, const Tile<T, Word>& tile) {
    if (term == Term::product) {
        quantised_sums_of<Packing, Term::product>(records, count, tile);
    } else {
        quantised_sums_of<Packing, Term::squared_difference>(records, count, tile);
    }
}

template <class Packing>
inline constexpr QuantisedLoops quantised_table = {
    .values_a_word = Packing::values_a_word,
    .top = Packing::top,
    .word_cost = Packing::word_cost,
    .flip = Packing::flip,
    .quantise_floats = quantise<float>,
    .quantise_doubles = quantise<double>,
    .encode = encode<Packing>,
    .tiles = {{pack_words<float>, quantised_sums<Packing, float>},
              {pack_words<double>, quantised_sums<Packing, double>}},
};

// clang-format off
#if SMO_PACKING > 1
#include "smo/simd/shorts.inl"
#endif
#include "smo/simd/packings.inl"
// clang-format on
