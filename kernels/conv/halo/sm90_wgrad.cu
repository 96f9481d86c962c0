// wgrad through wgmma, from halo tiles.
//
// Idea     TMA loads a tile of dY and the patch of X under it once, for all taps. A is read from
// the
//          patch into registers, so each warp can take its own tap and channels. wgmma cannot
//          transpose tf32, so there the block first transposes dY in shared memory. All groups are
//          blocks of one launch.
// Tile     12 x m_tiles slots by `width` filters, over up to 224 pixels a stage.
// Warps    Three warpgroups, whose MMAs cover each other's loads of A. Thread 0 also issues TMA.
// Memory   As wgrad.h lays it out, with two to eight stages.
// Refuses  Nothing itself.
#include "kernels/arch/tma_5d.cuh"
#include "kernels/arch/wgmma.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/pipeline_state.cuh"
#include "kernels/conv/halo/wgrad.h"

namespace wg::halo {
namespace {

using WgradParams = wg_halo_wgrad_params;

constexpr int threads = WG_HALO_WGRAD_WARPS * warp_size;
constexpr int row_bytes = swizzled_row_bytes;
constexpr int vector_bytes = 16;
constexpr int step_pixels = WG_HALO_STEP_PIXELS;
static_assert(WG_HALO_TABLE_OFFSET + (WG_HALO_MAX_PIXELS + step_pixels) * sizeof(int) <=
              WG_HALO_BARRIER_BYTES);

__device__ __forceinline__ uint32_t swizzle_128b(uint32_t address) {
    return address ^ (address >> 3 & (row_bytes - vector_bytes));
}

// d += a b in tf32, with A in registers and B K-major.
#define WG_DEFINE_TF32(N, A0, A1, A2, A3, B, ADD)                                                  \
    __device__ __forceinline__ void wgmma_tf32(float(&d)[(N) / 2], const uint32_t(&a)[4],          \
                                               MatrixDescriptor b) {                               \
        asm volatile(WG_WGMMA(N, "k8.f32.tf32.tf32", ADD,                                          \
                              "{%" #A0 ", %" #A1 ", %" #A2 ", %" #A3 "}, %" #B ", add, 1, 1")      \
                     : WG_BIND_##N("+f")                                                           \
                     : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b.bits()), "r"(1));         \
    }
WG_DEFINE_TF32(32, 16, 17, 18, 19, 20, 21)
WG_DEFINE_TF32(64, 32, 33, 34, 35, 36, 37)
WG_DEFINE_TF32(128, 64, 65, 66, 67, 68, 69)
#undef WG_DEFINE_TF32

template <typename T, int MTiles, int Width> class WgradBlock {
  public:
    __device__ WgradBlock(const WgradParams &params, const wg_halo_maps &maps)
        : params_(params), conv_(params.conv), maps_(maps) {
        const wg_division n = wg_divide(static_cast<int>(blockIdx.x), params.n_tiles);
        const wg_division slots = wg_divide(n.quotient, params.slot_tiles);
        const wg_division channels = wg_divide(slots.quotient, params.channel_tiles);
        const wg_division group = wg_divide(channels.quotient, params.groups);
        first_filter_ = n.remainder * Width;
        first_slot_ = slots.remainder * MTiles * WG_HALO_WGRAD_WARPS + warp_index();
        first_channel_ = channels.remainder * params.x_boxes * box_channels;
        group_ = group.remainder;
        split_ = group.quotient;
    }

    __device__ __forceinline__ void run(float *partials) {
        set_up();
        pdl_wait();
        int next = split_;
#pragma unroll 1
        for (int stage = 0; stage < params_.stages - 1; stage++, next += params_.splits) {
            load(next, stage);
        }
        uint32_t offsets[MTiles];
#pragma unroll
        for (int m = 0; m < MTiles; m++) {
            offsets[m] = offset_of(slot(m));
        }
        float acc[MTiles][Width / 2] = {};
        PipelineState ring;
        int buffer = 0;
#pragma unroll 1
        for (int tile = split_; tile < params_.tiles;
             tile += params_.splits, next += params_.splits) {
            full(ring.stage).wait(ring.parity);
            uint32_t dy = stage_at(ring.stage);
            if constexpr (is_tf32) {
                dy = transpose(dy, buffer);
                buffer ^= 1;
            }
            __syncthreads(); // so the previous stage is free too
            load(next, (ring.stage == 0 ? params_.stages : ring.stage) - 1);
            multiply(acc, stage_at(ring.stage) + params_.patch_offset, offsets, dy);
            ring.advance(params_.stages);
        }
#pragma unroll
        for (int m = 0; m < MTiles; m++) {
            store(acc[m], slot(m), partials + split_ * params_.weights);
        }
    }

  private:
    static constexpr bool is_tf32 = std::is_same_v<T, tf32>;
    static constexpr int box_channels = row_bytes / sizeof(T);
    static constexpr int dy_boxes = ceil_div(Width, box_channels);

    // MMAs along k between two waits. The largest tile has registers for only one.
    static constexpr int mmas = is_tf32 && MTiles * Width < 256 ? 2 : 1;

    struct Slot {
        int tap, channel; // the second from the block's first
    };

    __device__ static Mbarrier full(int stage) {
        return Mbarrier{dynamic_shared_memory()}[stage];
    }
    // For each pixel of a tile, where its window begins in a box of the patch.
    __device__ static uint32_t table() {
        return dynamic_shared_memory() + WG_HALO_TABLE_OFFSET;
    }
    __device__ uint32_t stage_at(int stage) const {
        return dynamic_shared_memory() + WG_HALO_BARRIER_BYTES + stage * params_.stage_bytes;
    }
    __device__ Slot slot(int m) const {
        const auto [tap, index] =
            wg_divide(first_slot_ + m * WG_HALO_WGRAD_WARPS, params_.tap_slots);
        return {tap, index * WG_HALO_SLOT_CHANNELS};
    }

    // Pixels past the tile's last, up to a whole step, repeat its window and have zeros in dY.
    __device__ __forceinline__ void set_up() const {
        const int thread = static_cast<int>(threadIdx.x);
        if (thread < params_.stages) {
            full(thread).init(1);
        }
        if (thread < WG_HALO_MAX_PIXELS + step_pixels) {
            const auto [line, x] = wg_divide(min(thread, params_.pixels - 1), params_.tile_columns);
            const auto [image, y] = wg_divide(line, params_.tile_rows);
            shared_at<int>(table() + thread * sizeof(int)) =
                ((image * params_.patch_rows + y * conv_.stride_h) * params_.patch_columns +
                 x * conv_.stride_w) *
                row_bytes;
        }
        const int at = params_.pixels * row_bytes + thread * vector_bytes;
#pragma unroll 1
        for (int i = 0; i < params_.stages * dy_boxes && at < params_.dy_box_bytes; i++) {
            shared_at<uint4>(stage_at(i / dy_boxes) + i % dy_boxes * params_.dy_box_bytes +
                             at) = {};
        }
        fence_proxy_async();
        mbarrier_init_sync(false);
    }

    __device__ __forceinline__ void load(int tile, int stage) const {
        if (threadIdx.x == 0 && tile < params_.tiles) {
            const wg_division w = wg_divide(tile, params_.tiles_w);
            const wg_division h = wg_divide(w.quotient, params_.tiles_h);
            const int x = w.remainder * params_.tile_columns.value;
            const int y = h.remainder * params_.tile_rows.value;
            const int image = h.quotient * params_.tile_images;
            full(stage).arrive_expect_tx(params_.loaded_bytes);
#pragma unroll
            for (int i = 0; i < dy_boxes; i++) {
                tma_load_5d(stage_at(stage) + i * params_.dy_box_bytes, maps_.operand_b,
                            {first_filter_ + i * box_channels, x, y, image, group_}, full(stage));
            }
#pragma unroll 1
            for (int i = 0; i < params_.x_boxes; i++) {
                tma_load_5d(stage_at(stage) + params_.patch_offset + i * params_.x_box_bytes,
                            maps_.patches,
                            {first_channel_ + i * box_channels, x * conv_.stride_w - conv_.pad_w,
                             y * conv_.stride_h - conv_.pad_h, image, group_},
                            full(stage));
            }
        }
        __syncwarp();
    }

    // Of the lane's part of a slot, from a window's start. A slot past the last tap repeats it.
    __device__ uint32_t offset_of(Slot at) const {
        const auto [r, s] = wg_divide(min(at.tap, conv_.r * conv_.s - 1), params_.s);
        const int channel =
            at.channel + (is_tf32 ? lane_index() / 4 * 2 : lane_index() / 8 % 2 * 8);
        return channel / box_channels * params_.x_box_bytes +
               channel % box_channels * int{sizeof(T)} +
               (r * conv_.dil_h * params_.patch_columns + s * conv_.dil_w) * row_bytes;
    }

    // Makes dY K-major, in boxes of 32 pixels. Each eight pixels are put in the order 0 2 4 6 1 3 5
    // 7, in which A is read without bank conflicts. A thread takes 4 x 4 elements, on a diagonal
    // that avoids them here too.
    __device__ __forceinline__ uint32_t transpose(uint32_t dy, int buffer) const {
        constexpr int box_threads = 64;
        const int boxes = ceil_div(params_.pixels, box_channels);
        const uint32_t to = stage_at(params_.stages) + buffer * boxes * Width * row_bytes;
        const int pixel_vector = static_cast<int>(threadIdx.x % 8);
        const int filter_vector = (pixel_vector & 6) ^ static_cast<int>(threadIdx.x / 8 % 8);
#pragma unroll 1
        for (int i = static_cast<int>(threadIdx.x / box_threads); i < boxes * dy_boxes;
             i += threads / box_threads) {
            const int pixel = i / dy_boxes * box_channels + pixel_vector / 2 * 8 + pixel_vector % 2;
            if (pixel * row_bytes >= params_.dy_box_bytes) {
                continue;
            }
            const uint32_t from = dy + i % dy_boxes * params_.dy_box_bytes + pixel * row_bytes +
                                  filter_vector * vector_bytes;
            uint4 rows[4];
#pragma unroll
            for (int j = 0; j < 4; j++) {
                rows[j] = shared_at<uint4>(swizzle_128b(from + 2 * j * row_bytes));
            }
            const uint32_t first = to + (i * box_channels + 4 * filter_vector) * row_bytes +
                                   pixel_vector * vector_bytes;
            shared_at<uint4>(swizzle_128b(first)) = {rows[0].x, rows[1].x, rows[2].x, rows[3].x};
            shared_at<uint4>(swizzle_128b(first + row_bytes)) = {rows[0].y, rows[1].y, rows[2].y,
                                                                 rows[3].y};
            shared_at<uint4>(swizzle_128b(first + 2 * row_bytes)) = {rows[0].z, rows[1].z,
                                                                     rows[2].z, rows[3].z};
            shared_at<uint4>(swizzle_128b(first + 3 * row_bytes)) = {rows[0].w, rows[1].w,
                                                                     rows[2].w, rows[3].w};
        }
        fence_proxy_async();
        return to;
    }

    // The lane's windows in one step: a row for ldmatrix, or in tf32 two pixels for each MMA.
    struct Windows {
        uint2 at[mmas];

        __device__ explicit Windows(int pixel) {
            const int lane = lane_index();
            if constexpr (is_tf32) {
#pragma unroll
                for (int i = 0; i < mmas; i++) {
                    at[i] =
                        shared_at<uint2>(table() + (pixel + 8 * i + lane % 4 * 2) * sizeof(int));
                }
            } else {
                at[0].x =
                    shared_at<uint32_t>(table() + (pixel + lane / 16 * 8 + lane % 8) * sizeof(int));
            }
        }
    };

    __device__ __forceinline__ static void read(uint32_t (&a)[4], uint32_t slot, uint2 windows) {
        if constexpr (is_tf32) { // rows g and g + 8 are neighbouring channels
            const uint2 even = shared_at<uint2>(swizzle_128b(slot + windows.x));
            const uint2 odd = shared_at<uint2>(swizzle_128b(slot + windows.y));
            a[0] = even.x;
            a[1] = even.y;
            a[2] = odd.x;
            a[3] = odd.y;
        } else {
            ldmatrix_x4<true>(a, swizzle_128b(slot + windows.x));
        }
    }

    __device__ __forceinline__ void multiply(float (&acc)[MTiles][Width / 2], uint32_t patch,
                                             const uint32_t (&offsets)[MTiles], uint32_t dy) const {

        Windows windows(0);
        int pixel = 0;
#pragma unroll 1
        do {
            uint32_t a[mmas * MTiles][4];
#pragma unroll
            for (int i = 0; i < mmas * MTiles; i++) {
                read(a[i], patch + offsets[i % MTiles], windows.at[i / MTiles]);
            }
            fence_operands(a);
            fence_operands(acc);
            wgmma_fence();
#pragma unroll
            for (int i = 0; i < mmas * MTiles; i++) {
                if constexpr (is_tf32) {
                    const uint32_t b = dy + pixel / box_channels * Width * row_bytes +
                                       pixel % box_channels * sizeof(T);
                    wgmma_tf32(acc[i % MTiles], a[i],
                               MatrixDescriptor::of(b) + i / MTiles * wgmma_k_bytes);
                } else {
                    Wgmma<Width>::template from_registers<T>(
                        acc[i], a[i],
                        MatrixDescriptor::of(dy + pixel * row_bytes, params_.dy_box_bytes), true);
                }
            }
            wgmma_commit();
            pixel += mmas * wgmma_k_bytes / int{sizeof(T)};
            windows = Windows(pixel);
            wgmma_wait<0>();
            fence_operands(acc);
        } while (pixel < params_.pixels);
    }

    __device__ __forceinline__ void store(const float (&acc)[Width / 2], Slot at,
                                          float *partial) const {
        const int lane = lane_index();
        const int taps = conv_.r * conv_.s;
        const int channels = params_.group_channels;
        const int channel = first_channel_ + at.channel + lane / 4 * (is_tf32 ? 2 : 1);
        const int filter = first_filter_ + lane % 4 * 2;
        const int filters_left =
            at.tap < taps && channel < channels ? params_.group_filters - filter : 0;
        float *const first =
            partial + ((group_ * params_.group_filters + filter) * taps + at.tap) * channels +
            channel;
#pragma unroll
        for (int i = 0; i < Width / 4; i++) {
            const int column = i / 2 * 8 + i % 2;
            const float upper = acc[i / 2 * 4 + i % 2];
            const float lower = acc[i / 2 * 4 + i % 2 + 2];
            const int offset = column * taps * channels;
            float *const to = first + offset;
            if (column >= filters_left) {
                continue;
            }
            if constexpr (is_tf32) {
                *reinterpret_cast<float2 *>(to) = {upper, lower};
            } else {
                to[0] = upper;
                if (channel + 8 < channels) {
                    to[8] = lower;
                }
            }
        }
    }

    const WgradParams &params_;
    const wg_conv &conv_;
    const wg_halo_maps &maps_;
    int first_filter_, first_slot_, first_channel_, group_, split_;
};

template <typename T, int MTiles, int Width>
__global__ void __launch_bounds__(threads, 1)
    halo_wgrad(const __grid_constant__ WgradParams params,
               const __grid_constant__ wg_halo_maps maps, float *partials) {
    WgradBlock<T, MTiles, Width>(params, maps).run(partials);
}

} // namespace
} // namespace wg::halo

bool wg_launch_halo_wgrad(const wg_halo_wgrad_params *params, const wg_halo_maps *maps,
                          const wg_buffers *buffers, wg_reason *why) {
    using namespace wg;
    Launch shape = {dim3(wg_halo_wgrad_blocks(params)), dim3(halo::threads),
                    static_cast<size_t>(params->shared_bytes)};
    shape.pdl = true;
    return with_instance<WG_COUNT(WG_HALO_WGRAD_KERNELS)>(params->kernel, [&](auto index) {
        constexpr wg_halo_wgrad_kernel tile = WG_HALO_WGRAD_KERNELS[index];
        const wg_dtype type = params->conv.type;
        const auto kernel = type == WG_FP16   ? halo::halo_wgrad<fp16, tile.m_tiles, tile.width>
                            : type == WG_BF16 ? halo::halo_wgrad<bf16, tile.m_tiles, tile.width>
                                              : halo::halo_wgrad<tf32, tile.m_tiles, tile.width>;
        return launch(kernel, shape, buffers, why, *params, *maps,
                      static_cast<float *>(buffers->workspace));
    });
}
