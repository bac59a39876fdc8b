// The one dual problem behind every kind of SVM:
//
//     minimise  1/2 b'Kb - t'b   subject to  lower <= b <= upper,
//
// with the sum of b over each of one or two groups staying as it started.
//
// The gradient Kb - t is the *error*. A step raises one coefficient and lowers another of the same
// group, so b is optimal when no variable that can fall has a greater error than one that can rise.
// The greatest such difference is the *KKT gap* (Keerthi, Shevade, Bhattacharyya and Murthy, 2001).
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "smo/base/index.hpp"
#include "smo/simd/dispatch.hpp"

namespace smo {

using simd::Extremes;

/// The second group is often empty.
inline constexpr std::array groups = {0, 1};

template <class T>
using PerGroup = std::array<T, groups.size()>;

inline double gap_of(const PerGroup<Extremes>& extremes) {
    return std::max({0.0, extremes[0].gap(), extremes[1].gap()});
}

/// All of a problem's variables, or some of them with the others held still.
struct Variables {
    std::vector<Index> sample;  ///< Its row of K. Two variables may share one.
    std::vector<double> coefficient;
    std::vector<double> lower;
    std::vector<double> upper;
    std::vector<double> error;
    std::vector<double> error_bound;  ///< The most that rounding can have moved the error.
    Index split = 0;                  ///< Variables before this one are group 0, the rest group 1.

    [[nodiscard]] Index size() const { return std::ssize(sample); }
    [[nodiscard]] Index begin(int group) const { return group == 0 ? 0 : split; }
    [[nodiscard]] Index end(int group) const { return group == 0 ? split : size(); }
    [[nodiscard]] int group_of(Index k) const { return k < split ? 0 : 1; }
    [[nodiscard]] Index group_count() const { return split > 0 && split < size() ? 2 : 1; }

    [[nodiscard]] bool can_rise(Index k) const { return coefficient[k] < upper[k]; }
    [[nodiscard]] bool can_fall(Index k) const { return coefficient[k] > lower[k]; }
    [[nodiscard]] bool is_free(Index k) const { return both(can_rise(k), can_fall(k)); }

    /// The widths of a group's boxes, summed.
    [[nodiscard]] double room(int group) const {
        double total = 0;
        for (Index k = begin(group); k < end(group); ++k) total += upper[k] - lower[k];
        return total;
    }

    /// The positions for which wanted(position) holds, rising.
    template <class Predicate>
    [[nodiscard]] std::vector<Index> where(const Predicate& wanted) const {
        // No branches here or in the other scans: which way a variable can move is unpredictable.
        std::vector<Index> positions(size());
        Index count = 0;
        for (Index k = 0; k < size(); ++k) {
            positions[count] = k;
            count += wanted(k) ? 1 : 0;
        }
        positions.resize(count);
        return positions;
    }

    [[nodiscard]] std::vector<Index> free() const {
        return select(simd::filters().both, 0, size(), infinity, -infinity);
    }

    [[nodiscard]] std::vector<Index> support() const {
        return where([this](Index k) { return coefficient[k] != 0; });
    }

    /// Of [begin, end): those that can rise with an error of at most `low`, and those that can fall
    /// with one of at least `high`.
    [[nodiscard]] std::vector<Index> beyond(double low, double high, Index begin, Index end) const {
        return select(simd::filters().either, begin, end, low, high);
    }

    /// The same for each group, by its own limits.
    [[nodiscard]] std::vector<Index> beyond(const PerGroup<Extremes>& limits) const {
        std::vector<Index> found = beyond(limits[0].low, limits[0].high, 0, split);
        const std::vector<Index> more = beyond(limits[1].low, limits[1].high, split, size());
        found.insert(found.end(), more.begin(), more.end());
        return found;
    }

    /// A copy of the variables at `positions`, of which those in group 0 must come first.
    [[nodiscard]] Variables subset(Indices positions) const {
        const auto second =
            std::ranges::partition_point(positions, [&](Index k) { return k < split; });
        return {gather(sample, positions), gather(coefficient, positions),
                gather(lower, positions),  gather(upper, positions),
                gather(error, positions),  gather(error_bound, positions),
                second - positions.begin()};
    }

    /// The error of a variable as one that could rise, or fall; infinitely bad if it cannot.
    [[nodiscard]] double rising_error(Index k) const {
        return error[k] + barrier[can_rise(k) ? 1 : 0];
    }
    [[nodiscard]] double falling_error(Index k) const {
        return error[k] - barrier[can_fall(k) ? 1 : 0];
    }

    [[nodiscard]] PerGroup<Extremes> extremes() const { return extremes(coefficient); }

    /// As they would be with other coefficients and the same errors.
    [[nodiscard]] PerGroup<Extremes> extremes(const std::vector<double>& coefficients) const {
        const simd::Boxes other{error.data(), coefficients.data(), lower.data(), upper.data()};
        return {simd::filters().extremes(other, 0, split),
                simd::filters().extremes(other, split, size())};
    }

    /// The error that a group's free variables share at the optimum: minus the bias.
    [[nodiscard]] double threshold(int group) const {
        double sum = 0;
        double count = 0;
        const double middle = middle_of(extremes()[group]);
        for (const Index k : free()) {
            if (group_of(k) != group) continue;
            sum += error[k] - middle;
            ++count;
        }
        return count > 0 ? middle + sum / count : middle;
    }

    /// Half way between the extremes, or the one that exists.
    static double middle_of(const Extremes& extremes) {
        if (std::isinf(extremes.low)) return std::isinf(extremes.high) ? 0 : extremes.high;
        return std::isinf(extremes.high) ? extremes.low : (extremes.low + extremes.high) / 2;
    }

    /// && and || without the branch.
    static bool both(bool a, bool b) { return (static_cast<int>(a) & static_cast<int>(b)) != 0; }
    static bool either(bool a, bool b) { return (static_cast<int>(a) | static_cast<int>(b)) != 0; }

private:
    static constexpr std::array barrier = {infinity, 0.0};

    [[nodiscard]] simd::Boxes boxes() const {
        return {error.data(), coefficient.data(), lower.data(), upper.data()};
    }

    template <class Filter>
    std::vector<Index> select(Filter filter, Index begin, Index end, double low,
                              double high) const {
        constexpr Index stretch = 1024;
        std::vector<Index> positions;
        std::array<Index, stretch + simd::padding> found;
        for (Index first = begin; first < end; first += stretch) {
            const Index count =
                filter(boxes(), first, std::min(end, first + stretch), low, high, found.data());
            positions.insert(positions.end(), found.begin(), found.begin() + count);
        }
        return positions;
    }
};

struct Problem {
    Variables variables;
    std::vector<double> target;  ///< t
    PerGroup<double> sums = {};  ///< Of the coefficients.
    /// Whether each sample has two variables, one in each half: regression.
    bool shares_samples = false;

    /// The problem's own unit of error. Tolerances tighten in proportion where it is below 1.
    double scale = 1;
    /// Whether that unit is instead the margin: half the distance between the groups' thresholds.
    bool scaled_by_margin = false;

    void reserve(Index count) {
        variables.sample.reserve(count);
        for (auto* values : {&variables.coefficient, &variables.lower, &variables.upper, &target})
            values->reserve(count);
    }

    void add_variable(Index sample, double lower, double upper, double t) {
        variables.sample.push_back(sample);
        variables.coefficient.push_back(0);
        variables.lower.push_back(lower);
        variables.upper.push_back(upper);
        target.push_back(t);
    }

    /// The other variable of the same sample, or the variable itself if there is none.
    [[nodiscard]] Index twin(Index k) const {
        const Index half = shares_samples ? variables.size() / 2 : 0;
        return k < half ? k + half : k - half;
    }

    /// Whether it has yet to be given coefficients that make up its sums. Those of nu-SVR cancel
    /// sample by sample, which costs nothing.
    [[nodiscard]] bool awaits_sums() const {
        return sums[0] != 0 && !shares_samples &&
               std::ranges::all_of(variables.coefficient, [](double b) { return b == 0; });
    }

    /// The sums for a part of the variables. They shrink with its share of `whole_room`.
    [[nodiscard]] PerGroup<double> sums_for(const Variables& part, double whole_room) const {
        const PerGroup<double> room = {part.room(0), part.room(1)};
        const double sum = std::min(sums[0] * ((room[0] + room[1]) / whole_room), room[0]);
        if (variables.group_count() == 1) return {sum, 0};
        return {std::min(sum, room[1]), -std::min(sum, room[1])};
    }

    [[nodiscard]] double margin() const {
        return (variables.threshold(0) - variables.threshold(1)) / 2;
    }

    [[nodiscard]] double objective() const {
        double twice = 0;
        for (Index k = 0; k < variables.size(); ++k) {
            twice += variables.coefficient[k] * (variables.error[k] - target[k]);
        }
        return twice / 2;
    }

    /// Makes some variables stay at zero. Sums that are not zero shrink with the room that is left.
    void close_boxes(Indices closed) {
        const double before = variables.room(0) + variables.room(1);
        for (const Index k : closed) variables.lower[k] = variables.upper[k] = 0;
        sums = sums_for(variables, before);
    }
};

}  // namespace smo
