// For the lists of compiled kernels in planner.h.
#pragma once

#include "kernels/arch/numbers.cuh"
#include "kernels/attention/planner.h"

namespace wg {

// Named template arguments.
enum class HeadDim {};
enum class TileQueries {};
enum class TileKeys {};

// `Kernel` has the members read here.
template <typename T, typename Kernel, typename Args,
          bool (*Launcher)(const Args &, const wg_buffers *, wg_reason *)>
constexpr wg_attention_kernel describe_kernel() noexcept {
    wg_attention_kernel kernel = {};
    kernel.type = std::is_same_v<T, fp16> ? WG_FP16 : std::is_same_v<T, bf16> ? WG_BF16 : WG_FP32;
    kernel.head_dim = Kernel::dim;
    kernel.queries = Kernel::queries;
    kernel.keys = Kernel::keys;
    kernel.blocks_per_sm = Kernel::blocks_per_sm;
    kernel.shared_bytes = Kernel::shared_bytes;
    kernel.launch = [](const void *args, const wg_buffers *buffers, wg_reason *why) {
        return Launcher(*static_cast<const Args *>(args), buffers, why);
    };
    return kernel;
}

} // namespace wg
