// The five SVMs as instances of the one dual problem, and their solutions as decision functions.
//
//     kind          variables  t                         box                 group sums
//     C-SVC         n          y                         [0, C] or [-C, 0]   0
//     nu-SVC        n          0                         [0, 1] or [-1, 0]   +-nu n / 2
//     epsilon-SVR   2n         y - epsilon; y + epsilon  [0, C]; [-C, 0]     0
//     nu-SVR        2n         y; y                      [0, C]; [-C, 0]     +-C nu n / 2
//     one-class     n          0                         [0, 1]              nu n
//
// Weights scale the boxes, and n stands for their sum. Variables with a positive box come first.
// A quantile q multiplies the positive boxes of epsilon-SVR by 2 q, and the others by 2 (1 - q).
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "smo/train/examples.hpp"

namespace smo {

/// One decision function, with a term for each support vector.
struct Solution {
    std::vector<Index> samples;  ///< For a pair, those of the first class and then of the second.
    std::vector<double> coefficients;
    double intercept = 0;
    double objective = 0;
    Report report;
    Sigmoid sigmoid;
};

/// The problem of one pair of classes, or the only problem of a model without classes.
class Formulated {
public:
    Formulated(const Examples& examples, ClassPair pair, const Parameters& parameters,
               const Gram& gram, ThreadPool& pool)
        : examples_(examples), pair_(pair), parameters_(parameters), gram_(gram), pool_(pool) {
        if (is_regression()) describe_targets();
    }

    [[nodiscard]] Problem problem() const {
        const double c = std::isinf(parameters_.c) ? hard_margin_bound() : parameters_.c;
        const double half_nu = parameters_.nu / 2;
        const double first = examples_.total_weight(pair_.first);
        const double second = examples_.total_weight(pair_.second);
        Problem problem;
        switch (parameters_.formulation) {
            case Formulation::c_svc:
                problem = both_sides(c, 1, false);
                problem.scale = output_scale(problem, 2 * c * std::min(first, second));
                break;
            case Formulation::nu_svc:
                problem =
                    both_sides(1, 0, true, std::min({half_nu * (first + second), first, second}));
                problem.scale = output_scale(problem, problem.sums[0]);
                problem.scaled_by_margin = true;
                break;
            case Formulation::epsilon_svr:
                problem = both_sides(c, -parameters_.epsilon, false);
                break;
            case Formulation::nu_svr: problem = both_sides(c, 0, true, c * half_nu * first); break;
            case Formulation::one_class:
                add_side(problem, pair_.first, 1, 0);
                problem.variables.split = problem.variables.size();
                problem.sums[0] = parameters_.nu * first;
                problem.scale = output_scale(problem, problem.sums[0]);
                break;
        }
        if (is_regression()) {
            problem.shares_samples = true;
            problem.scale = spread_ > 0 ? spread_ : 1;
        }
        return problem;
    }

    /// What turns an output (Kb)[i] into a decision value: (output + bias) / unit.
    struct Readout {
        double bias;
        double unit = 1;
    };

    [[nodiscard]] Readout readout(const Problem& problem, const Report& report) const {
        const Variables& all = problem.variables;
        if (parameters_.formulation == Formulation::one_class) {
            // Samples on the boundary are inside: none with room in its box may fall below zero.
            const double edge = std::min(all.threshold(0), all.extremes()[0].low);
            return {-edge + report.clearance(edge, parameters_.tolerance)};
        }
        if (all.split == all.size()) return {centre_ - all.threshold(0)};
        const double middle = (all.threshold(0) + all.threshold(1)) / 2;
        if (!problem.scaled_by_margin) return {centre_ - middle};

        // Class weights may leave one class too light for its share of nu. Then all of it is at its
        // bound and any margin beyond it is optimal. That grows with the shortfall, while the heavy
        // class keeps its own, so that extreme weights end as C-SVC's do: all for the heavy class.
        const double first = examples_.total_weight(pair_.first);
        const double second = examples_.total_weight(pair_.second);
        const double margin = usable_margin(problem, report);
        const double widened = margin * std::max(1.0, parameters_.nu * (first + second) /
                                                          (2 * std::min(first, second)));
        return {-middle + (first > second ? widened - margin : margin - widened), widened};
    }

    /// Refuses a solution that shows that the problem has no meaningful one.
    void require_meaningful(const Problem& problem, const Report& report) const {
        if (report.status > Status::precision_limit) return;
        const bool converged = report.status == Status::converged;
        const double uncertainty = least_margin * report.doubt + (converged ? 0 : report.gap);
        if (problem.scaled_by_margin && problem.margin() <= uncertainty) {
            refuse("the margin between ", examples_.describe(pair_),
                   " vanished: nu=", parameters_.nu,
                   " is too small for their overlap; raise nu (to at most ",
                   examples_.greatest_nu(pair_),
                   "), or, if the kernel can hardly tell the rows apart, scale the features or "
                   "raise gamma");
        }
        if (std::isfinite(parameters_.c)) return;
        const Variables& all = problem.variables;
        const bool capped =
            !all.where([&](Index k) { return all.coefficient[k] != 0 && !all.is_free(k); }).empty();
        const bool lost =
            !converged && report.gap + report.doubt > 0.01 * std::min(1.0, problem.scale);
        if (!capped && !lost) return;
        if (is_regression()) {
            refuse(
                "no function of this kernel fits every target within epsilon, as C=inf requires; "
                "use a finite C");
        }
        refuse(examples_.describe(pair_),
               " are not separable by this kernel, as C=inf requires; use a finite C");
    }

    [[nodiscard]] Solution solution(const Problem& problem, const Report& report) const {
        const Variables& all = problem.variables;
        const auto [bias, unit] = readout(problem, report);
        Solution solution;
        const Index count = is_regression() ? all.size() / 2 : all.size();
        for (Index k = 0; k < count; ++k) {
            const double coefficient =
                all.coefficient[k] + (is_regression() ? all.coefficient[k + count] : 0);
            if (coefficient == 0) continue;
            solution.samples.push_back(all.sample[k]);
            solution.coefficients.push_back(coefficient / unit);
        }
        solution.intercept =
            bias / unit - gram_.hyperplane(solution.samples, solution.coefficients).at_origin;
        solution.objective = problem.objective() / (unit * unit);
        solution.report = report;
        solution.report.gap /= unit;
        return solution;
    }

private:
    /// A margin this few times the rounding is not one.
    static constexpr double least_margin = 10;

    [[nodiscard]] bool is_regression() const {
        return parameters_.formulation == Formulation::epsilon_svr ||
               parameters_.formulation == Formulation::nu_svr;
    }

    /// A fit that was stopped early may have no margin yet, and still has to give a model.
    static double usable_margin(const Problem& problem, const Report& report) {
        const double margin = problem.margin();
        return margin > report.doubt ? margin : std::max({report.gap, report.doubt, 1e-100});
    }

    /// Targets are measured from their median, so that an offset cannot drown their differences.
    /// Their spread is the median distance from it, which outliers cannot inflate.
    void describe_targets() {
        std::vector<double> values;
        for (const Index i : examples_.members(0)) values.push_back(examples_.target(i));
        const auto median = [&] {
            const auto middle = values.begin() + std::ssize(values) / 2;
            pool_.monitor().checkpoint();
            std::ranges::nth_element(values, middle);
            return *middle;
        };
        centre_ = median();
        for (double& value : values) value = std::abs(value - centre_);
        std::erase(values, 0.0);
        constexpr double to_standard_deviation = 1.4826;
        spread_ = values.empty() ? 0 : to_standard_deviation * median();
    }

    /// Variables whose box runs from 0 to `bound` times their weight.
    void add_side(Problem& problem, Index c, double bound, double t) const {
        for (const Index i : examples_.members(c)) {
            if (i % 65536 == 0) pool_.monitor().checkpoint();
            const double end = bound * (std::isinf(parameters_.c) ? 1 : examples_.weight(i));
            require(std::abs(end) < 1e100,
                    "C times a weight is too large; for a hard margin use C=inf");
            problem.add_variable(i, std::min(end, 0.0), std::max(end, 0.0),
                                 t + (is_regression() ? examples_.target(i) - centre_ : 0));
        }
    }

    [[nodiscard]] Problem both_sides(double bound, double t, bool two_groups,
                                     double sum = 0) const {
        Problem problem;
        problem.reserve(std::ssize(examples_.members(pair_.first)) +
                        std::ssize(examples_.members(pair_.second)));
        const double quantile = parameters_.quantiles.empty() ? 0.5 : parameters_.quantiles.front();
        add_side(problem, pair_.first, 2 * quantile * bound, t);
        const Index positives = problem.variables.size();
        add_side(problem, pair_.second, -2 * (1 - quantile) * bound, -t);
        problem.variables.split = two_groups ? positives : problem.variables.size();
        problem.sums = {sum, -sum};
        return problem;
    }

    /// About the most that coefficients summing to `total` in size can make outputs differ. That
    /// follows the distances between samples, and not the size of K, which may be nearly constant.
    [[nodiscard]] double output_scale(const Problem& problem, double total) const {
        const Variables& all = problem.variables;
        const Index count = std::min<Index>(6, all.size());
        std::vector<Index> some(count);
        for (Index k = 0; k < count; ++k) some[k] = all.sample[k * all.size() / count];
        const RowBuffer<double> values(count, row_stride(count));
        gram_.columns<double>(some, pool_)->rows(some, values.rows(), pool_);
        std::vector<double> distances;
        for (Index i = 0; i < count; ++i) {
            for (Index j = 0; j < i; ++j) {
                const double squared = std::abs(values[i][i] + values[j][j] - 2 * values[i][j]);
                if (squared > 0) distances.push_back(squared);
            }
        }
        if (distances.empty()) return 1;
        std::ranges::sort(distances);
        return total * distances[distances.size() / 2] / 2;
    }

    /// Stands for infinity: float64 has long ceased to resolve the errors when a coefficient is
    /// here.
    [[nodiscard]] double hard_margin_bound() const {
        const double largest = gram_.greatest_magnitude();
        return std::min(1e99,
                        0x1p70 * std::max(1.0, spread_) / (largest > 0 ? largest * largest : 1));
    }

    const Examples& examples_;
    ClassPair pair_;
    const Parameters& parameters_;
    const Gram& gram_;
    ThreadPool& pool_;
    double centre_ = 0;
    double spread_ = 0;
};

}  // namespace smo
