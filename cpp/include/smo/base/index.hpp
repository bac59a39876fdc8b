// The integer type of every size, offset and sample number, and arithmetic on it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <span>
#include <vector>

// MSVC lacks vector extensions, and GCC for Windows misaligns AVX values on the stack.
#if defined(_WIN32) && !defined(__clang__)
#error "On Windows smo needs Clang. In Visual Studio, choose the toolset ClangCL."
#endif

namespace smo {

/// The type of std::ssize and of differences of iterators. On macOS std::int64_t is another.
using Index = std::ptrdiff_t;
static_assert(sizeof(Index) == sizeof(std::int64_t), "smo needs a 64-bit processor");
using Indices = std::span<const Index>;

inline constexpr double infinity = std::numeric_limits<double>::infinity();

constexpr Index ceil_div(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
constexpr Index round_up(Index value, Index unit) { return ceil_div(value, unit) * unit; }

/// begin, begin + 1, ..., end - 1.
inline std::vector<Index> index_range(Index begin, Index end) {
    std::vector<Index> range(end - begin);
    std::iota(range.begin(), range.end(), begin);
    return range;
}

/// values[at[0]], values[at[1]], ...
template <class Values>
auto gather(const Values& values, Indices at) {
    std::vector<typename Values::value_type> picked(at.size());
    for (Index k = 0; k < std::ssize(at); ++k) picked[k] = values[at[k]];
    return picked;
}

}  // namespace smo
