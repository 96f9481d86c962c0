/* Convolution's second rung: what its kernels are given. */
#ifndef WG_CONV_TILED_H
#define WG_CONV_TILED_H

#include "kernels/conv/slide.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { WG_TILED_DEPTH = 8 };

/* X(name, pixels' side, filters' side, thread rows, blocks an SM). The last takes any layer; the
 * others take fp32 whose groups' channels and filters are multiples of 4. */
#define WG_TILED_SHAPES(X) X(Large, 128, 128, 16, 2) X(Long, 128, 64, 8, 3) X(Small, 64, 64, 4, 3)

typedef struct {
    wg_slide down, across;
    int source_channels, output_channels; /* of the arrays; for wgrad, X and Y */
    wg_divisor depth;                     /* the source's channels in one group */
    wg_divisor phase_rows, phase_columns; /* of the first phase's outputs */
    int s, taps;

    int rows, columns; /* of a group's product, in one phase */
    wg_divisor tiles_down, tiles_across, groups;
    int levels;             /* of tiles: the phases, or for wgrad the parts */
    int windows, part_size; /* of wgrad */
    int shape;              /* an index into WG_TILED_SHAPES */
    bool in_quads;
} wg_tiled_job;

/* `out` is the pass's output, or for wgrad its parts in fp32. */
bool wg_launch_tiled(const wg_conv *conv, const wg_tiled_job *job, void *out,
                     const wg_buffers *buffers, wg_reason *why);

#ifdef __cplusplus
}
#endif

#endif
