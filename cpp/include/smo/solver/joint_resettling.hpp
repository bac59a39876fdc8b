// The folds of one fit resettle side by side, and their errors catch up together.
//
// With many free variables, a fold spends its time on the kernel values between those and the other
// samples. Every fold moves nearly all of them, so one pass over the values serves all. In a
// *round* each fold optimises its free variables and some violators, and the errors of the focus
// catch up. In a *pass* the rounds settle the focus, and all the other errors catch up. The first
// pass is rough, since it serves to find the variables that the focus lacked.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <iterator>
#include <span>
#include <utility>
#include <vector>

#include "smo/precision/joint_product.hpp"
#include "smo/solver/bound_prediction.hpp"
#include "smo/solver/resettling.hpp"

namespace smo {

/// Whether the values of the free variables take so much of the time that it pays to share them.
inline bool has_many_free(const ErrorCache& cache) {
    return 3 * std::ssize(cache.problem().variables.free()) >= cache.tuning().small_block;
}

class JointResettling {
public:
    static bool suits(const ErrorCache& cache, const SolverOptions& options) {
        return has_many_free(cache) && Resettling::suits(cache, options) &&
               !cache.kernel().stores_rows() && cache.precision() == Precision::float32 &&
               !cache.problem().shares_samples && cache.gram().traits().concurrent;
    }

    /// The caches differ only in their boxes.
    JointResettling(std::span<ErrorCache> caches, const SolverOptions& options) : caches_(caches) {
        for (ErrorCache& cache : caches) folds_.emplace_back(cache, options);
    }

    std::vector<HeadStart> run() {
        constexpr int most_passes = 3;  // What is left after those, each fold mends alone.
        constexpr double first_roughness = 100;
        const Variables& solved = caches_.front().variables();
        std::vector<Index> focus = BoundPrediction(solved, 0).band(solved.size() / outer_part);
        std::vector<std::vector<double>> points;
        for (Index p = 0; p < count(); ++p) {
            const Variables& all = caches_[p].variables();
            const std::vector<double>& point = points.emplace_back(folds_[p].feasible_point());
            focus = united(focus, all.where([&](Index k) {
                return point[k] != all.coefficient[k] && all.lower[k] < all.upper[k];
            }));
        }
        for (int passes = 0; passes < most_passes && !focus.empty(); ++passes) {
            pass(focus, points, passes == 0 ? first_roughness : 1);
            focus.clear();
            for (Index p = 0; p < count(); ++p) {
                const Variables& all = caches_[p].variables();
                if (is_open(p, all, 1))
                    focus = united(focus, free_and_nearest(all, 1, all.size() / outer_part));
            }
        }
        std::vector<HeadStart> starts;
        starts.reserve(folds_.size());
        for (const Resettling& fold : folds_) starts.push_back(fold.head_start());
        return starts;
    }

private:
    /// The focus has the variables near the margin, and all the variables divided by this.
    static constexpr Index outer_part = 8;

    [[nodiscard]] Index count() const { return std::ssize(caches_); }

    [[nodiscard]] bool is_open(Index p, const Variables& variables, double roughness) const {
        return !folds_[p].is_spent() && !caches_[p].is_abandoned() &&
               gap_of(variables.extremes()) > roughness * folds_[p].target();
    }

    /// Beside each free variable, `share` others; and so many more.
    std::vector<Index> free_and_nearest(const Variables& variables, double share, Index more) {
        const std::vector<Index> free = variables.free();
        const auto others = static_cast<Index>(share * static_cast<double>(free.size())) + more;
        return working_set(variables, variables.extremes(), free, others,
                           caches_.front().tuning().jitter, ++draws_);
    }

    /// Takes each fold to its point, and on from there within the focus.
    void pass(Indices focus, std::vector<std::vector<double>>& points, double roughness) {
        constexpr int most_rounds = 12;
        std::vector<Index> others;
        std::ranges::set_difference(index_range(0, caches_.front().variables().size()), focus,
                                    std::back_inserter(others));
        std::vector<Variables> parts = subsets_at(focus, points);
        for (int rounds = 0; rounds < most_rounds && round(parts, roughness);) ++rounds;
        for (Index p = 0; p < count(); ++p) scatter(parts[p].coefficient, focus, points[p]);
        const std::vector<Variables> rests = subsets_at(others, points);
        for (Index p = 0; p < count(); ++p) {
            Variables& all = caches_[p].variables();
            all.coefficient = points[p];
            scatter(parts[p].error, focus, all.error);
            scatter(parts[p].error_bound, focus, all.error_bound);
            scatter(rests[p].error, others, all.error);
            scatter(rests[p].error_bound, others, all.error_bound);
        }
    }

    /// Returns whether anything moved.
    bool round(std::span<Variables> parts, double roughness) {
        constexpr double round_share = 0.01;  // Of the gap.
        constexpr double fresh_share = 0.15;
        constexpr Index least_fresh = 512;
        std::vector<Change> changes(count());
        for (Index p = 0; p < count(); ++p) {
            if (!is_open(p, parts[p], roughness)) continue;
            const std::vector<Index> members = free_and_nearest(parts[p], fresh_share, least_fresh);
            const Variables before = parts[p].subset(members);
            const double goal = round_share * gap_of(before.extremes());
            const double last_goal = 0.9 * roughness * folds_[p].target();
            Variables own = before;
            folds_[p].descend(own, goal < 3 * last_goal ? last_goal : goal);
            changes[p] = change_to(before, own.coefficient);
            scatter(own.coefficient, members, parts[p].coefficient);
        }
        const auto is_empty = [](const Change& change) { return change.samples.empty(); };
        if (std::ranges::all_of(changes, is_empty)) return false;
        add_terms(std::move(changes), parts);
        return true;
    }

    /// Some of each fold's variables, with the coefficients and the errors of its point.
    std::vector<Variables> subsets_at(Indices members,
                                      const std::vector<std::vector<double>>& points) {
        std::vector<Variables> parts;
        std::vector<Change> changes;
        for (Index p = 0; p < count(); ++p) {
            const Variables& all = caches_[p].variables();
            parts.push_back(all.subset(members));
            parts[p].coefficient = gather(points[p], members);
            changes.push_back(change_to(all, points[p]));
        }
        if (!members.empty()) add_terms(std::move(changes), parts);
        return parts;
    }

    void add_terms(std::vector<Change> changes, std::span<Variables> parts) {
        const ErrorCache& first = caches_.front();
        const bool is_complete = JointProduct(first.gram(), changes).add_to(parts, first.pool());
        for (Index p = 0; p < count(); ++p) {
            if (!is_complete) caches_[p].abandon();
            caches_[p].add_terms(changes[p], parts[p]);
        }
    }

    static void scatter(std::span<const double> values, Indices at, std::span<double> to) {
        for (Index m = 0; m < std::ssize(at); ++m) to[at[m]] = values[m];
    }

    std::span<ErrorCache> caches_;
    std::deque<Resettling> folds_;
    std::uint64_t draws_ = 0;
};

}  // namespace smo
