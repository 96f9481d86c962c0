/* Parameters of the Winograd kernel. A tile is 2 x 2 output pixels, under 4 x 4 input pixels. */
#ifndef WG_CONV_WINOGRAD_PARAMS_H
#define WG_CONV_WINOGRAD_PARAMS_H

#include "kernels/conv/geometry.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A block's tiles, output channels, and input channels in a stage. */
enum { WG_WINOGRAD_M = 32, WG_WINOGRAD_N = 64, WG_WINOGRAD_K = 8 };
enum { WG_WINOGRAD_SHARED_BYTES = sizeof(float) * 16 * WG_WINOGRAD_M * WG_WINOGRAD_N };

/* dgrad is fwd from dY, with the filters reversed and transposed. */
typedef struct {
    bool is_dgrad;
    int source_h, source_w, source_channels;
    int output_h, output_w, output_channels;
    int pad_h, pad_w;
    int tiles;
    wg_divisor tiles_h, tiles_w;
    wg_divisor blocks_m, blocks_n;
    int splits, split_channels; /* split-K; more than one leaves partial sums in the workspace */
    int64_t outputs;
} wg_winograd_params;

bool wg_launch_winograd(const wg_conv *conv, const wg_winograd_params *params,
                        const wg_buffers *buffers, wg_reason *why);

#ifdef __cplusplus
}
#endif

#endif
