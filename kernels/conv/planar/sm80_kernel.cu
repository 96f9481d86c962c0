// Implicit GEMM on NCHW as it lies, through the sm_80 GEMM's main loop.
//
// Idea     Where memory limits a layer, transposing it triples its time. Here pixels stay the
//          contiguous dimension, and a tile runs on from one image into the next.
// Tile     One of WG_PLANAR_SHAPES. wgrad splits K among blocks.
// Warps    Four, which all copy and issue MMAs.
// Memory   Four stages, which the epilogue reuses for the tile in fp32: up to 68 KiB.
// Refuses  Nothing itself.
#include <algorithm>

#include "kernels/conv/dimension.h"
#include "kernels/conv/planar/loader.cuh"
#include "kernels/conv/vectors.cuh"
#include "kernels/gemm/sm80/main_loop.cuh"

namespace wg::planar {
namespace {

using Params = wg_planar_params;

constexpr int columns = WG_PLANAR_COLUMNS;
constexpr int tile_pitch = (columns + 8) * sizeof(float); // a half-warp's pairs meet every bank

template <int Index> struct Tile {
    static constexpr ampere::Config config = {.rows = WG_PLANAR_SHAPES[Index].rows,
                                              .columns = columns,
                                              .warp_rows = WG_PLANAR_SHAPES[Index].rows / 2,
                                              .warp_columns = columns / 2,
                                              .step_bytes = WG_PLANAR_STEP_BYTES,
                                              .stages = 4,
                                              .loads = ampere::Loads::direct,
                                              .blocks_per_sm =
                                                  WG_PLANAR_SHAPES[Index].blocks_per_sm};
};

template <typename T> using Stored = std::conditional_t<std::is_same_v<T, tf32>, float, T>;

template <typename T> struct Arrays {
    const void *source;
    wg_matrix second; // the weights, or wgrad's dY
    ElementWriter<Element<Stored<T>>> writer;
    float *partials;
};

// A gather reads fwd's and dgrad's weights alike, so it has no instance for dgrad.
template <typename T, typename S, wg_conv_pass Pass, wg_planar_copies Copies> class Block {
  public:
    __device__ Block(const Params &params, const Arrays<T> &arrays)
        : params_(params), arrays_(arrays) {
        const wg_division m = wg_divide(static_cast<int>(blockIdx.x), params.tiles_m);
        const wg_division n = wg_divide(m.quotient, params.tiles_n);
        top_ = m.remainder * S::rows;
        left_ = n.remainder * columns;
        split_ = n.quotient;
    }

    __device__ __forceinline__ void run() const {
        Accumulators acc;
#pragma unroll
        for (int i = 0; i < S::atoms * S::warp_columns / 2; i++) {
            acc[i % S::atoms][i / S::atoms] = 0;
        }
        multiply(acc);
        stage(acc);
        __syncthreads();
        if constexpr (Pass == WG_CONV_WGRAD) {
            store_partials();
        } else {
            store_images();
        }
    }

  private:
    static constexpr bool gathers = Copies == WG_PLANAR_GATHER;
    using Accumulators = typename S::template Accumulators<T>;
    using Unit = std::conditional_t<gathers, T,
                                    std::conditional_t<Copies == WG_PLANAR_VECTORS, uint4, uint2>>;
    using ShapeA = ampere::OperandShape<T, true, S::rows, S::step_bytes, S::threads>;
    using ShapeB = ampere::OperandShape<T, false, columns, S::step_bytes, S::threads>;
    using Weights =
        std::conditional_t<gathers, ampere::ElementLoader<ShapeA>,
                           std::conditional_t<Pass == WG_CONV_FWD, ampere::KMajorLoader<ShapeA>,
                                              ampere::MnMajorLoader<ShapeA>>>;

    template <typename A, typename B>
    __device__ __forceinline__ void main_loop(Accumulators &acc, const A &a, const B &b) const {
        ampere::WarpMma<T, S> mma(acc, warp_index());
        ampere::MainLoop<S, A, B, decltype(mma)>(a, b, mma).run(params_.steps);
    }

    __device__ __forceinline__ void multiply(Accumulators &acc) const {
        if constexpr (Pass == WG_CONV_WGRAD) {
            const int step = split_ * params_.steps;
            main_loop(acc,
                      WindowSteps<ShapeA, Unit, false>(params_.gradient, arrays_.second.data,
                                                       {0, top_, params_.rows, step}),
                      WindowSteps<ShapeB, Unit, gathers>(params_.source, arrays_.source,
                                                         {0, left_, params_.columns, step}));
        } else {
            wg_mma_params gemm = {};
            gemm.matmul.k = params_.depth;
            main_loop(acc, Weights(gemm, arrays_.second, {0, top_, params_.rows, 0}),
                      WindowColumns<ShapeB, Unit, gathers>(params_.source, arrays_.source, left_));
        }
    }

    __device__ static uint32_t place(int row, int column) {
        return dynamic_shared_memory() + row * tile_pitch + column * sizeof(float);
    }

    __device__ __forceinline__ static void stage(const Accumulators &acc) {
        const int warp = warp_index();
        const uint32_t first = place(S::warp_row(warp) + lane_index() / 4,
                                     S::warp_column(warp) + lane_index() % 4 * 2);
#pragma unroll
        for (int atom = 0; atom < S::atoms; atom++) {
#pragma unroll
            for (int i = 0; i < S::warp_columns / 2; i += 2) {
                shared_at<float2>(first + (16 * atom + i / 2 % 2 * 8) * tile_pitch +
                                  i / 4 * 8 * int{sizeof(float)}) = {acc[atom][i],
                                                                     acc[atom][i + 1]};
            }
        }
    }

    __device__ int rows_inside(int column) const {
        return left_ + column < params_.columns ? min(params_.rows - top_, S::rows) : 0;
    }

    __device__ __forceinline__ void store_partials() const {
        static_assert(S::threads == columns);
        const int column = static_cast<int>(threadIdx.x);
        float *const first =
            arrays_.partials + ((split_ * params_.rows + top_) * params_.columns + left_ + column);
        const int rows = rows_inside(column);
#pragma unroll 4
        for (int row = 0; row < rows; row++) {
            first[int64_t{row} * params_.columns] = shared_at<float>(place(row, column));
        }
    }

    // A thread takes the same few pixels of `batch` channels at a time.
    __device__ __forceinline__ void store_images() const {
        constexpr int width = gathers ? 1 : 4;
        constexpr int batch = 4;
        const int column = static_cast<int>(threadIdx.x) % (columns / width) * width;
        const int pixels = params_.source.pixels.value;
        const auto [image, pixel] = wg_divide(left_ + column, params_.source.pixels);
        const int rows = rows_inside(column);
        int row = static_cast<int>(threadIdx.x) / (columns / width) * batch;
        auto *out =
            arrays_.writer.out + (int64_t{image} * params_.rows + top_ + row) * pixels + pixel;
#pragma unroll 1
        for (; row < rows; row += batch * width, out += int64_t{pixels} * batch * width) {
            float acc[batch * width];
#pragma unroll
            for (int i = 0; i < batch; i++) {
                // A copy, or `widen` would read shared memory a byte at a time.
                const auto sums = shared_at<Vector<float, width>>(place(row + i, column));
                sums.widen(&acc[i * width]);
            }
            const unsigned present = (1U << min(rows - row, batch)) - 1;
            const auto plane = [&](int i) { return out + i * pixels; };
            if constexpr (Pass == WG_CONV_FWD) {
                write_planes<width>(arrays_.writer, acc, top_ + row, present, plane);
            } else {
                store_vectors<width>(acc, present, plane);
            }
        }
    }

    const Params &params_;
    const Arrays<T> &arrays_;
    int top_, left_, split_;
};

template <typename T, typename S, wg_conv_pass Pass, wg_planar_copies Copies>
__global__ void __launch_bounds__(S::threads, Pass == WG_CONV_WGRAD && Copies == WG_PLANAR_GATHER
                                                  ? WG_PLANAR_GATHERING_WGRAD_BLOCKS
                                                  : S::blocks_per_sm)
    conv_planar(const __grid_constant__ Params params, const __grid_constant__ Arrays<T> arrays) {
    if constexpr (ampere::has_cp_async) {
        Block<T, S, Pass, Copies>(params, arrays).run();
    } else {
        __trap();
    }
}

// One launch's arguments.
struct Call {
    const wg_conv &conv;
    const Params &params;
    const wg_buffers *buffers;
    wg_reason *why;

    template <typename T, int Index, wg_planar_copies Copies> bool enqueue() const {
        using S = ampere::Shape<Tile<Index>>;
        constexpr wg_conv_pass dgrad = Copies == WG_PLANAR_GATHER ? WG_CONV_FWD : WG_CONV_DGRAD;
        void *const *operands = buffers->operands;
        const bool is_forward = conv.pass == WG_CONV_FWD;
        const bool is_wgrad = conv.pass == WG_CONV_WGRAD;
        const Arrays<T> arrays = {operands[wg_conv_source(&conv)],
                                  {.data = operands[is_wgrad ? WG_CONV_Y : WG_CONV_W],
                                   .pitch = is_forward ? params.depth : params.rows,
                                   .stride = 0,
                                   .k_major = is_forward},
                                  writer_of<Element<Stored<T>>>(conv, operands),
                                  static_cast<float *>(buffers->workspace)};
        Launch shape = {dim3(params.tiles_m.value * params.tiles_n.value * params.splits),
                        dim3(S::threads),
                        std::max<size_t>(S::stages * S::stage_bytes, S::rows * tile_pitch)};
        shape.pdl = true;
        return launch(is_forward ? conv_planar<T, S, WG_CONV_FWD, Copies>
                      : is_wgrad ? conv_planar<T, S, WG_CONV_WGRAD, Copies>
                                 : conv_planar<T, S, dgrad, Copies>,
                      shape, buffers, why, params, arrays);
    }

    template <typename T, wg_planar_copies Copies> bool enqueue_shape() const {
        return with_instance<WG_COUNT(WG_PLANAR_SHAPES)>(
            params.shape, [&](auto index) { return enqueue<T, index, Copies>(); });
    }

    template <typename T> bool enqueue_type() const {
        if (params.copies == WG_PLANAR_VECTORS) {
            return enqueue_shape<T, WG_PLANAR_VECTORS>();
        }
        if constexpr (std::is_same_v<T, tf32>) {
            return enqueue<T, 0, WG_PLANAR_GATHER>();
        } else {
            return enqueue_shape<T, WG_PLANAR_HALF_VECTORS>();
        }
    }
};

} // namespace
} // namespace wg::planar

bool wg_launch_planar(const wg_conv *conv, const wg_planar_params *params,
                      const wg_buffers *buffers, wg_reason *why) {
    const wg::planar::Call call = {*conv, *params, buffers, why};
    if (conv->type == WG_TF32) {
        return call.enqueue_type<wg::tf32>();
    }
    return conv->type == WG_FP16 ? call.enqueue_type<wg::fp16>() : call.enqueue_type<wg::bf16>();
}
