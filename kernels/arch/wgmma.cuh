// PTX wrappers for wgmma: an asynchronous MMA of 64 rows by N columns by 32 bytes of k, issued by a
// warpgroup. Each warp holds 16 rows of the accumulators, as a row of m16n8 fragments.
#pragma once

#include "kernels/arch/numbers.cuh"
#include "kernels/arch/wgmma_operands.cuh"

namespace wg {

constexpr int warpgroup_size = 128;
constexpr int wgmma_rows = 64;
constexpr int wgmma_k_bytes = 32;
// Tiles in shared memory are rows of this many bytes, as TMA's 128-byte swizzle leaves them.
constexpr int swizzled_row_bytes = 128;

// wgmma's shared-memory matrix descriptor.
struct MatrixDescriptor {
    uint32_t low;
    uint32_t high = layout_of(swizzled_row_bytes);

    // For rows of 128 or 64 bytes: their swizzle, and the distance between groups of eight.
    __device__ static constexpr uint32_t layout_of(uint32_t row_bytes) {
        return swizzled_row_bytes / row_bytes << 30 | 8 * row_bytes >> 4;
    }
    // `box_bytes` is the distance between the boxes of a tile that is MN-major (the leading
    // dimension byte offset). K-major tiles ignore it.
    __device__ static MatrixDescriptor of(uint32_t address, uint32_t box_bytes = 16) {
        return {(address & 0x3ffffU) >> 4 | (box_bytes >> 4) << 16};
    }
    __device__ MatrixDescriptor with_64b_swizzle(bool half) const {
        return {low, half ? layout_of(swizzled_row_bytes / 2) : high};
    }
    __device__ MatrixDescriptor operator+(int bytes) const {
        return {low + static_cast<uint32_t>(bytes >> 4), high};
    }
    __device__ uint64_t bits() const {
        return uint64_t{high} << 32 | low;
    }
};

// Orders earlier register accesses before the wgmmas that follow.
__device__ __forceinline__ void wgmma_fence() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ __forceinline__ void wgmma_commit() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int Pending> __device__ __forceinline__ void wgmma_wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// Keeps the compiler from moving uses of these registers across a fence or a wait.
template <typename T, int Count>
__device__ __forceinline__ void fence_operands(T (&values)[Count]) {
#pragma unroll
    for (int i = 0; i < Count; i++) {
        T &value = values[i];
        if constexpr (std::is_array_v<T>) {
            fence_operands(value);
        } else if constexpr (std::is_same_v<T, float>) {
            asm volatile("" : "+f"(value)::"memory");
        } else {
            asm volatile("" : "+r"(value)::"memory");
        }
    }
}

// d = a b, or d += a b. Only 16-bit tiles can be MN-major.
template <int N> struct Wgmma;

#define WG_WGMMA(N, TYPES, ADD, OPERANDS)                                                          \
    "{\n.reg .pred add;\nsetp.ne.b32 add, %" #ADD ", 0;\n"                                         \
    "wgmma.mma_async.sync.aligned.m64n" #N TYPES " {" WG_NAMES_##N "}, " OPERANDS ";\n}"

#define WG_FROM_SHARED(N, TYPES, ACC, A, B, ADD, TAIL)                                             \
    asm volatile(WG_WGMMA(N, TYPES, ADD, "%" #A ", %" #B ", add" TAIL)                             \
                 : WG_BIND_##N(ACC)                                                                \
                 : "l"(a.bits()), "l"(b.bits()), "r"(int{add}), "n"(int{!AKMajor}),                \
                   "n"(int{!BKMajor}))

#define WG_FROM_REGISTERS(N, TYPES, A0, A1, A2, A3, B, ADD)                                        \
    asm volatile(                                                                                  \
        WG_WGMMA(N, TYPES, ADD, "{%" #A0 ", %" #A1 ", %" #A2 ", %" #A3 "}, %" #B ", add, 1, 1, 1") \
        : WG_BIND_##N("+f")                                                                        \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b.bits()), "r"(int{add}))

#define WG_DEFINE_WGMMA(N, O0, O1, O2, O3, O4, O5)                                                 \
    template <> struct Wgmma<N> {                                                                  \
        template <typename T, bool AKMajor = true, bool BKMajor = true>                            \
        __device__ __forceinline__ static void from_shared(accumulator_t<T> (&d)[(N) / 2],         \
                                                           MatrixDescriptor a, MatrixDescriptor b, \
                                                           bool add) {                             \
            if constexpr (std::is_same_v<T, fp16>) {                                               \
                WG_FROM_SHARED(N, "k16.f32.f16.f16", "+f", O0, O1, O2, ", 1, 1, %" #O3 ", %" #O4); \
            } else if constexpr (std::is_same_v<T, bf16>) {                                        \
                WG_FROM_SHARED(N, "k16.f32.bf16.bf16", "+f", O0, O1, O2,                           \
                               ", 1, 1, %" #O3 ", %" #O4);                                         \
            } else if constexpr (std::is_same_v<T, tf32>) {                                        \
                WG_FROM_SHARED(N, "k8.f32.tf32.tf32", "+f", O0, O1, O2, ", 1, 1");                 \
            } else if constexpr (std::is_same_v<T, fp8>) {                                         \
                WG_FROM_SHARED(N, "k32.f32.e4m3.e4m3", "+f", O0, O1, O2, ", 1, 1");                \
            } else {                                                                               \
                WG_FROM_SHARED(N, "k32.s32.s8.s8", "+r", O0, O1, O2, "");                          \
            }                                                                                      \
        }                                                                                          \
        /* A is a fragment as for mma.sync, and B is N-major. */                                   \
        template <typename T>                                                                      \
        __device__ __forceinline__ static void from_registers(float (&d)[(N) / 2],                 \
                                                              const uint32_t (&a)[4],              \
                                                              MatrixDescriptor b, bool add) {      \
            if constexpr (std::is_same_v<T, fp16>) {                                               \
                WG_FROM_REGISTERS(N, "k16.f32.f16.f16", O0, O1, O2, O3, O4, O5);                   \
            } else {                                                                               \
                WG_FROM_REGISTERS(N, "k16.f32.bf16.bf16", O0, O1, O2, O3, O4, O5);                 \
            }                                                                                      \
        }                                                                                          \
    };

WG_EACH_WIDTH(WG_DEFINE_WGMMA)

} // namespace wg
