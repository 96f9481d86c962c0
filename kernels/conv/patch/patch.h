/* Planning for the `patch` variant, which serves layers with few input channels. */
#ifndef WG_PATCH_H
#define WG_PATCH_H

#include "kernels/common/ranking.h"
#include "kernels/conv/patch/params.h"

/* Sees a pass as windows that slide over a source, or refuses it. */
bool wg_patch_describe(const wg_conv *conv, wg_patch_problem *problem, wg_reason *why);

/* Fills in all parameters but the pointers. False if the tiling's blocks do not fit on an SM. */
bool wg_patch_lay_out(const wg_patch_problem *problem, const wg_patch_tiling *tiling,
                      const wg_device *device, wg_patch_params *params);

/* Lengthens the patch's pitch where that avoids bank conflicts and there is room. */
void wg_patch_avoid_conflicts(const wg_device *device, wg_patch_params *params);

/* The ids of the autotuner's candidates, or why no tiling fits the layer. */
bool wg_patch_rank_tilings(const wg_patch_problem *problem, const wg_device *device,
                           wg_ranking *ranking, wg_reason *why);

static inline wg_patch_tiling wg_patch_tiling_of(int64_t id) {
    wg_patch_tiling tiling;
    wg_decode_config(id, &tiling, sizeof tiling);
    return tiling;
}

size_t wg_patch_workspace_bytes(const wg_patch_params *params);

#endif
