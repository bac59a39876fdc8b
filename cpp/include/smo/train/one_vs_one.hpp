// Solves the problem of every pair of classes, and joins the solutions into one expansion.
// A model without classes is the case of a single pair.
#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>
#include <functional>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "smo/train/pair_trainer.hpp"

namespace smo {

struct Fit {
    Expansion expansion;
    Summary summary;
    std::vector<double> labels;  ///< The classes in rising order, if there are any.
};

class OneVsOne {
public:
    OneVsOne(const Gram& gram, const Examples& examples, const Parameters& parameters,
             ThreadPool& pool)
        : gram_(gram),
          examples_(examples),
          parameters_(parameters),
          pool_(pool),
          pairs_(class_pairs(examples.classes())) {}

    /// Makes `count` models: train(trainer, solutions) writes a pair's part of each. It is called
    /// from several threads at once.
    template <class Train>
    std::vector<Fit> run(Index count, const Train& train) {
        solutions_.assign(pairs_.size(), std::vector<Solution>(count));
        if (parameters_.formulation == Formulation::nu_svc) require_feasible_nu();
        pool_.monitor().expect_problems(std::ssize(pairs_));
        std::vector<Index> order = index_range(0, std::ssize(pairs_));
        std::ranges::stable_sort(order, std::greater{},
                                 [&](Index p) { return examples_.count(pairs_[p]); });
        Cost total = 0;
        for (const ClassPair pair : pairs_)
            total += 2e4 * static_cast<double>(examples_.count(pair));

        // Each worker takes the largest pair left. Threads beyond the workers, and those whose
        // worker has run dry, help with the kernel values of the pairs under way.
        const Index workers = count_workers(examples_.count(pairs_[order.front()]));
        std::atomic<Index> next = 0;
        pool_.run(workers, total, [&](Index /*worker*/) {
            Workspace memory(parameters_.cache_bytes() / workers);
            try {
                for (Index k = next++; k < std::ssize(order); k = next++) {
                    solve_pair(pairs_[order[k]], memory, train, solutions_[order[k]]);
                    pool_.monitor().report_solved();
                }
            } catch (...) {
                next = std::ssize(order);
                throw;
            }
        });
        std::vector<Fit> fits(count);
        for (Index k = 0; k < count; ++k) fits[k] = assemble(k);
        return fits;
    }

private:
    /// As many as there are threads, while each has room for the rows that a pair is likely to use.
    [[nodiscard]] Index count_workers(Index largest_pair) const {
        if (!gram_.traits().concurrent) return 1;
        const Index columns = gram_.traits().has_expensive_rows()
                                  ? largest_pair
                                  : std::min(largest_pair, 4 * likely_rows);
        const Index likely_bytes = std::min(columns, likely_rows) * columns * Index{sizeof(float)};
        const Index affordable = std::max<Index>(2, parameters_.cache_bytes() / likely_bytes);
        return std::min({Index{pool_.threads()}, std::ssize(pairs_), affordable});
    }

    void require_feasible_nu() const {
        ClassPair worst{};
        double limit = infinity;
        for (const ClassPair pair : pairs_) {
            const double greatest = examples_.greatest_nu(pair);
            const bool present =
                !examples_.members(pair.first).empty() && !examples_.members(pair.second).empty();
            if (present && greatest < limit) std::tie(worst, limit) = std::pair(pair, greatest);
        }
        // The limit is shown rounded down, so that the number in the message works.
        const double unit = std::pow(10, std::floor(std::log10(limit)) - 3);
        require(parameters_.nu <= limit * (1 + 0x1p-50),
                "the specified nu is infeasible for the sizes of ", examples_.describe(worst),
                ": nu=", parameters_.nu, ", and the largest feasible nu is ",
                std::floor(limit / unit + 1e-9) * unit);
    }

    template <class Train>
    void solve_pair(ClassPair pair, Workspace& memory, const Train& train,
                    std::span<Solution> solutions) const {
        const bool has_first = !examples_.members(pair.first).empty();
        const bool has_second = !examples_.members(pair.second).empty();
        if (has_first && has_second) {
            train(PairTrainer(gram_, examples_, pair, parameters_, memory, pool_), solutions);
        } else {
            std::ranges::fill(solutions, walkover(has_first, has_second));
        }
    }

    /// A class without weight loses to every class that has some, whatever the input.
    static Solution walkover(bool has_first, bool has_second) {
        constexpr double certain = -700;
        Solution solution;
        solution.intercept = (has_first ? 1 : 0) - (has_second ? 1 : 0);
        solution.sigmoid.slope = certain;
        return solution;
    }

    [[nodiscard]] Fit assemble(Index model) const {
        Fit fit{.expansion = {}, .summary = {}, .labels = examples_.labels()};
        Expansion& expansion = fit.expansion;
        expansion.formulation = parameters_.formulation;

        constexpr Index unused = -1;
        std::vector<Index> position(gram_.size(), unused);
        std::vector<Index> class_at;
        for (const std::vector<Solution>& of_pair : solutions_) {
            for (const Index sample : of_pair[model].samples) position[sample] = 0;
        }
        expansion.class_sizes.resize(examples_.classes());
        for (Index c = 0; c < examples_.classes(); ++c) {
            for (const Index sample : examples_.members(c)) {
                if (position[sample] == unused) continue;
                position[sample] = expansion.size();
                expansion.support.push_back(sample);
                class_at.push_back(c);
                ++expansion.class_sizes[c];
            }
        }

        expansion.coefficients.resize(expansion.rows() * expansion.size());
        for (Index p = 0; p < std::ssize(pairs_); ++p) {
            const Solution& solution = solutions_[p][model];
            for (Index t = 0; t < std::ssize(solution.samples); ++t) {
                const Index s = position[solution.samples[t]];
                const Index other = pairs_[p].first + pairs_[p].second - class_at[s];
                expansion.coefficients[coefficient_row(class_at[s], other) * expansion.size() + s] =
                    solution.coefficients[t];
            }
            expansion.intercepts.push_back(solution.intercept);
            if (parameters_.probability) expansion.sigmoids.push_back(solution.sigmoid);
            fit.summary.status = std::max(fit.summary.status, solution.report.status);
            fit.summary.kkt_gap = std::max(fit.summary.kkt_gap, solution.report.gap);
            fit.summary.objective += solution.objective;
            fit.summary.steps.push_back(solution.report.steps);
        }
        return fit;
    }

    const Gram& gram_;
    const Examples& examples_;
    const Parameters& parameters_;
    ThreadPool& pool_;
    std::vector<ClassPair> pairs_;
    std::vector<std::vector<Solution>> solutions_;  // By pair, then by model.
};

}  // namespace smo
