// TMA loads through a tiled tensor map of five dimensions.
#pragma once

#include "kernels/arch/tma.cuh"

namespace wg {

// Coordinates come innermost first.
__device__ __forceinline__ void tma_load_5d(uint32_t to, const wg_tensor_map &map,
                                            const int (&at)[5], Mbarrier full) {
    asm volatile("cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3, %4, %5, %6}], [%7];" ::"r"(to),
                 "l"(&map), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4]),
                 "r"(full.address)
                 : "memory");
}

} // namespace wg
