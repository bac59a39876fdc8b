// An earlier model's coefficients as the starting point of a new problem.
#pragma once

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <vector>

#include "smo/dual/problem.hpp"
#include "smo/model/expansion.hpp"

namespace smo {

class WarmStart {
public:
    /// Without an earlier model, problems stay as they are.
    WarmStart(const Expansion* earlier, Index classes, Index columns = 1) : earlier_(earlier) {
        if (earlier == nullptr) return;
        earlier->validate();
        require(earlier->classes() == classes, "the warm start has other classes than y");
        require(earlier->columns() == columns, "the warm start has other columns than y");
        class_starts_ = earlier->class_starts();
    }

    /// The problem, with the coefficients of one function. Any start reaches the optimum.
    [[nodiscard]] Problem apply(Problem problem, ClassPair pair, Index column = 0) const {
        if (earlier_ == nullptr) return problem;
        std::unordered_map<Index, double> by_sample;
        earlier_->for_each_term(
            pair, class_starts_,
            [&](Index s, double coefficient) { by_sample[earlier_->support[s]] = coefficient; },
            column);
        Variables& all = problem.variables;
        std::vector<double> shares(all.size());  // Of the box.
        for (Index k = 0; k < all.size(); ++k) {
            const auto found = by_sample.find(all.sample[k]);
            if (found != by_sample.end())
                shares[k] = std::max(0.0, found->second / (all.lower[k] + all.upper[k]));
        }

        // Coefficients that share the greatest share were at their bound, before C changed or
        // nu-SVC divided by its margin. Scaling everything puts them there again and keeps the sums
        // at zero.
        constexpr double rounding = 1e-12;
        constexpr double greatest_growth = 1e3;
        const double greatest = std::ranges::max(shares);
        const auto at_bound = [&](double share) { return share >= greatest * (1 - rounding); };
        const bool had_bound =
            std::ranges::count_if(shares, at_bound) > 2 && greatest * greatest_growth > 1;
        const bool rescale = greatest > 1 || had_bound;
        double positive_sum = 0;
        for (Index k = 0; k < all.size(); ++k) {
            if (rescale) shares[k] = at_bound(shares[k]) ? 1 : shares[k] / greatest;
            all.coefficient[k] = shares[k] * (all.lower[k] + all.upper[k]);
            positive_sum += std::max(0.0, all.coefficient[k]);
        }
        if (problem.scaled_by_margin && !had_bound && positive_sum > 0) {
            for (double& coefficient : all.coefficient)
                coefficient *= problem.sums[0] / positive_sum;
        }
        return problem;
    }

private:
    const Expansion* earlier_;
    std::vector<Index> class_starts_;
};

}  // namespace smo
