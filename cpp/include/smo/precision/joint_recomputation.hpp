// The doubtful errors of several problems on one Gram, recomputed in one pass over K in float64.
//
// Targets, folds and neighbouring values of C have nearly the same free variables, so certifying
// each alone would compute the same values again. Each error gets the bound that it would get from
// Recomputation::fast, since a coefficient of zero adds nothing to a sum and rounds nothing. Which
// errors are chosen affects only the time: a Certifier still judges every problem.
//
// The Gram must have no weight vector, and must allow calls from several threads at once.
#pragma once

#include <algorithm>
#include <atomic>
#include <span>
#include <vector>

#include "smo/precision/recomputation.hpp"

namespace smo {

class JointRecomputation {
public:
    JointRecomputation(std::span<Problem* const> problems, const Gram& gram, const Tuning& tuning,
                       ThreadPool& pool)
        : problems_(problems), gram_(gram), tuning_(tuning), pool_(pool) {}

    /// Changes nothing if one pass would cost more than several, or the time limit cuts it short.
    void run() {
        std::vector<Recomputation> each;
        std::vector<char> is_wanted(gram_.size());
        std::vector<char> is_term(gram_.size());
        Cost apart = 0;
        for (Problem* problem : problems_) {
            const Indices terms =
                each.emplace_back(*problem, gram_, tuning_, pool_).terms().samples;
            const Distinct wanted(gather(problem->variables.sample, doubtful(problem->variables)),
                                  gram_.size());
            for (const Index i : terms) is_term[i] = 1;
            for (const Index i : wanted.samples) is_wanted[i] = 1;
            apart += gram_.accumulate_cost(std::ssize(terms), std::ssize(wanted.samples));
        }
        arrange(is_wanted, is_term);
        const Cost value = gram_.traits().value_cost;
        const double excess =
            std::max(least_gain, 1 + adding_cost * static_cast<double>(count()) / value);
        if (excess * gram_.accumulate_cost(std::ssize(terms_), std::ssize(wanted_)) >= apart)
            return;

        const std::vector<Index> term_place = places_of(terms_);
        stride_ = row_stride(std::ssize(terms_)) + simd::padding;
        coefficients_.resize(count() * stride_);
        for (Index p = 0; p < count(); ++p) {
            const Change& terms = each[p].terms();
            for (Index t = 0; t < std::ssize(terms.samples); ++t)
                coefficients_[p * stride_ + term_place[terms.samples[t]]] = terms.steps[t];
        }
        if (!multiply()) return;
        const std::vector<Index> place = places_of(wanted_);
        for (Index p = 0; p < count(); ++p) {
            const Variables& all = problems_[p]->variables;
            each[p].take(all.where([&](Index k) { return place[all.sample[k]] >= 0; }),
                         [&](Index i) { return outputs_[p * std::ssize(wanted_) + place[i]]; });
        }
    }

private:
    /// A joint pass also pays for each problem's multiply-add on every value.
    static constexpr Cost adding_cost = 1.5;
    static constexpr double least_gain = 1.25;
    static constexpr Index height = 96;

    [[nodiscard]] Index count() const { return std::ssize(problems_); }

    /// Those that a Certifier would recompute, and a few more, since the extremes will move.
    static std::vector<Index> doubtful(const Variables& all) {
        constexpr double generosity = 1.1;
        const PerGroup<Extremes> extremes = all.extremes();
        return all.where([&](Index k) {
            const Extremes& ends = extremes[all.group_of(k)];
            const double bound = generosity * all.error_bound[k] + std::max(0.0, ends.gap());
            return Variables::either(all.rising_error(k) - bound <= ends.low,
                                     all.falling_error(k) + bound >= ends.high);
        });
    }

    /// The samples on both sides come first on each, and meet each other only once.
    void arrange(const std::vector<char>& is_wanted, const std::vector<char>& is_term) {
        for (Index i = 0; i < gram_.size(); ++i) {
            if (is_wanted[i] != 0 && is_term[i] != 0) wanted_.push_back(i);
        }
        terms_ = wanted_;
        both_ = std::ssize(wanted_);
        for (Index i = 0; i < gram_.size(); ++i) {
            if (is_wanted[i] != is_term[i]) (is_term[i] != 0 ? terms_ : wanted_).push_back(i);
        }
    }

    [[nodiscard]] std::vector<Index> places_of(Indices samples) const {
        std::vector<Index> places(gram_.size(), -1);
        for (Index k = 0; k < std::ssize(samples); ++k) places[samples[k]] = k;
        return places;
    }

    /// outputs = coefficients @ K[terms, wanted], by strips of the wanted samples.
    bool multiply() {
        constexpr Index most_parts =
            16;  // Fixed, so that the order of the sums ignores the threads.
        const Index size = std::ssize(wanted_);
        const Index side = detail::symmetric_strip<double>(gram_, size, tuning_);
        std::vector<Index> starts;
        for (Index begin = 0; begin < both_; begin += side) starts.push_back(begin);
        for (Index begin = both_; begin < size; begin += side) starts.push_back(begin);
        const Index strips = std::ssize(starts);
        starts.push_back(size);

        const Index parts = std::min(strips, most_parts);
        const Cost cost = gram_.accumulate_cost(std::ssize(terms_), size);
        outputs_.resize(count() * size);
        std::vector<double> mirrored(parts * both_ * count());
        std::atomic<bool> is_cut = false;
        pool_.run(parts, cost, [&](Index part) {
            const RowBuffer<double> values(height, row_stride(side) + simd::padding);
            for (Index strip = strips - 1 - part; strip >= 0 && !is_cut; strip -= parts) {
                pool_.monitor().checkpoint();
                add_strip(starts[strip], starts[strip + 1], values,
                          mirrored.data() + part * both_ * count());
                if (pool_.monitor().out_of_time()) is_cut = true;
            }
        });
        const double* next = mirrored.data();
        for (Index part = 0; part < parts; ++part) {
            for (Index j = 0; j < both_; ++j) {
                for (Index p = 0; p < count(); ++p) outputs_[p * size + j] += *next++;
            }
        }
        return !is_cut;
    }

    /// `mirrored` takes what the strip adds to the samples before it: sample by sample, a number
    /// for each problem.
    void add_strip(Index begin, Index end, const RowBuffer<double>& values, double* mirrored) {
        const simd::Loops<double>& loops = simd::loops<double>();
        const auto columns =
            gram_.columns<double>(Indices(wanted_).subspan(begin, end - begin), pool_);
        std::vector<double> sums(height * count());
        const auto meet = [&](Index first, Index last, bool is_mirrored) {
            for (Index top = first; top < last; top += height) {
                const Index rows = std::min(height, last - top);
                columns->rows(Indices(terms_).subspan(top, rows), values.rows(), pool_);
                for (Index p = 0; p < count(); ++p) {
                    loops.add_rows(&coefficients_[p * stride_ + top], values.rows(), rows,
                                   &outputs_[p * std::ssize(wanted_) + begin], end - begin);
                }
                if (!is_mirrored) continue;
                loops.weigh(values.rows(), rows, &coefficients_[begin], stride_, count(), 0,
                            end - begin, sums.data());
                loops.add_scaled(1, sums.data(), nullptr, mirrored + top * count(), rows * count());
            }
        };
        if (begin < both_) {
            meet(0, begin, true);
            meet(begin, end, false);
        }
        meet(begin < both_ ? both_ : 0, std::ssize(terms_), false);
    }

    std::span<Problem* const> problems_;
    const Gram& gram_;
    const Tuning& tuning_;
    ThreadPool& pool_;
    std::vector<Index> wanted_;
    std::vector<Index> terms_;
    Index both_ = 0;
    Index stride_ = 0;
    std::vector<double> coefficients_;  // Problems x terms.
    std::vector<double> outputs_;       // Problems x wanted samples.
};

}  // namespace smo
