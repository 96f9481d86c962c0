// wgmma with A in registers and a K-major B, which Wgmma::from_registers does not take.
#pragma once

#include "kernels/arch/wgmma_widths.cuh"

namespace wg {

// d = a b, or d += a b. A is a 16-bit fragment as for mma.sync.
template <int N> struct WgmmaKMajor;

#define WG_K_MAJOR(N, TYPES, A0, A1, A2, A3, B, ADD)                                               \
    asm volatile(                                                                                  \
        WG_WGMMA(N, TYPES, ADD, "{%" #A0 ", %" #A1 ", %" #A2 ", %" #A3 "}, %" #B ", add, 1, 1, 0") \
        : WG_BIND_##N("+f")                                                                        \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b.bits()), "r"(int{add}))

#define WG_DEFINE_K_MAJOR(N, O0, O1, O2, O3, O4, O5)                                               \
    template <> struct WgmmaKMajor<N> {                                                            \
        template <typename T>                                                                      \
        __device__ __forceinline__ static void from_registers(float (&d)[(N) / 2],                 \
                                                              const uint32_t (&a)[4],              \
                                                              MatrixDescriptor b, bool add) {      \
            if constexpr (std::is_same_v<T, fp16>) {                                               \
                WG_K_MAJOR(N, "k16.f32.f16.f16", O0, O1, O2, O3, O4, O5);                          \
            } else {                                                                               \
                WG_K_MAJOR(N, "k16.f32.bf16.bf16", O0, O1, O2, O3, O4, O5);                        \
            }                                                                                      \
        }                                                                                          \
    };

WG_EACH_WIDTH(WG_DEFINE_K_MAJOR)
WG_DEFINE_K_MAJOR(8, 4, 5, 6, 7, 8, 9)
WG_DEFINE_K_MAJOR(16, 8, 9, 10, 11, 12, 13)
WG_DEFINE_K_MAJOR(24, 12, 13, 14, 15, 16, 17)
WG_DEFINE_K_MAJOR(40, 20, 21, 22, 23, 24, 25)
WG_DEFINE_K_MAJOR(56, 28, 29, 30, 31, 32, 33)
WG_DEFINE_K_MAJOR(72, 36, 37, 38, 39, 40, 41)
WG_DEFINE_K_MAJOR(88, 44, 45, 46, 47, 48, 49)
WG_DEFINE_K_MAJOR(104, 52, 53, 54, 55, 56, 57)
WG_DEFINE_K_MAJOR(120, 60, 61, 62, 63, 64, 65)
WG_DEFINE_K_MAJOR(152, 76, 77, 78, 79, 80, 81)
WG_DEFINE_K_MAJOR(168, 84, 85, 86, 87, 88, 89)
WG_DEFINE_K_MAJOR(184, 92, 93, 94, 95, 96, 97)
WG_DEFINE_K_MAJOR(216, 108, 109, 110, 111, 112, 113)

} // namespace wg
