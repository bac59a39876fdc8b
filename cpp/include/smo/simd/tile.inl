// Panels, and the register tile that sums terms between rows and a panel.

/// lanes<T> features of a row, less the centre. The subtraction is in double, before any rounding.
template <class T, class Source>
Vector<T> load_centred(const Source* row, const double* centre) {
    using Part = typename VectorOf<T, lanes<double> * sizeof(T)>::type;
    constexpr Index parts = lanes<T> / lanes<double>;
    Part part[parts];
    SMO_UNROLL
    for (Index p = 0; p < parts; ++p) {
        const Index at = p * lanes<double>;
        part[p] = __builtin_convertvector(load_widened(row + at) - load(centre + at), Part);
    }
    Vector<T> whole;
    std::memcpy(&whole, &part, sizeof whole);
    return whole;
}

template <class T, class Source>
void centre_row(const Source* row, Index size, const double* centre, T* out) {
    Index f = 0;
    for (; f + lanes<T> <= size; f += lanes<T>)
        store(out + f, load_centred<T>(row + f, centre + f));
    for (; f < size; ++f) out[f] = static_cast<T>(row[f] - centre[f]);
}

/// Transposes a square of vectors by repeated perfect shuffles.
template <class T>
[[gnu::always_inline]] inline void transpose(Vector<T> (&square)[lanes<T>]) {
    constexpr Index half = lanes<T> / 2;
    constexpr std::make_index_sequence<lanes<T>> each_lane;
    SMO_UNROLL
    for (Index stage = 1; stage < lanes<T>; stage *= 2) {
        Vector<T> mixed[lanes<T>];
        SMO_UNROLL
        for (Index k = 0; k < half; ++k) {
            mixed[2 * k] = interleave<0>(square[k], square[k + half], each_lane);
            mixed[2 * k + 1] = interleave<half>(square[k], square[k + half], each_lane);
        }
        SMO_UNROLL
        for (Index k = 0; k < lanes<T>; ++k) square[k] = mixed[k];
    }
}

/// Fills a panel with reader.single(sample, feature), or with reader.vector(...) from there on.
template <Index width, class T, class Reader>
void pack_with(const Reader& reader, Index count, Index depth, T* panel) {
    constexpr Index side = lanes<T>;
    const Index in_squares = depth < side ? 0 : count / side * side;
    for (Index j = 0; j < in_squares; j += side) {
        for (Index next = 0; next < depth; next += side) {
            const Index f = std::min(next, depth - side);  // The last square overlaps.
            Vector<T> square[side];
            SMO_UNROLL
            for (Index k = 0; k < side; ++k) square[k] = reader.vector(j + k, f);
            transpose<T>(square);
            SMO_UNROLL
            for (Index k = 0; k < side; ++k) store(panel + (f + k) * width + j, square[k]);
        }
    }
    for (Index f = 0; f < depth && in_squares < width; ++f) {
        T* feature = panel + f * width;
        for (Index j = in_squares; j < count; ++j) feature[j] = reader.single(j, f);
        std::fill(feature + count, feature + width, T{0});
    }
}

template <class T, class Source>
struct CentredReader {
    const Source* const* rows;
    const double* centre;

    [[nodiscard]] Vector<T> vector(Index j, Index f) const {
        return load_centred<T>(rows[j] + f, centre + f);
    }
    [[nodiscard]] T single(Index j, Index f) const {
        return static_cast<T>(rows[j][f] - centre[f]);
    }
};

template <class T, class Source>
void pack(const Source* const* rows, Index count, Index depth, const double* centre, T* panel) {
    pack_with<panel_width<T>>(CentredReader<T, Source>{rows, centre}, count, depth, panel);
}

struct RecordReader {
    const Word* const* records;

    [[nodiscard]] Vector<Word> vector(Index j, Index w) const { return load(records[j] + w); }
    [[nodiscard]] Word single(Index j, Index w) const { return records[j][w]; }
};

template <class T>
void pack_words(const Word* const* records, Index count, Index depth, Word* panel) {
    pack_with<panel_width<T>>(RecordReader{records}, count, depth, panel);
}

/// The sums over features [begin, end) between `height` rows and one tile's width of a panel.
/// With `prefetch`, the next slice is prefetched meanwhile. The bounds on rounding rely on the
/// order of the additions, through sum_depth.
template <Term term, Index height, class T, bool prefetch = false>
void sum_tile(const T* rows, Index depth, const T* panel, Index begin, Index end, T* const* out,
              Index at) {
    Vector<T> sums[height][tile_vectors] = {};
    for (Index f = begin; f < end; ++f) {
        Vector<T> columns[tile_vectors];
        SMO_UNROLL
        for (Index v = 0; v < tile_vectors; ++v) {
            const T* at_hand = panel + f * panel_width<T> + v * lanes<T>;
            columns[v] = load(at_hand);
            if (prefetch && v * sizeof(Vector<T>) % 64 == 0)
                __builtin_prefetch(at_hand + slice * panel_width<T>, 0, 2);
        }
        SMO_UNROLL
        for (Index r = 0; r < height; ++r) {
            const Vector<T> x = broadcast(rows[r * depth + f]);
            SMO_UNROLL
            for (Index v = 0; v < tile_vectors; ++v) {
                sums[r][v] = add_term<term, T>(sums[r][v], x, columns[v]);
            }
        }
    }
    SMO_UNROLL
    for (Index r = 0; r < height; ++r) {
        T* to = out[r] + at;
        SMO_UNROLL
        for (Index v = 0; v < tile_vectors; ++v) {
            if (begin > 0) sums[r][v] += load(to + v * lanes<T>);
            store(to + v * lanes<T>, sums[r][v]);
        }
    }
}

template <Term term, class T>
void dense_sums_of(const T* rows, Index count, const Tile<T>& tile) {
    const Index depth = tile.depth;
    for (Index j = 0; j < tile.panel_count * panel_width<T>; j += tile_vectors * lanes<T>) {
        const Index inside = j % panel_width<T>;
        const T* panel = tile.panels + (j - inside) * depth + inside;
        const Index at = tile.first + j;
        for (Index begin = 0; begin < depth; begin += slice) {
            const Index end = std::min(depth, begin + slice);
            Index r = 0;
            if (depth >= slice && count >= tile_rows) {
                sum_tile<term, tile_rows, T, true>(rows, depth, panel, begin, end, tile.out, at);
                r = tile_rows;
            }
            for (; r + tile_rows <= count; r += tile_rows) {
                sum_tile<term, tile_rows>(rows + r * depth, depth, panel, begin, end, tile.out + r,
                                          at);
            }
            for (; r + 2 <= count; r += 2) {
                sum_tile<term, 2>(rows + r * depth, depth, panel, begin, end, tile.out + r, at);
            }
            if (r < count)
                sum_tile<term, 1>(rows + r * depth, depth, panel, begin, end, tile.out + r, at);
        }
    }
}

template <Term term, class T>
void sparse_sums_of(const SparseVector<T>* rows, Index count, const Tile<T>& tile) {
    constexpr Index vectors = panel_width<T> / lanes<T>;
    for (Index p = 0; p < tile.panel_count; ++p) {
        const T* panel = tile.panels + p * tile.depth * panel_width<T>;
        for (Index r = 0; r < count; ++r) {
            const SparseVector<T> row = rows[r];
            Vector<T> sums[vectors] = {};
            for (Index k = 0; k < row.size; ++k) {
                const Vector<T> x = broadcast(row.values[k]);
                const T* feature = panel + row.indices[k] * panel_width<T>;
                SMO_UNROLL
                for (Index v = 0; v < vectors; ++v) {
                    sums[v] = add_overlap<term, T>(sums[v], x, load(feature + v * lanes<T>));
                }
            }
            T* to = tile.out[r] + tile.first + p * panel_width<T>;
            SMO_UNROLL
            for (Index v = 0; v < vectors; ++v) store(to + v * lanes<T>, sums[v]);
        }
    }
}

template <class T>
void dense_sums(Term term, const T* rows, Index count, const Tile<T>& tile) {
    with_term(term, [&](auto chosen) { dense_sums_of<chosen.value>(rows, count, tile); });
}

template <class T>
void sparse_sums(Term term, const SparseVector<T>* rows, Index count, const Tile<T>& tile) {
    with_term(term, [&](auto chosen) { sparse_sums_of<chosen.value>(rows, count, tile); });
}
