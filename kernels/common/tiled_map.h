/* Tiled tensor maps of any rank, of which tensor_map.h's matrices are the usual case. */
#ifndef WG_TILED_MAP_H
#define WG_TILED_MAP_H

#include "kernels/common/tensor_map.h"

enum { WG_MAX_TMA_RANK = 5 };

typedef struct {
    int64_t size;
    int64_t stride; /* in elements; the innermost dimension's is 1 */
    int box;        /* elements that a load takes */
    int step;       /* between those elements */
} wg_tma_dim;

typedef struct {
    const void *data;
    wg_dtype type;
    int rank;
    wg_tma_dim dims[WG_MAX_TMA_RANK]; /* innermost first */
    bool promote_128b;
} wg_tiled_tensor;

bool wg_encode_tiled_map(wg_tensor_map *map, const wg_tiled_tensor *tensor, wg_reason *why);

#endif
