// What a fit is asked for, and what it reports.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "smo/model/expansion.hpp"
#include "smo/solver/solve.hpp"

namespace smo {

struct Parameters {
    Formulation formulation = Formulation::c_svc;
    double c = 1;  ///< May be infinite: a hard margin.
    double nu = 0.5;
    double epsilon = 0.1;
    /// For epsilon-SVR: a function for each, rising. Errors above it cost 2 q C, and those below it
    /// 2 (1 - q) C. With an epsilon of 0 that estimates the quantile q of the target.
    std::vector<double> quantiles = {};
    /// The targets hold this many columns, one after another, and each gets a function of its own.
    /// A classifier's columns are *tags*, of 0 and 1.
    Index columns = 1;
    /// A weight counts as repetition of its row, and one that is not positive as absence.
    std::span<const double> sample_weights = {};
    std::span<const double> class_weights = {};  ///< For each column's labels in rising order.
    bool probability = false;
    std::uint64_t seed = 0;  ///< For the folds of the probability calibration.

    Solver solver = Solver::block;
    double tolerance = 1e-3;  ///< On the KKT gap.
    double cache_megabytes = 200;
    bool shrinking = true;
    Index max_steps = -1;  ///< Pair steps for each problem; negative for no limit.
    double max_seconds = infinity;
    int threads = 0;  ///< Zero for all that are available.
    Observer observer = {};

    /// An earlier solution on the same rows, to start from.
    const Expansion* warm_start = nullptr;
    /// Replaces the labels, in rising order, in error messages.
    std::vector<std::string> class_names = {};
    /// For tests and measurements. Its members may change in any release.
    Tuning tuning = {};

    void validate() const {
        const bool two_groups =
            formulation == Formulation::nu_svc || formulation == Formulation::nu_svr;
        require(c > 0, "C must be positive, not ", c);
        require(std::isfinite(c) || formulation != Formulation::nu_svr, "nu-SVR needs a finite C");
        require(nu > 0 && nu <= 1, "nu must lie in (0, 1], not ", nu);
        require(epsilon >= 0 && std::isfinite(epsilon),
                "epsilon must be finite and not negative, not ", epsilon);
        require(columns == 1 || (columns > 1 && formulation != Formulation::one_class),
                "this model cannot have ", columns, " columns of targets");
        require(quantiles.empty() || formulation == Formulation::epsilon_svr,
                "only epsilon-SVR has quantiles");
        require(quantiles.size() <= 1 || columns == 1, "several quantiles need a single target");
        for (double last = 0; const double quantile : quantiles) {
            require(quantile > std::exchange(last, quantile) && quantile < 1,
                    "the quantiles must rise and lie between 0 and 1");
        }
        require(tolerance > 0, "the tolerance must be positive, not ", tolerance);
        require(cache_megabytes > 0, "the cache size must be positive, not ", cache_megabytes);
        require(max_seconds > 0, "the time limit must be positive, not ", max_seconds);
        require(!probability || is_classifier(formulation), "only classifiers have probabilities");
        require(solver != Solver::platt || !two_groups,
                "Platt's solver has one threshold, and nu-SVC and nu-SVR need two; use the default "
                "solver");
        const auto finite = [](double weight) { return std::isfinite(weight); };
        require(std::ranges::all_of(sample_weights, finite),
                "the sample weights contain NaN or infinity");
        require(std::ranges::all_of(class_weights, finite),
                "the class weights contain NaN or infinity");
    }

    /// How many problems share all the rows.
    [[nodiscard]] Index functions() const { return std::max(columns, std::ssize(quantiles)); }

    /// For one of those alone.
    [[nodiscard]] Parameters of_column(Index column) const {
        Parameters one = *this;
        one.columns = 1;
        if (quantiles.size() > 1) one.quantiles = {quantiles[column]};
        if (!class_weights.empty()) {
            require(std::ssize(class_weights) == 2 * columns, "each tag needs two class weights");
            one.class_weights = class_weights.subspan(2 * column, 2);
        }
        return one;
    }

    [[nodiscard]] Index cache_bytes() const {
        constexpr double petabyte = 1e9;
        return static_cast<Index>(std::min(cache_megabytes, petabyte) * 0x1p20);
    }
};

/// How a fit went, over all of its problems.
struct Summary {
    Status status = Status::converged;
    double kkt_gap = 0;        ///< The greatest, in the units of the decision function.
    double objective = 0;      ///< The sum of the dual objectives, 1/2 b'Kb - t'b.
    std::vector<Index> steps;  ///< Pair steps, for each function.
    /// Whether some problem is within the tolerance only as it was asked for: the work ran out
    /// before the tighter one that its small scale calls for.
    bool is_coarse = false;
    ShortCuts short_cuts = {};  ///< Those that were taken.
};

}  // namespace smo
