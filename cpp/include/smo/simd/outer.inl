// From sums to kernel values.

/// Vectors that go through a long chain of operations side by side, to hide its latency.
inline constexpr Index abreast = 4;
template <class T>
using Group = Vector<T>[abreast];

/// value = the polynomial in r, whose highest power comes first.
template <class T, std::size_t terms>
[[gnu::always_inline]] inline void polynomial(const double (&fit)[terms], const Group<T>& r,
                                              Group<T>& value) {
    SMO_UNROLL
    for (Vector<T>& one : value) one = broadcast(static_cast<T>(fit[0]));
    SMO_UNROLL
    for (std::size_t k = 1; k < terms; ++k) {
        SMO_UNROLL
        for (Index v = 0; v < abreast; ++v)
            value[v] = multiply_add(value[v], r[v], broadcast(static_cast<T>(fit[k])));
    }
}

// NOLINTBEGIN(modernize-use-std-numbers): a fitted coefficient is only near ln 2.
#if SMO_VECTOR_BYTES == 64

/// value = 2^(t - floor(t)). Two vectors hold a table of powers, which leaves a short polynomial
/// for the rest (Tang, 1989).
template <class T>
[[gnu::always_inline]] inline void power_of_fraction(const Group<T>& t, Group<T>& value) {
    static constexpr double thirty_seconds[] = {1.0,
                                                1.0218971486541166,
                                                1.0442737824274138,
                                                1.0671404006768237,
                                                1.0905077326652577,
                                                1.1143867425958924,
                                                1.1387886347566916,
                                                1.1637248587775775,
                                                1.189207115002721,
                                                1.215247359980469,
                                                1.241857812073484,
                                                1.2690509571917332,
                                                1.2968395546510096,
                                                1.3252366431597413,
                                                1.3542555469368927,
                                                1.383909881963832,
                                                1.4142135623730951,
                                                1.4451808069770467,
                                                1.4768261459394993,
                                                1.5091644275934228,
                                                1.5422108254079407,
                                                1.5759808451078865,
                                                1.6104903319492543,
                                                1.645755478153965,
                                                1.681792830507429,
                                                1.718619298122478,
                                                1.7562521603732995,
                                                1.7947090750031072,
                                                1.8340080864093424,
                                                1.8741676341103,
                                                1.9152065613971474,
                                                1.9571441241754002};
    static constexpr auto powers = [] {
        std::array<T, 2 * lanes<T>> table{};
        for (Index k = 0; k < 2 * lanes<T>; ++k)
            table[k] = static_cast<T>(thirty_seconds[k * 16 / lanes<T>]);
        return table;
    }();
    // Minimax fits of (2^r - 1) / r over one step of the table. The errors of the powers are
    // 7e-8 and 8e-18.
    static constexpr double for_float[] = {0.2426566852746286, 0.6931236280961044};
    static constexpr double for_double[] = {0.00015736796664857255, 0.0013330732783866438,
                                            0.009618140867891407,   0.0555041084175273,
                                            0.2402265069614906,     0.6931471805599376};

    Group<T> r;
    SMO_UNROLL
    for (Index v = 0; v < abreast; ++v) r[v] = beyond_step(t[v]);
    if constexpr (std::is_same_v<T, float>) {
        polynomial<T>(for_float, r, value);
    } else {
        polynomial<T>(for_double, r, value);
    }
    SMO_UNROLL
    for (Index v = 0; v < abreast; ++v) {
        const Vector<T> power = at_step(powers.data(), t[v]);
        value[v] = multiply_add(power * r[v], value[v], power);
    }
}

#else

/// value = 2^fraction(t).
template <class T>
[[gnu::always_inline]] inline void power_of_fraction(const Group<T>& t, Group<T>& value) {
    // Chebyshev fits of (2^r - 1) / r on [0, 1], highest power first, and then the 1. The relative
    // errors of the powers are 5e-9 and 9e-18.
    static constexpr double for_float[] = {0.00020817915043540742,
                                           0.0012692166069140853,
                                           0.009652195056014735,
                                           0.05549602356402293,
                                           0.24022720418109816,
                                           0.6931471708649766,
                                           1};
    static constexpr double for_double[] = {
        6.123092916826387e-10,  6.634445866251414e-09,  1.0236023803275179e-07,
        1.3210583477765189e-06, 1.5252998899728418e-05, 0.00015403521219107733,
        0.001333355834393728,   0.009618129105151757,   0.05550410866498067,
        0.24022650695909673,    std::numbers::ln2,      1};

    Group<T> r;
    SMO_UNROLL
    for (Index v = 0; v < abreast; ++v) r[v] = fraction(t[v]);
    if constexpr (std::is_same_v<T, float>) {
        polynomial<T>(for_float, r, value);
    } else {
        polynomial<T>(for_double, r, value);
    }
}

#endif
// NOLINTEND(modernize-use-std-numbers)

/// t = 2^t for t up to 64. Results too small to matter are held above the denormals, which are
/// slow.
template <class T>
[[gnu::always_inline]] inline void power_of_two(Group<T>& t) {
    SMO_UNROLL
    for (Vector<T>& one : t)
        one = greater(one, broadcast<T>(std::is_same_v<T, float> ? -60 : -900));
    Group<T> value;
    power_of_fraction<T>(t, value);
    SMO_UNROLL
    for (Index v = 0; v < abreast; ++v) t[v] = scale_by_whole(value[v], t[v]);
}

template <class T>
[[gnu::always_inline]] inline void hyperbolic_tangent(Group<T>& x) {
    // Near zero the formula cancels, and this series of tanh(x) / x in x^2 takes over.
    static constexpr double series[] = {-1382.0 / 155925, 62.0 / 2835, -17.0 / 315,
                                        2.0 / 15,         -1.0 / 3,    1};
    constexpr T near_zero = 0x1p-8;
    Group<T> growth;
    SMO_UNROLL
    for (Index v = 0; v < abreast; ++v)
        growth[v] = lesser(x[v] * static_cast<T>(2 * std::numbers::log2e), broadcast<T>(64));
    power_of_two<T>(growth);
    SMO_UNROLL
    for (Index v = 0; v < abreast; ++v) {
        const Vector<T> square = x[v] * x[v];
        Vector<T> ratio = {};
        SMO_UNROLL
        for (const double term : series)
            ratio = multiply_add(ratio, square, broadcast(static_cast<T>(term)));
        x[v] = square < near_zero ? x[v] * ratio : T{1} - T{2} / (growth[v] + T{1});
    }
}

template <class T>
[[gnu::always_inline]] inline void whole_power(Group<T>& x, int degree) {
    Group<T> square;
    SMO_UNROLL
    for (Index v = 0; v < abreast; ++v) {
        square[v] = x[v];
        if (degree % 2 == 0) x[v] = broadcast<T>(1);
    }
    for (degree /= 2; degree > 0; degree /= 2) {
        SMO_UNROLL
        for (Index v = 0; v < abreast; ++v) {
            square[v] *= square[v];
            if (degree % 2 == 1) x[v] *= square[v];
        }
    }
}

/// A formula in registers. Only exponential kernels have masses, and only the others an offset.
template <Outer outer, class T>
struct OuterFunction {
    Vector<T> factor;
    Vector<T> offset;
    int degree;

    [[gnu::always_inline]] void apply(const T* sums, T row_mass, const T* masses,
                                      Group<T>& values) const {
        SMO_UNROLL
        for (Index v = 0; v < abreast; ++v) {
            const Vector<T> sum = load(sums + v * lanes<T>);
            // The masses are added to each other first, so that k(x, y) equals k(y, x) to the bit.
            values[v] = outer == Outer::exp2
                            ? (sum + (load(masses + v * lanes<T>) + row_mass)) * factor
                            : multiply_add(sum, factor, offset);
        }
        if constexpr (outer == Outer::exp2) power_of_two<T>(values);
        if constexpr (outer == Outer::tanh) hyperbolic_tangent<T>(values);
        if constexpr (outer == Outer::power) whole_power<T>(values, degree);
    }
};

template <Outer outer, class T>
OuterFunction<outer, T> outer_function(const Formula& formula) {
    return {broadcast(static_cast<T>(formula.factor)), broadcast(static_cast<T>(formula.offset)),
            formula.degree};
}

template <Outer outer, class T>
void apply_outer_with(const Formula& formula, T* sums, Index size, T row_mass, const T* masses) {
    const auto function = outer_function<outer, T>(formula);
    for (Index j = 0; j < size; j += abreast * lanes<T>) {
        Group<T> values;
        function.apply(sums + j, row_mass, masses + j, values);
        SMO_UNROLL
        for (Index v = 0; v < abreast; ++v) store(sums + j + v * lanes<T>, values[v]);
    }
}

template <Outer outer, class T>
void outer_and_total_with(const Formula& formula, const T* sums, Index count, const T* row_masses,
                          const T* masses, const T* steps, double* totals) {
    constexpr Index vectors = panel_width<T> / lanes<T>;
    const auto function = outer_function<outer, T>(formula);
    const Index run = std::is_same_v<T, float> ? longest_run : count;
    for (Index begin = 0; begin < count; begin += run) {
        Vector<T> total[vectors] = {};
        const Index end = std::min(count, begin + run);
        for (Index r = begin; r < end; ++r, sums += panel_width<T>) {
            SMO_UNROLL
            for (Index first = 0; first < vectors; first += abreast) {
                Group<T> values;
                function.apply(sums + first * lanes<T>, row_masses[r], masses + first * lanes<T>,
                               values);
                SMO_UNROLL
                for (Index v = 0; v < abreast; ++v) {
                    total[first + v] =
                        multiply_add(values[v], broadcast(steps[r]), total[first + v]);
                }
            }
        }
        T narrow[panel_width<T>];
        SMO_UNROLL
        for (Index v = 0; v < vectors; ++v) store(narrow + v * lanes<T>, total[v]);
        SMO_UNROLL
        for (Index j = 0; j < panel_width<T>; j += lanes<double>) {
            store(totals + j, load(totals + j) + load_widened(narrow + j));
        }
    }
}

template <class T>
void apply_outer(const Formula& formula, T* sums, Index size, T row_mass, const T* masses) {
    static constexpr std::array by_outer = {
        apply_outer_with<Outer::identity, T>, apply_outer_with<Outer::power, T>,
        apply_outer_with<Outer::tanh, T>, apply_outer_with<Outer::exp2, T>};
    by_outer[static_cast<int>(formula.outer)](formula, sums, size, row_mass, masses);
}

template <class T>
void outer_and_total(const Formula& formula, const T* sums, Index count, const T* row_masses,
                     const T* masses, const T* steps, double* totals) {
    static constexpr std::array by_outer = {
        outer_and_total_with<Outer::identity, T>, outer_and_total_with<Outer::power, T>,
        outer_and_total_with<Outer::tanh, T>, outer_and_total_with<Outer::exp2, T>};
    by_outer[static_cast<int>(formula.outer)](formula, sums, count, row_masses, masses, steps,
                                              totals);
}
