// From rows of kernel values against the support vectors to decision values and votes.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "smo/dual/gram.hpp"
#include "smo/model/expansion.hpp"

namespace smo {

/// Each kernel value is read for all the functions that its support vector is in.
template <class T>
class Combiner {
public:
    explicit Combiner(const Expansion& expansion)
        : expansion_(expansion),
          starts_(expansion.class_starts()),
          stride_(row_stride(expansion.size()) + simd::padding),
          weights_(expansion.rows() * stride_, T{0}) {
        for (Index row = 0; row < expansion.rows(); ++row) {
            const double* from = expansion.coefficients.data() + row * expansion.size();
            std::transform(from, from + expansion.size(), &weights_[row * stride_],
                           [](double value) { return static_cast<T>(value); });
        }
    }

    /// out[r * functions + f] = function f of row r.
    void decide(const T* const* values, Index count, double* out) const {
        const Index classes = expansion_.classes();
        const Index rows = expansion_.rows();
        // shares[own][r][row]: what the support vectors of one class add to one function.
        Buffer<double> shares(classes * count * rows);
        for (Index own = 0; own < classes; ++own) {
            simd::loops<T>().weigh(values, count, weights_.data(), stride_, rows, starts_[own],
                                   starts_[own + 1], &shares[own * count * rows]);
        }
        for (Index r = 0; r < count; ++r) {
            const auto share = [&](Index own, Index row) {
                return shares[(own * count + r) * rows + row];
            };
            const double* intercept = expansion_.intercepts.data();
            if (classes == 1) *out++ = share(0, 0) + *intercept;
            for (Index i = 0; i < classes; ++i) {
                for (Index j = i + 1; j < classes; ++j)
                    *out++ = share(i, j - 1) + share(j, i) + *intercept++;
            }
        }
    }

private:
    const Expansion& expansion_;
    std::vector<Index> starts_;
    Index stride_;
    Buffer<T> weights_;
};

/// One-vs-one voting, in which ties go to the earlier class.
class Ballot {
public:
    static constexpr Index undecided = -1;

    explicit Ballot(Index classes) : classes_(classes), sure_(classes), unsure_(classes) {}

    /// The winner, or `undecided` if errors of up to scale * bounds[f] in the decisions could
    /// change it. Without bounds the decisions are taken as exact.
    Index winner(const double* decisions, std::span<const double> bounds = {}, double scale = 0) {
        std::ranges::fill(sure_, 0);
        std::ranges::fill(unsure_, 0);
        Index f = 0;
        for (Index i = 0; i < classes_; ++i) {
            Index wins = 0;
            for (Index j = i + 1; j < classes_; ++j, ++f) {
                if (!bounds.empty() && !(std::abs(decisions[f]) > scale * bounds[f])) {
                    ++unsure_[i];
                    ++unsure_[j];
                    continue;
                }
                const Index won = decisions[f] > 0 ? 1 : 0;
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

private:
    Index classes_;
    std::vector<Index> sure_;
    std::vector<Index> unsure_;
};

}  // namespace smo
