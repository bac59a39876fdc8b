// The terms of the built-in kernels, for scalars here and for vectors in each instruction set.
#pragma once

#include <limits>
#include <type_traits>

#include "smo/simd/loops.hpp"

namespace smo::simd {

/// Calls action(std::integral_constant<Term, term>), to choose a loop compiled for that term.
template <class Action>
decltype(auto) with_term(Term term, const Action& action) {
    using enum Term;
    switch (term) {
        case product: return action(std::integral_constant<Term, product>{});
        case squared_difference: return action(std::integral_constant<Term, squared_difference>{});
        case absolute_difference:
            return action(std::integral_constant<Term, absolute_difference>{});
        case chi_squared: return action(std::integral_constant<Term, chi_squared>{});
        default: return action(std::integral_constant<Term, minimum>{});
    }
}

namespace scalar {
template <class T>
T multiply_add(T a, T b, T c) {
    return a * b + c;
}
#include "smo/simd/terms.inl"
}  // namespace scalar

}  // namespace smo::simd
