// Prediction: each support vector meets each row once, in batches.
//
// Decision values are computed in float64. Classes are first voted on in float32, with a bound on
// the rounding; rows whose winner that bound leaves open are done again in float64, so classify()
// always agrees with decide(). Support vectors are packed on first use and kept. All methods may be
// called from many threads at once.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <mutex>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "smo/data/table.hpp"
#include "smo/kernel/function_gram.hpp"
#include "smo/kernel/make_gram.hpp"
#include "smo/model/combiner.hpp"

namespace smo {

constexpr Origin origin_for(Formulation formulation) {
    return formulation == Formulation::one_class ? Origin::fixed : Origin::movable;
}

/// For the linear kernel: the weight vector of each function, as sparse rows.
inline Table linear_weights(const Expansion& expansion, const Matrix& support, ThreadPool& pool) {
    expansion.require_support(support.rows());
    const auto gram = make_gram(support, Kernel::linear(), origin_for(expansion.formulation), pool);
    const std::vector<Index> starts = expansion.class_starts();
    Table weights(support.columns());
    for (const ClassPair pair : class_pairs(expansion.classes())) {
        pool.monitor().checkpoint();
        std::vector<Index> terms;
        std::vector<double> coefficients;
        expansion.for_each_term(pair, starts, [&](Index s, double coefficient) {
            terms.push_back(s);
            coefficients.push_back(coefficient);
        });
        const Hyperplane plane = gram->hyperplane(terms, coefficients);
        weights.add_row(plane.columns, plane.weights);
    }
    return weights;
}

/// Decision values of `count` rows under a kernel of the caller's own, whose rows are those and
/// whose columns are numbers of training rows. Only support vectors are asked for.
inline void decide(const Expansion& expansion, const KernelFunction& kernel, Index count,
                   double* out, ThreadPool& pool) {
    constexpr Index values_at_once = Index{1} << 19U;
    expansion.validate();
    const Combiner<double> combiner(expansion);
    const FunctionColumns columns(kernel, expansion.support);
    const Index height =
        std::min(count, ceil_div(values_at_once, expansion.size() + expansion.functions()));
    const RowBuffer<double> values(height, row_stride(expansion.size()));
    for (Index first = 0; first < count; first += height) {
        const std::vector<Index> rows = index_range(first, std::min(count, first + height));
        if (expansion.size() > 0) columns.rows(rows, values.rows(), pool);
        combiner.decide(values.rows(), std::ssize(rows), out + first * expansion.functions());
    }
}

class Predictor {
public:
    /// `support` holds the support vectors in the expansion's order, and must outlive this.
    Predictor(Expansion expansion, const Kernel& kernel, const Matrix& support, ThreadPool& pool)
        : expansion_(std::move(expansion)), width_(support.columns()) {
        expansion_.validate();
        expansion_.require_support(support.rows());
        // Weight vectors can outgrow the support vectors only for sparse rows in very many classes.
        const Index weight_count = expansion_.functions() * std::min(width_, support.stored());
        if (kernel.kind == Kernel::Kind::linear && weight_count <= 32 * support.stored()) {
            weights_ = linear_weights(expansion_, support, pool);
        }
        gram_ = weights_ ? make_gram_of_weights(weights_->view(), support, pool)
                         : make_gram(support, kernel, Origin::fixed, pool);
        if (!weights_ && gram_->traits().has_float) bound_rounding();
    }

    Predictor(const Predictor&) = delete;
    Predictor& operator=(const Predictor&) = delete;
    ~Predictor() = default;

    [[nodiscard]] const Expansion& expansion() const { return expansion_; }

    /// out[r * functions + f] = function f of row r.
    void decide(const Matrix& data, double* out, ThreadPool& pool) const {
        const Index functions = expansion_.functions();
        evaluate<double>(data, index_range(0, data.rows()), pool,
                         [&](Indices rows, const double* decisions, const double* /*magnitudes*/) {
                             std::copy_n(decisions, std::ssize(rows) * functions,
                                         out + rows[0] * functions);
                         });
    }

    /// out[r] = the number of the class that wins the vote on row r.
    void classify(const Matrix& data, Index* out, ThreadPool& pool) const {
        settle(data, pool, [&] {
            return [&, ballot = Ballot(expansion_.classes())](Index row,
                                                              const Decisions& found) mutable {
                out[row] = ballot.winner(found.values, found.bounds, found.scale);
                return out[row] != Ballot::undecided;
            };
        });
    }

    /// The decision values of one row. Value f is within scale * bounds[f] of the float64 one, and
    /// is that one if there are no bounds.
    struct Decisions {
        const double* values;
        std::span<const double> bounds;
        double scale;
    };

    /// Calls judge(row, its Decisions) for each row, and again in float64 if that returns false.
    /// Each batch of rows gets a judge of its own from new_judge().
    template <class NewJudge>
    void settle(const Matrix& data, ThreadPool& pool, const NewJudge& new_judge) const {
        std::vector<Index> open = index_range(0, data.rows());
        std::vector<char> settled(data.rows());
        const auto judge_with = [&](std::span<const double> bounds) {
            return [&, bounds](Indices rows, const double* decisions, const double* magnitudes) {
                auto judge = new_judge();
                for (const Index row : rows) {
                    settled[row] = judge(row, Decisions{decisions, bounds, *magnitudes++}) ? 1 : 0;
                    decisions += expansion_.functions();
                }
            };
        };
        if (!bounds_.empty()) evaluate<float>(data, open, pool, judge_with(bounds_));
        std::erase_if(open, [&](Index row) { return settled[row] != 0; });
        evaluate<double>(data, open, pool, judge_with({}));
    }

private:
    template <class T>
    struct Packed {
        std::unique_ptr<Columns<T>> columns;
        Combiner<T> combiner;
    };

    void bound_rounding() {
        const std::vector<Index> starts = expansion_.class_starts();
        for (const ClassPair pair : class_pairs(expansion_.classes())) {
            double total = 0;
            double terms = 0;
            expansion_.for_each_term(pair, starts, [&](Index s, double coefficient) {
                total += std::abs(coefficient) * gram_->magnitudes()[s];
                ++terms;
            });
            // The weighted sum is in float32 too, in four lanes or more, and may underflow.
            const double summing = std::sqrt(terms / 4) * unit_roundoff(Precision::float32);
            bounds_.push_back(total * (gram_->rounding(Precision::float32) + summing) + 1e-30);
        }
        // With bounds as wide as the margin, too many rows would be done twice.
        if (std::ranges::min(bounds_) > 1) bounds_.clear();
    }

    template <class T>
    const Packed<T>& packed(ThreadPool& pool) const {
        const std::scoped_lock lock(packing_);
        auto& kept = std::get<std::unique_ptr<Packed<T>>>(packed_);
        if (!kept) {
            kept.reset(new Packed<T>{gram_->columns<T>(index_range(0, gram_->size()), pool),
                                     Combiner<T>(expansion_)});
        }
        return *kept;
    }

    /// Calls deliver(some of the rows, their decisions, their magnitudes) until all are done.
    template <class T, class Deliver>
    void evaluate(const Matrix& data, Indices rows, ThreadPool& pool,
                  const Deliver& deliver) const {
        require(data.columns() == width_, "X has ", data.columns(), " features, but the model has ",
                width_);
        if (rows.empty()) return;
        const Packed<T>& model = packed<T>(pool);
        const Index functions = expansion_.functions();
        const Index stride = row_stride(gram_->size()) + simd::padding;
        const Index height = std::min(std::ssize(rows), rows_at_once(stride * Index{sizeof(T)}));
        const Cost each = (gram_->traits().value_cost + static_cast<double>(expansion_.rows())) *
                              static_cast<double>(stride * height) +
                          1e4 * static_cast<double>(height);
        pool.run_ranges(ceil_div(std::ssize(rows), height), each, [&](Index begin, Index end) {
            const RowBuffer<T> values(height, stride);
            Buffer<double> decisions(height * functions);
            Buffer<double> magnitudes(height);
            for (Index first = begin * height; first < end * height; first += height) {
                const Indices some =
                    rows.subspan(first, std::min(height, std::ssize(rows) - first));
                model.columns->query(data, some, values.rows(), magnitudes.data(), pool);
                if (weights_) {
                    add_intercepts(values, std::ssize(some), decisions.data());
                } else {
                    model.combiner.decide(values.rows(), std::ssize(some), decisions.data());
                }
                if constexpr (precision_of<T> == Precision::float64)
                    require_finite(some, decisions.data());
                deliver(some, decisions.data(), magnitudes.data());
            }
        });
    }

    /// Enough rows to pay for reading the panels, and otherwise few enough to stay in cache.
    [[nodiscard]] Index rows_at_once(Index row_bytes) const {
        constexpr Index cache_bytes = Index{1} << 18U;
        constexpr Index most_decisions = Index{1} << 20U;
        const Index least = gram_->traits().value_cost < 30 ? 12 : 48;
        const Index height = std::clamp<Index>(cache_bytes / row_bytes / 12 * 12, least, 96);
        return std::min(height, ceil_div(most_decisions, expansion_.functions()));
    }

    template <class T>
    void add_intercepts(const RowBuffer<T>& products, Index count, double* out) const {
        for (Index r = 0; r < count; ++r) {
            for (Index f = 0; f < expansion_.functions(); ++f)
                *out++ = products[r][f] + expansion_.intercepts[f];
        }
    }

    void require_finite(Indices rows, const double* decisions) const {
        for (Index k = 0; k < std::ssize(rows) * expansion_.functions(); ++k) {
            if (std::isfinite(decisions[k])) continue;
            refuse("the kernel overflows on row ", rows[k / expansion_.functions()],
                   ": its values are too large");
        }
    }

    Expansion expansion_;
    Index width_;
    std::optional<Table> weights_;  // For the linear kernel, which then needs no support vectors.
    std::unique_ptr<Gram> gram_;    // Of the support vectors or the weights.
    std::vector<double> bounds_;    // On each function's float32 rounding, at magnitude 1; or none.
    mutable std::mutex packing_;
    mutable std::tuple<std::unique_ptr<Packed<float>>, std::unique_ptr<Packed<double>>> packed_;
};

}  // namespace smo
