// Exact learning and forgetting: from the optimum on some rows to the optimum on others.
//
// Cost: (coefficients that move) x (rows) kernel values, where a fit needs all support vectors.
// Expensive ones are read from a KeptKernel, from the third update on.
#pragma once

#include <span>
#include <utility>

#include "smo/train/adaptation.hpp"
#include "smo/train/kept_kernel.hpp"
#include "smo/train/session.hpp"

namespace smo {

namespace detail {

/// `begin` makes the Session. `kept` may be null.
template <class Begin>
IncrementalState adapt(Index count, std::span<const double> targets, const Parameters& parameters,
                       const Earlier& earlier, Strategy strategy, KeptKernel* kept, bool is_exact,
                       const Begin& begin) {
    require(parameters.columns == 1 && parameters.quantiles.empty(),
            "adaptive learning covers one target, without quantiles");
    try {
        Session session = begin();
        if (kept != nullptr) {
            earlier.require_rows(count);
            session.store = kept->lend(session.gram, session.examples, parameters,
                                       *earlier.expansion, is_exact, session.pool);
        }
        Parameters beside = parameters;
        if (session.store != nullptr)
            beside.cache_megabytes -= static_cast<double>(session.store->budget()) / 0x1p20;
        IncrementalState state =
            Adaptation(*session.gram, session.examples, beside, earlier, strategy)
                .run(session.pool, session.sketch.get(), session.store);
        if (kept != nullptr) kept->take_back(session.examples, state.fit.expansion.support);
        return state;
    } catch (const OneClassError&) {
        if (kept != nullptr) kept->clear();
        // No pair has two classes to train on, so each is decided without a kernel value.
        const Examples examples(count, targets, parameters, Examples::OneClass::allowed);
        ThreadPool pool(1);
        const FunctionGram unused(KernelFunction::of_pairs([](Index, Index) { return 0.0; }), count,
                                  pool);
        IncrementalState state = Adaptation(unused, examples, parameters, {}, strategy).run(pool);
        state.standings.clear();
        state.fit.labels.resize(examples.classes(), examples.labels().front());
        return state;
    } catch (...) {
        if (kept != nullptr) kept->clear();
        throw;
    }
}

}  // namespace detail

/// The optimum on the rows of `data` that have weight, reached from an earlier one. If only one
/// class has weight, the model predicts that class. `kept` carries kernel values to the next call.
inline IncrementalState adapt(const Matrix& data, std::span<const double> targets,
                              const Kernel& kernel, const Parameters& parameters,
                              const Earlier& earlier = {}, Strategy strategy = Strategy::resume,
                              KeptKernel* kept = nullptr) {
    if (kept != nullptr && (!earlier.has_solution() || !KeptKernel::suits(kernel))) {
        kept->clear();
        kept = nullptr;
    }
    return detail::adapt(data.rows(), targets, parameters, earlier, strategy, kept, false, [&] {
        return Session(
            data, targets, kernel, parameters, earlier.has_solution(),
            kept != nullptr ? kept->precedent(data, kernel, parameters.tuning) : Precedent{});
    });
}

/// The same for a kernel of the caller's own between samples 0 to count - 1.
inline IncrementalState adapt(Index count, std::span<const double> targets,
                              const KernelFunction& kernel, const Parameters& parameters,
                              const Earlier& earlier = {}, Strategy strategy = Strategy::resume,
                              KeptKernel* kept = nullptr) {
    if (kept != nullptr && !earlier.has_solution()) std::exchange(kept, nullptr)->clear();
    Parameters opening = parameters;
    if (kept != nullptr) {  // It has most of the values that a table would compute again.
        opening.tuning.few_samples_to_tabulate = 0;
        opening.tuning.many_classes_to_tabulate = most_classes + 1;
    }
    return detail::adapt(count, targets, parameters, earlier, strategy, kept, true,
                         [&] { return Session(count, targets, kernel, opening); });
}

}  // namespace smo
