// The ways in which x86 processors multiply small whole numbers. Each inclusion defines one, named
// by SMO_PACKING, since each needs other features.

#if SMO_PACKING == 16

/// Two values of 16 bits.
struct Halves {
    static constexpr Index values_a_word = 2;
    static constexpr Index top = 255;
    static constexpr double word_cost = 1.2;
    static constexpr Word flip = 0;
    static constexpr Index tile_rows = 4;  // The products need registers of their own.

    static Word word_of(const Quantised* quantised) {
        return quantised[0] | Word{quantised[1]} << 16U;
    }
    static Words add_product(Words sum, Words column, Words row) {
#if SMO_VECTOR_BYTES == 64
        return sum + Words(_mm512_madd_epi16(__m512i(column), __m512i(row)));
#else
        return sum + Words(_mm256_madd_epi16(__m256i(column), __m256i(row)));
#endif
    }
    static Words add_shorts(Words sum, Words column, Words row) {
        return add_product(sum, column, row);
    }
};

inline constexpr QuantisedLoops packing = quantised_table<Halves>;
inline constexpr ShortLoops shorts = short_table<Halves>;

#elif SMO_PACKING == 8

/// Four values of 8 bits. The instruction takes one side as signed, so that side loses 128.
struct Bytes {
    static constexpr Index values_a_word = 4;
    static constexpr Index top = 255;
    static constexpr double word_cost = 1;
    static constexpr Word flip = 0x80808080;
    static constexpr Index tile_rows = 6;

    static Word word_of(const Quantised* quantised) {
        Word word;
        std::memcpy(&word, quantised, sizeof word);
        return word;
    }
    static Words add_product(Words sum, Words column, Words row) {
        // GCC 12 copies the sum to another register and back around the intrinsic.
        // NOLINTBEGIN(portability-no-assembler)
#if SMO_VECTOR_BYTES == 64
        asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(column), "v"(row));
#else
        asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(column), "x"(row));
#endif
        return sum;
    }
    static Words add_shorts(Words sum, Words column, Words row) {
#if SMO_VECTOR_BYTES == 64
        asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(column), "v"(row));
#else
        asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum) : "x"(column), "x"(row));
#endif
        // NOLINTEND(portability-no-assembler)
        return sum;
    }
};

inline constexpr QuantisedLoops packing = quantised_table<Bytes>;
inline constexpr ShortLoops shorts = short_table<Bytes>;

#else

/// Thirty-two values of 0 or 1.
struct Bits {
    static constexpr Index values_a_word = 32;
    static constexpr Index top = 1;
    static constexpr double word_cost = 1.75;
    static constexpr Word flip = 0;
    static constexpr Index tile_rows = 4;

    static Word word_of(const Quantised* quantised) {
        const __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(quantised));
        return _mm256_test_epi8_mask(bytes, bytes);
    }
    static Words add_product(Words sum, Words column, Words row) {
        return sum + Words(_mm512_popcnt_epi32(__m512i(column & row)));
    }
};

inline constexpr QuantisedLoops packing = quantised_table<Bits>;

#endif
