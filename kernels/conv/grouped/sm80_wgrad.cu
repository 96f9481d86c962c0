// wgrad of narrow groups through mma.sync; params.h has the terms.
//
// Idea     GEMM M is k-vectors, N a bundle's filters and K the pixels, so ldmatrix transposes both
//          operands. A block is one split-K slice, and writes partial sums to the workspace.
// Tile     A warp keeps ten k-vectors of one bundle in registers through all of its block's pixels.
// Warps    Eight, which all load and compute.
// Memory   One patch of X, the tile of dY, and a table of pixels.
// Refuses  Nothing itself.
#include "kernels/conv/grouped/tile.cuh"

namespace wg::grouped {
namespace {

constexpr int pairs = WG_GROUPED_PAIRS;
constexpr int mma_depth = 16;

template <typename T>
__device__ __forceinline__ void fetch_gradients(const Params &params, const Tile &tile, const T *y,
                                                uint32_t to) {
    const T *images = tile.in_output(y);
    block_stride_loop(params.tile_pixels * params.output.block_vectors.value, [&](int index) {
        const auto [pixel, vector] = wg_divide(index, params.output.block_vectors);
        const int place = tile.locate(pixel).y;
        const int channel = tile.first_channel(params.output) + vector * WG_VECTOR_CHANNELS;
        const bool present = place != absent && channel < params.output.channels;
        cp_async(to + pixel * params.output.pitch + vector * vector_bytes,
                 images + (present ? place + channel : 0), present ? vector_bytes : 0);
    });
}

template <typename T, int Vectors> class Accumulators {
  public:
    __device__ Accumulators(const Params &params, int task)
        : bundle_(task / params.bundle_warps), first_(task % params.bundle_warps * 2 * pairs),
          k_vectors_(bundle_ < params.block_bundles
                         ? params.taps * params.source.bundle_vectors.value
                         : 0) {
#pragma unroll
        for (int i = 0; i < pairs; i++) {
            const int k = min(first_ + 2 * i + lane_index() / 8 % 2, max(k_vectors_ - 1, 0));
            in_patch_[i] = KVector(params, params.s, k).in_patch(params) +
                           bundle_ * params.source.bundle_vectors.value * vector_bytes;
        }
    }

    __device__ void add_tile(const Params &params, uint32_t base) {
        const int lane = lane_index();
        const uint32_t windows = base + params.memory.pixels + (lane / 16 * 8 + lane % 8) * 8;
        const uint32_t gradients = base + params.memory.second + lane % 16 * params.output.pitch +
                                   bundle_ * Vectors * vector_bytes;
#pragma unroll 2
        for (int pixel = 0; k_vectors_ > 0 && pixel < params.tile_pixels; pixel += mma_depth) {
            const uint32_t window = base + shared_at<int2>(windows + pixel * 8).x;
            uint32_t a[pairs][4];
            uint32_t b[Vectors][2];
#pragma unroll
            for (int i = 0; i < Vectors; i++) {
                load_two_matrices<true>(b[i],
                                        gradients + pixel * params.output.pitch + i * vector_bytes);
            }
#pragma unroll
            for (int i = 0; i < pairs; i++) {
                ldmatrix_x4<true>(a[i], window + in_patch_[i]);
            }
#pragma unroll
            for (int i = 0; i < pairs * Vectors; i++) {
                mma<T>(at_[i / Vectors][i % Vectors], a[i / Vectors], b[i % Vectors][0],
                       b[i % Vectors][1]);
            }
        }
    }

    // Only the accumulators whose channel and filter are of one group are weights.
    __device__ void store_partial(const Params &params, int block, float *split) const {
        const int depth = params.source.group_channels;
        const int first_filter =
            (block * params.block_bundles + bundle_) * Vectors * WG_VECTOR_CHANNELS;
#pragma unroll
        for (int i = 0; i < 2 * pairs; i++) {
            const auto [tap, vector] = wg_divide(first_ + i, params.source.bundle_vectors);
#pragma unroll
            for (int j = 0; j < 2 * Vectors; j++) {
                const int filter = j / 2 * WG_VECTOR_CHANNELS + lane_index() % 4 * 2 + j % 2;
                const int channel = vector * WG_VECTOR_CHANNELS + lane_index() / 4 -
                                    wg_divide(filter, params.group_filters).quotient * depth;
                if (first_ + i < k_vectors_ && first_filter < params.output.channels &&
                    channel >= 0 && channel < depth) {
                    split[((first_filter + filter) * params.taps + tap) * depth + channel] =
                        at_[i / 2][j / 2][i % 2 * 2 + j % 2];
                }
            }
        }
    }

  private:
    int bundle_, first_, k_vectors_; // a warp with no bundle has no k-vectors
    int in_patch_[pairs];
    float at_[pairs][Vectors][4] = {};
};

template <typename T, int Vectors>
__global__ void __launch_bounds__(WG_GROUPED_THREADS, WG_GROUPED_WGRAD_BLOCKS(Vectors))
    mma_grouped_wgrad(const __grid_constant__ Params params, const T *x, const T *y,
                      float *splits) {
    const uint32_t base = dynamic_shared_memory();
    const auto [split, block] = wg_divide(static_cast<int>(blockIdx.x), params.channel_tiles);
    Accumulators<T, Vectors> acc(params,
                                 static_cast<int>(blockIdx.y) * WG_GROUPED_WARPS + warp_index());
    pdl_wait();
#pragma unroll 1
    for (int index = split; index < params.tiles; index += params.splits) {
        const Tile tile(params, block, index);
        __syncthreads();
        tile.fetch_patch(base, x);
        fetch_gradients(params, tile, y, base + params.memory.second);
        cp_async_commit();
        tile.list_pixels(base + params.memory.pixels);
        cp_async_wait<0>();
        __syncthreads();
        acc.add_tile(params, base);
    }
    acc.store_partial(params, block,
                      splits + int64_t{split} * params.output.channels * params.taps *
                                   params.source.group_channels);
}

} // namespace
} // namespace wg::grouped

bool wg_launch_grouped_wgrad(const wg_conv *conv, const wg_grouped_params *params,
                             const wg_buffers *buffers, wg_reason *why) {
    using namespace wg::grouped;
    const wg::Launch shape = shape_for(
        *params, dim3(params->splits * params->channel_tiles.value, wg_grouped_grid_rows(params)));
    return with_type_and_vectors(*conv, *params, [&](auto number, auto vectors) {
        using T = decltype(number);
        return wg::launch(mma_grouped_wgrad<T, decltype(vectors)::value>, shape, buffers, why,
                          *params, static_cast<const T *>(buffers->operands[WG_CONV_X]),
                          static_cast<const T *>(buffers->operands[WG_CONV_Y]),
                          static_cast<float *>(buffers->workspace));
    });
}
