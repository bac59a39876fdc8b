// A Gram and the kernel values that one problem keeps of it. For one solver at a time.
//
// The block of the last working set is kept, so that the next round or fold on the same set finds
// its rows. Where values cost far more to compute than to read, whole rows over the problem's
// samples are kept too: working sets gather their blocks from those and accumulate adds them up, in
// every round, fold and step of C. If the problem turns out to need more whole rows than planned,
// they are computed as they are needed from then on.
#pragma once

#include <algorithm>
#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "smo/base/tuning.hpp"
#include "smo/dual/product.hpp"
#include "smo/solver/row_cache.hpp"

namespace smo {

/// One budget for the caches of one problem after another.
struct Workspace {
    Index budget_bytes = 0;
    CacheMemory blocks = {};
    CacheMemory whole_rows = {};
};

/// Whether so many samples could need more rows of K than the cache holds, and are worth a sketch.
inline bool suits_sketch(Index samples, Index cache_bytes, const Tuning& tuning) {
    const auto side = static_cast<double>(samples);
    return tuning.allows(ShortCut::sketch) && samples >= tuning.least_to_sketch &&
           2 * side * side * sizeof(float) > static_cast<double>(cache_bytes);
}

class CachedGram {
public:
    /// `sketch` may be null. Subsets must lie within `samples`. Results depend on `plan_bytes`, and
    /// only the time on the workspace's own budget, which varies with the number of threads.
    CachedGram(const Gram& gram, const Gram* sketch, std::vector<Index> samples, Index plan_bytes,
               Workspace& workspace, const Tuning& tuning, ThreadPool& pool)
        : gram_(gram),
          sketch_(suits_sketch(std::ssize(samples), plan_bytes, tuning) ? sketch : nullptr),
          tuning_(tuning),
          pool_(pool),
          workspace_(workspace),
          samples_(std::move(samples)),
          block_plan_(plan_bytes),
          row_plan_(whole_share(plan_bytes)) {
        const Precision best = gram.traits().has_float ? Precision::float32 : Precision::float64;
        const Index whole_bytes = suits_whole_rows(best) ? whole_share(workspace.budget_bytes) : 0;
        workspace.whole_rows.set_budget(whole_bytes);
        workspace.blocks.set_budget(workspace.budget_bytes - whole_bytes);
        if (!suits_whole_rows(best)) return;
        block_plan_ -= row_plan_;
        position_.assign(gram.size(), foreign);
        for (Index k = 0; k < std::ssize(samples_); ++k) position_[samples_[k]] = k;
        start_keeping(best);
    }

    CachedGram(const CachedGram&) = delete;
    CachedGram& operator=(const CachedGram&) = delete;
    ~CachedGram() = default;

    /// The one in use.
    [[nodiscard]] const Gram& gram() const { return uses_sketch_ ? *sketch_ : gram_; }
    [[nodiscard]] const Tuning& tuning() const { return tuning_; }
    [[nodiscard]] ThreadPool& pool() const { return pool_; }
    /// What working sets are sized for.
    [[nodiscard]] Index block_plan_bytes() const { return block_plan_; }

    /// Whether rows that have been asked for once cost little from then on.
    [[nodiscard]] bool keeps_rows() const { return rows_left_ >= 0 && !uses_sketch_; }

    /// Whether kernel values, or their sketch, are likely to take most of the time.
    [[nodiscard]] bool recomputes_expensive_rows() const {
        return has_expensive_rows(gram_, tuning_) && !keeps_rows();
    }

    [[nodiscard]] bool has_sketch() const { return sketch_ != nullptr; }

    /// While it lives, the values are those of the sketch.
    class SketchScope {
    public:
        explicit SketchScope(CachedGram& owner) : owner_(owner) { owner.use_sketch(true); }
        SketchScope(const SketchScope&) = delete;
        SketchScope& operator=(const SketchScope&) = delete;
        ~SketchScope() { owner_.use_sketch(false); }

    private:
        CachedGram& owner_;
    };

    /// Rows worth computing together. Expensive rows meet panels that come from memory, and many
    /// rows hide that. Where rows share nothing, a few whole ones still keep the threads busy.
    [[nodiscard]] Index batch() const {
        constexpr Index short_batch = 8;
        const Index usual = gram().traits().batch;
        if (usual == 1) return keeps_rows() ? short_batch : 1;
        return gram().traits().value_cost > tuning_.expensive_value ? tuning_.long_batch : usual;
    }

    /// The rows of K[subset, subset]. Valid until the next call.
    template <class T>
    RowCache<T>& block(const std::vector<Index>& subset) {
        auto* last = std::get_if<RowCache<T>>(&block_);
        if (last != nullptr && last->subset() == subset) return *last;
        block_.emplace<std::monostate>();
        if (keeps_rows() && kept_precision_ != precision_of<T>) start_keeping(precision_of<T>);
        return block_.emplace<RowCache<T>>(subset,
                                           keeps_rows() ? gathered<T>(subset) : computed<T>(subset),
                                           workspace_.blocks, pool_);
    }

    /// As add_product.
    bool accumulate(const Change& change, Indices subset, std::span<double> errors,
                    Precision precision) {
        // A few errors are not worth new rows.
        const bool is_few = 8 * subset.size() < samples_.size();
        const auto is_usable = [&](Index i) {
            return position_[i] != foreign && (!is_few || used_[position_[i]] != 0);
        };
        if (!keeps_rows() || precision != kept_precision_ ||
            !std::ranges::all_of(change.samples, is_usable)) {
            return precision == Precision::float32
                       ? add_product<float>(gram(), change, subset, errors, tuning_, pool_)
                       : add_product<double>(gram(), change, subset, errors, tuning_, pool_);
        }
        std::vector<double> totals(samples_.size());
        if (precision == Precision::float32) {
            whole_rows<float>().add_to(totals, use(change.samples), change.steps);
        } else {
            whole_rows<double>().add_to(totals, use(change.samples), change.steps);
        }
        for (Index j = 0; j < std::ssize(subset); ++j) errors[j] += totals[position_[subset[j]]];
        return true;
    }

private:
    static constexpr Index foreign = -1;

    using AnyRowCache = std::variant<std::monostate, RowCache<float>, RowCache<double>>;

    static constexpr Index whole_share(Index bytes) { return bytes / 4 * 3; }

    void use_sketch(bool wanted) {
        uses_sketch_ = wanted;
        block_.emplace<std::monostate>();
    }

    [[nodiscard]] Index planned_rows(Precision precision) const {
        const Index bytes = precision == Precision::float32 ? sizeof(float) : sizeof(double);
        return row_plan_ / (RowCache<float>::stride_for(std::ssize(samples_)) * bytes);
    }

    /// Whether the samples are too many for one block, and the rows that they are likely to use
    /// still fit.
    [[nodiscard]] bool suits_whole_rows(Precision precision) const {
        // Rows that share no loads are sparse and wide. Those are nearly orthogonal, and most of
        // them become support vectors.
        const Index count = std::ssize(samples_);
        const Index likely =
            std::max(tuning_.likely_rows, count / (gram_.traits().batch > 1 ? 8 : 2));
        return tuning_.allows(ShortCut::cached_rows) && has_expensive_rows(gram_, tuning_) &&
               count > tuning_.small_block && planned_rows(precision) >= likely;
    }

    /// The whole rows follow the precision of the working sets.
    void start_keeping(Precision precision) {
        kept_precision_ = precision;
        used_.assign(samples_.size(), 0);
        rows_left_ = planned_rows(precision);
    }

    template <class T>
    RowCache<T>& whole_rows() {
        if (auto* rows = std::get_if<RowCache<T>>(&whole_rows_)) return *rows;
        whole_rows_.emplace<std::monostate>();
        return whole_rows_.emplace<RowCache<T>>(samples_, computed<T>(samples_),
                                                workspace_.whole_rows, pool_);
    }

    template <class T>
    typename RowCache<T>::Source computed(Indices subset) {
        return [this, columns = std::shared_ptr(gram().columns<T>(subset, pool_))](
                   Indices samples, T* const* out) { columns->rows(samples, out, pool_); };
    }

    template <class T>
    typename RowCache<T>::Source gathered(Indices subset) {
        std::vector<Index> places = gather(position_, subset);
        places.resize(round_up(std::ssize(subset), simd::padding));
        return [this, places = std::move(places)](Indices samples, T* const* out) {
            constexpr Cost gather_cost = 50;
            const Cost each = gather_cost * static_cast<double>(places.size());
            const auto copy = [&](Index first, std::span<const T*> whole) {
                pool_.run_ranges(std::ssize(whole), each, [&](Index begin, Index end) {
                    for (Index r = begin; r < end; ++r) {
                        std::ranges::transform(places, out[first + r],
                                               [row = whole[r]](Index j) { return row[j]; });
                    }
                });
            };
            whole_rows<T>().for_each_batch(gather(position_, samples), copy);
        };
    }

    /// The positions of samples that have moved. Only their rows count against the plan: which
    /// others a working set asks for depends on what its own cache holds, and so on the threads.
    std::vector<Index> use(Indices samples) {
        std::vector<Index> positions = gather(position_, samples);
        for (const Index k : positions) rows_left_ -= 1 - std::exchange(used_[k], 1);
        return positions;
    }

    const Gram& gram_;
    const Gram* sketch_;
    bool uses_sketch_ = false;
    const Tuning& tuning_;
    ThreadPool& pool_;
    Workspace& workspace_;
    std::vector<Index> samples_;
    Index block_plan_;
    Index row_plan_;
    AnyRowCache block_;
    AnyRowCache whole_rows_;
    Precision kept_precision_ = Precision::float64;
    std::vector<Index> position_;  // By sample.
    std::vector<char> used_;       // By position.
    Index rows_left_ = -1;
};

}  // namespace smo
