// What an x86-64 processor can run, as far as its operating system also saves the registers.
//
// This asks the processor itself. On Windows, __builtin_cpu_supports needs a library that Clang
// does not link, and the macros of <cpuid.h> clash with the functions of <intrin.h>.
#pragma once

#ifdef __x86_64__
namespace smo::simd {

struct Processor {
    bool avx2 = false;  ///< With FMA.
    bool avx_vnni = false;
    bool avx512 = false;  ///< F, DQ, BW and VL.
    bool avx512_vnni = false;
    bool avx512_popcount = false;
};

/// The bits are those of CPUID and XCR0 in Intel's Software Developer's Manual.
inline Processor this_processor() {
    struct Leaf {
        unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    };
    const auto ask = [](unsigned number, unsigned subleaf) {
        Leaf leaf;
        // NOLINTNEXTLINE(portability-no-assembler)
        asm("cpuid"
            : "=a"(leaf.eax), "=b"(leaf.ebx), "=c"(leaf.ecx), "=d"(leaf.edx)
            : "a"(number), "c"(subleaf));
        return leaf;
    };
    const auto has = [](unsigned word, auto... bits) {
        return ((((word >> bits) & 1U) != 0) && ...);
    };

    // The highest leaf; and FMA, XGETBV and AVX.
    if (ask(0, 0).eax < 7 || !has(ask(1, 0).ecx, 12, 27, 28)) return {};
    unsigned saved = 0;
    // NOLINTNEXTLINE(portability-no-assembler)
    asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
    const Leaf extended = ask(7, 0);
    return {.avx2 = has(saved, 1, 2) && has(extended.ebx, 5),
            .avx_vnni = extended.eax >= 1 && has(ask(7, 1).eax, 4),
            .avx512 = has(saved, 5, 6, 7) && has(extended.ebx, 16, 17, 30, 31),
            .avx512_vnni = has(extended.ecx, 11),
            .avx512_popcount = has(extended.ecx, 14)};
}

}  // namespace smo::simd
#endif
