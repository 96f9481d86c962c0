/* Parameters of the `planar` kernel, an implicit GEMM on NCHW as it lies:
 *
 *     pass    GEMM M    GEMM N      GEMM K
 *     fwd     k         n, p, q     c, r, s
 *     dgrad   c         n, h, w     k, for a 1x1 filter
 *     wgrad   k         c, r, s     n, p, q */
#ifndef WG_CONV_PLANAR_PARAMS_H
#define WG_CONV_PLANAR_PARAMS_H

#include "kernels/common/matmul.h"
#include "kernels/conv/geometry.h"
#include "kernels/conv/instances.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { WG_PLANAR_COLUMNS = 128, WG_PLANAR_STEP_BYTES = 64 };

typedef struct {
    int rows, blocks_per_sm;
} wg_planar_shape;

/* Only the first gathers. */
WG_INSTANCES wg_planar_shape WG_PLANAR_SHAPES[] = {{.rows = 64, .blocks_per_sm = 3},
                                                   {.rows = 128, .blocks_per_sm = 2}};

/* A gathering wgrad holds a tap for each of a thread's lines, and so has registers for fewer. */
enum { WG_PLANAR_GATHERING_WGRAD_BLOCKS = 2 };

/* How images are copied. A copy stays within a plane, and only a gather follows a window. */
typedef enum { WG_PLANAR_VECTORS, WG_PLANAR_HALF_VECTORS, WG_PLANAR_GATHER } wg_planar_copies;

/* Images as an im2col matrix, with a line for each channel and tap, across all windows. */
typedef struct {
    wg_im2col window;
    wg_divisor pixels, taps, s; /* an image's windows; a window's taps, and those across it */
    int lines, windows;
    int plane, image; /* their elements */
} wg_planes;

typedef struct {
    wg_planes source, gradient; /* the second is wgrad's dY */
    int rows, columns, depth;   /* GEMM M, N and K */
    wg_divisor tiles_m, tiles_n;
    int splits, steps; /* of GEMM K, and in each */
    int shape;         /* an index into WG_PLANAR_SHAPES */
    wg_planar_copies copies;
} wg_planar_params;

/* wgrad leaves fp32 partial sums in the workspace. */
bool wg_launch_planar(const wg_conv *conv, const wg_planar_params *params,
                      const wg_buffers *buffers, wg_reason *why);

#ifdef __cplusplus
}
#endif

#endif
