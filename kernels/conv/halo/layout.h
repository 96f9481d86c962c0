/* How the halo kernel is laid over a layer: pure arithmetic, with no call to CUDA. */
#ifndef WG_CONV_HALO_LAYOUT_H
#define WG_CONV_HALO_LAYOUT_H

#include "kernels/common/ranking.h"
#include "kernels/conv/halo/params.h"

/* A configuration. */
typedef struct {
    int kernel;
    int images, rows, columns; /* of a tile */
    int keeps_weights, splits_phases;
} wg_halo_tiling;

/* Fills in what does not depend on the configuration, or refuses the layer. */
bool wg_halo_describe(const wg_conv *conv, wg_halo_params *params, wg_reason *why);

/* Fills in the rest. False if the tiling does not fit the kernel or the card. */
bool wg_halo_lay_out(const wg_halo_tiling *tiling, const wg_device *device, wg_halo_params *params);

/* The best tile for each kernel and mode, cheapest first. */
wg_ranking wg_halo_rank(const wg_halo_params *described, const wg_device *device);

#endif
