// The second kernel of parallel split-K, for GEMM and for convolution's weight gradients.
//
// Idea     Adds up the partials in a fixed order, and applies the epilogue.
// Tile     A thread takes four neighbouring accumulators, or one where the partials are unaligned.
// Warps    Eight, in which several threads may share the splits of a vector.
// Memory   One vector a thread, through which those threads combine their totals.
// Refuses  Nothing. The output is not int8, and not scattered.
#include "kernels/gemm/split_k.h"

#include "kernels/gemm/split_k_reduce.cuh"
#include "kernels/gemm/vector_epilogue.cuh"

namespace wg {
namespace {

struct Params {
    const void *partials;
    int64_t pitch, stride, split_stride;
    int skew; // rows by which each interleaved matrix's partials lie below the previous one's
    wg_divisor vectors_per_row, vectors_per_tap, rows;
    int channels; // a tap's columns in the output
    wg_output out;
};

template <typename Acc, int Size>
__global__ void __launch_bounds__(SplitReduction::threads)
    split_k_reduce(const __grid_constant__ Params params, const SplitReduction reduction) {
    const wg_division in_row = wg_divide(reduction.vector(), params.vectors_per_row);
    const auto [matrix, row] = wg_divide(in_row.quotient, params.rows);
    const auto [tap, in_tap] = wg_divide(in_row.remainder, params.vectors_per_tap);
    const bool stores = reduction.has_total();
    pdl_wait();
    const VectorEpilogue<Acc> epilogue(params.out,
                                       {matrix, row, tap * params.channels + in_tap * Size},
                                       stores ? min(params.channels - in_tap * Size, Size) : 0);
    const Acc *top = static_cast<const Acc *>(params.partials) + matrix * params.stride +
                     row * params.pitch + int64_t{in_row.remainder} * Size;
    const Partial<Acc, Size> total = reduction.sum<Acc, Size>([&](int split) {
        return top + split * params.split_stride +
               split * params.skew % WG_INTERLEAVE * params.pitch;
    });
    if (stores) {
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
    const Params params = {
        .partials = partials->data,
        .pitch = partials->pitch,
        .stride = partials->stride,
        .split_stride = matrices * partials->stride,
        .skew = is_interleaved ? static_cast<int>(matmul->a.stride % WG_INTERLEAVE) : 0,
        .vectors_per_row = wg_make_divisor(vectors_per_row),
        .vectors_per_tap = wg_make_divisor(vectors_per_row / taps),
        .rows = wg_make_divisor(matmul->out.rows),
        .channels = matmul->out.columns / taps,
        .out = matmul->out};
    const SplitReduction reduction(matrices * matmul->out.rows * vectors_per_row, count / matrices);
    const auto kernel = partials->type == WG_FP64    ? split_k_reduce<double, vec_size>
                        : partials->type == WG_INT32 ? split_k_reduce<int32_t, vec_size>
                        : size == vec_size           ? split_k_reduce<float, vec_size>
                                                     : split_k_reduce<float, 1>;
    return launch(kernel, reduction.shape(), buffers, why, params, reduction);
}
