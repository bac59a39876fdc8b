// Two-level SMO with shrinking (Joachims, 1999; Wen, Shi, Li, He and Chen, 2018).
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <vector>

#include "smo/solver/block.hpp"
#include "smo/solver/effort.hpp"
#include "smo/solver/newton.hpp"
#include "smo/solver/working_set.hpp"

#define TUNE(name, value) ([] { static const double v = std::getenv(#name) ? std::atof(std::getenv(#name)) : value; return v; }())

namespace smo {

template <class T>
class BlockSolver {
public:
    BlockSolver(ErrorCache& cache, Effort& effort, CacheMemory& memory, Index plan_bytes, bool shrinking)
        : cache_(cache), effort_(effort), memory_(memory), plan_values_(plan_bytes / Index{sizeof(T)}), shrinking_(shrinking) {}

    /// Brings the gap down to `target`, or as near as T resolves.
    void run(double target) {
        target_ = target;
        descend(cache_.variables(), infinity);
    }

private:
    static constexpr Cost step_cost = sizeof(T) * 5;  // For each variable of the block.
    static constexpr Cost scan_cost = 800;            // For each variable of the level, each round.
    static constexpr Cost wide = sizeof(T) / 4;

    [[nodiscard]] double goal() const {
        return std::max(target_, TUNE(RES, 1) * cache_.resolution(magnitude_, precision_of<T>));
    }

    void descend(Variables& level, Cost allowance) {
        const Cost start = work_;
        double first_gap = -1;
        Stagnation stagnation;
        std::vector<Index> previous;
        while (true) {
            const PerGroup<Extremes> extremes = level.extremes();
            const double gap = gap_of(extremes);
            if (first_gap < 0) first_gap = gap;
            cache_.pool().monitor().report_gap(gap);
            effort_.check();
            stuck_ = stuck_ || stagnation.is_stuck(level, gap);
            if (gap <= goal() || effort_.is_spent() || stuck_) return;
            if (work_ - start > allowance && gap <= first_gap * TUNE(BACK, 0.1)) return;

            std::vector<Index> members = candidates(level, extremes, TUNE(SLACK, 0));
            const Index dropped = level.size() - std::ssize(members);
            if (shrinking_ && dropped > TUNE(DROP, 0.3) * level.size() && level.size() > TUNE(MINLEVEL, 256)) {
                Variables part = level.subset(members);
                const Index movers = std::ssize(part.free()) + 1;
                descend(part, TUNE(ALLOW, 4) * wide * cache_.gram().accumulate_cost(movers, dropped));
                absorb(level, members, part, "catch-up", gap);
                previous.clear();
                continue;
            }
            members = choose(level, extremes, previous);
            absorb(level, members, optimise(level, members, gap), "round", gap);
            previous = std::move(members);
        }
    }

    void absorb(Variables& level, Indices members, const Variables& part, const char* what, double gap) {
        Index moved = 0;
        for (Index m = 0; m < part.size(); ++m) moved += part.coefficient[m] != level.coefficient[members[m]];
        work_ += wide * cache_.gram().accumulate_cost(moved, level.size() - part.size()) + scan_cost * level.size();
        values_ += double(moved) * (level.size() - part.size());
        if (TUNE(TRACE, 0)) fprintf(stderr, "%-8s T%d level %6ld part %6ld moved %5ld free %5ld gap %.2e steps %7ld work %.1f ms values %.1fM\n", what, int(sizeof(T)), level.size(), part.size(), moved, part.free().size(), gap, effort_.steps(), work_ / 1e8, values_ / 1e6);
        cache_.absorb(level, members, part);
    }

    std::vector<Index> choose(const Variables& level, const PerGroup<Extremes>& extremes, Indices previous) {
        std::vector<Index> kept = level.free();
        const Index free = std::ssize(kept);
        const Gram::Traits& traits = cache_.gram().traits();
        const auto greatest = std::max<Index>(64, static_cast<Index>(std::sqrt(static_cast<double>(plan_values_))) - 80);
        Index size = TUNE(Q0, 512) + TUNE(QF, 1.5) * free;
        if (traits.sample_cost > 0) size = TUNE(QL, 256) + TUNE(QF, 1.5) * free;
        size = std::min<Index>(std::min<Index>(size, TUNE(QMAX, 4096)), greatest);
        if (level.size() <= std::min<Index>(greatest, TUNE(WHOLE, 1.5) * size)) return index_range(0, level.size());
        if (traits.value_cost > TUNE(DEAR, 100) && traits.sample_cost == 0 && !overflowed_ && level.size() * 1000 < plan_values_) return index_range(0, level.size());
        if (free > size * 3 / 4) {
            kept.clear();
            for (const Index k : previous) {
                if (level.is_free(k)) kept.push_back(k);
            }
            Random(rounds_).shuffle(kept);
            kept.resize(std::min<Index>(std::ssize(kept), size * TUNE(KEEP, 0.5)));
        }
        return working_set(level, extremes, kept, size - std::ssize(kept), ++rounds_);
    }

    Variables optimise(const Variables& level, Indices members, double gap) {
        Block<T> block(cache_, level, members, Watch::movable, memory_);
        const bool whole = std::ssize(members) == level.size();
        const auto size = static_cast<double>(block.size());
        const Cost row_cost = wide * cache_.gram().traits().value_cost * size;
        const Cost each_step = step_cost * size + 8000;
        std::vector<Index> free = block.variables().free();
        if (std::ssize(free) * block.size() < plan_values_) block.for_each_row(free, [](Index, const T*) {});
        const Index first_step = effort_.steps();
        const Index most_steps = TUNE(MOST, 20) * block.size() + 1000;
        while (!effort_.is_spent()) {
            const PerGroup<Extremes>& ends = block.extremes();
            const int group = ends[1].gap() > ends[0].gap() ? 1 : 0;
            const Index steps = effort_.steps() - first_step;
            const double now = ends[group].gap();
            if (now <= goal() * (whole ? 0.99 : TUNE(UNDER, 0.9)) || steps > most_steps) break;
            if (now <= gap * 1e-4) break;
            if (now <= gap * TUNE(CUT, 0.1) && (!whole || steps * each_step > TUNE(STAY, 2) * (block.rows_used() * row_cost + scan_cost * size))) break;
            if (block.rows_used() * block.size() > plan_values_ && steps > 0) { overflowed_ = true; break; }
            const Index partner = block.best_partner(group);
            const double gain = block.step(ends[group].low_at, partner);
            if (gain == 0) break;
            effort_.count_step();
            work_ += each_step;
            since_newton_.gain += gain;
            since_newton_.cost += each_step;
            if (++steps_since_newton_ >= next_newton_check_) consider_newton(block);
        }
        work_ += block.rows_used() * row_cost;
        values_ += block.rows_used() * size;
        Variables part = block.result();
        magnitude_ = 0;
        for (Index m = 0; m < part.size(); ++m) {
            if (part.is_free(m)) magnitude_ = std::max(magnitude_, cache_.gram().magnitudes()[part.sample[m]]);
        }
        return part;
    }

    void consider_newton(Block<T>& block) {
        std::vector<Index> free = block.variables().free();
        const Index count = std::ssize(free);
        next_newton_check_ = steps_since_newton_ + 32 + steps_since_newton_ / 4;
        if (count < 2 || steps_since_newton_ < patience_ * TUNE(NSTEPS, 4) * count || since_newton_.cost < patience_ * TUNE(NCOST, 2) * NewtonStep<T>::factor_cost(count)) return;
        const auto outcome = NewtonStep<T>(block, std::move(free), cache_).take();
        const bool paid = outcome.gain * since_newton_.cost > TUNE(PAID, 0.25) * since_newton_.gain * outcome.cost;
        if (TUNE(TRACE, 0) > 1) fprintf(stderr, "   newton f %ld -> %ld gain %.2e cost %.2f ms; smo gain %.2e cost %.2f gap %.2e patience %g\n", count, block.variables().free().size(), outcome.gain, outcome.cost / 1e8, since_newton_.gain, since_newton_.cost / 1e8, gap_of(block.extremes()), patience_);
        patience_ = paid ? std::max(patience_ / 2, TUNE(PMIN, 0.25)) : std::min(patience_ * 2, TUNE(PMAX, 64));
        work_ += outcome.cost;
        since_newton_ = {};
        steps_since_newton_ = 0;
        next_newton_check_ = 16;
    }

    ErrorCache& cache_;
    Effort& effort_;
    CacheMemory& memory_;
    Index plan_values_;
    bool shrinking_;
    double target_ = 0;
    double magnitude_ = 0;
    Cost work_ = 0;
    double values_ = 0;
    Index rounds_ = 0;
    bool stuck_ = false;
    bool overflowed_ = false;
    typename NewtonStep<T>::Outcome since_newton_ = {};
    Index steps_since_newton_ = 0;
    Index next_newton_check_ = 32;
    double patience_ = 1;
};

}  // namespace smo
