// An entry in a list of sm90/instances.h.
#pragma once

#include "kernels/gemm/sm90/instances.h"
#include "kernels/gemm/sm90/kernel.cuh"

namespace wg::hopper {

template <int Slabs, int Width, typename Kind = AnyFloat>
constexpr wg_hopper_kernel instance() noexcept {
    return {Slabs, Width, launch_pipeline<Kind, Slabs, Width>};
}

} // namespace wg::hopper
