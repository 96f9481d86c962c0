/* Parameters of the `direct` kernels. */
#ifndef WG_CONV_DIRECT_PARAMS_H
#define WG_CONV_DIRECT_PARAMS_H

#include "kernels/conv/dimension.h"
#include "kernels/conv/instances.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    WG_DIRECT_THREADS = 128,
    WG_DIRECT_VECTOR = 4,
    WG_DIRECT_SLICES = 8, /* lanes that share a pixel's channels, where those are vectorized */
    WG_DIRECT_VECTORIZED_SHAPES = 2,
    WG_COLUMN_ROWS = 7
};

/* What a thread computes. The first shapes may be vectorized. */
typedef struct {
    int pixels, channels;
} wg_direct_shape;

WG_INSTANCES wg_direct_shape WG_DIRECT_SHAPES[] = {{.pixels = 4, .channels = 4},
                                                   {.pixels = 4, .channels = 8},
                                                   {.pixels = 2, .channels = 8},
                                                   {.pixels = 1, .channels = 8}};

/* The square filters of the kernel for one input channel a group. */
typedef struct {
    int side, stride;
} wg_column_filter;

WG_INSTANCES wg_column_filter WG_COLUMN_FILTERS[] = {{3, 1}, {3, 2}, {5, 1}, {5, 2}, {7, 1}};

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
    wg_divisor inputs, outputs;           /* a group's channels, in the source and the output */
    wg_divisor phase_rows, phase_columns; /* of the first phase's outputs */
    int windows;                          /* output pixels of one phase */
    /* Blocks run through these in turn, and then through the windows, `tiles` at a time. */
    wg_divisor chunks, phases_w, phases_h, groups;
    int tiles, blocks, shared_bytes;
    int room; /* for a tap's inputs in shared memory */
    bool vectorized;
    /* Threads of the column kernel run through the output's columns, and then through these. */
    bool is_column;
    wg_divisor strips, channels;
    int threads;
    int kernel; /* an index into WG_DIRECT_SHAPES or WG_COLUMN_FILTERS */
} wg_direct_params;

bool wg_launch_direct(const wg_conv *conv, const wg_direct_params *params,
                      const wg_buffers *buffers, wg_reason *why);
bool wg_launch_columns(const wg_conv *conv, const wg_direct_params *params,
                       const wg_buffers *buffers, wg_reason *why);

#ifdef __cplusplus
}
#endif

#endif
