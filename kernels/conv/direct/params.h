/* Parameters of the `direct` kernel. */
#ifndef WG_CONV_DIRECT_PARAMS_H
#define WG_CONV_DIRECT_PARAMS_H

#include "kernels/conv/dimension.h"
#include "kernels/conv/instances.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { WG_DIRECT_THREADS = 128, WG_DIRECT_VECTOR = 4 };

/* What a thread computes. */
typedef struct {
    int pixels, channels;
} wg_direct_shape;

/* The first also takes 16-bit types, and is never vectorized. */
WG_INSTANCES wg_direct_shape WG_DIRECT_SHAPES[] = {{.pixels = 8, .channels = 1},
                                                   {.pixels = 4, .channels = 4},
                                                   {.pixels = 4, .channels = 8},
                                                   {.pixels = 1, .channels = 4},
                                                   {.pixels = 1, .channels = 8}};

/* In elements. */
typedef struct {
    int image, pixel, channel;
} wg_image_steps;

typedef struct {
    wg_conv_dim dim_h, dim_w;
    wg_image_steps source, output;
    struct {
        int group, output, input, row, column;
    } weights;                            /* likewise */
    wg_divisor inputs;                    /* a group's channels in the source */
    int outputs;                          /* and in the output */
    wg_divisor phase_rows, phase_columns; /* of the first phase's outputs */
    int windows;                          /* output pixels of one phase */
    /* Blocks run through these in turn, and then through the windows. */
    wg_divisor chunks, phases_w, phases_h, groups;
    int blocks, shared_bytes;
    int shape; /* an index into WG_DIRECT_SHAPES */
    bool vectorized;
} wg_direct_params;

bool wg_launch_direct(const wg_conv *conv, const wg_direct_params *params,
                      const wg_buffers *buffers, wg_reason *why);

#ifdef __cplusplus
}
#endif

#endif
