// The first vote on the classes of wide rows, from support vectors rounded to 16 bits. It settles a
// row only if no decision that matters is within its bound of zero.
#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "smo/kernel/wide_gram.hpp"
#include "smo/model/combiner.hpp"
#include "smo/model/voting.hpp"

namespace smo {

class ShortClassifier {
public:
    /// `support` is the Gram of the support vectors. The expansion must outlive this.
    ShortClassifier(const Expansion& expansion, const WideGram& support, ThreadPool& pool)
        : expansion_(expansion),
          panels_(support.short_panels(
              index_range(0, support.size()),
              expansion.functions() == 1 ? expansion.coefficients : std::span<const double>{},
              pool)),
          loads_(loads_of(expansion, panels_)),
          decider_(expansion),
          loader_(loads_),
          greatest_loads_(expansion.functions()) {
        const RowBuffer<float> excesses(1, panels_.stride());
        std::fill_n(excesses[0], panels_.stride(), panels_.greatest_excess());
        loader_.decide(excesses.rows(), 1, greatest_loads_.data());
    }

    ShortClassifier(const ShortClassifier&) = delete;
    ShortClassifier& operator=(const ShortClassifier&) = delete;
    ~ShortClassifier() = default;

    /// As Predictor::classify, but returns the rows that it leaves open. If too many of the first
    /// are, it leaves all the rest.
    std::vector<Index> classify(const Matrix& data, Index* out, ThreadPool& pool) const {
        constexpr Index trial = 8 * tallest;
        constexpr Index one_open_in = 3;
        std::vector<Index> rows = index_range(0, data.rows());
        std::vector<char> is_open(data.rows(), 1);
        const Index first = std::min(trial, data.rows());
        vote(data, Indices(rows).first(first), out, is_open, pool);
        if (one_open_in * std::count(is_open.begin(), is_open.begin() + first, 1) < first)
            vote(data, Indices(rows).subspan(first), out, is_open, pool);
        std::erase_if(rows, [&](Index row) { return is_open[row] == 0; });
        return rows;
    }

    /// Calls judge(row, its decisions, their bounds) for each of the rows, and again with tighter
    /// bounds if that returns false.
    template <class Judge>
    void settle(const Matrix& data, Indices rows, const Judge& judge) const {
        const Index functions = expansion_.functions();
        const Index height = std::min(std::ssize(rows), tallest);
        const RowBuffer<float> values(height, panels_.stride());
        Buffer<double> decisions(height * functions);
        Buffer<double> loads(height * functions);
        std::vector<ShortScale> scales(height);
        for (Index first = 0; first < std::ssize(rows); first += height) {
            const Index count = std::min(height, std::ssize(rows) - first);
            panels_.query(data, rows.subspan(first, count), values.rows(), scales.data());
            decider_.decide(values.rows(), count, decisions.data());
            const auto is_settled = [&](Index r, double* own) {
                const std::span bounds(own, functions);
                panels_.bound().apply(scales[r], bounds);
                return judge(rows[first + r], &decisions[r * functions], bounds);
            };
            std::vector<Index> open;
            for (Index r = 0; r < count; ++r) {
                std::ranges::copy(greatest_loads_, loads.data());
                if (is_settled(r, loads.data())) continue;
                panels_.to_excesses(values[r], scales[r]);
                open.push_back(r);
            }
            if (open.empty()) continue;
            loader_.decide(gather(std::span(values.rows(), count), open).data(), std::ssize(open),
                           loads.data());
            for (Index k = 0; k < std::ssize(open); ++k) is_settled(open[k], &loads[k * functions]);
        }
    }

private:
    static constexpr Index tallest = ShortPanels::tallest;

    /// Functions whose values are the loads.
    static Expansion loads_of(Expansion loads, const ShortPanels& panels) {
        for (Index k = 0; k < std::ssize(loads.coefficients); ++k)
            loads.coefficients[k] = panels.load_weight(k % loads.size(), loads.coefficients[k]);
        std::ranges::fill(loads.intercepts, 0.0);
        return loads;
    }

    void vote(const Matrix& data, Indices rows, Index* out, std::vector<char>& is_open,
              ThreadPool& pool) const {
        const Index columns = expansion_.columns();
        const Cost each = tallest * panels_.row_cost();
        pool.run_ranges(ceil_div(std::ssize(rows), tallest), each, [&](Index begin, Index end) {
            Ballot ballot(expansion_.classes());
            const Index count = std::min(end * tallest, std::ssize(rows)) - begin * tallest;
            settle(data, rows.subspan(begin * tallest, count),
                   [&](Index row, const double* decisions, std::span<const double> bounds) {
                       is_open[row] =
                           ballot.winners(decisions, columns, out + row * columns, bounds, 1) ? 0
                                                                                              : 1;
                       return is_open[row] == 0;
                   });
        });
    }

    const Expansion& expansion_;
    ShortPanels panels_;
    Expansion loads_;
    Combiner<float> decider_;
    Combiner<float> loader_;
    std::vector<double> greatest_loads_;  // By function.
};

}  // namespace smo
