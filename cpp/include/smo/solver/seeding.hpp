// A start for a cold problem, from the rough solution of a random part of it, which starts the
// same way.
//
// The part's solution gives every variable an error, and so ranks them. Where the groups' sums are
// zero, the worst violators go to their bounds (bound_prediction.hpp). Where they are not, as in
// nu-SVC, the part holds only its share of each sum, and the rest goes to the worst violators:
// support vectors that start in the wrong place would cost their kernel values twice.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>
#include <vector>

#include "smo/base/random.hpp"
#include "smo/solver/bound_prediction.hpp"
#include "smo/solver/budget.hpp"
#include "smo/solver/error_cache.hpp"

namespace smo {

class Seeding {
public:
    /// Brings the gap of some variables down to a target.
    using Descend = std::function<void(Variables& active, double target)>;

    Seeding(ErrorCache& cache, Budget& budget, Descend descend)
        : cache_(cache), budget_(budget), descend_(std::move(descend)) {}

    /// Leaves a feasible point, whatever the budget. No part is solved further than `target`.
    void run(double target) {
        Variables& all = cache_.variables();
        target_ = target;
        if (!awaits_sums_)
            target_ = std::max(target, tuning_.seed_accuracy * gap_of(all.extremes()));
        seed(all, 1);
    }

private:
    /// For an active set that holds `share` of the samples. Returns how many variables of its part
    /// went to a bound.
    Index seed(Variables& active, double share) {
        share *= tuning_.seed_share;
        const bool is_worthwhile =
            tuning_.allows(ShortCut::seeding) && active.size() > tuning_.least_to_seed;
        const std::vector<Index> members =
            is_worthwhile ? active.where([&](Index k) { return uniform(active.sample[k]) < share; })
                          : std::vector<Index>{};
        if (members.empty()) {
            if (awaits_sums_) complete_sums(active, active.coefficient);
            return 0;
        }
        budget_.note(ShortCut::seeding);
        Variables part = active.subset(members);
        const Index bound_before = seed(part, share);
        const double ranking = tuning_.ranking_seed_accuracy * gap_of(part.extremes());
        descend_(part, awaits_sums_ ? std::max(target_, ranking) : target_);
        const Index free = std::ssize(part.free());
        const Index bound = std::ssize(part.where([&](Index m) {
            return !part.is_free(m) && part.coefficient[m] != active.coefficient[members[m]];
        }));
        cache_.absorb(active, members, part);
        if (awaits_sums_) {
            complete_sums(active, filled(active));
        } else if (static_cast<double>(bound) >
                       tuning_.least_bound_for_each_free * static_cast<double>(free) &&
                   !budget_.is_spent()) {
            predict_bounds(active, BoundPrediction::expected_count(bound_before, bound,
                                                                   1 / tuning_.seed_share));
        }
        return bound;
    }

    void predict_bounds(Variables& active, Index count) {
        if (!tuning_.allows(ShortCut::bound_prediction)) return;
        budget_.note(ShortCut::bound_prediction);
        const BoundPrediction prediction(active, count);
        const std::vector<Index> members = prediction.band();
        cache_.assign(active, prediction.coefficients());
        Variables band = active.subset(members);
        descend_(band, 2 * target_);
        cache_.absorb(active, members, band);
    }

    [[nodiscard]] PerGroup<double> sums_of(const Variables& active) const {
        const Problem& problem = cache_.problem();
        return active.size() == problem.variables.size() ? problem.sums
                                                         : problem.sums_for(active, room_);
    }

    /// The coefficients, with what each group's sum lacks given to its worst violators. The boxes
    /// of a group have one sign.
    [[nodiscard]] std::vector<double> filled(const Variables& active) const {
        std::vector<double> guess = active.coefficient;
        const PerGroup<double> sums = sums_of(active);
        for (const int group : groups) {
            const double sign = sums[group] > 0 ? 1 : -1;
            double left = std::abs(sums[group]);
            std::vector<std::pair<double, Index>> ranking;
            for (Index k = active.begin(group); k < active.end(group); ++k) {
                left -= std::abs(guess[k]);
                ranking.emplace_back(sign * active.error[k], k);
            }
            std::ranges::sort(ranking);
            for (auto next = ranking.begin(); next != ranking.end() && left > 0; ++next) {
                const Index k = next->second;
                const double end = active.lower[k] + active.upper[k];
                const double room = std::abs(end - guess[k]);
                guess[k] = room <= left ? end : guess[k] + sign * left;
                left -= room;
            }
        }
        return guess;
    }

    void complete_sums(Variables& active, std::vector<double> guess) {
        make_feasible(active, sums_of(active), guess);
        cache_.assign(active, std::move(guess));
    }

    ErrorCache& cache_;
    const Tuning& tuning_ = cache_.tuning();
    Budget& budget_;
    Descend descend_;
    bool awaits_sums_ = cache_.problem().awaits_sums();
    double room_ = cache_.variables().room(0) + cache_.variables().room(1);
    double target_ = 0;
};

}  // namespace smo
