// The loops on rows of signed 16-bit numbers, for a packing in packings.inl that has them.

inline ShortRow encode_shorts(double* __restrict values, Index size, Word* record) {
    constexpr double rounder = 0x1.8p52;  // Leaves the nearest integer in the low bits of a sum.
    // Rounding may lengthen a slice a little, and its square must stay below 2^31.
    constexpr double greatest_norm = 46300;
    constexpr double greatest_entry = 32760;
    double length = 0;
    double unit = 0x1p-100;
    Doubles largest = {};
    for (Index first = 0; first < size; first += slice) {
        const double squares = squared_distance(values + first, nullptr, slice);
        length += squares;
        unit = std::max(unit, __builtin_sqrt(squares) / greatest_norm);
        for (Index f = first; f < first + slice; f += lanes<double>)
            largest = greater(greater(load(values + f), -load(values + f)), largest);
    }
    const auto narrow_unit =
        static_cast<float>(std::max(unit, fold<Fold::greatest, double>(largest) / greatest_entry));
    unit = narrow_unit;
    const double per_unit = 1 / unit;
    const Index words = (size + 1) / 2;
    double loss = 0;
    for (Index first = 0; first < size; first += slice) {
        std::uint16_t shorts[slice];
        for (Index f = 0; f < slice; ++f) {
            const double shifted = values[first + f] * per_unit + rounder;
            shorts[f] = static_cast<std::uint16_t>(__builtin_bit_cast(std::uint64_t, shifted));
            values[first + f] -= unit * (shifted - rounder);
        }
        loss += squared_distance(values + first, nullptr, slice);
        std::memcpy(record + first / 2, shorts,
                    std::min(slice / 2, words - first / 2) * sizeof(Word));
    }
    record[words] = __builtin_bit_cast(Word, narrow_unit);
    return {length, loss};
}

/// Words [begin, end) between `height` records and one tile's width of a panel. The last slice
/// also multiplies by both rows' units.
template <class Packing, Index height, bool prefetch = false>
void short_tile(const Word* records, Index depth, const Word* panel, Index begin, Index end,
                float* const* out, Index at) {
    using Signed = Vector<std::int32_t>;
    constexpr Index width = panel_width<float>;
    Words sums[height][tile_vectors] = {};
    for (Index w = begin; w < end; ++w) {
        Words columns[tile_vectors];
        SMO_UNROLL
        for (Index v = 0; v < tile_vectors; ++v) {
            const Word* at_hand = panel + w * width + v * lanes<Word>;
            columns[v] = load(at_hand);
            if (prefetch && v * sizeof(Words) % 64 == 0)
                __builtin_prefetch(at_hand + slice / 2 * width, 0, 2);
        }
        SMO_UNROLL
        for (Index r = 0; r < height; ++r) {
            const Words row = broadcast(records[r * depth + w]);
            SMO_UNROLL
            for (Index v = 0; v < tile_vectors; ++v)
                sums[r][v] = Packing::add_shorts(sums[r][v], columns[v], row);
        }
    }
    SMO_UNROLL
    for (Index r = 0; r < height; ++r) {
        SMO_UNROLL
        for (Index v = 0; v < tile_vectors; ++v) {
            float* to = out[r] + at + v * lanes<float>;
            Floats sum = __builtin_convertvector(__builtin_bit_cast(Signed, sums[r][v]), Floats);
            if (begin > 0) sum += load(to);
            if (end == depth - 1) {
                sum *= __builtin_bit_cast(Floats, load(panel + end * width + v * lanes<Word>));
                sum *= __builtin_bit_cast(float, records[r * depth + end]);
            }
            store(to, sum);
        }
    }
}

template <class Packing>
void short_sums(const Word* records, Index count, const Tile<float, Word>& tile) {
    constexpr Index width = panel_width<float>;
    constexpr Index height = Packing::tile_rows;
    const Index depth = tile.depth;
    for (Index j = 0; j < tile.panel_count * width; j += tile_vectors * lanes<Word>) {
        const Word* panel = tile.panels + j / width * width * depth + j % width;
        const Index at = tile.first + j;
        for (Index begin = 0; begin < depth - 1; begin += slice / 2) {
            const Index end = std::min(depth - 1, begin + slice / 2);
            Index r = count >= height ? height : 0;
            if (r > 0)
                short_tile<Packing, height, true>(records, depth, panel, begin, end, tile.out, at);
            for (; r + height <= count; r += height) {
                short_tile<Packing, height>(records + r * depth, depth, panel, begin, end,
                                            tile.out + r, at);
            }
            for (; r < count; ++r)
                short_tile<Packing, 1>(records + r * depth, depth, panel, begin, end, tile.out + r,
                                       at);
        }
    }
}

template <class Packing>
inline constexpr ShortLoops short_table = {.word_cost = Packing::word_cost,
                                           .encode = encode_shorts,
                                           .pack = pack_words<float>,
                                           .sums = short_sums<Packing>};
