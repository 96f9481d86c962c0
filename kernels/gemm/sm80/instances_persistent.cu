// The persistent kernel's tiles, for fp16 and bf16.
#include "kernels/gemm/sm80/instances.h"
#include "kernels/gemm/sm80/persistent_kernel.cuh"

namespace wg::ampere {
namespace {

struct Large {
    static constexpr Config config = {.rows = 128,
                                      .columns = 256,
                                      .warp_rows = 64,
                                      .warp_columns = 64,
                                      .step_bytes = 64,
                                      .stages = 4,
                                      .loads = Loads::vectors,
                                      .blocks_per_sm = 1,
                                      .copy_group = 6};
    static constexpr int deferred_parts = 1;
    static constexpr bool has_stream_k = true;
};
struct Small {
    static constexpr Config config = {.rows = 96,
                                      .columns = 128,
                                      .warp_rows = 48,
                                      .warp_columns = 64,
                                      .step_bytes = 128,
                                      .stages = 3,
                                      .loads = Loads::vectors,
                                      .blocks_per_sm = 2,
                                      .copy_group = 7};
    static constexpr int deferred_parts = 1;
    static constexpr bool has_stream_k = false;
};
struct Short {
    static constexpr Config config = {.rows = 64,
                                      .columns = 128,
                                      .warp_rows = 64,
                                      .warp_columns = 32,
                                      .step_bytes = 128,
                                      .stages = 4,
                                      .loads = Loads::vectors,
                                      .blocks_per_sm = 2,
                                      .copy_group = 4};
    static constexpr int deferred_parts = 0;
    static constexpr bool has_stream_k = false;
};

template <typename Tile> constexpr wg_mma_kernel instance() noexcept {
    using S = Shape<Tile>;
    static_assert(S::stages * S::stage_bytes <= 99 << 10);
    return {.rows = S::rows,
            .columns = S::columns,
            .warps = S::threads / warp_size,
            .k_slices = 1,
            .step_bytes = S::config.step_bytes,
            .stages = S::config.stages,
            .blocks_per_sm = S::blocks_per_sm,
            .shared_bytes = S::stages * S::stage_bytes,
            .turing_shared_bytes = 0,
            .has_im2col = false,
            .takes_m_major = false,
            .is_narrow = false,
            .is_direct = false,
            .is_persistent = true,
            .has_stream_k = Tile::has_stream_k,
            .weights = WG_WEIGHTS_SAME,
            .launch = launch_persistent<Tile>};
}

} // namespace
} // namespace wg::ampere

using namespace wg::ampere;

const wg_mma_kernel wg_mma_persistent[] = {
    instance<Large>(),
    instance<Small>(),
    instance<Short>(),
    {},
};
