// Several problems on the same rows: a column of targets, of tags or of quantiles for each.
//
// Each column is the problem that a fit of its own would solve. They share the Gram, the store of
// its rows and the pass that certifies them, and the model holds each support vector once.
#pragma once

#include <algorithm>
#include <deque>
#include <span>
#include <utility>
#include <vector>

#include "smo/train/folds.hpp"
#include "smo/train/one_vs_one.hpp"
#include "smo/train/session.hpp"
#include "smo/train/warm_start.hpp"

namespace smo {

class ColumnTrainer {
public:
    ColumnTrainer(Session& session, const Parameters& parameters)
        : session_(session),
          parameters_(parameters),
          warm_start_(parameters.warm_start, 1, parameters.functions()),
          workers_(*session.gram, session.examples, parameters, session.pool,
                   std::min(parameters.functions(), most_drafts), session.store) {}

    /// The fits for parameters.c times each of the rising `factors`.
    std::vector<Fit> run(std::span<const double> factors) {
        const Index count = parameters_.functions();
        std::vector<Assembly> models(
            factors.size(), Assembly(session_.examples, parameters_, session_.gram->size()));
        session_.pool.monitor().expect_problems(count * std::ssize(factors));
        for (Index first = 0; first < count; first += most_drafts) {
            std::deque<Column> columns;
            for (Index c = first; c < std::min(count, first + most_drafts); ++c)
                columns.emplace_back(session_, parameters_, c);
            std::vector<Draft> drafts(columns.size());
            for (Index k = 0; k < std::ssize(factors); ++k) {
                search(columns, drafts, k > 0 ? factors[k] / factors[k - 1] : 0);
                check_together(drafts, *session_.gram, parameters_.tuning, session_.pool);
                finish(columns, drafts);
                for (const Column& column : columns) models[k].add(column.number, column.solution);
            }
        }
        return finished(std::move(models), *session_.gram);
    }

private:
    struct Column {
        Index number;
        Parameters parameters;
        Examples examples;
        ClassPair pair = {0, examples.classes() - 1};
        Solution solution = {};

        Column(const Session& session, const Parameters& all, Index c)
            : number(c),
              parameters(all.of_column(c)),
              examples(session.gram->size(), session.column(c), parameters,
                       Examples::OneClass::allowed) {
            const auto is_tag = [](double label) { return label == 0 || label == 1; };
            require(std::ranges::all_of(examples.labels(), is_tag), "column ", c,
                    " of y must hold only 0 and 1");
            if (parameters.formulation == Formulation::nu_svc)
                require_feasible_nu(examples, parameters.nu);
            if (is_contested()) return;
            // A tag that all rows have, or none, is the same for any input.
            const bool is_on = examples.labels()[examples.members(0).empty() ? 1 : 0] == 1;
            solution = walkover(!is_on, is_on);
        }

        [[nodiscard]] bool is_contested() const {
            return !examples.members(pair.first).empty() && !examples.members(pair.second).empty();
        }
    };

    /// Calls work(trainer, column, its draft) for those that need solving.
    template <class Work>
    void for_each(std::deque<Column>& columns, std::vector<Draft>& drafts, const Work& work) {
        workers_.run(std::ssize(columns), [&](Index c, Workspace& workspace) {
            Column& column = columns[c];
            if (!column.is_contested()) {
                drafts[c].is_final = true;
                return;
            }
            PairTrainer trainer(*session_.gram, session_.sketch.get(), column.examples, column.pair,
                                column.parameters, workspace, session_.pool);
            work(trainer, column, drafts[c]);
        });
    }

    /// From the start if `growth` is 0, and otherwise from the drafts with that many times their C.
    void search(std::deque<Column>& columns, std::vector<Draft>& drafts, double growth) {
        for_each(columns, drafts, [&](PairTrainer& trainer, const Column& column, Draft& draft) {
            ErrorCache cache = growth > 0
                                   ? trainer.resume(draft)
                                   : trainer.start(warm_start_.apply(trainer.formulated().problem(),
                                                                     {0, 0}, column.number));
            if (growth > 0) trainer.widen(cache, growth);
            draft = trainer.draft(cache);
        });
    }

    void finish(std::deque<Column>& columns, std::vector<Draft>& drafts) {
        for_each(columns, drafts, [&](PairTrainer& trainer, Column& column, Draft& draft) {
            ErrorCache cache = trainer.resume(draft);
            const Report report = trainer.finish(cache, draft);
            column.solution = trainer.conclude(cache, report);
            if (parameters_.probability)
                calibrate(trainer, cache, column.parameters, column.solution);
            draft.problem = std::move(cache.problem());
        });
        for (Index c = 0; c < std::ssize(columns); ++c) session_.pool.monitor().report_solved();
    }

    Session& session_;
    const Parameters& parameters_;
    WarmStart warm_start_;
    Workers workers_;
};

}  // namespace smo
