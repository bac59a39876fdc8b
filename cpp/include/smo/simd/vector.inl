// The vector type of one instruction set, and the few operations that plain C++ cannot say.
// Only this file and packings.inl differ between instruction sets; SMO_VECTOR_BYTES says which.

template <class T, int bytes>
struct VectorOf {
    // GCC ignores this attribute on an alias with a dependent type.
    typedef T type __attribute__((vector_size(bytes)));  // NOLINT(modernize-use-using)
};

template <class T>
using Vector = typename VectorOf<T, SMO_VECTOR_BYTES>::type;
using Floats = Vector<float>;
using Doubles = Vector<double>;

template <class T>
inline constexpr Index lanes = SMO_VECTOR_BYTES / sizeof(T);

/// The tile's sums, and one vector of each of its columns, fill the register file.
inline constexpr Index tile_rows = 6;
#if SMO_VECTOR_BYTES == 64 || defined(__aarch64__)
inline constexpr Index tile_vectors = 4;
#else
inline constexpr Index tile_vectors = 2;
#endif

/// A multiple of the tile's width and of `padding`. Four vectors keep a sparse row's sums
/// independent.
template <class T>
inline constexpr Index panel_width = std::max(4 * lanes<T>, padding);

template <class T>
Vector<T> load(const T* from) {
    Vector<T> value;
    std::memcpy(&value, from, sizeof value);
    return value;
}

/// At most `count` values, and then zeros.
inline Doubles load_up_to(const double* from, Index count) {
    if (count >= lanes<double>) [[likely]]
        return load(from);
    Doubles value = {};
    for (Index k = 0; k < count; ++k) value[k] = from[k];
    return value;
}

template <class T>
void store(T* to, Vector<T> value) {
    std::memcpy(to, &value, sizeof value);
}

template <class T>
Vector<T> broadcast(T value) {
    return value - Vector<T>{};
}

/// lanes<double> values, as doubles.
inline Doubles load_widened(const double* from) { return load(from); }
inline Doubles load_widened(const float* from) {
    VectorOf<float, SMO_VECTOR_BYTES / 2>::type value;
    std::memcpy(&value, from, sizeof value);
#if SMO_VECTOR_BYTES == 64  // GCC 12 would convert each half and join them.
    return _mm512_maskz_cvtps_pd(0xff, value);
#elif SMO_VECTOR_BYTES == 32
    return _mm256_cvtps_pd(value);
#else
    return __builtin_convertvector(value, Doubles);
#endif
}

#if SMO_VECTOR_BYTES == 64

inline Floats multiply_add(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
inline Doubles multiply_add(Doubles a, Doubles b, Doubles c) { return _mm512_fmadd_pd(a, b, c); }

// The masked forms avoid GCC's false warnings about the unmasked ones' undefined operand.
inline constexpr __mmask16 all_floats = 0xffff;
inline constexpr __mmask8 all_doubles = 0xff;

// Compilers otherwise use a comparison and a blend, which triples the latency of a running extreme.
inline Floats lesser(Floats a, Floats b) { return _mm512_maskz_min_ps(all_floats, a, b); }
inline Doubles lesser(Doubles a, Doubles b) { return _mm512_maskz_min_pd(all_doubles, a, b); }
inline Floats greater(Floats a, Floats b) { return _mm512_maskz_max_ps(all_floats, a, b); }
inline Doubles greater(Doubles a, Doubles b) { return _mm512_maskz_max_pd(all_doubles, a, b); }

inline Floats rough_ratio(Floats a, Floats b) { return a * _mm512_maskz_rcp14_ps(all_floats, b); }
inline Doubles rough_ratio(Doubles a, Doubles b) {
    return a * _mm512_maskz_rcp14_pd(all_doubles, b);
}

// A table of two vectors divides each unit into *steps*: 32 of floats, or 16 of doubles.

/// How far t is above a whole number of steps.
inline Floats beyond_step(Floats t) { return _mm512_reduce_ps(t, 5 << 4 | _MM_FROUND_FLOOR); }
inline Doubles beyond_step(Doubles t) { return _mm512_reduce_pd(t, 4 << 4 | _MM_FROUND_FLOOR); }

/// The table's entry for that step within its unit. The sum leaves its number in the low bits.
inline Floats at_step(const float* table, Floats t) {
    const Floats step = _mm512_maskz_add_round_ps(all_floats, t, broadcast(0x1.8p18F),
                                                  _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
    return _mm512_permutex2var_ps(load(table), __m512i(step), load(table + lanes<float>));
}
inline Doubles at_step(const double* table, Doubles t) {
    const Doubles step = _mm512_maskz_add_round_pd(all_doubles, t, broadcast(0x1.8p48),
                                                   _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
    return _mm512_permutex2var_pd(load(table), __m512i(step), load(table + lanes<double>));
}

inline Floats scale_by_whole(Floats v, Floats t) {
    return _mm512_maskz_scalef_ps(all_floats, v, t);
}
inline Doubles scale_by_whole(Doubles v, Doubles t) {
    return _mm512_maskz_scalef_pd(all_doubles, v, t);
}

/// A bit for each lane in which a <= b.
inline unsigned lanes_not_above(Doubles a, Doubles b) {
    return _mm512_cmp_pd_mask(a, b, _CMP_LE_OQ);
}

/// Writes first + lane for each bit of `chosen`, and perhaps rubbish after. Returns their number.
inline Index append_lanes(unsigned chosen, Index first, Index* out) {
    const Vector<Index> places = Vector<Index>{0, 1, 2, 3, 4, 5, 6, 7} + first;
    _mm512_storeu_si512(out, _mm512_maskz_compress_epi64(chosen, __m512i(places)));
    return __builtin_popcount(chosen);
}

#else

inline unsigned lanes_not_above(Doubles a, Doubles b) {
#if SMO_VECTOR_BYTES == 32
    return _mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_LE_OQ));
#else
    return static_cast<unsigned>(a[0] <= b[0]) | static_cast<unsigned>(a[1] <= b[1]) << 1U;
#endif
}

inline Index append_lanes(unsigned chosen, Index first, Index* out) {
    Index count = 0;
    SMO_UNROLL
    for (Index lane = 0; lane < lanes<double>; ++lane) {
        out[count] = first + lane;
        count += chosen >> lane & 1U;
    }
    return count;
}

#if SMO_VECTOR_BYTES == 32
inline Floats multiply_add(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
inline Doubles multiply_add(Doubles a, Doubles b, Doubles c) { return _mm256_fmadd_pd(a, b, c); }
inline Floats lesser(Floats a, Floats b) { return _mm256_min_ps(a, b); }
inline Doubles lesser(Doubles a, Doubles b) { return _mm256_min_pd(a, b); }
inline Floats greater(Floats a, Floats b) { return _mm256_max_ps(a, b); }
inline Doubles greater(Doubles a, Doubles b) { return _mm256_max_pd(a, b); }
#elif defined(__aarch64__)
inline Floats multiply_add(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
inline Doubles multiply_add(Doubles a, Doubles b, Doubles c) { return vfmaq_f64(c, a, b); }
#else
template <class V>
V multiply_add(V a, V b, V c) {
    return a * b + c;
}
#endif

/// a / b to at least three digits.
template <class V>
V rough_ratio(V a, V b) {
    return a / b;
}

// Adding one of these rounds to an integer and leaves it in the low bits of the sum.
inline constexpr float float_rounder = 0x1.8p23F;
inline constexpr double double_rounder = 0x1.8p52;

/// t = whole + fraction, with the fraction in [0, 1].
inline Floats fraction(Floats t) { return t - ((t - 0.5F + float_rounder) - float_rounder); }
inline Doubles fraction(Doubles t) { return t - ((t - 0.5 + double_rounder) - double_rounder); }

/// v * 2^whole, by adding to the exponent field.
inline Floats scale_by_whole(Floats v, Floats t) {
    using Bits = Vector<std::uint32_t>;
    const Bits exponent = __builtin_bit_cast(Bits, t - 0.5F + float_rounder) << 23U;
    return __builtin_bit_cast(Floats, __builtin_bit_cast(Bits, v) + exponent);
}
inline Doubles scale_by_whole(Doubles v, Doubles t) {
    using Bits = Vector<std::uint64_t>;
    const Bits exponent = __builtin_bit_cast(Bits, t - 0.5 + double_rounder) << 52U;
    return __builtin_bit_cast(Doubles, __builtin_bit_cast(Bits, v) + exponent);
}

#endif

#include "smo/simd/terms.inl"

enum class Fold : std::uint8_t { sum, least, greatest };

/// Combines the lanes of a vector, halves first.
template <Fold how, class T, int bytes = SMO_VECTOR_BYTES>
T fold(typename VectorOf<T, bytes>::type value) {
    if constexpr (bytes == sizeof(T)) {
        return value[0];
    } else {
        typename VectorOf<T, bytes / 2>::type half[2];
        std::memcpy(&half, &value, bytes);
        if constexpr (how == Fold::sum) return fold<how, T, bytes / 2>(half[0] + half[1]);
        if constexpr (how == Fold::least) return fold<how, T, bytes / 2>(lesser(half[0], half[1]));
        return fold<how, T, bytes / 2>(greater(half[0], half[1]));
    }
}

/// 0, 1, 2, ...
template <class T>
Vector<T> lane_numbers() {
    static constexpr T numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load(numbers);
}

/// The first halves of a and b, interleaved; or with `start` at half the lanes, the second halves.
template <Index start, class V, std::size_t... lane>
V interleave(V a, V b, std::index_sequence<lane...> /*lanes*/) {
    constexpr Index size = sizeof...(lane);
#ifdef __clang__
    return __builtin_shufflevector(a, b, (start + lane / 2 + lane % 2 * size)...);
#else
    return __builtin_shuffle(a, b, decltype(a < b){(start + lane / 2 + lane % 2 * size)...});
#endif
}
