// A problem's errors Kb - t, one double for each variable, and a bound on how wrong they are.
//
// Errors are updated with float32 kernel values where that is faster. Each change of a coefficient
// adds to a running bound, the *drift*; a variable's error is off by at most its magnitude times
// the drift since it was last computed afresh. Only variables that near to the extremes can affect
// the KKT gap, so recomputing those few in float64 certifies the gap over all of them.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "smo/dual/change.hpp"
#include "smo/dual/gram.hpp"
#include "smo/dual/problem.hpp"

namespace smo {

class ErrorCache {
public:
    /// Starts with every coefficient at zero.
    ErrorCache(Problem problem, const Gram& gram, ThreadPool& pool)
        : problem_(std::move(problem)),
          gram_(&gram),
          pool_(&pool),
          drift_when_fresh_(problem_.variables.size()) {
        Variables& all = problem_.variables;
        std::ranges::fill(all.coefficient, 0.0);
        all.error.resize(all.size());
        std::ranges::transform(problem_.target, all.error.begin(), std::negate{});
        for (Index k = 0; k < all.size(); ++k) {
            greatest_magnitude_ = std::max(greatest_magnitude_, magnitude(k));
            greatest_target_ = std::max(greatest_target_, std::abs(problem_.target[k]));
        }
    }

    [[nodiscard]] const Problem& problem() const { return problem_; }
    [[nodiscard]] Problem& problem() { return problem_; }
    [[nodiscard]] Variables& variables() { return problem_.variables; }
    [[nodiscard]] const Gram& gram() const { return *gram_; }
    [[nodiscard]] ThreadPool& pool() const { return *pool_; }

    [[nodiscard]] Precision precision() const { return precision_; }
    void set_precision(Precision precision) { precision_ = precision; }

    /// What a kernel value costs in the present precision, against float32.
    [[nodiscard]] double cost_factor() const { return precision_ == Precision::float32 ? 1 : 2; }

    /// Whether every output Kb is zero, so that any subset of the samples is a problem of its own.
    [[nodiscard]] bool is_cold() const {
        return std::ranges::equal(problem_.variables.error, problem_.target, {}, std::negate{});
    }

    /// Goes to the feasible point nearest to `guess`. The box may have changed since the last call.
    void move_to(std::vector<double> guess) {
        problem_.make_feasible(guess);
        assign(problem_.variables, std::move(guess));
    }

    /// Multiplies the boxes by one factor and the coefficients by another. The sums must be zero.
    void scale(double boxes, double coefficients) {
        Variables& all = problem_.variables;
        for (Index k = 0; k < all.size(); ++k) {
            all.lower[k] *= boxes;
            all.upper[k] *= boxes;
            all.coefficient[k] *= coefficients;
            all.error[k] += (coefficients - 1) * (all.error[k] + problem_.target[k]);
            drift_when_fresh_[k] *= coefficients;
        }
        drift_ *= coefficients;
        oldest_drift_ *= coefficients;
        energy_ *= coefficients * coefficients;
    }

    /// Gives some variables new coefficients, with the same sums, and errors to match.
    void assign(Variables& all, std::vector<double> guess) {
        Change change;
        for (Index k = 0; k < all.size(); ++k) {
            if (guess[k] == all.coefficient[k]) continue;
            record(all.sample[k], all.coefficient[k], guess[k]);
            change.add(all.sample[k], guess[k] - all.coefficient[k]);
        }
        all.coefficient = std::move(guess);
        apply(change, all.sample, all.error, precision_);
    }

    /// Takes `part`, which was whole.subset(members) and has since been optimised, back into
    /// `whole`. The other variables' errors catch up in one batch, from the net change.
    void absorb(Variables& whole, Indices members, const Variables& part) {
        Change change;
        for (Index m = 0; m < part.size(); ++m) {
            const Index k = members[m];
            if (part.coefficient[m] != whole.coefficient[k]) {
                change.add(part.sample[m], part.coefficient[m] - whole.coefficient[k]);
            }
            whole.coefficient[k] = part.coefficient[m];
            whole.error[k] = part.error[m];
        }
        if (change.samples.empty() || part.size() == whole.size()) return;
        // Updating the members twice may cost less than picking out the others.
        if (gram_->accumulate_cost(std::ssize(change.samples), part.size()) <
            picking_cost * static_cast<double>(whole.size())) {
            apply(change, whole.sample, whole.error, precision_);
            for (Index m = 0; m < part.size(); ++m) whole.error[members[m]] = part.error[m];
            return;
        }
        std::vector<char> inside(whole.size());
        for (const Index k : members) inside[k] = 1;
        const std::vector<Index> others = whole.where([&](Index k) { return inside[k] == 0; });
        std::vector<double> errors = gather(whole.error, others);
        apply(change, gather(whole.sample, others), errors, precision_);
        for (Index j = 0; j < std::ssize(others); ++j) whole.error[others[j]] = errors[j];
    }

    /// Whoever changes a coefficient, and some errors to match, says so here once.
    void record(Index sample, double before, double after) {
        const double magnitude = gram_->magnitudes()[sample];
        drift_ += gram_->rounding(precision_) * std::abs(after - before) * magnitude;
        energy_ += (after - before) * (after + before) * magnitude * magnitude;
    }

    /// The most that a variable's error can be off by.
    [[nodiscard]] double bound(Index k) const {
        return magnitude(k) * (drift_ - drift_when_fresh_[k]);
    }

    /// Gives a variable of a new cache the coefficient, the output (Kb)[k] and the bound that it
    /// had.
    void restore(Index k, double coefficient, double output, double bound) {
        problem_.variables.coefficient[k] = coefficient;
        problem_.variables.error[k] = output - problem_.target[k];
        drift_when_fresh_[k] = magnitude(k) > 0 ? drift_ - bound / magnitude(k) : drift_;
        oldest_drift_ = std::min(oldest_drift_, drift_when_fresh_[k]);
        energy_ += (coefficient * magnitude(k)) * (coefficient * magnitude(k));
    }

    /// Takes out of restored errors the terms of samples that are no longer variables.
    void withdraw(Indices samples, std::span<const double> coefficients) {
        Change change;
        for (Index t = 0; t < std::ssize(samples); ++t) {
            record(samples[t], -coefficients[t] / 2, coefficients[t] / 2);  // All drift, no energy.
            change.add(samples[t], -coefficients[t]);
        }
        apply(change, problem_.variables.sample, problem_.variables.error, precision_);
    }

    /// The usual size of the rounding in a fresh error, for a sample of that magnitude. Unlike the
    /// drift this is an estimate and not a bound: it tells when a smaller gap would mean nothing.
    [[nodiscard]] double resolution(double magnitude, Precision precision) const {
        return 2 * unit_roundoff(precision) * magnitude * std::sqrt(std::max(0.0, energy_));
    }

    /// Recomputes the errors that the objective depends on, if that costs at most `allowance`.
    void refresh_support(Cost allowance) {
        const std::vector<Index> support = problem_.variables.support();
        const Index count = std::ssize(support);
        if (gram_->accumulate_cost(count, count) <= allowance) refresh(support, infinity);
    }

    /// Whether the time limit cut an update short. The gap is then an estimate from below.
    [[nodiscard]] bool is_abandoned() const { return abandoned_; }

    struct Certificate {
        double gap;
        double doubt;  ///< How much greater another float64 computation might find the gap.
    };

    /// The KKT gap, from errors recomputed in float64 wherever they could decide it and could be
    /// off by more than `negligible`.
    Certificate certify(double negligible) {
        const Variables& all = problem_.variables;
        PerGroup<Extremes> extremes = all.extremes();
        double share = least_share;
        for (std::vector<Index> suspects = find_suspects(extremes, share, negligible, true);
             !suspects.empty() && !abandoned_;
             suspects = find_suspects(extremes, share, negligible, false)) {
            share = std::clamp(safety * refresh(suspects, negligible), share, 1.0);
            extremes = all.extremes();
        }

        if (abandoned_) {
            estimate_from_sample();
            extremes = all.extremes();
        }

        energy_ = 0;
        for (const Index k : all.support())
            energy_ += (all.coefficient[k] * magnitude(k)) * (all.coefficient[k] * magnitude(k));
        const double per_magnitude = resolution(3, Precision::float64);
        const double per_target = 2 * unit_roundoff(Precision::float64);
        const double greatest_doubt =
            per_magnitude * greatest_magnitude_ + negligible + per_target * greatest_target_;
        PerGroup<Extremes> widened;
        for (const Index k : near(extremes, greatest_doubt)) {
            const double doubt = per_magnitude * magnitude(k) +
                                 std::min(share * bound(k), negligible) +
                                 per_target * std::abs(problem_.target[k]);
            Extremes& ends = widened[all.group_of(k)];
            ends.low = std::min(ends.low, all.rising_error(k) - doubt);
            ends.high = std::max(ends.high, all.falling_error(k) + doubt);
        }
        return {gap_of(extremes), gap_of(widened) - gap_of(extremes)};
    }

private:
    // The bound assumes that all roundings conspire, and real errors reach about a thousandth of
    // it. So only a share of it counts: `safety` times the most that any recomputed error used.
    static constexpr double least_share = 1.0 / 64;
    static constexpr double safety = 16;
    static constexpr Index probes = 16;
    static constexpr Cost picking_cost = 300;

    [[nodiscard]] double magnitude(Index k) const {
        return gram_->magnitudes()[problem_.variables.sample[k]];
    }

    /// The variables within `distance` of an extreme.
    [[nodiscard]] std::vector<Index> near(PerGroup<Extremes> limits, double distance) const {
        for (Extremes& ends : limits)
            ends = {.low = ends.low + distance, .high = ends.high - distance};
        return problem_.variables.beyond(limits);
    }

    /// With `probe`, a few others from all over join them, to show how large the errors really are.
    [[nodiscard]] std::vector<Index> find_suspects(const PerGroup<Extremes>& extremes, double share,
                                                   double negligible, bool probe) const {
        const Variables& all = problem_.variables;
        std::vector<Index> suspects =
            near(extremes, share * greatest_magnitude_ * (drift_ - oldest_drift_));
        std::erase_if(suspects, [&](Index k) {
            const Extremes& ends = extremes[all.group_of(k)];
            const double noise = share * bound(k);
            return noise <= negligible || (all.rising_error(k) - ends.low > noise &&
                                           ends.high - all.falling_error(k) > noise);
        });
        for (Index p = 0; probe && p < probes; ++p) {
            const Index k = p * all.size() / probes;
            if (bound(k) > negligible) suspects.push_back(k);
        }
        return suspects;
    }

    /// In slabs, between which the time limit may end a job that has far to go.
    void accumulate(const Change& change, Indices samples, std::span<double> errors,
                    Precision precision) {
        constexpr Cost slab_cost = 1e10;
        const Index count = std::ssize(samples);
        const Cost cost = gram_->accumulate_cost(std::ssize(change.samples), count);
        const Index slab = row_stride(ceil_div(count, static_cast<Index>(cost / slab_cost) + 1));
        for (Index first = 0; first < count; first += slab) {
            if (cost > slab_cost && pool_->monitor().out_of_time()) {
                abandoned_ = true;
                return;
            }
            const Index size = std::min(slab, count - first);
            gram_->accumulate(change.samples, change.steps, samples.subspan(first, size),
                              errors.subspan(first, size), precision, *pool_);
        }
    }

    /// Computes a sample of the errors, and gives the others a value that has no say in the bias.
    void estimate_from_sample() {
        constexpr Index sample_size = 128;
        Variables& all = problem_.variables;
        std::vector<Index> some = all.free();
        some.resize(std::min(sample_size, std::ssize(some)));
        for (Index p = 0; p < sample_size; ++p) some.push_back(p * all.size() / sample_size);
        std::ranges::sort(some);
        for (Index first = 0; first < std::ssize(some); first += sample_size / 4) {
            refresh(
                Indices(some).subspan(first, std::min(sample_size / 4, std::ssize(some) - first)),
                infinity);
        }
        const Variables known = all.subset(some);
        for (const int group : groups) {
            std::fill(all.error.begin() + all.begin(group), all.error.begin() + all.end(group),
                      known.threshold(group));
        }
        for (Index m = 0; m < known.size(); ++m) all.error[some[m]] = known.error[m];
    }

    /// errors += K[samples, change.samples] @ change.steps, evaluating each sample once.
    void apply(const Change& change, Indices samples, std::span<double> errors,
               Precision precision) {
        if (change.samples.empty()) return;
        if (!problem_.shares_samples) {
            accumulate(change.balanced(), samples, errors, precision);
            return;
        }
        const Distinct moved(change.samples, gram_->size());
        const Distinct updated(samples, gram_->size());
        std::vector<double> steps(moved.samples.size());
        std::vector<double> totals(updated.samples.size());
        for (Index k = 0; k < std::ssize(change.steps); ++k)
            steps[moved.places[k]] += change.steps[k];
        Change net;
        for (Index m = 0; m < std::ssize(steps); ++m) {
            if (steps[m] != 0) net.add(moved.samples[m], steps[m]);
        }
        accumulate(net.balanced(), updated.samples, totals, precision);
        for (Index k = 0; k < std::ssize(errors); ++k) errors[k] += totals[updated.places[k]];
    }

    /// Computes errors afresh. Returns the greatest share of its bound that one was off by.
    double refresh(Indices positions, double negligible) {
        Variables& all = problem_.variables;
        Change from_zero;
        for (const Index k : all.support()) from_zero.add(all.sample[k], all.coefficient[k]);
        std::vector<double> outputs(positions.size());
        apply(from_zero, gather(all.sample, positions), outputs, Precision::float64);
        double used = 0;
        for (Index j = 0; j < std::ssize(positions); ++j) {
            const Index k = positions[j];
            const double fresh = outputs[j] - problem_.target[k];
            if (bound(k) > negligible)
                used = std::max(used, std::abs(fresh - all.error[k]) / bound(k));
            all.error[k] = fresh;
            drift_when_fresh_[k] = drift_;
        }
        return used;
    }

    Problem problem_;
    const Gram* gram_;
    Precision precision_ = Precision::float64;
    ThreadPool* pool_;
    bool abandoned_ = false;
    double drift_ = 0;
    std::vector<double> drift_when_fresh_;
    double oldest_drift_ = 0;  // No entry of drift_when_fresh_ is less.
    double greatest_magnitude_ = 0;
    double greatest_target_ = 0;
    double energy_ = 0;  // The sum of (coefficient * magnitude)^2.
};

}  // namespace smo
