// fwd and dgrad through wgmma, from halo tiles.
//
// Idea     TMA loads the patch under a tile once, where im2col would load it once a tap. A tap is
//          then only an offset in wgmma's descriptor for A: the swizzle depends on the address
//          alone, so any pixel can be row 0. GEMM K advances by 32 bytes and not by whole stages,
//          and all groups and stride phases are tiles of one persistent launch.
// Tile     One of WG_HALO_KERNELS, for each consumer.
// Warps    0 loads patches and 1 weights, with 40 registers. 4 to 11 are two consumers with 232,
//          which ping-pong: one's epilogue overlaps the other's main loop.
// Memory   As params.h lays it out, with a pipeline each for the patches and the weights.
// Refuses  Nothing itself.
#include "kernels/arch/tma_5d.cuh"
#include "kernels/arch/wgmma.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/pipeline_state.cuh"
#include "kernels/conv/halo/epilogue.cuh"

namespace wg {
WG_DEFINE_WGMMA(16, 8, 9, 10, 11, 12, 13) // no other kernel is so narrow
} // namespace wg

namespace wg::halo {
namespace {

constexpr int consumers = 2;
constexpr int threads = (1 + consumers) * warpgroup_size;
constexpr int warpgroup_warps = warpgroup_size / warp_size;

// The mbarriers: first the full ones, which a producer arrives at, then those of the consumers.
constexpr int all_stages = WG_HALO_MAX_PATCH_STAGES + WG_HALO_MAX_WEIGHT_STAGES;
constexpr int barriers = 2 * all_stages + consumers;
static_assert(barriers * sizeof(uint64_t) <= WG_HALO_BARRIER_BYTES);

__device__ __forceinline__ Mbarrier barrier(int index) {
    return Mbarrier{dynamic_shared_memory()}[index];
}

// Whether a consumer may start its main loop.
__device__ __forceinline__ Mbarrier order_barrier(int consumer) {
    return barrier(2 * all_stages + consumer);
}

template <bool OfWeights> struct Pipeline {
    const Params &params;
    PipelineState state = {};

    __device__ Mbarrier full() const {
        return barrier((OfWeights ? WG_HALO_MAX_PATCH_STAGES : 0) + state.stage);
    }
    __device__ Mbarrier empty() const {
        return full()[all_stages];
    }
    __device__ uint32_t stage() const {
        return dynamic_shared_memory() +
               (OfWeights ? params.weight_offset + state.stage * params.weight_bytes
                          : WG_HALO_PATCH_OFFSET + state.stage * params.patch_stride);
    }
    __device__ wg_divisor stages() const {
        return OfWeights ? params.weight_stages : params.patch_stages;
    }
    __device__ void acquire() const {
        empty().wait(state.parity ^ 1);
        full().arrive_expect_tx(OfWeights ? params.weight_bytes : params.patch_bytes);
    }
    __device__ void wait() const {
        full().wait(OfWeights && params.keeps_weights ? 0 : state.parity);
    }
    __device__ void advance() {
        state.advance(stages().value);
    }
};

// ---- Producers ----

__device__ __forceinline__ int group_to_load(const Params &params, const Tile &tile,
                                             const SubFilter &filter) {
    return filter.is_empty ? params.groups.value : tile.group;
}

__device__ __forceinline__ void load_patches(const Params &params, const wg_tensor_map &map) {
    Pipeline<false> patches = {params};
    for_each_tile(params, [&](const Tile &tile) {
        for_each_patch(params, tile, [&](const SubFilter &filter, int chunk) {
            patches.acquire();
            tma_load_5d(patches.stage(), map,
                        {chunk * params.chunk_channels,
                         tile.column * params.dim_w.stride + filter.w.offset,
                         tile.row * params.dim_h.stride + filter.h.offset, tile.image,
                         group_to_load(params, tile, filter)},
                        patches.full());
            patches.advance();
        });
    });
}

template <int Width>
__device__ __forceinline__ void load_weights(const Params &params, const wg_tensor_map &map) {
    Pipeline<true> weights = {params};
    const auto load_tile = [&](const Tile &tile) {
        for_each_patch(params, tile, [&](const SubFilter &filter, int chunk) {
            const int k = chunk * params.chunk_channels;
            const int n = tile.n_tile * Width;
            const int group = group_to_load(params, tile, filter);
            for_each_tap(filter, [&](int r, int s) {
                const int tap = (filter.h.first_tap + r * params.dim_h.tap_step) * params.s +
                                filter.w.first_tap + s * params.dim_w.tap_step;
                weights.acquire();
                if (params.b_k_major) {
                    tma_load_5d(weights.stage(), map, {k, n, tap, group, 0}, weights.full());
                } else {
#pragma unroll
                    for (int i = 0; i < Width; i += WG_HALO_BOX_COLUMNS) {
                        tma_load_5d(weights.stage() + i * params.row_bytes, map,
                                    {n + i, k, tap, group, 0}, weights.full());
                    }
                }
                weights.advance();
            });
        });
    };
    const int end = params.keeps_weights ? params.blocks : params.items;
#pragma unroll 1
    for (int item = static_cast<int>(blockIdx.x); item < end; item += params.blocks) {
        for_each_tile_of(params, item, load_tile);
    }
}

// ---- Consumers ----

template <typename Acc, int MTiles, int Width> class MainLoop {
  public:
    using Accumulators = Acc[MTiles][Width / 2];

    __device__ MainLoop(const Params &params, int consumer)
        : params_(params), consumer_(consumer), patches_{params}, weights_{params} {}

    // Passes over the stages of the other consumer's tile.
    __device__ __forceinline__ void skip(const Tile &tile) {
#pragma unroll 1
        for (int index = tile.first_sub_filter; index < tile.end_sub_filter; index++) {
            const SubFilter filter(params_, index);
            patches_.state.skip(filter.chunks, patches_.stages());
            weights_.state.skip(filter.chunks * filter.h.taps * filter.w.taps, weights_.stages());
        }
    }

    // `parity` is that of the tiles that this consumer has had.
    __device__ __forceinline__ void run(Accumulators &acc, const Tile &tile, int parity) {
        order_barrier(consumer_).wait(parity ^ consumer_ ^ 1);
        if constexpr (std::is_integral_v<Acc>) {
            run_as<int8_t, true>(acc, tile);
        } else if (params_.type == WG_TF32) {
            run_as<tf32, true>(acc, tile);
        } else if (params_.type == WG_FP16) {
            params_.b_k_major ? run_as<fp16, true>(acc, tile) : run_as<fp16, false>(acc, tile);
        } else {
            params_.b_k_major ? run_as<bf16, true>(acc, tile) : run_as<bf16, false>(acc, tile);
        }
    }

  private:
    __device__ static void release(Mbarrier empty) {
        if (empty.address != 0 && lane_index() == 0) {
            empty.arrive();
        }
    }

    // A tap's stages are released once the next tap's MMAs are in flight.
    template <typename T, bool BKMajor>
    __device__ __forceinline__ void run_as(Accumulators &acc, const Tile &tile) {
        const Params &params = params_;
        const bool narrow = params.row_bytes < swizzled_row_bytes;
        const MatrixDescriptor first_b =
            MatrixDescriptor::of(dynamic_shared_memory() + params.weight_offset,
                                 WG_HALO_BOX_COLUMNS * params.row_bytes)
                .with_64b_swizzle(BKMajor && narrow);
        Mbarrier used_patch = {};
        Mbarrier used_weights = {};
        fence_operands(acc);
        for_each_patch(params, tile, [&](const SubFilter &filter, int chunk) {
            const int mmas = chunk + 1 == params.chunks ? params.last_chunk_mmas
                                                        : params.row_bytes / wgmma_k_bytes;
            MatrixDescriptor a = MatrixDescriptor::of(patches_.stage()).with_64b_swizzle(narrow);
            a.high += (params.core_stride - WG_HALO_CORE_ROWS * params.row_bytes) >> 4;
            patches_.wait();
            for_each_tap(filter, [&](int r, int s) {
                const MatrixDescriptor tap =
                    a + (r * params.tap_stride_h + s * params.tap_stride_w);
                const MatrixDescriptor b = first_b + weights_.state.stage * params.weight_bytes;
                weights_.wait();
                multiply<T, BKMajor>(acc, tap, b, mmas, used_weights.address != 0);
                mmas > 1 ? wgmma_wait<2>() : wgmma_wait<1>();
                release(used_weights);
                release(used_patch);
                used_weights = weights_.empty();
                used_patch = {};
                weights_.advance();
            });
            used_patch = patches_.empty();
            patches_.advance();
        });
        release(order_barrier(1 - consumer_));
        wgmma_wait<0>();
        fence_operands(acc);
        release(used_weights);
        release(used_patch);
    }

    // Commits a group for each 32 bytes of k.
    template <typename T, bool BKMajor>
    __device__ __forceinline__ void multiply(Accumulators &acc, MatrixDescriptor a,
                                             MatrixDescriptor b, int mmas, bool accumulates) const {
        const int m_tile_bytes = WG_HALO_MMA_ROWS / WG_HALO_CORE_ROWS * params_.core_stride;
#pragma unroll 1
        do {
            wgmma_fence();
#pragma unroll
            for (int m = 0; m < MTiles; m++) {
                Wgmma<Width>::template from_shared<T, true, BKMajor>(acc[m], a + m * m_tile_bytes,
                                                                     b, accumulates);
            }
            wgmma_commit();
            a = a + wgmma_k_bytes;
            b = b + (BKMajor ? wgmma_k_bytes : wgmma_k_bytes * WG_HALO_BOX_COLUMNS);
            accumulates = true;
        } while (--mmas > 0);
    }

    const Params &params_;
    int consumer_;
    Pipeline<false> patches_;
    Pipeline<true> weights_;
};

template <typename Acc, int MTiles, int Width>
__device__ __forceinline__ void consume(const Params &params, const Outputs &out, int warp) {
    const int consumer = warp / warpgroup_warps;
    MainLoop<Acc, MTiles, Width> loop(params, consumer);
    Acc acc[MTiles][Width / 2] = {};
    int index = 0;
    for_each_tile(params, [&](const Tile &tile) {
        if (index % consumers == consumer) {
            loop.run(acc, tile, index / consumers % 2);
            Epilogue<Acc, MTiles, Width>(params, out, tile, warp).store(acc);
            __syncwarp(); // or ptxas takes the warp for divergent
        } else {
            loop.skip(tile);
        }
        index++;
    });
}

template <typename Acc, int MTiles, int Width>
__global__ void __launch_bounds__(threads, 1)
    halo_conv(const __grid_constant__ Params params, const __grid_constant__ wg_halo_maps maps,
              const __grid_constant__ Outputs out) {
    const int warp = warp_index();
    const int index = static_cast<int>(threadIdx.x) - warpgroup_size;
    if (wg_in_range(index, barriers)) {
        barrier(index).init(index < all_stages ? 1 : warpgroup_warps);
    }
    if (warp < 2 && elect_one()) {
        prefetch_tensor_map(warp == 0 ? maps.patches : maps.operand_b);
    }
    mbarrier_init_sync(false);
    pdl_wait();
    if (warp >= warpgroup_warps) {
        setmaxnreg_inc<232>();
        consume<Acc, MTiles, Width>(params, out, warp - warpgroup_warps);
        return;
    }
    setmaxnreg_dec<40>();
    if (warp == 0 && elect_one()) {
        load_patches(params, maps.patches);
    } else if (warp == 1 && elect_one()) {
        load_weights<Width>(params, maps.operand_b);
    }
}

} // namespace
} // namespace wg::halo

bool wg_launch_halo(const wg_conv *conv, const wg_halo_params *params, const wg_halo_maps *maps,
                    const wg_buffers *buffers, wg_reason *why) {
    using namespace wg;
    void *const *operands = buffers->operands;
    const halo::Outputs out = {operands[wg_conv_output(conv)], operands[WG_CONV_BIAS],
                               operands[WG_CONV_RESIDUAL], conv->epilogue, conv->residual};
    Launch shape = {dim3(params->blocks), dim3(halo::threads),
                    static_cast<size_t>(params->shared_bytes)};
    shape.pdl = true;
    return with_instance<WG_COUNT(WG_HALO_KERNELS)>(params->kernel, [&](auto index) {
        constexpr wg_halo_kernel kernel = WG_HALO_KERNELS[index];
        using Acc = std::conditional_t<kernel.is_int8, int32_t, float>;
        return launch(halo::halo_conv<Acc, kernel.m_tiles, kernel.width>, shape, buffers, why,
                      *params, *maps, out);
    });
}
