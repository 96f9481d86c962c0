/* TMA tensor maps. A box's rows are swizzled over their whole
 * width, which is 128 bytes unless it is given. Loads past an edge give zeros, and stores past one
 * are dropped. */
#ifndef WG_TENSOR_MAP_H
#define WG_TENSOR_MAP_H

#include "kernels/arch/tma_descriptor.h"
#include "kernels/common/matmul.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Spacing is in elements, and must be whole vectors. */
typedef struct {
    const void *data;
    wg_dtype type;
    int64_t columns, rows, planes;
    int64_t pitch, stride;
    bool promote_128b; /* L2 promotion of 128 bytes instead of 256 */
} wg_tma_tensor;

/* A box is `box_rows` rows of one plane. Coordinates are (column, row, plane). */
bool wg_encode_tensor_map(wg_tensor_map *map, const wg_tma_tensor *tensor, int box_rows,
                          wg_reason *why);

/* `row_bytes` is whole vectors, up to 128. Only rows of 32, 64 and 128 are swizzled. */
typedef struct {
    int rows, row_bytes;
} wg_box;

bool wg_encode_box_map(wg_tensor_map *map, const wg_tma_tensor *tensor, wg_box box, wg_reason *why);

/* Whether TMA's im2col mode can express this window. */
bool wg_can_encode_im2col(const wg_im2col *window, wg_reason *why);

/* A box's rows are the pixels under one tap, for consecutive output pixels. */
bool wg_encode_im2col_map(wg_tensor_map *map, const wg_matmul *matmul, wg_box box, wg_reason *why);

#ifdef __cplusplus
}
#endif

#endif
