// A problem that was solved and has changed a little, on its way to the new optimum.
//
// Only variables near the margin are likely to move, so they are optimised first, with the others
// held still. Then all the errors catch up once, from the net change. That usually leaves the
// solver nothing to do but certify them.
#pragma once

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "smo/solver/solve.hpp"

namespace smo {

/// How far a problem has come before solve().
struct HeadStart {
    Index steps = 0;
    ShortCuts short_cuts = {};
    Indices focus = {};  ///< Variables that are yet to be optimised alone.
};

inline std::vector<Index> united(Indices one, Indices other) {
    std::vector<Index> both;
    std::ranges::set_union(one, other, std::back_inserter(both));
    return both;
}

/// Of a solved problem, the variables that a small change may move. Both lists rise.
struct Focus {
    std::vector<Index> likely;
    /// Those and more; or none. Looking at them first is cheap beside a second pass over all.
    std::vector<Index> possible = {};
};

/// For a change in which so many support vectors leave. Violators may have arrived.
inline Focus focus_of(const ErrorCache& solved, Index leaving) {
    const Variables& all = solved.problem().variables;
    const PerGroup<double> thresholds = {all.threshold(0), all.threshold(1)};
    std::vector<double> slacks(all.size());
    for (Index k = 0; k < all.size(); ++k) {
        const double threshold = thresholds[all.group_of(k)];
        slacks[k] = std::min(all.rising_error(k) - threshold, threshold - all.falling_error(k));
    }
    const Index unsettled = std::ranges::count_if(slacks, [](double slack) { return slack <= 0; });
    std::vector<double> ordered = slacks;
    // Each call asks for fewer than the last.
    const auto within = [&](Index others) {
        const auto edge = ordered.begin() + std::min(unsettled + others, std::ssize(ordered) - 1);
        std::ranges::nth_element(ordered, edge);
        ordered.erase(edge + 1, ordered.end());
        return all.where([&, limit = ordered.back()](Index k) { return !(slacks[k] > limit); });
    };
    // Stored rows make a second pass cheap, and their block has to be gathered.
    if (solved.kernel().stores_rows()) return {within(unsettled / 3 + 2 * leaving + 64)};
    const Index likely = 3 * unsettled / 2 + all.size() / 32 + 256;
    Focus focus;
    if (2 * (unsettled + 4 * likely) < all.size()) focus.possible = within(4 * likely);
    focus.likely = within(likely);
    return focus;
}

class Resettling {
public:
    /// The linear kernel and a sketch have better starts, and a device wants few, large calls.
    static bool suits(const ErrorCache& cache, const SolverOptions& options) {
        const Gram::Traits& traits = cache.gram().traits();
        return options.solver == Solver::block && !traits.has_weights() && !traits.holds_subsets &&
               (cache.kernel().keeps_rows() || !cache.kernel().has_sketch());
    }

    /// The cache's errors are those of its coefficients, which need not be feasible.
    Resettling(ErrorCache& cache, const SolverOptions& options)
        : cache_(cache), budget_(options.max_steps, cache.pool().monitor()) {
        const Problem& problem = cache.problem();
        const bool by_margin = problem.scaled_by_margin;
        const Tolerances tolerances(options.tolerance, options.surplus,
                                    by_margin ? problem.margin() : problem.scale, by_margin);
        target_ = detail::safety * tolerances.wished;
        if (tolerances.wished < options.tolerance)
            budget_.ration(options.tolerance, detail::extra_work(cache));
    }

    HeadStart run(const Focus& focus) {
        Variables& all = cache_.variables();
        std::vector<double> point = feasible_point();
        const std::vector<Index> givers =
            all.where([&](Index k) { return point[k] != all.coefficient[k]; });
        const std::vector<Index> likely = united(focus.likely, givers);
        const std::vector<Index> members = united(focus.possible, likely);
        Variables part = all.subset(members);
        if (members.size() > likely.size()) {
            const std::vector<Index> inner =
                part.where([&](Index m) { return std::ranges::binary_search(likely, members[m]); });
            cache_.absorb(part, inner, settled(part.subset(inner), gather(point, likely)));
            descend(part, target_);
        } else {
            part = settled(std::move(part), gather(point, likely));
        }
        if (cache_.kernel().stores_rows()) {
            // Those are read whole in any case, and the net change rounds less than its pieces.
            for (Index m = 0; m < part.size(); ++m) point[members[m]] = part.coefficient[m];
            cache_.assign(all, std::move(point));
        } else {
            cache_.absorb(all, members, part);
        }
        return head_start();
    }

    // The pieces, for several problems that go side by side.

    [[nodiscard]] std::vector<double> feasible_point() const {
        std::vector<double> point = cache_.variables().coefficient;
        make_feasible(cache_.variables(), cache_.problem().sums, point);
        return point;
    }

    /// Optimises some variables with the rest held still.
    void descend(Variables& part, double goal) {
        detail::with_block_solver(cache_, budget_,
                                  [&](auto&& solver) { solver.descend(part, goal); });
    }

    [[nodiscard]] double target() const { return target_; }
    [[nodiscard]] bool is_spent() const { return budget_.is_spent(); }
    [[nodiscard]] HeadStart head_start() const { return {budget_.steps(), budget_.short_cuts()}; }

private:
    Variables settled(Variables part, std::vector<double> start) {
        cache_.assign(part, std::move(start));
        descend(part, target_);
        return part;
    }

    ErrorCache& cache_;
    Budget budget_;
    double target_;
};

}  // namespace smo
