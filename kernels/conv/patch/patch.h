/* Planning for the `patch` variant, which serves layers with few input channels. */
#ifndef WG_PATCH_H
#define WG_PATCH_H

#include "kernels/common/ranking.h"
#include "kernels/conv/patch/params.h"

/* Sees a pass as windows that slide over a source, or refuses it. */
bool wg_patch_describe(const wg_conv *conv, wg_patch_layer *layer, wg_reason *why);

/* Fills all of a job but its arrays. False if the cut's blocks do not fit on an SM. */
bool wg_patch_lay_out(const wg_patch_layer *layer, const wg_patch_cut *cut, const wg_device *device,
                      wg_patch_job *job);

/* Lengthens the patch's pitch where that avoids bank conflicts and there is room. */
void wg_patch_avoid_conflicts(const wg_device *device, wg_patch_job *job);

/* The ids of the cuts that are worth racing, or why the layer fits none. */
bool wg_patch_rank_cuts(const wg_patch_layer *layer, const wg_device *device, wg_ranking *ranking,
                        wg_reason *why);
wg_patch_cut wg_patch_cut_of(int64_t id);

size_t wg_patch_workspace_bytes(const wg_patch_job *job);

#endif
