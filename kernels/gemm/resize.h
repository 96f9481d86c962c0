/* Copies packed matrices into packed matrices of another size: padded with zeros, or cropped. */
#ifndef WG_GEMM_RESIZE_H
#define WG_GEMM_RESIZE_H

#include "warpgauge.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    int64_t rows, columns;
} wg_matrix_size;

typedef struct {
    const void *from;
    void *to; /* on a 16-byte boundary */
    size_t element_bytes;
    int64_t matrices;
    wg_matrix_size before, after;
} wg_resize;

bool wg_launch_resize(const wg_resize *params, const wg_buffers *buffers, wg_reason *why);

#ifdef __cplusplus
}
#endif

#endif
