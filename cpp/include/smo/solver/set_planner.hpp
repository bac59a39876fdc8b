// How large each working set is, and which variables stay in it.
//
// A set is all the free variables and some fresh violators, so that a round can settle them for
// good. Where too many are free for that, rounds visit them in turn. Small sets do that fastest,
// because their rows stay in the processor's caches, so they grow only when the visits stop paying.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "smo/kernel/row_cache.hpp"
#include "smo/solver/working_set.hpp"

namespace smo {

class SetPlanner {
public:
    /// Sets are sized for a row cache of `plan_values` values.
    SetPlanner(const Gram& gram, Index plan_values)
        : gram_(gram),
          affordable_(static_cast<Index>(std::sqrt(static_cast<double>(plan_values))) -
                      RowCache<float>::stride_for(1)) {}

    /// Whether to work on everything at once, so that each dear row is computed once.
    [[nodiscard]] bool takes_whole(const Variables& level) const {
        return gram_.traits().has_dear_rows() && level.size() <= std::min(small_block, affordable_);
    }

    /// Whether the last round's steps cost far more than the rest of it.
    void set_steps_dominate(bool dominate) { steps_dominate_ = dominate; }

    /// `previous` is the last set at this level, if there was one.
    std::vector<Index> choose(const Variables& level, const PerGroup<Extremes>& extremes,
                              Indices previous) {
        std::vector<Index> kept = level.free();
        const Index free = std::ssize(kept);
        // With rows at hand, gathering one large block beats gathering many small ones.
        const bool at_hand = gram_.keeps_rows();
        const Index fresh = at_hand || steps_dominate_ ? few_fresh : many_fresh;
        const Index size = std::min({free + fresh, at_hand ? greatest_size : limit_, affordable_});
        const Index near_enough = at_hand ? 4 * size : size + size / 3;
        if (level.size() <= std::min(affordable_, near_enough) || takes_whole(level))
            return index_range(0, level.size());

        if (8 * free > 7 * size) {
            count_visit(gap_of(extremes), static_cast<double>(size) / static_cast<double>(free),
                        previous.empty());
            kept.assign(previous.begin(), previous.end());
            std::erase_if(kept, [&](Index k) { return !level.is_free(k); });
            Random(rounds_).shuffle(kept);
            kept.resize(std::min(std::ssize(kept), size / 4));
        }
        const double jitter = gram_.traits().rank > 0 ? linear_jitter : usual_jitter;
        return working_set(level, extremes, kept, size - std::ssize(kept), jitter, ++rounds_);
    }

private:
    /// More fresh variables make for fewer rounds and dearer steps. They are few while the steps
    /// take most of the time, or rounds cost little.
    static constexpr Index many_fresh = 1024;
    static constexpr Index few_fresh = 224;
    /// Beyond this, a step's two rows no longer come from the processor's caches in time.
    static constexpr Index greatest_size = 6144;
    static constexpr double usual_jitter = 0.2;
    /// Under the linear kernel the worst violators all ask for the same turn of w.
    static constexpr double linear_jitter = 0.8;
    /// Visits to all the free variables, without halving the gap, after which sets double.
    static constexpr double most_visits = 12;

    void count_visit(double gap, double share, bool is_first) {
        if (is_first || gap < marked_gap_ / 2) {
            marked_gap_ = gap;
            visits_ = 0;
        }
        visits_ += share;
        if (visits_ <= most_visits) return;
        limit_ = std::min(2 * limit_, greatest_size);
        visits_ = 0;
    }

    const Gram& gram_;
    Index affordable_;
    Index limit_ = small_block;
    Index rounds_ = 0;
    bool steps_dominate_ = false;
    double marked_gap_ = infinity;
    double visits_ = 0;
};

}  // namespace smo
