// The second kernel of parallel split-K, for GEMM and for convolution's weight gradients.
//
// Idea     Adds up the partials in a fixed order, and applies the epilogue.
// Tile     A thread takes four neighbouring accumulators, or one where the partials are unaligned.
// Warps    Where the splits are many the output is small, so up to 64 threads share each vector.
// Memory   One vector a thread, through which those threads combine their totals.
// Refuses  Nothing. The output is not int8, and not scattered.
#include "kernels/gemm/split_k.h"

#include "kernels/common/launch.cuh"
#include "kernels/gemm/vector_epilogue.cuh"

namespace wg {
namespace {

constexpr int threads = 256;
constexpr int loads_in_flight = 8;
constexpr int most_ways = 64;

struct Params {
    const void *partials;
    int64_t pitch, stride, split_stride;
    int splits;
    int skew; // of interleaved matrices, whose partials stand as far down as they start past a
              // vector
    int ways; // threads that share the splits of one vector
    int vectors;
    wg_divisor vectors_per_row, vectors_per_tap, rows;
    int channels; // a tap's columns in the output
    wg_output out;
};

template <typename Acc, int Size> struct alignas(Size == 1 ? sizeof(Acc) : 16) Partial {
    Acc at[Size];

    __device__ void add(const Partial &more) {
#pragma unroll
        for (int i = 0; i < Size; i++) {
            at[i] += more.at[i];
        }
    }
};

template <typename Acc, int Size>
__device__ __forceinline__ Partial<Acc, Size> add_splits(const Params &params, const Acc *top,
                                                         int way) {
    using Vector = Partial<Acc, Size>;
    Vector total = {};
#pragma unroll 1
    for (int first = way; first < params.splits; first += loads_in_flight * params.ways) {
        Vector loaded[loads_in_flight];
#pragma unroll
        for (int i = 0; i < loads_in_flight; i++) {
            const int split = first + i * params.ways;
            const int down = split * params.skew % WG_INTERLEAVE;
            const Acc *from = top + split * params.split_stride + down * params.pitch;
            loaded[i] = split < params.splits ? *reinterpret_cast<const Vector *>(from) : Vector{};
        }
#pragma unroll
        for (const Vector &partial : loaded) {
            total.add(partial);
        }
    }
    return total;
}

template <typename Acc, int Size>
__global__ void __launch_bounds__(threads) split_k_reduce(const __grid_constant__ Params params) {
    __shared__ Partial<Acc, Size> totals[threads];
    const int thread = static_cast<int>(threadIdx.x);
    const int width = threads / params.ways;
    const int vector = static_cast<int>(blockIdx.x) * width + thread % width;
    const wg_division in_row = wg_divide(min(vector, params.vectors - 1), params.vectors_per_row);
    const auto [matrix, row] = wg_divide(in_row.quotient, params.rows);
    const auto [tap, in_tap] = wg_divide(in_row.remainder, params.vectors_per_tap);
    const bool stores = thread < width && vector < params.vectors;
    pdl_wait();
    const VectorEpilogue<Acc> epilogue(params.out,
                                       {matrix, row, tap * params.channels + in_tap * Size},
                                       stores ? min(params.channels - in_tap * Size, Size) : 0);
    const Acc *top = static_cast<const Acc *>(params.partials) + matrix * params.stride +
                     row * params.pitch + int64_t{in_row.remainder} * Size;
    Partial<Acc, Size> total = add_splits<Acc, Size>(params, top, thread / width);
    totals[thread] = total;
    __syncthreads();
    if (stores) {
#pragma unroll 4
        for (int other = thread + width; other < threads; other += width) {
            total.add(totals[other]);
        }
        Acc acc[vec_size] = {};
        memcpy(acc, total.at, sizeof total.at);
        epilogue.store(acc);
    }
}

} // namespace
} // namespace wg

bool wg_launch_split_k_reduce(const wg_matmul *matmul, const wg_output *partials, int count,
                              const wg_buffers *buffers, wg_reason *why) {
    using namespace wg;
    const bool is_interleaved = matmul->form == WG_INTERLEAVED;
    const int matrices = is_interleaved ? 1 : matmul->matrices;
    const int taps = matmul->form == WG_IM2COL_B ? matmul->window.r * matmul->window.s : 1;
    const int size = partials->columns % vec_size == 0 ? vec_size : 1;
    const int vectors_per_row = partials->columns / size;
    Params params = {.partials = partials->data,
                     .pitch = partials->pitch,
                     .stride = partials->stride,
                     .split_stride = matrices * partials->stride,
                     .splits = count / matrices,
                     .skew =
                         is_interleaved ? static_cast<int>(matmul->a.stride % WG_INTERLEAVE) : 0,
                     .ways = 1,
                     .vectors = matrices * matmul->out.rows * vectors_per_row,
                     .vectors_per_row = wg_make_divisor(vectors_per_row),
                     .vectors_per_tap = wg_make_divisor(vectors_per_row / taps),
                     .rows = wg_make_divisor(matmul->out.rows),
                     .channels = matmul->out.columns / taps,
                     .out = matmul->out};
    while (params.ways < most_ways && params.ways * loads_in_flight < params.splits) {
        params.ways *= 2;
    }
    const auto kernel = partials->type == WG_FP64    ? split_k_reduce<double, vec_size>
                        : partials->type == WG_INT32 ? split_k_reduce<int32_t, vec_size>
                        : size == vec_size           ? split_k_reduce<float, vec_size>
                                                     : split_k_reduce<float, 1>;
    Launch shape;
    shape.grid = ceil_div(params.vectors, threads / params.ways);
    shape.block = threads;
    shape.pdl = true;
    return launch(kernel, shape, buffers, why, params);
}
