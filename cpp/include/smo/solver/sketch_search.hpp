// Iterative refinement with a cheap, rough Gram (Wilkinson, 1963; Higham, 2002, chapter 12).
//
// A solve on the sketch cuts the gap to a small share, since the sketch's noise follows the size
// of the change and not of the solution. The errors near the margin are then corrected with the
// true kernel, and the next solve starts from those.
//
// Invariant on return: each error is either true within its bound, or has an unknown bound, which
// makes certification recompute it. The second kind are the free variables, whose errors it would
// recompute in any case.
//
// Cost in true kernel values: (bound variables) x (support vectors) once, mostly in 16 bits,
// and half of (free variables)^2 for each correction. The solver's many passes are all on the
// sketch.
#pragma once

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "smo/solver/block_solver.hpp"

namespace smo {

class SketchSearch {
public:
    /// Cached rows are faster, for as long as they fit.
    static bool suits(const ErrorCache& cache, double target) {
        const Problem& problem = cache.problem();
        if (!cache.kernel().has_sketch() || cache.kernel().keeps_rows() ||
            cache.precision() != Precision::float32)
            return false;
        return cache.tuning().sketch_accuracy * gap_of(problem.variables.extremes()) > target;
    }

    SketchSearch(ErrorCache& cache, Budget& budget) : cache_(cache), budget_(budget) {}

    /// Leaves a point whose gap is probably within `target`.
    void run(double target, Indices focus) {
        if (budget_.is_spent()) return;
        budget_.note(ShortCut::sketch);
        const Variables before = cache_.variables();
        const double reached = accuracy_ * gap_of(before.extremes());
        on_sketch([&](BlockSolver<float>& solver) { solver.run(reached, focus); });
        refine(before, reached, target);
        correct_bound_variables(before);
    }

private:
    /// The last solve goes to this share of the target, which leaves room for its own noise.
    static constexpr double safety = 0.7;

    template <class Action>
    void on_sketch(const Action& action) {
        const CachedGram::SketchScope scope(cache_.kernel());
        BlockSolver<float> solver(cache_, budget_);
        action(solver);
    }

    static std::vector<Index> nearly_violating(const Variables& all, double distance) {
        PerGroup<Extremes> extremes = all.extremes();
        for (Extremes& ends : extremes)
            ends = {.low = ends.low - distance, .high = ends.high + distance};
        std::vector<Index> members;
        std::ranges::set_union(candidates(all, extremes), all.free(), std::back_inserter(members));
        return members;
    }

    /// Corrects errors and solves again, on fewer variables each time. The errors of `known` are
    /// true, and the sketch has since brought the gap down to `reached`.
    void refine(Variables known, double reached, double target) {
        Variables& all = cache_.variables();
        std::vector<Index> members = index_range(0, all.size());
        Variables found = all;
        double previous = infinity;
        for (bool goes_on = true; goes_on;) {
            const Change change = change_to(known, found.coefficient);
            const std::vector<Index> near = nearly_violating(found, tuning_.sketch_band * reached);
            members = gather(members, near);
            known = known.subset(near);
            known.coefficient = gather(found.coefficient, near);
            cache_.add_terms(change, known);

            found = known;
            const double gap = gap_of(known.extremes());
            reached = accuracy_ * gap;
            const bool pays =
                gap > target && gap <= tuning_.least_sketch_cut * previous && !budget_.is_spent();
            if (pays) {
                on_sketch([&](BlockSolver<float>& solver) {
                    solver.descend(found, std::max(safety * target, reached));
                });
            }
            for (Index m = 0; m < found.size(); ++m) {
                all.coefficient[members[m]] = found.coefficient[m];
                all.error[members[m]] = found.error[m];
            }
            // Certification will correct the last solve's errors anyway, and leave little to mend.
            goes_on = pays && reached >= safety * target;
            previous = gap;
        }
    }

    void correct_bound_variables(const Variables& before) {
        const Problem& problem = cache_.problem();
        Variables& all = cache_.variables();
        const Change change = change_to(before, all.coefficient);
        const std::vector<char> is_far = far_from_margin(change);
        std::ranges::fill(all.error_bound, unknown_bound);
        for (const Index k : all.free()) {
            const Index twin = problem.twin(k);
            all.error[twin] = all.error[k] + (problem.target[k] - problem.target[twin]);
        }
        for (const bool far : {false, true}) {
            const std::vector<Index> held = all.where([&](Index k) {
                return !all.is_free(k) && !all.is_free(problem.twin(k)) && (is_far[k] != 0) == far;
            });
            if (held.empty()) continue;
            Variables corrected = before.subset(held);
            if (far) {
                budget_.note(ShortCut::short_products);
                cache_.add_terms_roughly(change, corrected);
            } else {
                cache_.add_terms(change, corrected);
            }
            for (Index m = 0; m < corrected.size(); ++m) {
                all.error[held[m]] = corrected.error[m];
                all.error_bound[held[m]] = corrected.error_bound[m];
            }
        }
    }

    /// Whether a rough sum's bound would probably leave each variable, and its twin, clear of the
    /// extremes. A few variables show how wide that bound is.
    [[nodiscard]] std::vector<char> far_from_margin(const Change& change) const {
        constexpr Index trials = 24;
        const Variables& all = cache_.variables();
        std::vector<char> is_far(all.size());
        if (!cache_.gram().traits().has_rough_sums) return is_far;
        std::vector<Index> some(trials);
        for (Index t = 0; t < trials; ++t) some[t] = t * all.size() / trials;
        Variables trial = all.subset(some);
        std::ranges::fill(trial.error_bound, 0.0);
        cache_.add_terms_roughly(change, trial);
        std::ranges::sort(trial.error_bound);
        std::ranges::fill(is_far, 1);
        for (const Index k : nearly_violating(all, trial.error_bound[3 * trials / 4]))
            is_far[k] = is_far[cache_.problem().twin(k)] = 0;
        // The objective is summed from the support vectors' errors, which therefore keep float32.
        for (const Index k : all.support()) is_far[k] = is_far[cache_.problem().twin(k)] = 0;
        return is_far;
    }

    ErrorCache& cache_;
    Budget& budget_;
    const Tuning& tuning_ = cache_.tuning();
    double accuracy_ = tuning_.sketch_accuracy;
};

}  // namespace smo
