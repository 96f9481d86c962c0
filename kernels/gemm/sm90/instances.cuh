// An entry in a list of sm90/instances.h.
#pragma once

#include "kernels/gemm/sm90/instances.h"
#include "kernels/gemm/sm90/kernel.cuh"

namespace wg::hopper {

template <int Atoms, int Width, typename Kind = AnyFloat>
constexpr wg_hopper_kernel instance() noexcept {
    return {Atoms, Width, launch_pipeline<Kind, Atoms, Width>, nullptr, weights_of<Kind>};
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
