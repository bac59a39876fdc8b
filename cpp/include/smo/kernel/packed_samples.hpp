// Samples packed for meeting new rows, as a model's support vectors do.
//
// Each precision is packed on first use and kept, and so is the plain form that rows off the
// samples' lattice need. All methods may be called from many threads at once.
#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <tuple>
#include <utility>
#include <vector>

#include "smo/kernel/make_gram.hpp"

namespace smo {

class PackedSamples {
public:
    /// `gram` is that of `kernel` on `samples`, which must outlive this.
    PackedSamples(std::unique_ptr<Gram> gram, const Matrix& samples, Kernel kernel)
        : samples_(samples), kernel_(std::move(kernel)) {
        usual_.gram = std::move(gram);
    }

    [[nodiscard]] const Gram& gram() const { return *usual_.gram; }

    /// Packs them on all threads. Call it before sharing queries out.
    template <class T>
    void prepare(ThreadPool& pool) const {
        columns<T>(usual_, pool);
    }

    /// out[r][j] = k(row rows[r] of data, sample j). Each row's rounding goes with those of gram().
    template <class T>
    void query(const Matrix& data, Indices rows, T* const* out, Scale* scales,
               ThreadPool& pool) const {
        const std::vector<Index> strays =
            columns<T>(usual_, pool).query(data, rows, out, scales, pool);
        if (strays.empty()) return;
        ThreadPool alone(1);  // The other threads may be waiting for the packing.
        std::vector<Scale> found(strays.size());
        const std::vector<T*> targets = gather(std::span(out, rows.size()), strays);
        make_plain(alone);
        if (precision_of<T> == Precision::float32 && !plain_.gram->traits().has_float) {
            for (const Index r : strays) scales[r].rounding = infinity;
            return;
        }
        columns<T>(plain_, alone)
            .query(data, gather(rows, strays), targets.data(), found.data(), pool);
        const double ratio = plain_.ratios[static_cast<int>(precision_of<T>)];
        for (Index s = 0; s < std::ssize(strays); ++s)
            scales[strays[s]] = {found[s].magnitude, ratio * found[s].rounding};
    }

private:
    struct Form {
        std::unique_ptr<Gram> gram;
        std::mutex packing;
        std::tuple<std::unique_ptr<Columns<float>>, std::unique_ptr<Columns<double>>> packed;
    };

    struct PlainForm : Form {
        /// The most that its samples' roundings exceed the usual ones, in each precision.
        std::array<double, precisions.size()> ratios = {1, 1};
    };

    template <class T>
    static const Columns<T>& columns(Form& form, ThreadPool& pool) {
        const std::scoped_lock lock(form.packing);
        auto& packed = std::get<std::unique_ptr<Columns<T>>>(form.packed);
        if (!packed) packed = form.gram->columns<T>(index_range(0, form.gram->size()), pool);
        return *packed;
    }

    void make_plain(ThreadPool& pool) const {
        const std::scoped_lock lock(plain_.packing);
        if (plain_.gram) return;
        Tuning tuning;
        tuning.forbidden.add(ShortCut::quantised_tiles);
        plain_.gram = make_gram(samples_, kernel_, Origin::fixed, pool, tuning);
        for (const Precision precision : precisions) {
            double& ratio = plain_.ratios[static_cast<int>(precision)];
            for (Index i = 0; i < gram().size(); ++i)
                ratio = std::max(
                    ratio, plain_.gram->rounding(precision)[i] / gram().rounding(precision)[i]);
        }
    }

    Matrix samples_;
    Kernel kernel_;
    mutable Form usual_;
    mutable PlainForm plain_;
};

}  // namespace smo
