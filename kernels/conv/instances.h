/* Tables of compiled instances, which both the C planners and the CUDA launchers read, and the ids
 * and plans of their configurations. */
#ifndef WG_CONV_INSTANCES_H
#define WG_CONV_INSTANCES_H

#include "warpgauge.h"

#ifdef __cplusplus

#include <type_traits>

#define WG_INSTANCES constexpr

namespace wg {

// Calls `use` with `index`, which is below `Count`, as a compile-time constant.
template <int Count, typename Use> auto with_instance(int index, const Use &use) {
    if constexpr (Count > 1) {
        if (index < Count - 1) {
            return with_instance<Count - 1>(index, use);
        }
    }
    return use(std::integral_constant<int, Count - 1>{});
}

} // namespace wg

#else

#define WG_INSTANCES static const

/* A configuration is a struct of up to 8 small, non-negative ints, which share the 56 bits of its
 * id equally. */
int64_t wg_encode_config(const void *config, size_t bytes);
void wg_decode_config(int64_t id, void *config, size_t bytes);

/* Gives the plan a copy of a kernel's parameters, as its `state`. */
bool wg_keep_params(wg_plan *plan, const void *params, size_t bytes, wg_reason *why);

#endif

#endif
