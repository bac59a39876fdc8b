// Compiles the loops once for each instruction set, and chooses among them at run time.
//
// Each copy lives in its own namespace under a target pragma. Programs therefore need no special
// compiler flags, and the linker can never mistake an AVX-512 function for a baseline one.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <iterator>
#include <limits>
#include <numbers>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#ifdef __x86_64__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "smo/base/errors.hpp"
#include "smo/simd/loops.hpp"
#include "smo/simd/processor.hpp"
#include "smo/simd/quantised_loops.hpp"
#include "smo/simd/terms.hpp"

#define SMO_PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define SMO_UNROLL SMO_PRAGMA(unroll)
#define SMO_BEGIN_TARGET(features) \
    SMO_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define SMO_END_TARGET SMO_PRAGMA(clang attribute pop)
#else
#define SMO_UNROLL SMO_PRAGMA(GCC unroll 16)
#define SMO_BEGIN_TARGET(features) SMO_PRAGMA(GCC push_options) SMO_PRAGMA(GCC target(features))
#define SMO_END_TARGET SMO_PRAGMA(GCC pop_options)
#endif

// NOLINTBEGIN(readability-duplicate-include)
namespace smo::simd::baseline {
#define SMO_VECTOR_BYTES 16
#include "smo/simd/table.inl"
#undef SMO_VECTOR_BYTES
}  // namespace smo::simd::baseline

#ifdef __x86_64__
#define SMO_VECTOR_BYTES 32
SMO_BEGIN_TARGET("avx2,fma")
namespace smo::simd::avx2 {
#include "smo/simd/table.inl"
}  // namespace smo::simd::avx2
SMO_END_TARGET

#define SMO_PACKING 16
SMO_BEGIN_TARGET("avx2,fma")
namespace smo::simd::avx2::halves {
#include "smo/simd/quantised.inl"
}  // namespace smo::simd::avx2::halves
SMO_END_TARGET
#undef SMO_PACKING

#define SMO_PACKING 8
SMO_BEGIN_TARGET("avx2,fma,avxvnni")
namespace smo::simd::avx2::bytes {
#include "smo/simd/quantised.inl"
}  // namespace smo::simd::avx2::bytes
SMO_END_TARGET
#undef SMO_PACKING
#undef SMO_VECTOR_BYTES

#define SMO_VECTOR_BYTES 64
SMO_BEGIN_TARGET("avx2,fma,avx512f,avx512dq,avx512vl,avx512bw")
namespace smo::simd::avx512 {
#include "smo/simd/table.inl"
}  // namespace smo::simd::avx512
SMO_END_TARGET

#define SMO_PACKING 16
SMO_BEGIN_TARGET("avx2,fma,avx512f,avx512dq,avx512vl,avx512bw")
namespace smo::simd::avx512::halves {
#include "smo/simd/quantised.inl"
}  // namespace smo::simd::avx512::halves
SMO_END_TARGET
#undef SMO_PACKING

#define SMO_PACKING 8
SMO_BEGIN_TARGET("avx2,fma,avx512f,avx512dq,avx512vl,avx512bw,avx512vnni")
namespace smo::simd::avx512::bytes {
#include "smo/simd/quantised.inl"
}  // namespace smo::simd::avx512::bytes
SMO_END_TARGET
#undef SMO_PACKING

#define SMO_PACKING 1
SMO_BEGIN_TARGET("avx2,fma,avx512f,avx512dq,avx512vl,avx512bw,avx512vpopcntdq")
namespace smo::simd::avx512::bits {
#include "smo/simd/quantised.inl"
}  // namespace smo::simd::avx512::bits
SMO_END_TARGET
#undef SMO_PACKING
#undef SMO_VECTOR_BYTES
#endif
// NOLINTEND(readability-duplicate-include)

#undef SMO_PRAGMA
#undef SMO_UNROLL
#undef SMO_BEGIN_TARGET
#undef SMO_END_TARGET

namespace smo::simd {

struct InstructionSet {
    std::string_view name;
    const Loops<float>* floats;
    const Loops<double>* doubles;
    const Filters* filters;
    std::vector<QuantisedLoops> packings = {};  ///< The fastest first.
    const ShortLoops* shorts = nullptr;
};

/// The instruction sets that this processor can run, best last.
inline std::vector<InstructionSet> supported_instruction_sets() {
#ifdef __aarch64__
    constexpr std::string_view baseline_name = "neon";
#else
    constexpr std::string_view baseline_name = "baseline";
#endif
    std::vector<InstructionSet> sets = {
        {baseline_name, &baseline::table<float>, &baseline::table<double>, &baseline::filters}};
#ifdef __x86_64__
    const Processor processor = this_processor();
    if (!processor.avx2) return sets;
    InstructionSet set = {"", &avx2::table<float>, &avx2::table<double>, &avx2::filters};
    const auto add = [&](std::string_view name, const QuantisedLoops& packing,
                         const ShortLoops& shorts) {
        set.name = name;
        set.packings = {packing};
        set.shorts = &shorts;
        sets.push_back(set);
    };
    add("avx2", avx2::halves::packing, avx2::halves::shorts);
    if (processor.avx_vnni) add("avxvnni", avx2::bytes::packing, avx2::bytes::shorts);
    if (!processor.avx512) return sets;
    set = {"", &avx512::table<float>, &avx512::table<double>, &avx512::filters};
    add("avx512", avx512::halves::packing, avx512::halves::shorts);
    if (!processor.avx512_vnni) return sets;
    add("avx512vnni", avx512::bytes::packing, avx512::bytes::shorts);
    if (processor.avx512_popcount)
        sets.back().packings = {avx512::bits::packing, avx512::bytes::packing};
#endif
    return sets;
}

/// The best one, or the one that the environment variable SMO_ISA names at first use.
inline const InstructionSet& instruction_set() {
    static const InstructionSet chosen = [] {
        const std::vector<InstructionSet> sets = supported_instruction_sets();
        const char* wanted = std::getenv("SMO_ISA");
        if (wanted == nullptr || *wanted == '\0') return sets.back();
        for (const InstructionSet& set : sets) {
            if (set.name == wanted) return set;
        }
        refuse("SMO_ISA=", wanted, " is not an instruction set of this processor, whose best is ",
               sets.back().name);
    }();
    return chosen;
}

inline const Filters& filters() { return *instruction_set().filters; }

template <class T>
const Loops<T>& loops() {
    if constexpr (std::is_same_v<T, float>) {
        return *instruction_set().floats;
    } else {
        return *instruction_set().doubles;
    }
}

}  // namespace smo::simd
