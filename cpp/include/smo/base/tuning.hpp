// The engine's short cuts, and the numbers that choose a path or a size.
//
// None of them changes what a converged fit promises, only the way there. The defaults come from
// the benchmark. Tests lower the thresholds to reach every path on small problems. Estimates of
// cost and sizes that follow from the processor stay beside the loops that they describe.
#pragma once

#include <cstdint>

#include "smo/base/index.hpp"

namespace smo {

enum class ShortCut : std::uint8_t {
    float32,             ///< Kernel values in float32 for the first run of the solver.
    quantised_tiles,     ///< Integer arithmetic on data that lies on a lattice.
    sketch,              ///< A start from the data rounded to bytes.
    short_products,      ///< Wide rows rounded to 16 bits, for those far from a boundary.
    cached_rows,         ///< Whole rows of K kept for the length of a problem.
    seeding,             ///< A start from the solution of a subsample.
    bound_prediction,    ///< Sending the variables that a seed shows to be bound there at once.
    shrinking,           ///< Setting aside the variables that violate nothing.
    over_relaxation,     ///< Pair steps that overshoot.
    newton_steps,        ///< Solving for all the free variables at once.
    thinning,            ///< Newton steps on small groups, where K has a low rank.
    coordinate_descent,  ///< A start through the weight vector of the linear kernel.
};

inline constexpr int short_cut_count = static_cast<int>(ShortCut::coordinate_descent) + 1;

class ShortCuts {
public:
    [[nodiscard]] bool has(ShortCut one) const { return (bits_ & bit(one)) != 0; }
    void add(ShortCut one) { bits_ |= bit(one); }
    void add(ShortCuts others) { bits_ |= others.bits_; }

private:
    static unsigned bit(ShortCut one) { return 1U << static_cast<unsigned>(one); }

    unsigned bits_ = 0;
};

struct Tuning {
    ShortCuts forbidden = {};

    [[nodiscard]] bool allows(ShortCut one) const { return !forbidden.has(one); }

    // Kernel values. A sample's *reach* is gamma times its length: see precision/kernel_values.hpp.

    /// Up to this reach an RBF distance between dense rows is expanded into a product, which is
    /// faster and rounds more.
    double dense_expansion_reach = 64;
    /// The same for sparse rows, which are far slower without it.
    double sparse_expansion_reach = 1e4;
    /// Beyond these reaches float32 is too noisy to gain, with expansion and without. Beyond the
    /// first, narrow sparse rows are treated as dense, so that they can be centred.
    double expanded_float32_reach = 256;
    double direct_float32_reach = 1e5;
    /// Rows are treated as dense if that costs at most this many times as much.
    double dense_preference = 1.25;
    /// Sparse rows of up to this many columns are made dense where they need a centre. The linear
    /// kernel has no other cure, and takes any width up to this many cells. It needs one where the
    /// squared offset is this many times the spread.
    Index widest_to_centre = 1024;
    Index most_cells_to_centre = Index{1} << 25U;
    double greatest_linear_offset = 1e4;
    /// Frequent sparse columns that are packed densely. Their panel fits the second-level cache.
    std::int32_t greatest_head = 512;
    /// Fewer rows are done before the search for a lattice has paid.
    Index least_rows_to_quantise = 256;
    /// Quantised tiles must be this many times faster, to pay for converting the data.
    double least_quantised_gain = 1.25;
    /// A kernel function with a high cost for each call is tabulated for this few samples, or for
    /// this many classes, whose pairs would ask for the same values again.
    Index few_samples_to_tabulate = 512;
    Index many_classes_to_tabulate = 5;

    /// A symmetric product stores each value and reads it twice, which only one that costs more
    /// than this repays. It works in strips of dense panels that fit the second-level cache.
    double least_symmetric_cost = 40;
    Index symmetric_strip_bytes = 1536;
    /// A linear model is kept as weight vectors unless they are this many times its support
    /// vectors.
    Index greatest_weight_growth = 32;

    // Precision.

    /// A problem whose K costs less than this is done before float32 has paid for its recheck.
    double least_float32_cost = 2e5;
    /// Float32 is used if one coefficient's rounding is below this share of the targets.
    double greatest_float32_noise = 1e-3;
    /// On so few samples six more digits cost microseconds, and make fits that are equal in theory
    /// (weights and repeated rows, a kernel by name and as a matrix) equal to the eye as well.
    Index few_samples_to_polish = 200;
    double polish = 1e-6;
    /// Recomputing errors for the sake of more digits, and not of the verdict, may cost this much:
    /// for the gap, and for the objective. Below a tight tolerance the objective always gets them.
    double cheap_gap = 1e9;
    double cheap_objective = 5e5;
    double tight_tolerance = 1e-4;
    /// The work that a problem may spend on a gap below the tolerance that was asked for: this
    /// much, which is about a second, and this much for each variable, and K this many times over.
    double extra_work = 1e11;
    double extra_work_a_variable = 2e6;
    double extra_passes = 30;

    // The cache.

    /// A kernel value that costs more makes a row cost more than the steps that it will serve.
    double expensive_value = 130;
    /// Above this, pairs of classes share the rows within a class.
    double least_shared_value = 300;
    /// Expensive rows computed together. More are faster, and some turn out not to be needed.
    Index long_batch = 18;
    /// A square block of this many rows stays in the last-level cache.
    Index small_block = 1536;
    /// About how many rows a problem uses.
    Index likely_rows = 1000;

    // The sketch.

    /// Fewer samples are done before rounding the data has paid.
    Index least_to_sketch = 3000;
    /// Whole rows are faster than the sketch if there is room for this share of them.
    double roomy_share = 0.4;
    /// The share to which one solve on the sketch cuts the gap. Bytes leave about that much noise.
    double sketch_accuracy = 0.03;
    /// Variables within this many of those gaps of violating may yet move, and stay in the search.
    double sketch_band = 1.5;
    /// A sketch that cuts the true gap only to this share is too rough for the problem.
    double least_sketch_cut = 0.25;

    // Seeding.

    Index least_to_seed = 1500;  ///< Variables; fewer are solved as fast without.
    double seed_share = 0.25;    ///< Of the samples.
    /// A seed is solved to this share of the first gap. Where it only ranks the variables, to
    /// give them the groups' sums, their order must be right, and it is solved further.
    double seed_accuracy = 0.05;
    double ranking_seed_accuracy = 0.003;
    /// A seed predicts bounds only with more than this many bound variables for each free one.
    double least_bound_for_each_free = 2.0 / 3;

    // Shrinking and working sets.

    Index least_to_shrink = 700;  ///< Variables; fewer make one working set anyway.
    /// Violators that join the free variables in a set. More make for fewer rounds and slower
    /// steps, so the second is used while steps take the time.
    Index many_violators = 1024;
    Index few_violators = 224;
    /// Beyond this size, a step's two rows no longer come from the processor's caches in time.
    Index greatest_set = 6144;
    /// However small the cache, a set of this size has room for a Newton step; rows get evicted.
    Index least_affordable_set = 720;
    /// Visits to all the free variables, without halving the gap, after which sets double.
    double most_visits = 12;
    /// A round ends at this share of the gap: by then variables outside it matter more. Where
    /// kernel values take the time, each variable that moves costs a row, and it ends sooner.
    double round_share = 0.15;
    double short_round_share = 0.4;
    /// Steps on a visit overshoot by this factor, since the variables outside the set will give
    /// way. That saves a fifth of the visits.
    double visit_relaxation = 1.3;
    /// Steps may cost this many times a round's other work before the set is chosen anew.
    double steps_per_overhead = 16;
    /// The blur in the ranking of violators, as a share of the gap. Under the linear kernel the
    /// worst all ask for the same turn of w, so it needs more.
    double jitter = 0.2;
    double linear_jitter = 0.8;

    // Pair steps that crawl.

    /// Overshooting each pair's optimum by less than twice still descends, and in a narrow valley
    /// it gets along faster. It starts when halving the gap takes steps for this share of the set.
    double over_relaxation = 1.6;
    double crawl_share = 0.2;
    /// Variables in a Newton step. The cache decides between these; the floor keeps a tiny cache
    /// from making a problem unsolvable.
    Index least_newton_size = 512;
    Index greatest_newton_size = 8192;
    /// Pair steps first spend this many times the cost of a Newton step.
    double newton_patience = 1.5;
    Index least_thinning_group = 128;

    /// With the linear kernel, more free variables than this suit coordinate descent better.
    Index many_free = 3072;
};

}  // namespace smo
