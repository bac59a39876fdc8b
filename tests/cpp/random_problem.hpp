// Seeded problems of every kind, built so that their roundings conspire.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <numbers>
#include <vector>

#include "oracle.hpp"

namespace oracle {

class Dice {
public:
    explicit Dice(std::uint64_t seed) : key_(smo::scramble(seed)) {}

    double uniform() { return smo::uniform(key_++); }
    bool chance(double probability) { return uniform() < probability; }
    Index below(Index bound) { return static_cast<Index>(uniform() * static_cast<double>(bound)); }
    double power_of_ten(double low, double high) {
        return std::pow(10, low + (high - low) * uniform());
    }
    double normal() {
        const double radius = std::sqrt(-2 * std::log(1 - uniform()));
        return radius * std::cos(2 * std::numbers::pi * uniform());
    }
    template <class T>
    T one_of(std::initializer_list<T> choices) {
        return choices.begin()[below(std::ssize(choices))];
    }

private:
    std::uint64_t key_;
};

class RandomProblem {
public:
    /// A small problem lowers the thresholds of the short cuts, so that it takes them too.
    RandomProblem(std::uint64_t seed, bool is_large)
        : dice_(seed), is_large_(is_large), data_(draw_shape()), weights_(data_.rows, 1.0) {
        draw_rows();
        draw_kernel();
        draw_parameters();
        if (dice_.chance(0.6)) add_conflicting_twins();
        if (dice_.chance(0.4)) add_copies();
        if (dice_.chance(0.3)) {
            for (Index i = 4; i < data_.rows; ++i)
                weights_[i] *= dice_.one_of({0.0, 0.01, 1.0, 1.0, 30.0});
        }
        store();
        if (!is_large) lower_thresholds();
        if (is_large && dice_.chance(0.5)) {
            parameters_.cache_megabytes = 12;
            parameters_.tuning.least_to_sketch = 0;
        }
    }

    RandomProblem(const RandomProblem&) = delete;
    RandomProblem& operator=(const RandomProblem&) = delete;
    ~RandomProblem() = default;

    [[nodiscard]] Task task() const { return {data_, kernel_, parameters_}; }
    [[nodiscard]] Dice& dice() { return dice_; }

    [[nodiscard]] smo::Matrix view() const {
        if (!floats_.empty()) return smo::Dense<float>{floats_.data(), data_.rows, data_.columns};
        return is_compressed_ ? data_.sparse() : data_.dense();
    }

private:
    enum class Style : std::uint8_t { normal, equal_features, lattice, bits, sparse };

    Data draw_shape() {
        using enum Style;
        style_ = dice_.one_of({normal, normal, normal, equal_features, lattice, bits, sparse});
        const double share = dice_.uniform();
        const auto rows = static_cast<Index>(is_large_ ? 2000 * std::pow(15, std::pow(share, 6))
                                                       : 6 + 100 * share);
        const bool may_be_wide = rows < 3000;
        if (style_ == sparse) return {rows, may_be_wide ? 150 : 40, 0};
        if (style_ == lattice || style_ == bits) return {rows, may_be_wide ? 40 : 16, 0};
        return {rows, dice_.one_of<Index>({1, 2, 2, 3, 6, 13, may_be_wide ? 135 : 6}), 0};
    }

    double& at(Index i, Index f) { return data_.values[i * data_.columns + f]; }

    double styled(double value, Index i, Index f) {
        switch (style_) {
            case Style::equal_features: return f == 0 ? value : at(i, 0);
            case Style::lattice: return std::clamp(std::round(3 * value + 2), 0.0, 10.0) / 3;
            case Style::bits: return value > 0.5 ? 1 : 0;
            case Style::sparse: return dice_.chance(f < 3 ? 0.7 : 0.04) ? value : 0;
            default: return value;
        }
    }

    void draw_rows() {
        const double distance = 2 * dice_.uniform() + (is_large_ ? 1 : 0);
        for (Index i = 0; i < data_.rows; ++i) {
            for (Index f = 0; f < data_.columns; ++f)
                at(i, f) = styled(dice_.normal() + (f < 3 ? distance * data_.labels[i] : 0), i, f);
        }
    }

    void draw_kernel() {
        unit_ = dice_.chance(0.7) ? 1 : dice_.power_of_ten(-6, 6);
        // Mostly gamma follows the unit, as gamma="scale" does.
        const double unit = is_large_ || dice_.chance(0.8) ? unit_ : 1;
        const double width = style_ == Style::sparse ? 8 : static_cast<double>(data_.columns);
        const double plain = dice_.power_of_ten(-1, is_large_ ? 0.3 : 1.5) / width / unit;
        const double squared = plain / unit;
        const double coef0 = dice_.one_of({0.0, 1.0});
        kernel_ =
            dice_.one_of({Kernel::rbf(squared), Kernel::rbf(squared), Kernel::rbf(squared),
                          Kernel::linear(), Kernel::linear(),
                          Kernel::polynomial(squared, 1 + static_cast<int>(dice_.below(3)), coef0),
                          Kernel::sigmoid(squared / 10, -coef0 / 4), Kernel::laplacian(plain),
                          Kernel::chi_squared(plain), Kernel::intersection()});
        const bool needs_histograms =
            kernel_.kind == Kernel::Kind::chi_squared || kernel_.kind == Kernel::Kind::intersection;
        is_positive_ = needs_histograms;
        if (!is_large_ && dice_.chance(0.1)) {
            kernel_ = dice_.chance(0.5) ? 0.3 * kernel_ + Kernel::rbf(squared).on({0})
                                        : kernel_ * Kernel::polynomial(squared, 1, 1);
        }
    }

    void draw_parameters() {
        using enum smo::Formulation;
        parameters_.formulation = dice_.one_of({c_svc, nu_svc, one_class, epsilon_svr, nu_svr});
        parameters_.c = is_large_ ? dice_.power_of_ten(-1, 1) : dice_.power_of_ten(-3, 5);
        if (is_large_ && (kernel_.kind == Kernel::Kind::linear)) parameters_.c /= unit_ * unit_;
        parameters_.nu = dice_.one_of({0.1, 0.3, 0.5});
        parameters_.tolerance =
            dice_.one_of({1e-3, 1e-3, 1e-3, 1e-2, 1e-5, is_large_ ? 1e-3 : 1e-9});
        parameters_.sample_weights = weights_;
        parameters_.threads = 1;
        const bool has_one_group =
            parameters_.formulation != nu_svc && parameters_.formulation != nu_svr;
        if (!is_large_ && has_one_group && dice_.chance(0.05))
            parameters_.solver = smo::Solver::platt;
        // A few draws are very hard, and a fit that stops must tell the truth as well.
        parameters_.max_steps = 100 * data_.rows;
        if (parameters_.formulation != epsilon_svr && parameters_.formulation != nu_svr) return;
        for (Index i = 0; i < data_.rows; ++i) data_.labels[i] = at(i, 0) + 0.1 * dice_.normal();
    }

    /// Two rows that float32 cannot tell apart and that pull opposite ways, heavy or many times
    /// over, and an ordinary row near them.
    void add_conflicting_twins() {
        const bool is_continuous = style_ != Style::lattice && style_ != Style::bits;
        const double away = is_continuous ? dice_.one_of({0.0, 2.0, 4.0}) : 0;
        const double apart = is_continuous ? dice_.power_of_ten(-8, -4) : 0;
        for (Index f = 0; f < data_.columns; ++f) {
            at(0, f) += f < 2 ? away : 0;
            at(1, f) = at(0, f) * (1 + apart * dice_.normal());
            if (is_continuous) at(2, f) = at(0, f) * (1 + 0.1 * dice_.normal());
        }
        if (!smo::is_classifier(parameters_.formulation)) data_.labels[1] = data_.labels[0] + 3;
        if (dice_.chance(0.6)) {
            weights_[0] = weights_[1] = dice_.power_of_ten(2, 6);
            return;
        }
        for (Index i = 4; i < data_.rows / 4; ++i) copy(i % 2, i);
    }

    /// Up to half of the rows become copies of a few, of the same class.
    void add_copies() {
        const Index originals = std::min<Index>(data_.rows / 4, dice_.one_of<Index>({1, 2, 10}));
        for (Index i = data_.rows / 2 + dice_.below(data_.rows / 2); i < data_.rows; ++i)
            copy(2 * dice_.below(originals) + i % 2, i);
    }

    void copy(Index from, Index to) {
        for (Index f = 0; f < data_.columns; ++f) at(to, f) = at(from, f);
        data_.labels[to] = data_.labels[from];
    }

    void store() {
        const bool may_move = style_ != Style::sparse && (kernel_.ignores_origin() || !is_large_);
        const double offset = may_move && dice_.chance(0.1) ? dice_.power_of_ten(0, 4) : 0;
        for (double& value : data_.values)
            value = ((is_positive_ ? std::abs(value) : value) + offset) * unit_;
        if (dice_.chance(0.25)) {
            floats_.assign(data_.values.begin(), data_.values.end());
            data_.values.assign(floats_.begin(), floats_.end());
        }
        is_compressed_ = dice_.chance(0.4);
        data_.compress();
    }

    void lower_thresholds() {
        smo::Tuning& tuning = parameters_.tuning;
        if (dice_.chance(0.1)) return;
        tuning.greatest_head = dice_.one_of({2, 512});
        tuning.least_rows_to_quantise = 0;
        tuning.least_quantised_gain = 0;
        tuning.least_symmetric_cost = dice_.one_of({0.0, 40.0});
        tuning.symmetric_strip_bytes = 32;
        tuning.cheap_gap = dice_.one_of({0.0, 1e9});
        tuning.cheap_objective = dice_.one_of({0.0, 0.0, 5e5});
        tuning.least_float32_cost = 0;
        tuning.greatest_float32_noise = dice_.one_of({1e-3, 1.0});
        tuning.few_samples_to_polish = 0;
        tuning.expensive_value = dice_.one_of({0.0, 130.0, 130.0});
        tuning.small_block = dice_.one_of<Index>({24, 48});
        tuning.likely_rows = 4;
        tuning.least_to_seed = 16;
        tuning.least_to_shrink = 8;
        tuning.many_violators = 16;
        tuning.few_violators = 8;
        tuning.newton_patience = dice_.one_of({0.0, 1.5});
        tuning.least_thinning_group = 4;
        tuning.many_free = dice_.one_of<Index>({4, 3072});
        tuning.least_to_sketch = 0;
        if (dice_.chance(0.4)) parameters_.cache_megabytes = dice_.one_of({0.002, 0.02});
    }

    Dice dice_;
    bool is_large_;
    Style style_ = Style::normal;
    Data data_;
    std::vector<double> weights_;
    std::vector<float> floats_;
    Kernel kernel_;
    smo::Parameters parameters_;
    double unit_ = 1;
    bool is_positive_ = false;
    bool is_compressed_ = false;
};

}  // namespace oracle
