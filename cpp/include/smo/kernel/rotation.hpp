// A rotation that spreads each feature over more than half of them all, in d log d operations:
// random signs, then a Walsh-Hadamard transform (Ailon and Chazelle, 2009).
//
// It keeps distances, and leaves the features roughly Gaussian and of like size, whatever spikes or
// huge columns the data had. One grid then suits them all.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "smo/base/index.hpp"
#include "smo/base/random.hpp"

namespace smo {

class Rotation {
public:
    explicit Rotation(Index features)
        : size_(static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(features)))),
          signs_(2 * size_) {
        const auto height = static_cast<float>(1 / std::sqrt(static_cast<double>(size_)));
        for (Index k = 0; k < 2 * size_; ++k) signs_[k] = uniform(k) < 0.5 ? height : -height;
    }

    /// The transform needs a power of two, so it turns the first features and then the last.
    void apply(std::span<float> row, std::vector<float>& scratch) const {
        scratch.resize(2 * size_);
        transform(row.first(size_).data(), signs_.data(), scratch.data());
        transform(row.last(size_).data(), signs_.data() + size_, scratch.data());
    }

private:
    /// In this order of the butterflies (Pease, 1968) all stages are alike, and they vectorise.
    void transform(float* values, const float* signs, float* scratch) const {
        float* from = scratch;
        float* to = scratch + size_;
        for (Index k = 0; k < size_; ++k) from[k] = values[k] * signs[k];
        for (Index left = size_; left > 1; left /= 2) {
            butterflies(from, to, size_ / 2);
            std::swap(from, to);
        }
        std::copy_n(from, size_, values);
    }

    static void butterflies(const float* __restrict from, float* __restrict to, Index half) {
        for (Index k = 0; k < half; ++k) {
            to[2 * k] = from[k] + from[k + half];
            to[2 * k + 1] = from[k] - from[k + half];
        }
    }

    Index size_;
    std::vector<float> signs_;  // They carry the transform's scale too.
};

}  // namespace smo
