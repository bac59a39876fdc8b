// The proof that a problem is solved.
//
// Invariant: each variable's true error, in exact arithmetic, lies within its bound of the stored
// one. The true gap is therefore at most the gap between the extremes of those intervals. A
// variable whose interval stays clear of the extremes cannot matter, however rough it is. The
// others are recomputed in float64 until their intervals are too narrow to matter either.
//
// Cost: (free variables, and those within their bound of the margin) x (support vectors) float64
// kernel values.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "smo/base/exact.hpp"
#include "smo/precision/choice.hpp"
#include "smo/precision/recomputation.hpp"

namespace smo {

/// Ordered by precedence: a fit reports the last that any of its problems met.
enum class Status : std::uint8_t {
    converged,
    precision_limit,  ///< Float64 cannot resolve the tolerance on this problem.
    work_limit,       ///< Nu-SVC's margin is too narrow to reach the tolerance in bounded work.
    step_limit,
    time_limit,
};

struct Certificate {
    double gap = 0;    ///< From the stored errors.
    double doubt = 0;  ///< The true gap is at most gap + doubt.
    /// False if the time limit cut the errors short. The gap is then an estimate from below.
    bool is_complete = true;

    [[nodiscard]] bool proves(double tolerance) const {
        return is_complete && gap + doubt <= tolerance;
    }

    /// How far to move a boundary at `output` so that no rounding puts a sample on it outside. Past
    /// the limit of float64 the doubt is vast, and the boundary stays where it is.
    [[nodiscard]] double clearance(double output, double tolerance) const {
        const double size = std::abs(output);
        return std::max(std::min(4 * doubt, tolerance + 1e-6 * size), 0x1p-40 * size);
    }
};

/// The gaps that matter, at a problem's present point.
struct Tolerances {
    double promised;  ///< What was asked for, in the units of the decision function.
    double own;       ///< Tightened where the problem's own scale is below 1.
    double wished;    ///< That, and a further share if the solver is to polish the result.

    Tolerances(double asked, double share, double scale, bool scaled_by_margin)
        : promised(asked * (scaled_by_margin ? scale : 1)),
          own(asked * std::clamp(scale, 0.0, 1.0)),
          wished(share * own) {}

    /// Of a solver that has stopped, for the reason given.
    [[nodiscard]] Status verdict(const Certificate& certificate, Status reason) const {
        const bool by_caller = reason == Status::step_limit || reason == Status::time_limit;
        return certificate.proves(by_caller ? own : promised) ? Status::converged : reason;
    }
};

class Certifier {
public:
    Certifier(Problem& problem, const Gram& gram, const Tuning& tuning, ThreadPool& pool)
        : problem_(problem),
          all_(problem.variables),
          gram_(gram),
          tuning_(tuning),
          recomputation_(problem, gram, tuning, pool),
          refined_(all_.size()) {}

    /// Float32 leaves the objective about six digits. This gets more, if that is cheap or the
    /// tolerance asks for them.
    void refine_objective(double tolerance) {
        if (tolerance < tuning_.tight_tolerance || support_cost() <= tuning_.cheap_objective)
            recomputation_.fast(all_.support());
    }

    /// Narrows the bounds as far as a gap of about `target` needs.
    Certificate certify(double target) {
        // Bounds this small cost no verdict. Where it is cheap, the gap gets five good digits too.
        constexpr double tolerable = 0.02;
        const double negligible = support_cost() < tuning_.cheap_gap ? 1e-5 : tolerable;
        prepare();
        while (true) {
            const PerGroup<Extremes> extremes = all_.extremes(held());
            const std::vector<Index> near = near_extremes(extremes);
            std::vector<Index> rough = near;
            std::erase_if(rough, [&](Index k) {
                return refined_[k] >= Refined::fast || all_.error_bound[k] <= negligible * target ||
                       all_.error_bound[k] <= 2 * recomputation_.fast_bound(k);
            });
            const Refined next = rough.empty() ? Refined::carefully : Refined::fast;
            if (rough.empty()) {
                rough = near;
                std::erase_if(rough, [&](Index k) {
                    return refined_[k] == Refined::carefully ||
                           all_.error_bound[k] <= tolerable * target;
                });
            }
            if (rough.empty()) return {gap_of(extremes), doubt(near, gap_of(extremes))};
            for (const Index k : rough) refined_[k] = next;
            if (!(next == Refined::fast ? recomputation_.fast(rough)
                                        : recomputation_.careful(rough)))
                return estimate();
        }
    }

    /// For errors that the time limit left unfinished: computes a sample of them, and gives the
    /// others a value that has no say in the bias.
    Certificate estimate() {
        constexpr Index sample_size = 128;
        constexpr Index batch = 32;  // Too few for the time limit to cut.
        std::vector<Index> some = all_.free();
        some.resize(std::min(sample_size, std::ssize(some)));
        for (Index p = 0; p < sample_size; ++p) some.push_back(p * all_.size() / sample_size);
        std::ranges::sort(some);
        for (Index first = 0; first < std::ssize(some); first += batch)
            recomputation_.fast(
                Indices(some).subspan(first, std::min(batch, std::ssize(some) - first)));
        const Variables known = all_.subset(some);
        for (const int group : groups) {
            std::fill(all_.error.begin() + all_.begin(group), all_.error.begin() + all_.end(group),
                      known.threshold(group));
        }
        for (Index m = 0; m < known.size(); ++m) all_.error[some[m]] = known.error[m];
        std::ranges::fill(all_.error_bound, unknown_bound);
        return {.gap = gap_of(all_.extremes()), .doubt = 0, .is_complete = false};
    }

private:
    enum class Refined : std::uint8_t { no, fast, carefully };

    [[nodiscard]] Cost support_cost() const {
        const Index count = std::ssize(recomputation_.terms().samples);
        return gram_.accumulate_cost(count, count);
    }

    /// Finds what rounds outside the solver: the model's coefficients, the targets, and whoever
    /// checks the gap in plain float64.
    void prepare() {
        constexpr double usual_excess = 3;  // Of a checker's greatest error over its usual one.
        const Change& terms = recomputation_.terms();
        NoiseEstimate noise(gram_);
        double weight = 0;
        double size = 0;
        Exact sum = {0, 0};
        for (Index t = 0; t < std::ssize(terms.samples); ++t) {
            noise.follow(terms.samples[t], 0, terms.steps[t]);
            weight += std::abs(terms.steps[t]) * gram_.magnitudes()[terms.samples[t]];
            size += std::abs(terms.steps[t]);
            const Exact next = exact_sum(sum.value, terms.steps[t]);
            sum = {next.value, sum.error + next.error};
        }
        // A model holds the sum of a regression sample's two coefficients. Where both are in use
        // that takes them off their bounds, so they are judged as free.
        for (Index k = 0; problem_.shares_samples && k < all_.size(); ++k) {
            if (all_.coefficient[k] == 0 || all_.coefficient[problem_.twin(k)] == 0) continue;
            if (merged_.empty()) merged_ = all_.coefficient;
            merged_[k] = (all_.lower[k] + all_.upper[k]) / 2;
        }
        const bool is_rounded = problem_.scaled_by_margin || !merged_.empty();
        per_magnitude_ =
            noise.at(usual_excess, Precision::float64) + (is_rounded ? roundoff64 * weight : 0);
        // The linear kernel's origin is free only as far as the coefficients sum to zero, and a
        // checker may take another point among the support vectors.
        if (gram_.traits().has_weights() && problem_.sums[0] + problem_.sums[1] == 0 && size > 0)
            per_magnitude_ += usual_excess * std::abs(sum.value + sum.error) * weight / size;
        double greatest_target = 1;  // A label's, which is exact.
        for (Index k = 0; problem_.shares_samples && k < all_.size(); ++k)
            greatest_target = std::max(greatest_target, std::abs(problem_.target[k]));
        greatest_outside_ =
            per_magnitude_ * gram_.greatest_magnitude() + 2 * roundoff64 * greatest_target;
    }

    /// Coefficients that are at their bounds where the model's will be.
    [[nodiscard]] const std::vector<double>& held() const {
        return merged_.empty() ? all_.coefficient : merged_;
    }

    /// The variables whose interval may reach an extreme, and any that is NaN.
    [[nodiscard]] std::vector<Index> near_extremes(const PerGroup<Extremes>& extremes) const {
        const std::vector<double>& coefficient = held();
        return all_.where([&](Index k) {
            const Extremes& ends = extremes[all_.group_of(k)];
            const double bound = all_.error_bound[k] + greatest_outside_;
            return Variables::either(Variables::both(coefficient[k] < all_.upper[k],
                                                     !(all_.error[k] - bound > ends.low)),
                                     Variables::both(coefficient[k] > all_.lower[k],
                                                     !(all_.error[k] + bound < ends.high)));
        });
    }

    /// How much greater the gap is between the ends of the intervals. Even where the extremes lie
    /// far apart it is at least the noise in their decision values, which no tolerance can beat.
    [[nodiscard]] double doubt(Indices near, double gap) const {
        PerGroup<Extremes> widened;
        double noise = 0;
        for (const Index k : near) {
            const double target =
                std::max(std::abs(problem_.target[k]), std::abs(problem_.target[problem_.twin(k)]));
            const double own_noise = per_magnitude_ * gram_.magnitudes()[all_.sample[k]];
            noise = std::max(noise, own_noise);
            const double bound = all_.error_bound[k] + own_noise + 2 * roundoff64 * target;
            if (!std::isfinite(all_.error[k] + bound)) return std::numeric_limits<double>::max();
            Extremes& ends = widened[all_.group_of(k)];
            if (held()[k] < all_.upper[k]) ends.low = std::min(ends.low, all_.error[k] - bound);
            if (held()[k] > all_.lower[k]) ends.high = std::max(ends.high, all_.error[k] + bound);
        }
        return std::max(gap_of(widened) - gap, noise);
    }

    Problem& problem_;
    Variables& all_;
    const Gram& gram_;
    const Tuning& tuning_;
    Recomputation recomputation_;
    std::vector<Refined> refined_;
    std::vector<double> merged_;  // See held(); empty if no sample has both coefficients in use.
    double per_magnitude_ = 0;
    double greatest_outside_ = 0;
};

}  // namespace smo
