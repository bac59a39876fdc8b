// A problem's errors Kb - t, one double for each variable (Platt, 1998, section 2.3).
//
// Invariant: whatever changes a coefficient brings the errors up to date, from the net change and
// in one batch, and widens their bounds by what that sum can have rounded. Both refer to the Gram
// in use, so what is computed on a sketch must be replaced: see sketch_search.hpp.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "smo/dual/change.hpp"
#include "smo/dual/feasibility.hpp"
#include "smo/precision/bounds.hpp"
#include "smo/solver/cached_gram.hpp"

namespace smo {

inline Change change_to(const Variables& from, const std::vector<double>& coefficients) {
    Change change;
    for (Index k = 0; k < from.size(); ++k) {
        if (coefficients[k] != from.coefficient[k])
            change.add(from.sample[k], coefficients[k] - from.coefficient[k]);
    }
    return change;
}

class ErrorCache {
public:
    /// Starts with every coefficient at zero.
    ErrorCache(Problem problem, CachedGram& kernel)
        : problem_(std::move(problem)), kernel_(&kernel) {
        Variables& all = problem_.variables;
        std::ranges::fill(all.coefficient, 0.0);
        all.error.resize(all.size());
        std::ranges::transform(problem_.target, all.error.begin(), std::negate{});
        all.error_bound.assign(all.size(), 0);
    }

    [[nodiscard]] const Problem& problem() const { return problem_; }
    [[nodiscard]] Problem& problem() { return problem_; }
    [[nodiscard]] Variables& variables() { return problem_.variables; }
    [[nodiscard]] CachedGram& kernel() const { return *kernel_; }
    [[nodiscard]] const Gram& gram() const { return kernel_->gram(); }
    [[nodiscard]] const Tuning& tuning() const { return kernel_->tuning(); }
    [[nodiscard]] ThreadPool& pool() const { return kernel_->pool(); }

    /// Of the kernel values that updates use.
    [[nodiscard]] Precision precision() const { return precision_; }
    void set_precision(Precision precision) { precision_ = precision; }

    /// Whether every output Kb is zero, so that any subset of the samples is a problem of its own.
    [[nodiscard]] bool is_cold() const {
        return std::ranges::equal(problem_.variables.error, problem_.target, {}, std::negate{});
    }

    /// Whether the time limit cut an update short, which leaves the errors meaningless.
    [[nodiscard]] bool is_abandoned() const { return abandoned_; }
    void abandon() { abandoned_ = true; }

    /// Goes to the feasible point nearest to `guess`. The box may have changed since the last call.
    void move_to(std::vector<double> guess) {
        make_feasible(problem_.variables, problem_.sums, guess);
        assign(problem_.variables, std::move(guess));
    }

    /// Multiplies the boxes by one factor and the coefficients by another. The sums must be zero.
    void scale(double boxes, double coefficients) {
        Variables& all = problem_.variables;
        const double per_magnitude = coefficient_size(gram(), all);
        for (Index k = 0; k < all.size(); ++k) {
            all.lower[k] *= boxes;
            all.upper[k] *= boxes;
            if (coefficients == 1) continue;
            all.error_bound[k] =
                coefficients * bound_after_rescaling(problem_, gram(), k, per_magnitude);
            all.coefficient[k] *= coefficients;
            all.error[k] += (coefficients - 1) * (all.error[k] + problem_.target[k]);
        }
    }

    /// Gives some variables new coefficients, and errors to match.
    void assign(Variables& active, std::vector<double> coefficients) {
        const Change change = change_to(active, coefficients);
        active.coefficient = std::move(coefficients);
        add_terms(change, active);
    }

    /// Takes `part`, which was whole.subset(members) and has since been optimised, back into
    /// `whole`. The other variables' errors catch up.
    void absorb(Variables& whole, Indices members, const Variables& part) {
        Change change;
        for (Index m = 0; m < part.size(); ++m) {
            const double step = part.coefficient[m] -
                                std::exchange(whole.coefficient[members[m]], part.coefficient[m]);
            if (step != 0) change.add(part.sample[m], step);
        }
        if (!change.samples.empty() && part.size() < whole.size()) catch_up(whole, members, change);
        for (Index m = 0; m < part.size(); ++m) {
            whole.error[members[m]] = part.error[m];
            whole.error_bound[members[m]] = part.error_bound[m];
        }
    }

    /// Adds terms to the errors of some variables, for coefficients that the caller accounts for.
    void add_terms(const Change& terms, Variables& active) {
        apply(terms, active.sample, active.error, active.error_bound);
    }
    void add_terms(const Change& terms) { add_terms(terms, problem_.variables); }

    /// The same by Gram::accumulate_roughly.
    void add_terms_roughly(const Change& terms, Variables& active) {
        apply(terms, active.sample, active.error, active.error_bound, Sums::rough);
    }

private:
    enum class Sums : std::uint8_t { usual, rough };

    /// May spoil the errors of `members`.
    void catch_up(Variables& whole, Indices members, const Change& change) {
        constexpr Cost picking_cost = 300;
        // Updating the members too may cost less than picking out the others, which would also
        // make each round's subset a new one.
        if (gram().traits().holds_subsets ||
            gram().accumulate_cost(std::ssize(change.samples), std::ssize(members)) <
                picking_cost * static_cast<double>(whole.size())) {
            apply(change, whole.sample, whole.error, whole.error_bound);
            return;
        }
        std::vector<char> inside(whole.size());
        for (const Index k : members) inside[k] = 1;
        const std::vector<Index> others = whole.where([&](Index k) { return inside[k] == 0; });
        std::vector<double> errors = gather(whole.error, others);
        std::vector<double> bounds = gather(whole.error_bound, others);
        apply(change, gather(whole.sample, others), errors, bounds);
        for (Index j = 0; j < std::ssize(others); ++j) {
            whole.error[others[j]] = errors[j];
            whole.error_bound[others[j]] = bounds[j];
        }
    }

    /// errors += K[samples, change.samples] @ change.steps, evaluating each sample once.
    void apply(const Change& change, Indices samples, std::span<double> errors,
               std::span<double> bounds, Sums sums = Sums::usual) {
        if (change.samples.empty()) return;
        if (!problem_.shares_samples) {
            accumulate(change, samples, errors, bounds, sums);
            return;
        }
        const Change net = change.merged(gram().size());
        const Distinct updated(samples, gram().size());
        std::vector<double> totals(updated.samples.size());
        std::vector<double> total_bounds(updated.samples.size());
        accumulate(net, updated.samples, totals, total_bounds, sums);
        for (Index k = 0; k < std::ssize(errors); ++k) {
            const Index place = updated.places[k];
            errors[k] += totals[place];
            bounds[k] = after_arithmetic(bounds[k] + total_bounds[place], std::abs(errors[k]));
        }
        // Steps that were merged have been rounded before they cancelled.
        if (net.steps.size() < change.steps.size()) {
            SumBound(gram(), Precision::float64, change.samples, change.steps)
                .widen(bounds, gram(), samples, errors);
        }
    }

    void accumulate(const Change& change, Indices samples, std::span<double> errors,
                    std::span<double> bounds, Sums sums) {
        const Change terms = change.balanced();
        if (sums == Sums::rough) {
            abandoned_ |= !gram().accumulate_roughly(terms.samples, terms.steps, samples, errors,
                                                     bounds, pool());
            return;
        }
        abandoned_ |= !kernel_->accumulate(terms, samples, errors, precision_);
        const SumBound bound(gram(), accumulate_precision(gram(), precision_), terms.samples,
                             terms.steps);
        constexpr Cost widening_cost = 60;
        pool().run_ranges(std::ssize(samples), widening_cost, [&](Index begin, Index end) {
            bound.widen(bounds.subspan(begin, end - begin), gram(), samples.subspan(begin),
                        errors.subspan(begin));
        });
    }

    Problem problem_;
    CachedGram* kernel_;
    Precision precision_ = Precision::float64;
    bool abandoned_ = false;
};

}  // namespace smo
