/* Transposes packed matrices of any size, which turns NCHW into NHWC or back. */
#ifndef WG_CONV_TRANSPOSE_H
#define WG_CONV_TRANSPOSE_H

#include "warpgauge.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    const void *from;
    void *to;
    int element_bytes;           /* 1, 2 or 4 */
    int matrices, rows, columns; /* of the source */
} wg_transpose;

bool wg_launch_transpose(const wg_transpose *params, const wg_buffers *buffers, wg_reason *why);

#ifdef __cplusplus
}
#endif

#endif
