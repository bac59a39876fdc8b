// Dot products and scaled sums.

template <class T>
Doubles load_less(const T* x, const double* centre, Index k) {
    return centre != nullptr ? load_widened(x + k) - load(centre + k) : load_widened(x + k);
}

template <class T>
double value_less(const T* x, const double* centre, Index k) {
    return centre != nullptr ? x[k] - centre[k] : x[k];
}

template <class T>
void add_scaled(double scale, const T* x, const double* centre, double* y, Index size) {
    Index k = 0;
    for (; k + lanes<double> <= size; k += lanes<double>) {
        store(y + k, multiply_add(load_less(x, centre, k), broadcast(scale), load(y + k)));
    }
    for (; k < size; ++k) y[k] += scale * value_less(x, centre, k);
}

template <class T>
void add_rows(const double* scales, const T* const* rows, Index count, double* y, Index size) {
    constexpr Index height = 4;  // Rows that share a load and a store of y.
    const Index whole = size / lanes<double> * lanes<double>;
    Index r = 0;
    for (; r + height <= count; r += height) {
        const T* row[height];
        double scale[height];
        std::copy_n(rows + r, height, row);
        std::copy_n(scales + r, height, scale);
        for (Index k = 0; k < whole; k += lanes<double>) {
            Doubles sum = load(y + k);
            SMO_UNROLL
            for (Index h = 0; h < height; ++h)
                sum = multiply_add(load_widened(row[h] + k), broadcast(scale[h]), sum);
            store(y + k, sum);
        }
        for (Index h = 0; h < height; ++h)
            add_scaled(scale[h], row[h] + whole, nullptr, y + whole, size - whole);
    }
    for (; r < count; ++r) add_scaled(scales[r], rows[r], nullptr, y, size);
}

/// What each entry of x - centre is multiplied by: that of y, itself, or both.
enum class Times : std::uint8_t { y, itself, both };

template <Times times, class T>
double product_sum(const T* x, const double* centre, const double* y, Index size) {
    constexpr Index chains = 4;  // Independent sums hide the latency of a multiply-add.
    Doubles sums[chains] = {};
    Index k = 0;
    const auto add_vector = [&](Doubles& sum) {
        const Doubles value = load_less(x, centre, k);
        const Doubles factor = times == Times::itself ? value : load(y + k);
        sum = multiply_add(value, times == Times::both ? value * factor : factor, sum);
        k += lanes<double>;
    };
    while (k + chains * lanes<double> <= size) {
        SMO_UNROLL
        for (Doubles& sum : sums) add_vector(sum);
    }
    while (k + lanes<double> <= size) add_vector(sums[0]);
    double sum = fold<Fold::sum, double>((sums[0] + sums[1]) + (sums[2] + sums[3]));
    for (; k < size; ++k) {
        const double value = value_less(x, centre, k);
        const double factor = times == Times::itself ? value : y[k];
        sum += value * (times == Times::both ? value * factor : factor);
    }
    return sum;
}

template <class T>
double squared_distance(const T* x, const double* centre, Index size) {
    return product_sum<Times::itself>(x, centre, nullptr, size);
}

/// Sets the lanes outside [begin, end) to zero.
template <class T, std::size_t count>
[[gnu::always_inline]] inline void keep_lanes(Vector<T> (&vectors)[count], Index begin, Index end) {
    const Vector<T> lane = lane_numbers<T>();
    SMO_UNROLL
    for (std::size_t c = 0; c < count; ++c) {
        vectors[c] = lane >= static_cast<T>(begin) ? vectors[c] : Vector<T>{};
        vectors[c] = lane < static_cast<T>(end) ? vectors[c] : Vector<T>{};
    }
}

/// The products over [begin, end) within one run, from `first` on. Later runs add to `out`.
template <Index height, Index width, class T>
[[gnu::always_inline]] inline void weigh_run(const T* const* rows, const T* weights, Index stride,
                                             Index first, Index begin, Index end, double* out,
                                             Index outputs) {
    Vector<T> sums[height][width] = {};
    const Index last = std::min(end, first + longest_weighed_run * lanes<T>);
    for (Index next = first; next < last; next += lanes<T>) {
        // The last vector of a row overlaps the one before it, so that nothing beyond is read.
        const Index k = std::min(next, stride - lanes<T>);
        Vector<T> weight[width];
        SMO_UNROLL
        for (Index c = 0; c < width; ++c) weight[c] = load(weights + c * stride + k);
        if (next < begin || next + lanes<T> > end)
            keep_lanes<T>(weight, std::max(begin, next) - k, end - k);
        SMO_UNROLL
        for (Index r = 0; r < height; ++r) {
            const Vector<T> value = load(rows[r] + k);
            SMO_UNROLL
            for (Index c = 0; c < width; ++c)
                sums[r][c] = multiply_add(value, weight[c], sums[r][c]);
        }
    }
    SMO_UNROLL
    for (Index r = 0; r < height; ++r) {
        SMO_UNROLL
        for (Index c = 0; c < width; ++c) {
            double& total = out[r * outputs + c];
            const double sum = fold<Fold::sum, T>(sums[r][c]);
            total = first > begin ? total + sum : sum;
        }
    }
}

template <Index height, Index width, class T>
void weigh_tile(const T* const* rows, const T* weights, Index stride, Index begin, Index end,
                double* out, Index outputs) {
    constexpr Index run = longest_weighed_run * lanes<T>;
    const Index start = begin / lanes<T> * lanes<T>;
    weigh_run<height, width>(rows, weights, stride, start, begin, end, out, outputs);
    for (Index first = start + run; first < end; first += run)
        weigh_run<height, width>(rows, weights, stride, first, begin, end, out, outputs);
}

template <Index width, class T>
void weigh_rows(const T* const* rows, Index count, const T* weights, Index stride, Index outputs,
                Index begin, Index end, double* out) {
    constexpr Index height = 4;
    Index r = 0;
    for (; r + height <= count; r += height) {
        weigh_tile<height, width>(rows + r, weights, stride, begin, end, out + r * outputs,
                                  outputs);
    }
    for (; r < count; ++r) {
        weigh_tile<1, width>(rows + r, weights, stride, begin, end, out + r * outputs, outputs);
    }
}

template <class T>
void weigh(const T* const* rows, Index count, const T* weights, Index stride, Index outputs,
           Index begin, Index end, double* out) {
    constexpr Index width = tile_vectors;
    Index c = 0;
    for (; c + width <= outputs; c += width) {
        weigh_rows<width>(rows, count, weights + c * stride, stride, outputs, begin, end, out + c);
    }
    for (; c < outputs; ++c) {
        weigh_rows<1>(rows, count, weights + c * stride, stride, outputs, begin, end, out + c);
    }
}
