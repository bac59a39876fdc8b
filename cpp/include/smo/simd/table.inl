// All the loops of one instruction set. Each file uses those above it.

// clang-format off
#include "smo/simd/vector.inl"
#include "smo/simd/tile.inl"
#include "smo/simd/outer.inl"
#include "smo/simd/scan.inl"
#include "smo/simd/filter.inl"
#include "smo/simd/algebra.inl"
// clang-format on

template <class T>
inline constexpr Loops<T> table = {
    .panel_width = panel_width<T>,
    .pack_floats = pack<T, float>,
    .pack_doubles = pack<T, double>,
    .centre_floats = centre_row<T, float>,
    .centre_doubles = centre_row<T, double>,

    .dense_sums = dense_sums<T>,
    .sparse_sums = sparse_sums<T>,
    .apply_outer = apply_outer<T>,
    .outer_and_total = outer_and_total<T>,
    .update_errors = update_errors<T>,
    .best_partner = best_partner<T>,
    .leaders = leaders<T>,
    .weigh = weigh<T>,
    .add_rows = add_rows<T>,
    .add_scaled = add_scaled<T>,
    .dot = product_sum<Times::y, T>,
    .squared_distance = squared_distance<T>,
    .weighted_squares = product_sum<Times::both, T>,
};

inline constexpr Filters filters = {
    .extremes = extremes, .either = select<false>, .both = select<true>};
