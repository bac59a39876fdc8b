// Large products K[samples, moved] @ steps: within the time limit, and with the samples that are
// on both sides meeting each other only once.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "smo/dual/change.hpp"
#include "smo/dual/gram.hpp"

namespace smo {

/// A product that costs more than this looks at the time limit on its way.
inline constexpr Cost slab_cost = 1e10;

/// Calls work(first, size) over `count` errors that each take `terms` terms. Returns false if the
/// time limit cut that short.
template <class Work>
bool in_slabs(const Gram& gram, Index terms, Index count, ThreadPool& pool, const Work& work) {
    const Cost cost = gram.accumulate_cost(terms, count);
    const Index slab = row_stride(ceil_div(count, static_cast<Index>(cost / slab_cost) + 1));
    for (Index first = 0; first < count && terms > 0; first += slab) {
        if (cost > slab_cost && pool.monitor().out_of_time()) return false;
        work(first, std::min(slab, count - first));
    }
    return true;
}

/// Products on a Gram that holds subsets. Round after round asks for the same one, so it is kept.
class LastSubset {
public:
    /// As the function add_product.
    bool add_product(const Gram& gram, const Change& change, Indices samples,
                     std::span<double> totals, Precision precision, ThreadPool& pool) {
        if (change.samples.empty() || samples.empty()) return true;
        if (!held_ || precision != precision_ || !std::ranges::equal(samples, samples_)) {
            held_.reset();  // First, so that both never exist at once.
            held_ = gram.hold(samples, precision);
            samples_.assign(samples.begin(), samples.end());
            precision_ = precision;
        }
        return in_slabs(gram, std::ssize(samples), std::ssize(change.samples), pool,
                        [&](Index first, Index size) {
                            held_->accumulate(Indices(change.samples).subspan(first, size),
                                              std::span(change.steps).subspan(first, size), totals,
                                              pool);
                        });
    }

private:
    std::unique_ptr<HeldSubset> held_;
    std::vector<Index> samples_;
    Precision precision_ = Precision::float64;
};

namespace detail {

/// Columns in one strip of the triangle. Rows that share no loads are sparse, and each strip of
/// those needs an index of its own, so they get few wide ones.
template <class T>
Index symmetric_strip(const Gram& gram, Index size, const Tuning& tuning) {
    const Index bytes = tuning.symmetric_strip_bytes;
    if (gram.traits().shares_loads) return bytes / Index{sizeof(T)};
    return std::clamp<Index>(row_stride(size / 3), bytes / 4, 8 * bytes / 3);
}

template <class T>
bool symmetry_pays(const Gram& gram, Index size, const Tuning& tuning) {
    const Gram::Traits& traits = gram.traits();
    return traits.value_cost > tuning.least_symmetric_cost && traits.concurrent &&
           !traits.has_weights() && 2 * size > 3 * symmetric_strip<T>(gram, size, tuning);
}

/// totals += K[change.samples, change.samples] @ change.steps, from the upper triangle.
template <class T>
bool add_symmetric_product(const Gram& gram, const Change& change, std::span<double> totals,
                           const Tuning& tuning, ThreadPool& pool) {
    constexpr Index height = 96;
    constexpr Index most_parts = 32;  // Fixed, so that the order of the sums ignores the threads.
    const Index size = std::ssize(change.samples);
    const Index side = symmetric_strip<T>(gram, size, tuning);
    const Index strips = ceil_div(size, side);
    const Index parts = std::min(strips, most_parts);
    const Cost cost = gram.accumulate_cost(size, size);
    const Indices samples = change.samples;
    const simd::Loops<T>& loops = simd::loops<T>();
    std::vector<double> sums(parts * size);
    std::atomic<bool> is_cut = false;
    pool.run(parts, cost, [&](Index part) {
        const RowBuffer<T> values(height, row_stride(side) + simd::padding);
        double* own = &sums[part * size];
        for (Index strip = strips - 1 - part; strip >= 0; strip -= parts) {
            pool.monitor().checkpoint();
            if (cost > slab_cost && pool.monitor().out_of_time()) is_cut = true;
            if (is_cut) return;
            const Index begin = strip * side;
            const Index width = std::min(side, size - begin);
            const auto columns = gram.columns<T>(samples.subspan(begin, width), pool);
            for (Index top = 0; top < begin + width; top += height) {
                const Index count = std::min(height, begin + width - top);
                columns->rows(samples.subspan(top, count), values.rows(), pool);
                loops.add_rows(&change.steps[top], values.rows(), count, own + begin, width);
                for (Index r = 0; r < std::min(count, begin - top); ++r)
                    own[top + r] += loops.dot(values[r], nullptr, &change.steps[begin], width);
            }
        }
    });
    for (Index part = 0; part < parts; ++part)
        simd::loops<double>().add_scaled(1, &sums[part * size], nullptr, totals.data(), size);
    return !is_cut;
}

}  // namespace detail

/// totals += K[samples, change.samples] @ change.steps, with kernel values in T. Neither list
/// repeats a sample. Returns false if the time limit cut it short.
template <class T>
bool add_product(const Gram& gram, const Change& change, Indices samples, std::span<double> totals,
                 const Tuning& tuning, ThreadPool& pool) {
    const auto add = [&](const Change& terms, Indices subset, std::span<double> to) {
        return in_slabs(gram, std::ssize(terms.samples), std::ssize(subset), pool,
                        [&](Index first, Index size) {
                            gram.accumulate(terms.samples, terms.steps, subset.subspan(first, size),
                                            to.subspan(first, size), precision_of<T>, pool);
                        });
    };
    const Index count = std::ssize(samples);
    if (!detail::symmetry_pays<T>(gram, std::min(count, std::ssize(change.samples)), tuning))
        return add(change, samples, totals);

    std::vector<Index> place(gram.size(), -1);
    for (Index j = 0; j < count; ++j) place[samples[j]] = j;
    Change inside;
    Change outside;
    for (Index t = 0; t < std::ssize(change.samples); ++t)
        (place[change.samples[t]] >= 0 ? inside : outside).add(change.samples[t], change.steps[t]);
    const Index both = std::ssize(inside.samples);
    if (!detail::symmetry_pays<T>(gram, both, tuning)) return add(change, samples, totals);

    // The samples on both sides come first.
    std::vector<Index> order = gather(place, inside.samples);
    for (const Index sample : inside.samples) place[sample] = -1;
    for (Index j = 0; j < count; ++j) {
        if (place[samples[j]] >= 0) order.push_back(j);
    }
    const std::vector<Index> ordered = gather(samples, order);
    std::vector<double> sums(count);
    const bool is_complete =
        detail::add_symmetric_product<T>(gram, inside, sums, tuning, pool) &&
        add(outside, inside.samples, std::span(sums).first(both)) &&
        add(change, Indices(ordered).subspan(both), std::span(sums).subspan(both));
    for (Index j = 0; j < count; ++j) totals[order[j]] += sums[j];
    return is_complete;
}

}  // namespace smo
