// A Gram and the kernel values that one problem keeps of it. For one solver at a time.
//
// The block of the last working set is kept, so that the next round or fold on the same set finds
// its rows. Where values cost far more to compute than to read, whole rows come from a KernelStore:
// working sets gather their blocks from those and accumulate adds them up, in every round, fold and
// step of C. If the problem turns out to need more whole rows than planned, they are computed as
// they are needed from then on.
#pragma once

#include <algorithm>
#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "smo/base/tuning.hpp"
#include "smo/dual/product.hpp"
#include "smo/solver/stored_columns.hpp"

namespace smo {

/// Where one problem after another keeps its kernel values.
struct Workspace {
    CacheMemory blocks;
    Index plan_bytes = 0;          ///< For CachedGram. Unlike the memory, it ignores the threads.
    KernelStore* store = nullptr;  ///< Null unless suits_store().
    /// Whether other problems will ask the store for the same rows.
    bool shares_rows = false;
    /// The bytes that a problem's whole rows are planned for. If 0, they share those of its blocks.
    Index row_plan = 0;
};

inline bool suits_store(const Gram& gram, const Tuning& tuning) {
    return tuning.allows(ShortCut::cached_rows) && has_expensive_rows(gram, tuning);
}

/// The part of a cache that is for whole rows.
constexpr Index whole_share(Index bytes) { return bytes / 4 * 3; }

inline Precision best_precision(const Gram& gram) {
    return gram.traits().has_float ? Precision::float32 : Precision::float64;
}

/// How many whole rows over so many samples fit in `bytes`.
inline Index rows_that_fit(Index bytes, Index samples, Precision precision) {
    return bytes / (RowCache<float>::stride_for(samples) * value_bytes(precision));
}

/// Whether the whole rows that a problem on so many samples is likely to use fit in `bytes`.
inline bool likely_rows_fit(Index bytes, Index samples, const Gram& gram, const Tuning& tuning) {
    // Rows that share no loads are sparse and wide. Those are nearly orthogonal, and most of them
    // become support vectors.
    const Index likely =
        std::max(tuning.likely_rows, samples / (gram.traits().shares_loads ? 8 : 2));
    return rows_that_fit(bytes, samples, best_precision(gram)) >= std::min(likely, samples);
}

/// Whether so many samples could need more rows of K than the cache holds, and are worth a sketch.
inline bool suits_sketch(Index samples, Index cache_bytes, const Tuning& tuning) {
    const auto side = static_cast<double>(samples);
    return tuning.allows(ShortCut::sketch) && samples >= tuning.least_to_sketch &&
           2 * side * side * sizeof(float) > static_cast<double>(cache_bytes);
}

class CachedGram {
public:
    /// `sketch` may be null. Subsets must lie within `samples`. Results depend on `plan_bytes`, and
    /// only the time on the workspace's own budgets, which vary with the number of threads.
    CachedGram(const Gram& gram, const Gram* sketch, std::vector<Index> samples, Index plan_bytes,
               Workspace& workspace, const Tuning& tuning, ThreadPool& pool)
        : gram_(gram),
          sketch_(suits_sketch(std::ssize(samples), plan_bytes, tuning) ? sketch : nullptr),
          tuning_(tuning),
          pool_(pool),
          workspace_(workspace),
          samples_(std::move(samples)),
          block_plan_(plan_bytes),
          row_plan_(workspace.row_plan > 0 ? workspace.row_plan : whole_share(plan_bytes)) {
        if (!suits_whole_rows()) return;
        if (workspace.row_plan == 0) block_plan_ -= row_plan_;
        start_keeping(best_precision(gram));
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

    /// The same, or the problem is small and finds its rows where others left them.
    [[nodiscard]] bool stores_rows() const { return keeps_rows() || is_small_and_stored(); }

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
        const Gram::Traits& traits = gram().traits();
        if (!traits.shares_loads) return keeps_rows() ? short_batch : traits.batch;
        return traits.value_cost > tuning_.expensive_value ? tuning_.long_batch : traits.batch;
    }

    /// The rows of K[subset, subset]. Valid until the next call.
    template <class T>
    RowCache<T>& block(const std::vector<Index>& subset) {
        auto* last = std::get_if<RowCache<T>>(&block_);
        if (last != nullptr && last->subset() == subset) return *last;
        block_.emplace<std::monostate>();
        if (keeps_rows() && kept_precision_ != precision_of<T>) start_keeping(precision_of<T>);
        std::shared_ptr<Columns<T>> columns;
        if (keeps_rows() || is_small_and_stored()) {
            columns = std::make_shared<StoredColumns<T>>(stored<T>(subset));
        } else {
            columns = gram().template columns<T>(subset, pool_);
        }
        return block_.emplace<RowCache<T>>(
            subset,
            [this, columns](Indices samples, T* const* out) { columns->rows(samples, out, pool_); },
            workspace_.blocks, pool_);
    }

    /// As add_product.
    bool accumulate(const Change& change, Indices subset, std::span<double> errors,
                    Precision precision) {
        if (gram().traits().holds_subsets)
            return last_subset_.add_product(gram(), change, subset, errors, precision, pool_);
        // A few errors are not worth new rows.
        const bool is_few = 8 * subset.size() < samples_.size();
        const auto is_usable = [&](Index i) {
            return workspace_.store->layout().has(i) && (!keeps_rows() || !is_few || used_[i] != 0);
        };
        const bool is_stored = keeps_rows() ? precision == kept_precision_ : is_small_and_stored();
        if (!is_stored || !std::ranges::all_of(change.samples, is_usable)) {
            return precision == Precision::float32
                       ? add_product<float>(gram(), change, subset, errors, tuning_, pool_)
                       : add_product<double>(gram(), change, subset, errors, tuning_, pool_);
        }
        // Only the rows of samples that have moved count against the plan: which others a working
        // set asks for depends on what its own cache holds, and so on the threads.
        for (const Index i : change.samples)
            rows_left_ -= keeps_rows() ? 1 - std::exchange(used_[i], 1) : 0;
        if (precision == Precision::float32) {
            stored<float>(subset).add_to(errors, change.samples, change.steps, pool_);
        } else {
            stored<double>(subset).add_to(errors, change.samples, change.steps, pool_);
        }
        return true;
    }

private:
    using AnyRowCache = std::variant<std::monostate, RowCache<float>, RowCache<double>>;

    void use_sketch(bool wanted) {
        uses_sketch_ = wanted;
        block_.emplace<std::monostate>();
    }

    [[nodiscard]] bool has_store() const {
        return workspace_.store != nullptr && suits_store(gram_, tuning_);
    }

    [[nodiscard]] bool is_small() const { return std::ssize(samples_) <= tuning_.small_block; }

    /// A problem that is about one block needs whole rows in any case, and needs no plan for them.
    [[nodiscard]] bool is_small_and_stored() const {
        return has_store() && workspace_.shares_rows && is_small() && !uses_sketch_ &&
               rows_that_fit(row_plan_, std::ssize(samples_), best_precision(gram_)) >=
                   std::ssize(samples_);
    }

    /// Whether the samples are too many for one block, and the rows that they are likely to use
    /// still fit.
    [[nodiscard]] bool suits_whole_rows() const {
        // Rows that overflow were computed in vain. Unless other problems will use them too, the
        // sketch is the safer start.
        const Index size = std::ssize(samples_);
        const auto room =
            static_cast<double>(rows_that_fit(row_plan_, size, best_precision(gram_)));
        if (has_sketch() && workspace_.row_plan == 0 &&
            room < tuning_.roomy_share * static_cast<double>(size))
            return false;
        return has_store() && !is_small() &&
               likely_rows_fit(row_plan_, std::ssize(samples_), gram_, tuning_);
    }

    /// The whole rows follow the precision of the working sets.
    void start_keeping(Precision precision) {
        kept_precision_ = precision;
        used_.assign(gram_.size(), 0);
        rows_left_ = rows_that_fit(row_plan_, std::ssize(samples_), precision);
    }

    template <class T>
    StoredColumns<T> stored(Indices subset) {
        return {*workspace_.store, subset,
                [this](Indices part, ThreadPool& pool) { return gram_.columns<T>(part, pool); }};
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
    LastSubset last_subset_;
    Precision kept_precision_ = Precision::float64;
    std::vector<char> used_;  // By sample.
    Index rows_left_ = -1;
};

}  // namespace smo
