// Solves the problem of every pair of classes, and joins the solutions into one expansion.
// A model without classes is the case of a single pair.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <mutex>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "smo/train/assembly.hpp"
#include "smo/train/pair_trainer.hpp"
#include "smo/train/workers.hpp"

namespace smo {

inline void require_feasible_nu(const Examples& examples, double nu) {
    ClassPair worst{};
    double limit = infinity;
    for (const ClassPair pair : class_pairs(examples.classes())) {
        const double greatest = examples.greatest_nu(pair);
        const bool present =
            !examples.members(pair.first).empty() && !examples.members(pair.second).empty();
        if (present && greatest < limit) std::tie(worst, limit) = std::pair(pair, greatest);
    }
    // The limit is shown rounded down, so that the number in the message works.
    const double unit = std::pow(10, std::floor(std::log10(limit)) - 3);
    require(nu <= limit * (1 + 0x1p-50), "the specified nu is infeasible for the sizes of ",
            examples.describe(worst), ": nu=", nu, ", and the largest feasible nu is ",
            std::floor(limit / unit + 1e-9) * unit);
}

/// A class without weight loses to every class that has some, whatever the input.
inline Solution walkover(bool has_first, bool has_second) {
    constexpr double certain = -700;
    Solution solution;
    solution.intercept = (has_first ? 1 : 0) - (has_second ? 1 : 0);
    solution.sigmoid.slope = certain;
    return solution;
}

class OneVsOne {
public:
    /// `sketch` and `store` may be null.
    OneVsOne(const Gram& gram, const Examples& examples, const Parameters& parameters,
             ThreadPool& pool, const Gram* sketch = nullptr, KernelStore* store = nullptr)
        : gram_(gram),
          sketch_(sketch),
          store_(store),
          examples_(examples),
          parameters_(parameters),
          pool_(pool),
          pairs_(class_pairs(examples.classes())) {}

    /// Makes `count` models: train(trainer, solutions) writes a pair's part of each. It is called
    /// from several threads at once.
    template <class Train>
    std::vector<Fit> run(Index count, const Train& train) {
        std::vector<Assembly> models(count, Assembly(examples_, parameters_, gram_.size()));
        std::mutex assembling;
        if (parameters_.formulation == Formulation::nu_svc)
            require_feasible_nu(examples_, parameters_.nu);
        pool_.monitor().expect_problems(std::ssize(pairs_));
        std::vector<Index> order = index_range(0, std::ssize(pairs_));
        std::ranges::stable_sort(order, std::greater{},
                                 [&](Index p) { return examples_.count(pairs_[p]); });
        // The largest pairs come first.
        Workers workers(gram_, examples_, parameters_, pool_, std::ssize(pairs_), store_);
        workers.run(std::ssize(order), [&](Index k, Workspace& workspace) {
            const ClassPair pair = pairs_[order[k]];
            std::vector<Solution> solutions(count);
            workers.with_pair(pair, workspace,
                              [&] { solve_pair(pair, workspace, train, solutions); });
            pool_.monitor().report_solved();
            const std::scoped_lock lock(assembling);
            for (Index m = 0; m < count; ++m) models[m].add(pair, solutions[m]);
        });
        return finished(std::move(models), gram_);
    }

private:
    template <class Train>
    void solve_pair(ClassPair pair, Workspace& workspace, const Train& train,
                    std::span<Solution> solutions) const {
        const bool has_first = !examples_.members(pair.first).empty();
        const bool has_second = !examples_.members(pair.second).empty();
        if (has_first && has_second) {
            PairTrainer trainer(gram_, sketch_, examples_, pair, parameters_, workspace, pool_);
            train(trainer, solutions);
        } else {
            std::ranges::fill(solutions, walkover(has_first, has_second));
        }
    }

    const Gram& gram_;
    const Gram* sketch_;
    KernelStore* store_;
    const Examples& examples_;
    const Parameters& parameters_;
    ThreadPool& pool_;
    std::vector<ClassPair> pairs_;
};

}  // namespace smo
