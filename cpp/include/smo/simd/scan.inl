// The two passes over the errors that make one SMO step, and one that predicts later steps.

/// The greatest or least value seen in each lane, and where. Places are kept as T, which is exact
/// for any working set, so that one comparison serves value and place.
template <Fold how, class T>
struct Best {
    Vector<T> values;
    Vector<T> places;

    void consider(Vector<T> value, Vector<T> place) {
        if constexpr (how == Fold::greatest) {
            places = value > values ? place : places;
            values = greater(value, values);
        } else {
            places = value < values ? place : places;
            values = lesser(value, values);
        }
    }

    [[nodiscard]] T value() const { return fold<how, T>(values); }

    /// The first place among ties, whatever the vector width.
    [[nodiscard]] Index place() const {
        const Vector<T> never = broadcast(std::numeric_limits<T>::max());
        return static_cast<Index>(fold<Fold::least, T>(values == value() ? places : never));
    }
};

template <class T>
Extremes update_errors(const MaskedErrors<T>& masked, const T* raised, const T* lowered, T step,
                       Index begin, Index end) {
    const auto [errors, rise_mask, fall_mask] = masked;
    const Vector<T> huge = broadcast(std::numeric_limits<T>::infinity());
    Vector<T> place = lane_numbers<T>() + static_cast<T>(begin);
    Best<Fold::least, T> low{huge, place};
    Best<Fold::greatest, T> high{-huge, place};
    for (Index k = begin; k < end; k += lanes<T>, place += static_cast<T>(lanes<T>)) {
        const Vector<T> error =
            multiply_add(load(raised + k) - load(lowered + k), broadcast(step), load(errors + k));
        store(errors + k, error);
        low.consider(error + load(rise_mask + k), place);
        high.consider(error + load(fall_mask + k), place);
    }
    return {
        .low = low.value(), .high = high.value(), .low_at = low.place(), .high_at = high.place()};
}

template <class T>
Index best_partner(const MaskedErrors<T>& masked, const T* row, const T* diagonal, Index raised,
                   T least_curvature, Index begin, Index end) {
    const T low = masked.errors[raised];
    const T own = diagonal[raised];
    Vector<T> place = lane_numbers<T>() + static_cast<T>(begin);
    Best<Fold::greatest, T> best{Vector<T>{}, place};
    for (Index k = begin; k < end; k += lanes<T>, place += static_cast<T>(lanes<T>)) {
        const Vector<T> slope =
            greater(load(masked.errors + k) + load(masked.fall_mask + k) - low, Vector<T>{});
        const Vector<T> curvature =
            multiply_add(load(row + k), broadcast<T>(-2), load(diagonal + k) + own);
        best.consider(rough_ratio(slope * slope, greater(curvature, broadcast(least_curvature))),
                      place);
    }
    return best.place();
}

template <class T>
Leaders<T> leaders(const MaskedErrors<T>& masked, const T* barred, Index begin, Index end) {
    const Vector<T> huge = broadcast(std::numeric_limits<T>::infinity());
    Leaders<T> found;
    for (Index part = 0; part < padding; part += lanes<T>) {
        Vector<T> place = lane_numbers<T>() + static_cast<T>(begin + part);
        Best<Fold::least, T> low{huge, place};
        Best<Fold::greatest, T> high{-huge, place};
        for (Index k = begin + part; k < end; k += padding, place += static_cast<T>(padding)) {
            const Vector<T> error = load(masked.errors + k);
            low.consider(error + load(masked.rise_mask + k) + load(barred + k), place);
            high.consider(error + load(masked.fall_mask + k) - load(barred + k), place);
        }
        store(found.low + part, low.values);
        store(found.low_at + part, low.places);
        store(found.high + part, high.values);
        store(found.high_at + part, high.places);
    }
    return found;
}
