// One update of every pair of classes, from the state that the last update left.
//
// An IncrementalState keeps each row's decision values and a bound on their rounding, which is the
// error cache in a form that outlasts the Gram. An update restores each pair's cache from it,
// optimises the variables near the margin and the violators, and then, like any other solve, goes
// on until no row at all violates KKT. Pairs that nothing disturbs are not touched.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "smo/solver/anchor.hpp"
#include "smo/train/incremental_state.hpp"
#include "smo/train/one_vs_one.hpp"
#include "smo/train/screening.hpp"

namespace smo {

enum class Strategy : std::uint8_t {
    resume,  ///< Go on from the present solution, with the violators added.
    merge,   ///< Train on the new rows alone, and then on both models' vectors and violators.
};

class Adaptation {
public:
    Adaptation(const Gram& gram, const Examples& examples, const Parameters& parameters,
               const Earlier& earlier, Strategy strategy)
        : gram_(gram),
          examples_(examples),
          parameters_(parameters),
          earlier_(earlier.has_solution() ? earlier : Earlier{}),
          strategy_(strategy) {
        require(parameters.formulation != Formulation::nu_svc &&
                    parameters.formulation != Formulation::nu_svr,
                "adaptive learning covers C-SVC, epsilon-SVR and one-class problems");
        if (earlier_.expansion != nullptr) read_earlier();
        state_.decisions.resize(gram.size() * width());
        state_.bounds.resize(state_.decisions.size(), unknown_bound);
        state_.standings.resize(class_pairs(examples.classes()).size());
    }

    IncrementalState run(ThreadPool& pool, const Gram* sketch = nullptr,
                         KernelStore* store = nullptr) {
        OneVsOne pairs(gram_, examples_, parameters_, pool, sketch, store);
        const auto train = [&](PairTrainer& trainer, std::span<Solution> out) {
            out[0] = update(trainer);
            if (store != nullptr && examples_.classes() > 2)
                store->set_aside(trainer.pair().first, trainer.pair().second);
        };
        state_.fit = std::move(pairs.run(1, train).front());
        return std::move(state_);
    }

private:
    /// One function of the earlier model.
    struct Function {
        ClassPair pair;  // In its own numbering of the classes.
        Solution solution;
        Standing standing;
    };

    [[nodiscard]] Index width() const { return std::max<Index>(1, examples_.classes() - 1); }

    void read_earlier() {
        const Expansion& expansion = *earlier_.expansion;
        earlier_.require_rows(gram_.size());
        require(examples_.labels().empty() ? expansion.classes() == 1
                                           : std::ssize(earlier_.labels) == expansion.classes(),
                "the earlier model does not fit the rows");
        starts_ = expansion.class_starts();
        vector_of_.assign(gram_.size(), -1);
        for (Index s = 0; s < expansion.size(); ++s) vector_of_[expansion.support[s]] = s;
        earlier_class_.resize(examples_.classes(), examples_.labels().empty() ? 0 : -1);
        for (Index c = 0; c < std::ssize(examples_.labels()); ++c) {
            const auto found = std::ranges::find(earlier_.labels, examples_.labels()[c]);
            if (found != earlier_.labels.end()) earlier_class_[c] = found - earlier_.labels.begin();
        }
    }

    [[nodiscard]] std::optional<Function> earlier_function(ClassPair pair) const {
        if (earlier_.expansion == nullptr) return std::nullopt;
        const ClassPair was{earlier_class_[pair.first], earlier_class_[pair.second]};
        if (was.first < 0 || was.second < was.first) return std::nullopt;
        const Expansion& expansion = *earlier_.expansion;
        const Index number = pair_number(was, expansion.classes());
        Function function{was, {}, earlier_.standings[number]};
        expansion.for_each_term(was, starts_, [&](Index s, double coefficient) {
            function.solution.samples.push_back(expansion.support[s]);
            function.solution.coefficients.push_back(coefficient);
        });
        function.solution.intercept = expansion.intercepts[number];
        function.solution.objective = function.standing.objective;
        function.solution.report.gap = function.standing.gap;
        return function;
    }

    /// Where a row's decision in the function of `pair` is, among decisions `columns` to a row.
    static Index place(Index row, bool is_first, ClassPair pair, Index columns) {
        return row * columns + coefficient_row(pair, is_first);
    }
    [[nodiscard]] Index earlier_place(Index row, bool is_first, const Function& function) const {
        return place(row, is_first, function.pair, earlier_.expansion->rows());
    }

    [[nodiscard]] double earlier_coefficient(Index row, bool is_first,
                                             const Function& function) const {
        const Expansion& expansion = *earlier_.expansion;
        const Index first = coefficient_row(function.pair, is_first) * expansion.size();
        return vector_of_[row] < 0 ? 0 : expansion.coefficients[first + vector_of_[row]];
    }

    Solution update(PairTrainer& trainer) {
        const ClassPair pair = trainer.pair();
        const std::optional<Function> function = earlier_function(pair);
        Standing& standing = state_.standings[pair_number(pair, examples_.classes())];
        if (function && stands(pair, *function)) {
            examples_.for_each_row(pair, [&](Index row, bool is_first) {
                const Index to = place(row, is_first, pair, width());
                state_.decisions[to] = earlier_.decisions[earlier_place(row, is_first, *function)];
                state_.bounds[to] = earlier_.bounds[earlier_place(row, is_first, *function)];
            });
            standing = function->standing;
            return function->solution;
        }

        ErrorCache cache = trainer.at_zero(trainer.formulated().problem());
        const bool resumes = function && !function->solution.samples.empty();
        if (!resumes) trainer.restart(cache, cache.variables().coefficient);
        const Report report = resumes ? resume(trainer, *function, cache) : trainer.solve(cache);
        Solution solution = trainer.conclude(cache, report);
        const Problem& problem = cache.problem();
        const double bias = trainer.formulated().readout(problem, report).bias;
        const double per_magnitude = coefficient_size(gram_, problem.variables);
        for (Index k = 0; k < problem.variables.size(); ++k) {
            const Index to =
                place(problem.variables.sample[k], problem.variables.upper[k] > 0, pair, width());
            state_.decisions[to] = problem.variables.error[k] + problem.target[k] + bias;
            state_.bounds[to] = bound_after_rescaling(problem, gram_, k, per_magnitude, bias);
        }
        // Each row that comes or goes changes the sum that one-class coefficients must have.
        standing = {report.gap, solution.objective,
                    report.status == Status::converged && !problem.variables.free().empty() &&
                        parameters_.formulation != Formulation::one_class};
        return solution;
    }

    [[nodiscard]] bool stands(ClassPair pair, const Function& function) const {
        const Index forgotten = std::ranges::count_if(
            function.solution.samples, [&](Index row) { return examples_.weight(row) <= 0; });
        if (!function.standing.stands(0, forgotten)) return false;
        Index violators = 0;
        examples_.for_each_row(pair, [&](Index row, bool is_first) {
            if (row < earlier_.first_new) return;
            const double side = is_first ? 1 : -1;
            const double target = pair.first == pair.second ? examples_.target(row) : side;
            const Index from = earlier_place(row, is_first, function);
            const auto [value, bound] = violation_in(
                *earlier_.expansion, pair_number(function.pair, earlier_.expansion->classes()),
                parameters_.epsilon, target, earlier_.decisions[from], earlier_.bounds[from]);
            violators += value + bound <= 0 ? 0 : 1;
        });
        return function.standing.stands(violators, forgotten);
    }

    /// Puts the cache where the earlier function left off, with the forgotten rows still counted.
    /// Returns the change that takes their terms out.
    Change restore(const Function& function, ErrorCache& cache) const {
        const Solution& was = function.solution;
        Change withdrawal;
        for (Index t = 0; t < std::ssize(was.samples); ++t) {
            if (examples_.weight(was.samples[t]) <= 0)
                withdrawal.add(was.samples[t], -was.coefficients[t]);
        }
        // The linear kernel's origin may have moved since, and its errors take only one pass.
        const bool recomputes = gram_.traits().has_weights();
        if (recomputes) cache.add_terms({was.samples, was.coefficients});
        Variables& all = cache.variables();
        for (Index k = 0; k < all.size(); ++k) {
            const bool positive = all.upper[k] > 0;
            const double coefficient = earlier_coefficient(all.sample[k], positive, function);
            all.coefficient[k] = positive == (coefficient > 0) ? coefficient : 0;
            if (recomputes) continue;
            const Index from = earlier_place(all.sample[k], positive, function);
            const double target = cache.problem().target[k];
            all.error[k] = earlier_.decisions[from] - was.intercept - target;
            const double size =
                std::abs(earlier_.decisions[from]) + std::abs(was.intercept) + std::abs(target);
            all.error_bound[k] = after_arithmetic(earlier_.bounds[from], size);
        }
        return withdrawal;
    }

    Report resume(PairTrainer& trainer, const Function& function, ErrorCache& cache) const {
        const Variables& all = cache.variables();
        const Change withdrawal = restore(function, cache);
        // Chosen now, while the errors still show the margin as it was.
        Focus focus = focus_of(cache, std::ssize(withdrawal.samples));
        if (strategy_ == Strategy::merge && earlier_.first_new < gram_.size()) {
            std::optional<ErrorCache> answer = merge(trainer, all, focus);
            if (answer) return trainer.solve(cache = std::move(*answer));
        }
        trainer.choose_precision(cache);
        const Anchor anchor(cache, focus.likely, parameters_.tolerance);
        cache.add_terms(withdrawal);
        const HeadStart start = trainer.resettle(cache, focus);
        anchor.sharpen(cache, withdrawal);
        return trainer.solve(cache, start);
    }

    /// Trains on the new rows alone and screens the old ones against that. If none violates, that
    /// is the answer. Otherwise `focus` becomes both models' support vectors and violators.
    std::optional<ErrorCache> merge(PairTrainer& trainer, const Variables& old,
                                    Focus& focus) const {
        const Problem whole = trainer.formulated().problem();
        ErrorCache alone = trainer.at_zero(whole);
        Variables& batch = alone.variables();
        alone.problem().close_boxes(
            batch.where([&](Index k) { return batch.sample[k] < earlier_.first_new; }));
        trainer.restart(alone, batch.coefficient);
        trainer.solve(alone);
        const double batch_threshold = batch.threshold(0);
        batch.lower = whole.variables.lower;
        batch.upper = whole.variables.upper;
        alone.problem().sums = whole.sums;

        const auto matters = [](const Variables& model, double threshold, Index k) {
            return model.coefficient[k] != 0 || model.rising_error(k) < threshold ||
                   model.falling_error(k) > threshold;
        };
        const double old_threshold = old.threshold(0);
        focus.likely = old.where([&](Index k) {
            return matters(batch, batch_threshold, k) || matters(old, old_threshold, k);
        });
        const auto old_violates = [&](Index k) {
            return batch.sample[k] < earlier_.first_new && matters(batch, batch_threshold, k);
        };
        if (std::ranges::any_of(focus.likely, old_violates)) return std::nullopt;
        trainer.restart(alone, batch.coefficient);
        return alone;
    }

    const Gram& gram_;
    const Examples& examples_;
    const Parameters& parameters_;
    Earlier earlier_;
    Strategy strategy_;
    std::vector<Index> starts_;         // Of the earlier model's classes.
    std::vector<Index> earlier_class_;  // For each class now; negative if it is new.
    std::vector<Index> vector_of_;  // For each row, its place among the earlier support vectors.
    IncrementalState state_;
};

}  // namespace smo
