// A Newton step on the free variables, for problems on which pair steps crawl.
//
// With the bound variables held still the problem is an equality-constrained quadratic, which one
// factorisation K + ridge = L L' solves. In the coordinates z = L'd the curvature is the identity
// and a constraint a'd = 0 is a projection off L^-1 a. The step follows d until a variable meets
// its bound, adds that variable as a constraint, and goes on, so the factor serves the whole path:
// f^3 / 6 multiply-adds for f free variables, and f^2 for each that leaves.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "smo/solver/block.hpp"
#include "smo/solver/cholesky.hpp"
#include "smo/solver/newton_schedule.hpp"

namespace smo {

template <class T>
class NewtonStep {
public:
    /// The factor and the constraints take about as much memory as a square of doubles, which may
    /// be half the cache's.
    static Index most_variables(Index cache_bytes, const Tuning& tuning) {
        return std::clamp(static_cast<Index>(std::sqrt(static_cast<double>(cache_bytes) / 16)),
                          tuning.least_newton_size, tuning.greatest_newton_size);
    }

    static Cost factor_cost(Index free) {
        const auto f = static_cast<double>(free);
        return f * f * (f / 3 + 400) + 1e5;
    }

    /// `free` are slots of the block, rising.
    NewtonStep(Block<T>& block, std::vector<Index> free, const ErrorCache& cache)
        : block_(block),
          cache_(cache),
          free_(std::move(free)),
          size_(std::ssize(free_)),
          live_(size_, 1) {}

    /// Never raises the objective, and leaves the block committed. A long path is followed only
    /// while it gains more for its cost than `rival_rate`.
    Yield take(double rival_rate) {
        block_.commit();
        if (!factor()) return {0, cost_};
        values_ = gather(block_.variables().coefficient, free_);
        residual_.resize(factor_.padded_size());
        for (Index i = 0; i < size_; ++i) residual_[i] = -slope(i);
        factor_.solve_lower(residual_);
        for (const int group : groups) constrain([&](Index i) { return group_of(i) == group; });

        const Cost allowance = 2 * factor_cost(size_) + 1e7;
        // Projections that cancel nearly all of the step leave rounding; a new factor does better.
        const double least_residual = 1e-10 * dot(residual_, residual_);
        Monitor& monitor = cache_.pool().monitor();
        for (Index left = advance(); left >= 0; left = advance()) {
            monitor.checkpoint();
            if (monitor.out_of_time() || (cost_ > allowance && promised_ < rival_rate * cost_))
                break;
            live_[left] = 0;
            constrain([left](Index i) { return i == left; });
            if (dot(residual_, residual_) < least_residual) break;
        }
        return {accept(), cost_};
    }

private:
    [[nodiscard]] int group_of(Index i) const { return block_.variables().group_of(free_[i]); }
    [[nodiscard]] double slope(Index i) const {
        return block_.variables().error[free_[i]] - block_.shift(group_of(i));
    }

    /// Uses the least ridge that outweighs the rounding in K, and its negative curvature if any.
    bool factor() {
        constexpr int attempts = 12;
        magnitudes_ = gather(cache_.gram().magnitudes(), gather(block_.variables().sample, free_));
        double ridge = 8 * unit_roundoff(precision_of<T>) * std::sqrt(static_cast<double>(size_));
        for (int attempt = 0; attempt < attempts; ++attempt, ridge *= 32) {
            cost_ += factor_cost(size_);
            factor_ = Cholesky(size_);
            block_.for_each_row(free_, [&](Index column, const T* row) {
                factor_.set_column(column, size_, [&](Index i) { return row[free_[i]]; });
                factor_.at(column, column) += ridge * magnitudes_[column] * magnitudes_[column];
            });
            if (factor_.factor(cache_.pool())) return true;
        }
        return false;
    }

    /// From here on the chosen variables' sum stays as it is.
    template <class Chosen>
    void constrain(const Chosen& chosen) {
        std::vector<double> normal(residual_.size());
        for (Index i = 0; i < size_; ++i) normal[i] = chosen(i) ? 1 : 0;
        factor_.solve_lower(normal);
        const double before = dot(normal, normal);
        for (const std::vector<double>& earlier : normals_) remove_along(earlier, normal);
        double after = dot(normal, normal);
        if (after < 1e-4 * before) {  // Gram-Schmidt lost digits; twice is enough.
            for (const std::vector<double>& earlier : normals_) remove_along(earlier, normal);
            after = dot(normal, normal);
        }
        cost_ += static_cast<double>(size_) *
                 (10.0 * static_cast<double>(size_ + std::ssize(normals_)) + 3000);
        if (!(after > 1e-26 * before)) return;  // The earlier constraints imply this one.
        const double scale = 1 / std::sqrt(after);
        for (double& value : normal) value *= scale;
        remove_along(normal, residual_);
        normals_.push_back(std::move(normal));
    }

    /// The step to the optimum under the present constraints, with their rounding taken out.
    [[nodiscard]] std::vector<double> direction() const {
        std::vector<double> step = residual_;
        factor_.solve_upper(step);
        PerGroup<double> sums = {};
        PerGroup<double> shares = {};
        // An outlier takes least of the correction: a little of it moves the errors a long way.
        const auto share = [&](Index i) { return live_[i] / (magnitudes_[i] * magnitudes_[i]); };
        for (Index i = 0; i < size_; ++i) {
            sums[group_of(i)] += step[i] * live_[i];
            shares[group_of(i)] += share(i);
        }
        for (Index i = 0; i < size_; ++i) {
            step[i] =
                live_[i] != 0 ? step[i] - sums[group_of(i)] * (share(i) / shares[group_of(i)]) : 0;
        }
        return step;
    }

    /// Moves as far as the box allows. Returns the variable that met its bound, or -1 at the
    /// optimum.
    Index advance() {
        const Variables& box = block_.variables();
        const std::vector<double> step = direction();
        double length = 1;
        Index blocking = -1;
        for (Index i = 0; i < size_; ++i) {
            const double room = (step[i] > 0 ? box.upper : box.lower)[free_[i]] - values_[i];
            if (std::abs(room) >= length * std::abs(step[i])) continue;
            length = room / step[i];
            blocking = i;
        }
        for (Index i = 0; i < size_; ++i) {
            values_[i] = Bounded{values_[i], box.lower[free_[i]], box.upper[free_[i]]}.plus(
                length * step[i]);
        }
        promised_ += dot(residual_, residual_) * length * (1 - length / 2);
        for (double& value : residual_) value *= 1 - length;
        return blocking;
    }

    /// Judges the whole move by K itself, without the ridge, and takes it if it gains.
    double accept() {
        std::vector<double> move(block_.size());
        double gain = 0;
        PerGroup<double> imbalance = {};
        double size = 0;
        for (Index i = 0; i < size_; ++i) {
            move[free_[i]] = values_[i] - block_.variables().coefficient[free_[i]];
            gain -= move[free_[i]] * slope(i);
            imbalance[group_of(i)] += move[free_[i]];
            size += std::abs(move[free_[i]]) + std::abs(values_[i]);
        }
        // A direction that was nothing but rounding need not keep the sums.
        if (std::abs(imbalance[0]) + std::abs(imbalance[1]) > 0x1p-44 * size) return 0;
        block_.for_each_row(free_, [&](Index i, const T* row) {
            gain -=
                move[free_[i]] * simd::loops<T>().dot(row, nullptr, move.data(), block_.size()) / 2;
        });
        if (!(gain > 0)) return 0;
        for (Index i = 0; i < size_; ++i) block_.assign(free_[i], values_[i]);
        block_.commit();
        return gain;
    }

    [[nodiscard]] double dot(const std::vector<double>& a, const std::vector<double>& b) const {
        return simd::loops<double>().dot(a.data(), nullptr, b.data(), size_);
    }

    void remove_along(const std::vector<double>& unit, std::vector<double>& x) const {
        simd::loops<double>().add_scaled(-dot(unit, x), unit.data(), nullptr, x.data(), size_);
    }

    Block<T>& block_;
    const ErrorCache& cache_;
    std::vector<Index> free_;
    Index size_;
    std::vector<double> live_;  // 1 until the variable meets a bound, then 0.
    std::vector<double> magnitudes_;
    Cholesky factor_{0};
    std::vector<double> values_;                // The coefficients along the path.
    std::vector<double> residual_;              // What remains of the step, as z.
    std::vector<std::vector<double>> normals_;  // Of the constraints; orthonormal.
    double promised_ = 0;                       // The gain so far, by the factor.
    Cost cost_ = 0;
};

}  // namespace smo
