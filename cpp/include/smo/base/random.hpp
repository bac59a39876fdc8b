// Pseudo-random numbers that are the same on every platform and share no state.
#pragma once

#include <cstdint>
#include <utility>

#include "smo/base/index.hpp"

namespace smo {

/// A well-mixed function of `key`: the output stage of SplitMix64 (Steele, Lea and Flood, 2014).
constexpr std::uint64_t scramble(std::uint64_t key) {
    key = (key + 1) * 0x9e3779b97f4a7c15U;
    key = (key ^ (key >> 30U)) * 0xbf58476d1ce4e5b9U;
    key = (key ^ (key >> 27U)) * 0x94d049bb133111ebU;
    return key ^ (key >> 31U);
}

/// A number in [0, 1) that depends only on `key`.
constexpr double uniform(std::uint64_t key) {
    return 0x1p-53 * static_cast<double>(static_cast<std::int64_t>(scramble(key) >> 11U));
}

class Random {
public:
    explicit Random(std::uint64_t seed) : counter_(scramble(seed)) {}

    /// A number in [0, bound).
    Index below(Index bound) { return static_cast<Index>(scramble(counter_++) % bound); }

    template <class Items>
    void shuffle(Items&& items) {
        for (Index k = std::ssize(items); k > 1; --k) std::swap(items[k - 1], items[below(k)]);
    }

private:
    std::uint64_t counter_;
};

}  // namespace smo
