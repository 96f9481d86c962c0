// An entry in a list of sm90/instances.h.
#pragma once

#include "kernels/gemm/sm90/instances.h"
#include "kernels/gemm/sm90/kernel.cuh"

namespace wg::hopper {

#ifdef WG_FEW_TILES
// The general instance of the tile serves instead, which it cannot for tf32.
template <typename Kind, int Width>
constexpr bool is_left_out =
    Known<Kind>::is_specialized && !std::is_same_v<Kind, PlainTf32> && (Width & (Width - 1)) != 0;
#else
template <typename Kind, int Width> constexpr bool is_left_out = false;
#endif

template <int Atoms, int Width, typename Kind = AnyFloat>
constexpr wg_hopper_kernel instance() noexcept {
    if constexpr (is_left_out<Kind, Width>) {
        return {};
    } else {
        return {Atoms, Width, launch_pipeline<Kind, Atoms, Width>, nullptr, weights_of<Kind>};
    }
}

// Every tile of the general lists for floats, in a kind of specialized.cuh.
template <typename Kind> constexpr wg_hopper_specialized specialized() noexcept {
    return {{instance<1, 32, Kind>(),  instance<1, 48, Kind>(),  instance<1, 64, Kind>(),
             instance<1, 80, Kind>(),  instance<1, 96, Kind>(),  instance<1, 112, Kind>(),
             instance<1, 128, Kind>(), instance<1, 144, Kind>(), instance<1, 160, Kind>(),
             instance<1, 176, Kind>(), instance<1, 192, Kind>(), instance<1, 208, Kind>(),
             instance<1, 224, Kind>(), instance<1, 240, Kind>(), instance<1, 256, Kind>(),
             instance<2, 64, Kind>(),  instance<2, 96, Kind>(),  instance<2, 112, Kind>(),
             instance<2, 128, Kind>(), instance<2, 144, Kind>(), instance<2, 160, Kind>(),
             instance<2, 176, Kind>(), instance<3, 64, Kind>(),  instance<3, 80, Kind>(),
             instance<3, 96, Kind>(),  instance<3, 112, Kind>()}};
}

} // namespace wg::hopper
