// The errors near the margin of a solved problem, as sharp as its certificate left them.
//
// After a small change the next certificate needs most of them again in float64. From the anchor
// that takes a term for each coefficient that has moved, and afresh one for each support vector.
#pragma once

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>
#include <vector>

#include "smo/solver/error_cache.hpp"

namespace smo {

class Anchor {
public:
    /// Keeps those of the variables in `focus` whose bounds are far below the tolerance.
    Anchor(const ErrorCache& solved, Indices focus, double tolerance) {
        constexpr double sharp_share = 1e-3;
        // With a weight vector all sums are in float64, and stored rows are narrowed from that.
        if (accumulate_precision(solved.gram(), solved.precision()) == Precision::float64 ||
            solved.kernel().stores_rows())
            return;
        const Variables& all = solved.problem().variables;
        std::ranges::copy_if(focus, std::back_inserter(members_),
                             [&](Index k) { return all.error_bound[k] < sharp_share * tolerance; });
        sharp_ = all.subset(members_);
        coefficients_ = all.coefficient;
    }

    /// Makes the errors that are near the margin now sharp again, if that is the cheaper way.
    /// `others` are the terms that the cache has taken in since for no variable of its own.
    void sharpen(ErrorCache& cache, Change others) const {
        // Of the problem's scale. Those within it may be free after the next change.
        constexpr double band = 0.05;
        if (members_.empty()) return;
        Variables& all = cache.variables();
        Change net = std::move(others);
        for (Index k = 0; k < all.size(); ++k) {
            if (all.coefficient[k] != coefficients_[k])
                net.add(all.sample[k], all.coefficient[k] - coefficients_[k]);
        }
        if (2 * net.samples.size() > all.support().size()) return;

        const PerGroup<double> thresholds = {all.threshold(0), all.threshold(1)};
        const double reach = band * std::min(1.0, cache.problem().scale);
        const std::vector<Index> wanted = sharp_.where([&](Index m) {
            const Index k = members_[m];
            return std::abs(all.error[k] - thresholds[all.group_of(k)]) <
                   reach + all.error_bound[k];
        });
        Variables some = sharp_.subset(wanted);
        const Precision usual = cache.precision();
        cache.set_precision(Precision::float64);
        cache.add_terms(net, some);
        cache.set_precision(usual);
        for (Index m = 0; m < some.size(); ++m) {
            all.error[members_[wanted[m]]] = some.error[m];
            all.error_bound[members_[wanted[m]]] = some.error_bound[m];
        }
    }

private:
    std::vector<Index> members_;
    Variables sharp_;
    std::vector<double> coefficients_;  // Of all the variables.
};

}  // namespace smo
