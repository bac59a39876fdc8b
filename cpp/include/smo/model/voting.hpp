// From the decisions of all pairs of classes to a winner, or to a score for each class.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "smo/precision/bounds.hpp"

namespace smo {

/// Whether a pair's decision is a vote for its first class.
inline bool favours_first(double decision) { return decision > 0; }

/// One-vs-one voting, in which ties go to the earlier class.
class Ballot {
public:
    static constexpr Index undecided = -1;

    /// The one "class" of a model of tags stands for two.
    explicit Ballot(Index classes)
        : classes_(std::max<Index>(2, classes)), sure_(classes_), unsure_(classes_) {}

    /// The winner, or `undecided` if errors of up to scale * bounds[f] in the decisions could
    /// change it. Without bounds the decisions are taken as exact.
    Index winner(const double* decisions, std::span<const double> bounds = {}, double scale = 0) {
        std::ranges::fill(sure_, 0);
        std::ranges::fill(unsure_, 0);
        Index f = 0;
        for (Index i = 0; i < classes_; ++i) {
            Index wins = 0;
            for (Index j = i + 1; j < classes_; ++j, ++f) {
                if (!bounds.empty() && !has_sure_sign(decisions[f], scale * bounds[f])) {
                    ++unsure_[i];
                    ++unsure_[j];
                    continue;
                }
                const Index won = favours_first(decisions[f]) ? 1 : 0;
                wins += won;
                sure_[j] += 1 - won;
            }
            sure_[i] += wins;
        }
        const Index best = std::ranges::max_element(sure_) - sure_.begin();
        for (Index c = 0; c < classes_; ++c) {
            if (c != best && sure_[c] + unsure_[c] + (c < best ? 1 : 0) > sure_[best])
                return undecided;
        }
        return best;
    }

    /// The same for each of a row's columns, which are tags if there are several. Returns whether
    /// all were decided.
    bool winners(const double* decisions, Index columns, Index* out,
                 std::span<const double> bounds = {}, double scale = 0) {
        for (Index c = 0; c < columns; ++c) {
            out[c] = winner(decisions + c, bounds.empty() ? bounds : bounds.subspan(c), scale);
            if (out[c] == undecided) return false;
        }
        return true;
    }

private:
    Index classes_;
    std::vector<Index> sure_;
    std::vector<Index> unsure_;
};

/// scikit-learn's one-vs-rest scores: each class's votes, plus its summed decisions squeezed into
/// (-1/3, 1/3) to order ties. `sums` is scratch.
inline void class_scores(const double* decisions, Index classes, std::vector<double>& sums,
                         double* scores) {
    std::fill_n(scores, classes, 0.0);
    sums.assign(classes, 0);
    for (Index i = 0; i < classes; ++i) {
        double wins = 0;
        double sum = 0;
        for (Index j = i + 1; j < classes; ++j, ++decisions) {
            const double won = favours_first(*decisions) ? 1 : 0;
            wins += won;
            scores[j] += 1 - won;
            sum += *decisions;
            sums[j] -= *decisions;
        }
        sum += sums[i];
        scores[i] += wins + sum / (3 * (std::abs(sum) + 1));
    }
}

}  // namespace smo
