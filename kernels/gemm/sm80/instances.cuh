// An entry in a list of sm80/instances.h.
#pragma once

#include "kernels/gemm/sm80/instances.h"
#include "kernels/gemm/sm80/kernel.cuh"

namespace wg::ampere {

template <typename Kind, typename S> constexpr wg_mma_kernel instance() noexcept {
    return {S::rows,   S::columns,    S::threads / warp_size,  S::step_bytes,
            S::stages, S::has_im2col, launch_pipeline<Kind, S>};
}

} // namespace wg::ampere
