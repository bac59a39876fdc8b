// The built-in kernels, as plain descriptions that add, multiply, scale and choose columns.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "smo/base/errors.hpp"
#include "smo/base/index.hpp"

namespace smo {

struct Kernel {
    enum class Kind : std::uint8_t {
        linear,        ///< x . y
        polynomial,    ///< (gamma x . y + coef0) ^ degree
        rbf,           ///< exp(-gamma |x - y|^2)
        sigmoid,       ///< tanh(gamma x . y + coef0)
        laplacian,     ///< exp(-gamma sum |x - y|)
        chi_squared,   ///< exp(-gamma sum (x - y)^2 / (x + y)), for x, y >= 0
        intersection,  ///< sum min(x, y), for x, y >= 0
        sum,           ///< scale * (sum of the parts, on the chosen columns)
        product,       ///< scale * (product of the parts, on the chosen columns)
    };

    Kind kind = Kind::linear;
    double gamma = 1;
    double coef0 = 0;
    int degree = 3;

    std::vector<Kernel> parts = {};
    double scale = 1;
    std::vector<Index> columns = {};  ///< Rising; empty for all.

    static Kernel linear() { return {}; }
    static Kernel polynomial(double gamma, int degree, double coef0) {
        return {.kind = Kind::polynomial, .gamma = gamma, .coef0 = coef0, .degree = degree};
    }
    static Kernel rbf(double gamma) { return {.kind = Kind::rbf, .gamma = gamma}; }
    static Kernel sigmoid(double gamma, double coef0) {
        return {.kind = Kind::sigmoid, .gamma = gamma, .coef0 = coef0};
    }
    static Kernel laplacian(double gamma) { return {.kind = Kind::laplacian, .gamma = gamma}; }
    static Kernel chi_squared(double gamma) { return {.kind = Kind::chi_squared, .gamma = gamma}; }
    static Kernel intersection() { return {.kind = Kind::intersection}; }

    /// This kernel, seeing only some columns.
    [[nodiscard]] Kernel on(std::vector<Index> chosen) const {
        std::ranges::sort(chosen);
        return {.kind = Kind::sum, .parts = {*this}, .columns = std::move(chosen)};
    }

    friend Kernel operator+(const Kernel& a, const Kernel& b) {
        return {.kind = Kind::sum, .parts = {a, b}};
    }
    friend Kernel operator*(const Kernel& a, const Kernel& b) {
        return {.kind = Kind::product, .parts = {a, b}};
    }
    friend Kernel operator*(double scale, const Kernel& kernel) {
        return {.kind = Kind::sum, .parts = {kernel}, .scale = scale};
    }

    [[nodiscard]] bool is_composite() const { return kind == Kind::sum || kind == Kind::product; }

    /// Whether moving every sample by one vector leaves the kernel's values as they were.
    [[nodiscard]] bool ignores_origin() const {
        return kind == Kind::rbf || kind == Kind::laplacian;
    }

    /// Refuses parameters that make no sense for rows with `width` columns. Ignores the parts.
    void validate(Index width) const {
        require(gamma >= 0 && std::isfinite(gamma), "gamma must be finite and not negative, not ",
                gamma);
        require(std::isfinite(coef0), "coef0 must be finite, not ", coef0);
        require(degree >= 0, "degree must not be negative, not ", degree);
        require(scale > 0 && std::isfinite(scale), "a kernel's scale must be positive, not ",
                scale);
        require(is_composite() != parts.empty(), "sums and products, and only they, need parts");
        Index previous = -1;
        for (const Index column : columns) {
            require(column >= 0 && column < width, "the kernel chooses column ", column,
                    ", but its input has ", width, " columns");
            require(column > previous, "the kernel chooses column ", column,
                    " twice or out of order");
            previous = column;
        }
    }
};

}  // namespace smo
