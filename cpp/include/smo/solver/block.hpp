// A working set on which pair steps are fast: its errors and its rows of K lie in flat arrays of T.
//
// The fast errors are measured from the middle of the gap, so that float32 spends its digits on the
// differences that steps depend on. They only propose steps. Coefficients stay in double, and
// commit() brings the true errors up to date from the net change.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "smo/solver/error_cache.hpp"
#include "smo/solver/pair_step.hpp"

namespace smo {

/// What a kernel value costs in T, against float32.
template <class T>
inline constexpr double cost_factor = sizeof(T) / 4.0;

/// Which variables a block's extremes range over.
enum class Watch : std::uint8_t { movable, free };

/// Variables are named by their *slot*. Each group is padded with slots that cannot move.
template <class T>
class Block {
public:
    /// The block of whole.subset(members).
    Block(const ErrorCache& cache, const Variables& whole, Indices members, Watch watch)
        : cache_(cache),
          watch_(watch),
          variables_(padded(whole, members)),
          committed_(variables_.coefficient),
          rows_(cache.kernel().block<T>(variables_.sample)),
          used_(size()),
          errors_(size()),
          rise_mask_(size()),
          fall_mask_(size()),
          diagonal_(size()),
          fetched_(size()) {
        if (cache.gram().traits().has_whole_blocks())
            rows_.fetch(index_range(0, std::min(size(), rows_.greatest_fetch())));
        double least_magnitude = infinity;
        for (Index k = 0; k < size(); ++k) {
            diagonal_[k] = static_cast<T>(cache.gram().diagonal()[variables_.sample[k]]);
            fetched_[k] = rows_.holds(k) ? std::numeric_limits<T>::infinity() : 0;
            least_magnitude =
                std::min(least_magnitude, cache.gram().magnitudes()[variables_.sample[k]]);
        }
        const double least = unit_roundoff(precision_of<T>) * least_magnitude * least_magnitude;
        least_curvature_ = static_cast<T>(std::clamp(least, 1e-30, 1e30));
        reload();
    }

    [[nodiscard]] Index size() const { return variables_.size(); }
    [[nodiscard]] Index slot(Index member) const { return slots_[member]; }
    /// Coefficients are current here, and errors as of the last commit.
    [[nodiscard]] const Variables& variables() const { return variables_; }
    /// The current error, less a constant of the group; extremes are measured the same way.
    [[nodiscard]] double error(Index k) const { return errors_[k]; }
    [[nodiscard]] double shift(int group) const { return shifts_[group]; }
    [[nodiscard]] const PerGroup<Extremes>& extremes() const { return extremes_; }
    [[nodiscard]] Cost step_cost() const {
        return static_cast<double>(size()) * sizeof(T) * 4 + 8000;
    }
    [[nodiscard]] Index free_count() const { return free_count_; }
    /// Distinct rows that steps have needed. Unlike the cache's misses, this ignores its size.
    [[nodiscard]] Index rows_used() const { return rows_used_; }

    /// K[k, block]. The row stays valid while one other is asked for.
    const T* row(Index k) {
        rows_used_ += 1 - std::exchange(used_[k], 1);
        if (!rows_.holds(k) && batch_ > 1) fetch_with_likely(k);
        return rows_.row(k);
    }

    /// Calls visit(n, row(slots[n])) for each n, computing missing rows in large batches.
    template <class Visit>
    void for_each_row(Indices slots, const Visit& visit) {
        rows_.for_each_batch(slots, [&](Index first, std::span<const T*> rows) {
            for (Index n = first; n < first + std::ssize(rows); ++n) {
                fetched_[slots[n]] = std::numeric_limits<T>::infinity();
                visit(n, row(slots[n]));
            }
        });
    }

    /// The variable to lower, for the greatest gain, when the group's lowest error is raised:
    /// second-order selection (Fan, Chen and Lin, 2005).
    Index best_partner(int group) {
        const Extremes& ends = extremes_[group];
        const Index best =
            loops_.best_partner(masked(), row(ends.low_at), diagonal_.data(), ends.low_at,
                                least_curvature_, variables_.begin(group), variables_.end(group));
        // Gains too small for T all look like none.
        return errors_[best] + fall_mask_[best] > ends.low ? best : ends.high_at;
    }

    /// Optimises two variables of one group; a `relaxation` above 1 goes that many times as far,
    /// if the box allows. Returns the fall in the objective, which is 0 only if nothing moved.
    double step(Index first, Index second, double relaxation = 1) {
        const T* first_row = row(first);
        const T* second_row = row(second);
        const double slope = error(second) - error(first);
        const double curvature = (static_cast<double>(first_row[first]) - first_row[second]) +
                                 (static_cast<double>(second_row[second]) - second_row[first]);
        const double step =
            pair_step(bounded(first), bounded(second), relaxation * slope, curvature);
        const double first_value = bounded(first).plus(step);
        const double second_value = bounded(second).plus(-step);
        if (first_value == variables_.coefficient[first] &&
            second_value == variables_.coefficient[second]) {
            return 0;
        }
        assign(first, first_value);
        assign(second, second_value);
        update(first_row, second_row, static_cast<T>(step));
        return std::max(pair_gain(slope, curvature, step), std::numeric_limits<double>::min());
    }

    [[nodiscard]] Bounded bounded(Index k) const {
        return {variables_.coefficient[k], variables_.lower[k], variables_.upper[k]};
    }

    /// Sets a coefficient. The errors follow at the next commit.
    void assign(Index k, double value) {
        free_count_ -= variables_.is_free(k) ? 1 : 0;
        variables_.coefficient[k] = value;
        free_count_ += variables_.is_free(k) ? 1 : 0;
        mask(k);
    }

    void commit() {
        const std::vector<double>& now = variables_.coefficient;
        const std::vector<Index> moved =
            variables_.where([&](Index k) { return now[k] != committed_[k]; });
        if (moved.empty()) return;
        std::vector<double> change(size());
        std::vector<double> steps;
        steps.reserve(moved.size());
        for (const Index k : moved) steps.push_back(now[k] - std::exchange(committed_[k], now[k]));
        rows_.add_to(change, moved, steps);
        for (Index k = 0; k < size(); ++k) variables_.error[k] += change[k];
        SumBound(cache_.gram(), precision_of<T>, gather(variables_.sample, moved), steps)
            .widen(variables_.error_bound, cache_.gram(), variables_.sample, variables_.error);
        reload();
    }

    /// The members as they are now, for ErrorCache::absorb.
    Variables result() {
        commit();
        return variables_.subset(slots_);
    }

private:
    Variables padded(const Variables& whole, Indices members) {
        std::vector<Index> positions;
        std::vector<Index> fillers;
        for (Index m = 0; m < std::ssize(members); ++m) {
            slots_.push_back(std::ssize(positions));
            positions.push_back(members[m]);
            const bool ends_group = m + 1 == std::ssize(members) ||
                                    whole.group_of(members[m + 1]) != whole.group_of(members[m]);
            while (ends_group && std::ssize(positions) % simd::padding != 0) {
                fillers.push_back(std::ssize(positions));
                positions.push_back(members[m]);
            }
        }
        Variables variables = whole.subset(positions);
        for (const Index k : fillers)
            variables.lower[k] = variables.upper[k] = variables.coefficient[k];
        return variables;
    }

    simd::MaskedErrors<T> masked() {
        return {errors_.data(), rise_mask_.data(), fall_mask_.data()};
    }

    void mask(Index k) {
        static constexpr T barrier[] = {std::numeric_limits<T>::infinity(), 0};
        const bool watched = watch_ == Watch::movable || variables_.is_free(k);
        rise_mask_[k] = barrier[Variables::both(watched, variables_.can_rise(k)) ? 1 : 0];
        fall_mask_[k] = -barrier[Variables::both(watched, variables_.can_fall(k)) ? 1 : 0];
    }

    void update(const T* raised, const T* lowered, T step) {
        for (const int group : groups) {
            if (variables_.begin(group) == variables_.end(group)) continue;
            extremes_[group] = loops_.update_errors(masked(), raised, lowered, step,
                                                    variables_.begin(group), variables_.end(group));
        }
    }

    void reload() {
        const PerGroup<Extremes> exact = variables_.extremes();
        for (const int group : groups) {
            shifts_[group] = Variables::middle_of(exact[group]);
            for (Index k = variables_.begin(group); k < variables_.end(group); ++k) {
                errors_[k] = static_cast<T>(variables_.error[k] - shifts_[group]);
                mask(k);
            }
        }
        update(diagonal_.data(), diagonal_.data(), 0);  // A step of nothing finds the extremes.
    }

    /// Computes row k together with those of some bad violators that have none yet.
    void fetch_with_likely(Index k) {
        constexpr T barred = std::numeric_limits<T>::infinity();
        const int group = variables_.group_of(k);
        const auto middle = static_cast<T>(Variables::middle_of(extremes_[group]));
        fetched_[k] = barred;
        simd::Leaders<T> best = loops_.leaders(masked(), fetched_.data(), variables_.begin(group),
                                               variables_.end(group));
        const Index count = std::min(batch_, rows_.greatest_fetch());
        wanted_.assign(1, k);
        for (Index turn = 1; turn < count; ++turn) {
            const bool rises = turn % 2 == 0;
            T* error =
                rises ? std::ranges::min_element(best.low) : std::ranges::max_element(best.high);
            if (rises ? *error >= middle : *error <= middle) continue;
            const auto j = static_cast<Index>(rises ? best.low_at[error - best.low]
                                                    : best.high_at[error - best.high]);
            *error = rises ? barred : -barred;
            fetched_[j] = barred;
            wanted_.push_back(j);
        }
        rows_.fetch(wanted_);
    }

    const ErrorCache& cache_;
    Index batch_ = cache_.kernel().batch();
    const simd::Loops<T>& loops_ = simd::loops<T>();
    Watch watch_;
    std::vector<Index> slots_;  // By member.
    Variables variables_;
    std::vector<double> committed_;  // The coefficients that variables_.error belongs to.
    RowCache<T>& rows_;
    std::vector<char> used_;
    Index rows_used_ = 0;
    Index free_count_ = std::ssize(variables_.free());
    Buffer<T> errors_;
    Buffer<T> rise_mask_;
    Buffer<T> fall_mask_;
    Buffer<T> diagonal_;
    Buffer<T> fetched_;          // Infinite once a row has been computed, and until then 0.
    std::vector<Index> wanted_;  // Scratch.
    T least_curvature_ = 0;
    PerGroup<double> shifts_ = {};
    PerGroup<Extremes> extremes_;
};

}  // namespace smo
