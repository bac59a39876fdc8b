// Included once for scalars (terms.hpp) and once for each instruction set (dispatch.hpp).

/// Both give `b` where `a` is NaN.
template <class V>
V lesser(V a, V b) {
    return a < b ? a : b;
}

template <class V>
V greater(V a, V b) {
    return a > b ? a : b;
}

/// sum + term(x, y), where V is T or a vector of T.
template <Term term, class T, class V>
V add_term(V sum, V x, V y) {
    const V difference = x - y;
    if constexpr (term == Term::product) {
        return multiply_add(x, y, sum);
    } else if constexpr (term == Term::squared_difference) {
        return multiply_add(difference, difference, sum);
    } else if constexpr (term == Term::absolute_difference) {
        return sum + greater(difference, -difference);
    } else if constexpr (term == Term::chi_squared) {
        // The offset makes 0 / 0 come out as 0.
        return multiply_add(difference, difference / (x + y + std::numeric_limits<T>::min()), sum);
    } else {
        return sum + lesser(x, y);
    }
}

/// sum + term(x, y) - term(x, 0) - term(0, y), which adds nothing where x or y is 0.
template <Term term, class T, class V>
V add_overlap(V sum, V x, V y) {
    const V with_term = add_term<term, T>(sum, x, y);
    if constexpr (term == Term::product || term == Term::minimum) {
        return with_term;
    } else if constexpr (term == Term::squared_difference) {
        return with_term - (x * x + y * y);
    } else {
        return with_term - (greater(x, -x) + greater(y, -y));
    }
}
