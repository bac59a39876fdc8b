// Prediction under a built-in kernel: each support vector meets each row once, in batches.
//
// Decision values are computed in float64. Classes are first voted on in 16 bits or float32, with a
// bound on the rounding; rows whose winner that bound leaves open are done again more finely, so
// classify() always agrees with decide(). What each precision needs is prepared on first use and
// kept. All methods may be called from many threads at once.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <mutex>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "smo/kernel/packed_samples.hpp"
#include "smo/model/combiner.hpp"
#include "smo/model/linear_weights.hpp"
#include "smo/model/output.hpp"
#include "smo/model/short_classifier.hpp"

namespace smo {

class Predictor {
public:
    /// `support` holds the support vectors in the expansion's order. Both must outlive this.
    Predictor(const Expansion& expansion, const Kernel& kernel, const Matrix& support,
              ThreadPool& pool, const Tuning& tuning = {})
        : expansion_(expansion),
          width_(support.columns()),
          weights_(weights_if_linear(expansion, kernel, support, tuning, pool)),
          packed_(weights_ ? make_gram_of_weights(weights_->table.view(), support, tuning, pool)
                           : make_gram(support, kernel, Origin::fixed, pool, tuning),
                  support, kernel),
          wide_(expansion.size() > 0 && ShortPanels::pay(width_, expansion.rows(), tuning)
                    ? dynamic_cast<const WideGram*>(&packed_.gram())
                    : nullptr) {}

    Predictor(const Predictor&) = delete;
    Predictor& operator=(const Predictor&) = delete;
    ~Predictor() = default;

    [[nodiscard]] const Expansion& expansion() const { return expansion_; }

    /// Writes output_width(expansion(), output) numbers for each row.
    void decide(const Matrix& data, double* out, ThreadPool& pool,
                Output output = Output::decisions) const {
        const Index width = output_width(expansion_, output);
        evaluate<double>(data, index_range(0, data.rows()), output_cost(expansion_, output), pool,
                         [&](Indices rows, const double* decisions, const Scale* /*scales*/) {
                             write_output(expansion_, output, decisions, std::ssize(rows),
                                          out + rows[0] * width);
                         });
    }

    /// For each row and column, writes the number of the class that wins the vote.
    void classify(const Matrix& data, Index* out, ThreadPool& pool) const {
        const Index columns = expansion_.columns();
        require_width(data);
        std::vector<Index> open =
            wide_ != nullptr ? shorts(pool).classify(data, out, pool) : index_range(0, data.rows());
        // The few rows that 16 bits leave open are not worth packing the support vectors again.
        const bool is_few = wide_ != nullptr && std::ssize(open) < ShortPanels::tallest;
        settle(data, std::move(open), is_few ? Precision::float64 : Precision::float32, pool, [&] {
            return [&, ballot = Ballot(expansion_.classes())](Index row,
                                                              const Decisions& found) mutable {
                Index* own = out + row * columns;
                return found.precision == Precision::float64
                           ? ballot.winners(found.values, columns, own)
                           : ballot.winners(found.values, columns, own, found.unit_bounds,
                                            found.rounding);
            };
        });
    }

    /// Calls judge(row, its Decisions) for each row, in the `first` precision if that suits the
    /// model, and again in float64 if that returns false. Each batch of rows gets a judge of its
    /// own from new_judge().
    template <class NewJudge>
    void settle(const Matrix& data, Precision first, ThreadPool& pool,
                const NewJudge& new_judge) const {
        settle(data, index_range(0, data.rows()), first, pool, new_judge);
    }

private:
    template <class T>
    struct Prepared {
        Combiner<T> combiner;
        std::vector<double> bounds;
        bool is_worthwhile;
    };

    static std::optional<LinearWeights> weights_if_linear(const Expansion& expansion,
                                                          const Kernel& kernel,
                                                          const Matrix& support,
                                                          const Tuning& tuning, ThreadPool& pool) {
        expansion.validate();
        expansion.require_support(support.rows());
        // Weight vectors can outgrow the support vectors only for sparse rows in very many classes.
        const Index count = expansion.functions() * std::min(support.columns(), support.stored());
        if (kernel.kind != Kernel::Kind::linear ||
            count > tuning.greatest_weight_growth * support.stored())
            return std::nullopt;
        return linear_weights(expansion, support, pool);
    }

    [[nodiscard]] std::vector<double> bounds_in(Precision precision) const {
        const Gram& gram = packed_.gram();
        if (!weights_)
            return decision_bounds(expansion_, precision,
                                   [&](Index s) { return gram.scale(s, precision); });
        std::vector<double> bounds = weights_->bounds;
        for (Index f = 0; f < gram.size(); ++f) {
            SumBound product(precision);
            product.add_term(gram.scale(f, precision), 1);
            bounds[f] += product.per_rounding();
        }
        return bounds;
    }

    template <class T>
    const Prepared<T>& prepared() const {
        const std::scoped_lock lock(preparing_);
        auto& kept = std::get<std::optional<Prepared<T>>>(prepared_);
        if (!kept) {
            std::vector<double> bounds = bounds_in(precision_of<T>);
            const bool is_worthwhile = suits_float32_decisions(bounds, packed_.gram());
            kept.emplace(Prepared<T>{Combiner<T>(expansion_), std::move(bounds), is_worthwhile});
        }
        return *kept;
    }

    const ShortClassifier& shorts(ThreadPool& pool) const {
        const std::scoped_lock lock(preparing_);
        if (!shorts_) shorts_.emplace(expansion_, *wide_, pool);
        return *shorts_;
    }

    void require_width(const Matrix& data) const {
        require(data.columns() == width_, "X has ", data.columns(), " features, but the model has ",
                width_);
    }

    template <class NewJudge>
    void settle(const Matrix& data, std::vector<Index> open, Precision first, ThreadPool& pool,
                const NewJudge& new_judge) const {
        const bool tries_float = first == Precision::float32 && !weights_ &&
                                 packed_.gram().traits().has_float &&
                                 prepared<float>().is_worthwhile;
        if (tries_float) open = judge_in<float>(data, open, pool, new_judge);
        judge_in<double>(data, open, pool, new_judge);
    }

    /// Returns the rows that the judges left open.
    template <class T, class NewJudge>
    std::vector<Index> judge_in(const Matrix& data, std::vector<Index> rows, ThreadPool& pool,
                                const NewJudge& new_judge) const {
        std::vector<char> settled(rows.empty() ? 0 : data.rows());
        evaluate<T>(
            data, rows, 0, pool, [&](Indices some, const double* values, const Scale* scales) {
                const std::span<const double> bounds = prepared<T>().bounds;
                auto judge = new_judge();
                for (const Index row : some) {
                    settled[row] =
                        judge(row, Decisions{values, bounds, scales++->rounding, precision_of<T>})
                            ? 1
                            : 0;
                    values += expansion_.functions();
                }
            });
        std::erase_if(rows, [&](Index row) { return settled[row] != 0; });
        return rows;
    }

    /// Calls deliver(some of the rows, their decisions, their scales) until all are done, which
    /// costs `delivery` for each row.
    template <class T, class Deliver>
    void evaluate(const Matrix& data, Indices rows, Cost delivery, ThreadPool& pool,
                  const Deliver& deliver) const {
        require_width(data);
        if (rows.empty()) return;
        const Gram& gram = packed_.gram();
        const Combiner<T>& combiner = prepared<T>().combiner;
        packed_.prepare<T>(pool);
        const Index stride = row_stride(gram.size()) + simd::padding;
        const Index height = std::min(std::ssize(rows), rows_at_once(stride * Index{sizeof(T)}));
        const Cost value_cost = gram.traits().value_cost + static_cast<double>(expansion_.rows());
        const Cost each = (value_cost * static_cast<double>(stride) + delivery + 1e4) *
                          static_cast<double>(height);
        pool.run_ranges(ceil_div(std::ssize(rows), height), each, [&](Index begin, Index end) {
            const RowBuffer<T> values(height, stride);
            Buffer<double> decisions(height * expansion_.functions());
            std::vector<Scale> scales(height);
            for (Index first = begin * height; first < end * height; first += height) {
                const Indices some =
                    rows.subspan(first, std::min(height, std::ssize(rows) - first));
                packed_.query(data, some, values.rows(), scales.data(), pool);
                if (weights_) {
                    add_intercepts(values, std::ssize(some), decisions.data());
                } else {
                    combiner.decide(values.rows(), std::ssize(some), decisions.data());
                }
                if constexpr (precision_of<T> == Precision::float64)
                    require_finite(some, decisions.data());
                deliver(some, decisions.data(), scales.data());
            }
        });
    }

    /// Enough rows to pay for reading the panels, and otherwise few enough to stay in cache.
    [[nodiscard]] Index rows_at_once(Index row_bytes) const {
        constexpr Index cache_bytes = Index{1} << 18U;
        constexpr Index most_decisions = Index{1} << 20U;
        const Index least = packed_.gram().traits().value_cost < 30 ? 12 : 48;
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

    const Expansion& expansion_;
    Index width_;
    std::optional<LinearWeights> weights_;  // For the linear kernel.
    PackedSamples packed_;                  // The support vectors, or else the weights.
    const WideGram* wide_;                  // Null unless classes are first voted on in 16 bits.
    mutable std::mutex preparing_;
    mutable std::optional<ShortClassifier> shorts_;
    mutable std::tuple<std::optional<Prepared<float>>, std::optional<Prepared<double>>> prepared_;
};

}  // namespace smo
