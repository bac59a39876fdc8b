// From sums to kernel values.

/// 2^t for t up to 64. Results too small to matter are held above the denormals, which are slow.
template <class T>
Vector<T> power_of_two(Vector<T> t) {
    // Chebyshev fits of (2^r - 1) / r on [0, 1], highest power first. The relative errors of the
    // powers are 2.2e-7 and 9e-18.
    static constexpr double for_float[] = {0.0017883687414640026, 0.009199387599694374,
                                           0.055657054386062554, 0.2402071941908213,
                                           0.6931475675579605};
    static constexpr double for_double[] = {
        6.123092916826387e-10,  6.634445866251414e-09,  1.0236023803275179e-07,
        1.3210583477765189e-06, 1.5252998899728418e-05, 0.00015403521219107733,
        0.001333355834393728,   0.009618129105151757,   0.05550410866498067,
        0.24022650695909673,    std::numbers::ln2};
    constexpr bool single = std::is_same_v<T, float>;
    constexpr Index terms = single ? std::ssize(for_float) : std::ssize(for_double);
    const double* fit = single ? for_float : for_double;

    t = greater(t, broadcast<T>(single ? -60 : -900));
    const Vector<T> r = fraction(t);
    Vector<T> value = broadcast(static_cast<T>(fit[0]));
    SMO_UNROLL
    for (Index k = 1; k < terms; ++k) {
        value = multiply_add(value, r, broadcast(static_cast<T>(fit[k])));
    }
    return scale_by_whole(multiply_add(value, r, broadcast<T>(1)), t);
}

template <Link link, class T>
Vector<T> apply_link(Vector<T> argument, int degree) {
    if constexpr (link == Link::exp2) {
        return power_of_two<T>(argument);
    } else if constexpr (link == Link::tanh) {
        const Vector<T> t = argument * static_cast<T>(2 * std::numbers::log2e);
        return T{1} - T{2} / (power_of_two<T>(lesser(t, broadcast<T>(64))) + T{1});
    } else if constexpr (link == Link::power) {
        Vector<T> value = degree % 2 == 1 ? argument : broadcast<T>(1);
        for (degree /= 2; degree > 0; degree /= 2) {
            argument *= argument;
            if (degree % 2 == 1) value *= argument;
        }
        return value;
    } else {
        return argument;
    }
}

/// A formula in registers. Only exponential kernels have masses, and only the others an offset.
template <Link link, class T>
struct Linker {
    Vector<T> factor;
    Vector<T> offset;
    int degree;

    [[nodiscard]] Vector<T> value(Vector<T> sums, Vector<T> row_mass, Vector<T> masses) const {
        // The masses are added to each other first, which makes k(x, y) equal k(y, x) to the bit.
        if constexpr (link == Link::exp2) {
            return apply_link<link, T>((sums + (row_mass + masses)) * factor, degree);
        }
        return apply_link<link, T>(multiply_add(sums, factor, offset), degree);
    }
};

template <Link link, class T>
Linker<link, T> linker_of(const Formula& formula) {
    return {broadcast(static_cast<T>(formula.factor)), broadcast(static_cast<T>(formula.offset)),
            formula.degree};
}

template <Link link, class T>
void link_with(const Formula& formula, T* sums, Index size, T row_mass, const T* masses) {
    const auto linker = linker_of<link, T>(formula);
    for (Index j = 0; j < size; j += lanes<T>) {
        store(sums + j, linker.value(load(sums + j), broadcast(row_mass), load(masses + j)));
    }
}

template <Link link, class T>
void link_and_total_with(const Formula& formula, const T* sums, Index count, const T* row_masses,
                         const T* masses, const T* steps, double* totals) {
    constexpr Index vectors = panel_width<T> / lanes<T>;
    const auto linker = linker_of<link, T>(formula);
    Vector<T> total[vectors] = {};
    for (Index r = 0; r < count; ++r, sums += panel_width<T>) {
        SMO_UNROLL
        for (Index v = 0; v < vectors; ++v) {
            const Vector<T> value = linker.value(load(sums + v * lanes<T>), broadcast(row_masses[r]),
                                                 load(masses + v * lanes<T>));
            total[v] = multiply_add(value, broadcast(steps[r]), total[v]);
        }
    }
    T narrow[panel_width<T>];
    SMO_UNROLL
    for (Index v = 0; v < vectors; ++v) store(narrow + v * lanes<T>, total[v]);
    for (Index j = 0; j < panel_width<T>; j += lanes<double>) {
        store(totals + j, load(totals + j) + load_widened(narrow + j));
    }
}

template <class T>
void link(const Formula& formula, T* sums, Index size, T row_mass, const T* masses) {
    static constexpr std::array by_link = {link_with<Link::identity, T>, link_with<Link::power, T>,
                                           link_with<Link::tanh, T>, link_with<Link::exp2, T>};
    by_link[static_cast<int>(formula.link)](formula, sums, size, row_mass, masses);
}

template <class T>
void link_and_total(const Formula& formula, const T* sums, Index count, const T* row_masses,
                    const T* masses, const T* steps, double* totals) {
    static constexpr std::array by_link = {
        link_and_total_with<Link::identity, T>, link_and_total_with<Link::power, T>,
        link_and_total_with<Link::tanh, T>, link_and_total_with<Link::exp2, T>};
    by_link[static_cast<int>(formula.link)](formula, sums, count, row_masses, masses, steps, totals);
}
