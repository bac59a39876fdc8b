// A sum or a product together with its rounding error (Knuth's TwoSum, and the fused product).
#pragma once

#include <cmath>

namespace smo {

/// value + error is the exact result.
struct Exact {
    double value;
    double error;
};

inline Exact exact_sum(double a, double b) {
    const double sum = a + b;
    const double part_of_b = sum - a;
    return {sum, (a - (sum - part_of_b)) + (b - part_of_b)};
}

inline Exact exact_product(double a, double b) {
    // Stored, or the compiler might fuse it into the sum that follows.
    const volatile double product = a * b;
    return {product, std::fma(a, b, -product)};
}

}  // namespace smo
