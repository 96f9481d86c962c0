// Adds up the splits of a GEMM. A thread takes four neighbouring accumulators. Where the splits
// are many, the output is small, so several warps share them and meet in shared memory.
#include "kernels/gemm/split_k.h"

#include "kernels/common/fragment_store.cuh"
#include "kernels/common/launch.cuh"

namespace wg {
namespace {

constexpr int threads = 256;
constexpr int per_thread = 4;
constexpr int loads_in_flight = 8;

struct Params {
    const float *acc;
    int64_t pitch, stride;
    int splits;
    int skew; // of interleaved matrices, whose accumulators stand as far down as they start past a
              // vector
    int ways; // threads that share the splits of four accumulators
    int vectors;
    wg_divisor vectors_per_row, vectors_per_tap;
    int channels; // a tap's columns in the output
    wg_output out;
};

__device__ __forceinline__ void add(float4 &total, float4 more) {
    total = {total.x + more.x, total.y + more.y, total.z + more.z, total.w + more.w};
}

__device__ __forceinline__ float4 add_share(const Params &params, wg_division at, int way) {
    const float *top = params.acc + at.quotient * params.pitch + int64_t{at.remainder} * per_thread;
    float4 total = {};
#pragma unroll 1
    for (int first = way; first < params.splits; first += loads_in_flight * params.ways) {
        float4 parts[loads_in_flight];
#pragma unroll
        for (int i = 0; i < loads_in_flight; i++) {
            const int split = first + i * params.ways;
            const int down = split * params.skew % WG_INTERLEAVE;
            const float *from = top + split * params.stride + down * params.pitch;
            parts[i] =
                split < params.splits ? __ldcg(reinterpret_cast<const float4 *>(from)) : float4{};
        }
#pragma unroll
        for (const float4 &part : parts) {
            add(total, part);
        }
    }
    return total;
}

__device__ __forceinline__ void store(const Params &params, wg_division at, float4 total) {
    const wg_output &out = params.out;
    const wg_division tap = wg_divide(at.remainder, params.vectors_per_tap);
    const int channel = tap.remainder * per_thread;
    const int count = params.channels - channel;
    const int64_t index =
        OutputCoord{0, at.quotient, tap.quotient * params.channels + channel}.offset(out);
    if (count >= per_thread && index % per_thread == 0 && out.type != WG_TF32) {
        static_cast<uint2 *>(out.data)[index / per_thread] = {
            pack_pair(out.type, total.x, total.y), pack_pair(out.type, total.z, total.w)};
        return;
    }
    const float values[] = {total.x, total.y, total.z, total.w};
#pragma unroll
    for (int i = 0; i < per_thread; i++) {
        if (i < count) {
            store_as(out.data, index + i, out.type, values[i]);
        }
    }
}

__global__ void __launch_bounds__(threads) split_k_reduce(const __grid_constant__ Params params) {
    __shared__ float4 shares[threads];
    const int thread = static_cast<int>(threadIdx.x);
    const int width = threads / params.ways;
    const int vector = static_cast<int>(blockIdx.x) * width + thread % width;
    const wg_division at = wg_divide(min(vector, params.vectors - 1), params.vectors_per_row);
    pdl_wait();
    float4 total = add_share(params, at, thread / width);
    shares[thread] = total;
    __syncthreads();
    if (thread < width && vector < params.vectors) {
        for (int other = thread + width; other < threads; other += width) {
            add(total, shares[other]);
        }
        store(params, at, total);
    }
}

} // namespace
} // namespace wg

bool wg_launch_split_k_reduce(const wg_matmul *matmul, const wg_output *acc, int count,
                              const wg_buffers *buffers, wg_reason *why) {
    constexpr int most_ways = 16;
    const int taps = matmul->form == WG_IM2COL_B ? matmul->window.r * matmul->window.s : 1;
    const int vectors_per_row = acc->columns / wg::per_thread;
    wg::Params params = {
        static_cast<const float *>(acc->data),
        acc->pitch,
        acc->stride,
        count,
        matmul->form == WG_INTERLEAVED ? static_cast<int>(matmul->a.stride % WG_INTERLEAVE) : 0,
        1,
        matmul->out.rows * vectors_per_row,
        wg_make_divisor(vectors_per_row),
        wg_make_divisor(vectors_per_row / taps),
        matmul->out.columns / taps,
        matmul->out};
    while (params.ways < most_ways && params.ways * wg::loads_in_flight < count) {
        params.ways *= 2;
    }
    wg::Launch shape;
    shape.grid = wg::ceil_div(params.vectors, wg::threads / params.ways);
    shape.block = wg::threads;
    shape.pdl = true;
    return wg::launch(wg::split_k_reduce, shape, buffers, why, params);
}
