// What a model can say of a row, given its decision values.
//
// With k classes there are k (k - 1) / 2 decisions and only k scores, so prediction turns each
// batch of rows into the output at once, and never holds the decisions of all rows.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "smo/base/thread_pool.hpp"
#include "smo/model/coupling.hpp"
#include "smo/model/voting.hpp"

namespace smo {

enum class Output : std::uint8_t {
    decisions,      ///< One for each function.
    class_scores,   ///< One for each class: see class_scores().
    probabilities,  ///< One for each class, or for each tag.
};

/// The numbers that a row has of that output. Refuses one that the model cannot give.
inline Index output_width(const Expansion& expansion, Output output) {
    require(output != Output::probabilities || !expansion.sigmoids.empty(),
            "the model was trained without probabilities");
    require(output != Output::class_scores || expansion.classes() > 1,
            "the model has no classes to score");
    return output == Output::decisions || expansion.has_tags() ? expansion.functions()
                                                               : expansion.classes();
}

/// Of turning one row's decisions into that output.
inline Cost output_cost(const Expansion& expansion, Output output) {
    const auto classes = static_cast<double>(expansion.classes());
    return classes * classes * (output == Output::probabilities ? 500 + 5 * classes : 50);
}

/// Writes the output of `count` rows, from their decisions.
inline void write_output(const Expansion& expansion, Output output, const double* decisions,
                         Index count, double* out) {
    const Index functions = expansion.functions();
    const Index classes = expansion.classes();
    if (output == Output::decisions) {
        std::copy_n(decisions, count * functions, out);
        return;
    }
    if (expansion.has_tags()) {
        for (Index k = 0; k < count * functions; ++k)
            out[k] = second_probability(expansion.sigmoids[k % functions], decisions[k]);
        return;
    }
    std::vector<double> scratch;
    for (Index r = 0; r < count; ++r) {
        if (output == Output::class_scores) {
            class_scores(decisions + r * functions, classes, scratch, out + r * classes);
        } else {
            couple(expansion, decisions + r * functions, scratch, out + r * classes);
        }
    }
}

/// The same on all threads.
inline void write_output(const Expansion& expansion, Output output, const double* decisions,
                         Index count, double* out, ThreadPool& pool) {
    const Index width = output_width(expansion, output);
    pool.run_ranges(count, output_cost(expansion, output), [&](Index begin, Index end) {
        write_output(expansion, output, decisions + begin * expansion.functions(), end - begin,
                     out + begin * width);
    });
}

/// For each of `count` rows and each column, writes the number of the class that wins the vote.
inline void write_winners(const Expansion& expansion, const double* decisions, Index count,
                          Index* out) {
    const Index columns = expansion.columns();
    Ballot ballot(expansion.classes());
    for (Index r = 0; r < count; ++r)
        ballot.winners(decisions + r * expansion.functions(), columns, out + r * columns);
}

}  // namespace smo
