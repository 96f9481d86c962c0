// An entry in a list of sm80/instances.h.
#pragma once

#include "kernels/gemm/sm80/instances.h"
#include "kernels/gemm/sm80/kernel.cuh"

namespace wg::ampere {

// `Tile` has a `config`.
template <typename Kind, typename Tile> constexpr wg_mma_kernel instance() noexcept {
    using S = Shape<Tile>;
    return {.rows = S::rows,
            .columns = S::columns,
            .warps = S::threads / warp_size,
            .k_slices = S::k_slices,
            .step_bytes = S::config.step_bytes,
            .stages = S::config.stages,
            .blocks_per_sm = S::blocks_per_sm,
            .shared_bytes = shared_bytes<Kind, S>(false),
            .turing_shared_bytes = runs_on_turing<Kind, S> ? shared_bytes<Kind, S>(true) : 0,
            .has_im2col = S::has_im2col,
            .takes_m_major = S::takes_m_major,
            .is_narrow = S::is_narrow,
            .is_direct = S::is_direct,
            .is_persistent = false,
            .has_stream_k = false,
            .weights = weights_of<Kind>,
            .launch = launch_for_type<Kind, S>};
}

} // namespace wg::ampere
