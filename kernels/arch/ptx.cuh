// Thin wrappers of the PTX that sm_80 brought: asynchronous copies, matrix loads and mma.sync.
// Shared memory is addressed by 32-bit offsets throughout.
#pragma once

#include "kernels/arch/numbers.cuh"

namespace wg {

constexpr int warp_size = 32;
constexpr unsigned whole_warp = 0xffffffffU;

__device__ __forceinline__ int lane_index() {
    return static_cast<int>(threadIdx.x) % warp_size;
}

// The broadcast tells the compiler that the result is the same across the warp.
__device__ __forceinline__ int warp_index() {
    return __shfl_sync(whole_warp, static_cast<int>(threadIdx.x) / warp_size, 0);
}

// Aligned for the widest swizzle.
__device__ __forceinline__ uint32_t dynamic_shared_memory() {
    extern __shared__ __align__(1024) unsigned char shared_bytes[];
    return static_cast<uint32_t>(__cvta_generic_to_shared(shared_bytes));
}

template <typename T> __device__ __forceinline__ T &shared_at(uint32_t address) {
    return *static_cast<T *>(__cvta_shared_to_generic(address));
}

// Copies `bytes` (0 to 16) and fills the rest of the 16 with zeros.
__device__ __forceinline__ void copy_async(uint32_t to, const void *from, int bytes) {
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
                 "r"(bytes)
                 : "memory");
}

// Copies 16 bytes, or writes as many zeros. A count known only at run time costs four instructions
// more.
__device__ __forceinline__ void copy_or_clear(uint32_t to, const void *from, bool copies) {
    asm volatile("{\n.reg .pred clears;\nsetp.eq.b32 clears, %2, 0;\n"
                 "cp.async.cg.shared.global.L2::128B [%0], [%1], 16, clears;\n}" ::"r"(to),
                 "l"(from), "r"(int{copies})
                 : "memory");
}

__device__ __forceinline__ void commit_copies() {
    asm volatile("cp.async.commit_group;" ::: "memory");
}

template <int Pending> __device__ __forceinline__ void await_copies() {
    asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

// Four 8 x 8 matrices of 16-bit values. Lanes 8i to 8i + 7 give the rows of matrix i.
template <bool Transposed>
__device__ __forceinline__ void load_matrices(uint32_t (&to)[4], uint32_t row) {
    if constexpr (Transposed) {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                     : "r"(row)
                     : "memory");
    } else {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                     : "r"(row)
                     : "memory");
    }
}

// The reverse. Needs sm_90.
template <bool Transposed>
__device__ __forceinline__ void store_matrices(uint32_t row, const uint32_t *from) {
    if constexpr (Transposed) {
        asm volatile(
            "stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row),
            "r"(from[0]), "r"(from[1]), "r"(from[2]), "r"(from[3])
            : "memory");
    } else {
        asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row),
                     "r"(from[0]), "r"(from[1]), "r"(from[2]), "r"(from[3])
                     : "memory");
    }
}

template <bool Transposed>
__device__ __forceinline__ void store_two_matrices(uint32_t row, const uint32_t *from) {
    if constexpr (Transposed) {
        asm volatile("stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [%0], {%1, %2};" ::"r"(row),
                     "r"(from[0]), "r"(from[1])
                     : "memory");
    } else {
        asm volatile("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%0], {%1, %2};" ::"r"(row),
                     "r"(from[0]), "r"(from[1])
                     : "memory");
    }
}

#define WG_MMA(SHAPE_AND_TYPES, SUM)                                                               \
    asm("mma.sync.aligned." SHAPE_AND_TYPES " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "      \
        "{%0, %1, %2, %3};"                                                                        \
        : SUM(acc[0]), SUM(acc[1]), SUM(acc[2]), SUM(acc[3])                                       \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))

// acc[0..3] += a 16-row by 8-column product over 32 bytes of k.
template <typename T>
__device__ __forceinline__ void mma(sum_of<T> *acc, const uint32_t (&a)[4], uint32_t b0,
                                    uint32_t b1) {
    if constexpr (std::is_same_v<T, fp16>) {
        WG_MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f");
    } else if constexpr (std::is_same_v<T, bf16>) {
        WG_MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f");
    } else if constexpr (std::is_same_v<T, tf32>) {
        WG_MMA("m16n8k8.row.col.f32.tf32.tf32.f32", "+f");
    } else {
        static_assert(std::is_same_v<T, int8_t>);
        WG_MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r");
    }
}

#undef WG_MMA

// The same shape in fp64. Hopper reaches its full rate only with the 16-row instruction.
// NOLINTNEXTLINE(readability-non-const-parameter): the asm writes through it
__device__ __forceinline__ void mma(double *acc, double a_top, double a_bottom, double b) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
    asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
        "{%0, %1, %2, %3};"
        : "+d"(acc[0]), "+d"(acc[1]), "+d"(acc[2]), "+d"(acc[3])
        : "d"(a_top), "d"(a_bottom), "d"(b));
#else
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%4}, {%6}, {%0, %1};\n"
        "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%2, %3}, {%5}, {%6}, {%2, %3};"
        : "+d"(acc[0]), "+d"(acc[1]), "+d"(acc[2]), "+d"(acc[3])
        : "d"(a_top), "d"(a_bottom), "d"(b));
#endif
}

} // namespace wg
