// Passes over all the variables of an active set, between rounds.

/// The errors of lanes<double> variables from k on; infinitely bad where they cannot move that way.
struct Movable {
    Doubles rising;
    Doubles falling;
};

inline Movable movable_at(const Boxes& boxes, Index k, Index end) {
    const Doubles huge = broadcast(infinity);
    const Doubles error = load_up_to(boxes.error + k, end - k);
    const Doubles value = load_up_to(boxes.coefficient + k, end - k);
    return {value < load_up_to(boxes.upper + k, end - k) ? error : huge,
            value > load_up_to(boxes.lower + k, end - k) ? error : -huge};
}

inline Extremes extremes(const Boxes& boxes, Index begin, Index end) {
    Doubles low = broadcast(infinity);
    Doubles high = -low;
    for (Index k = begin; k < end; k += lanes<double>) {
        const auto [rising, falling] = movable_at(boxes, k, end);
        low = lesser(rising, low);
        high = greater(falling, high);
    }
    return {.low = fold<Fold::least, double>(low), .high = fold<Fold::greatest, double>(high)};
}

template <bool both>
Index select(const Boxes& boxes, Index begin, Index end, double low, double high, Index* out) {
    // Finite limits keep out the variables that cannot move, and the lanes beyond the end.
    constexpr double largest = std::numeric_limits<double>::max();
    const Doubles most = broadcast(lesser(low, largest));
    const Doubles least = broadcast(greater(high, -largest));
    Index count = 0;
    for (Index k = begin; k < end; k += lanes<double>) {
        const auto [rising, falling] = movable_at(boxes, k, end);
        const unsigned rises = lanes_not_above(rising, most);
        const unsigned falls = lanes_not_above(least, falling);
        count += append_lanes(both ? rises & falls : rises | falls, k, out + count);
    }
    return count;
}
