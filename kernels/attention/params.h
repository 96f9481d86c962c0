/* One launch's problem and operands, as attention's kernels take them. */
#ifndef WG_ATTENTION_PARAMS_H
#define WG_ATTENTION_PARAMS_H

#include "kernels/attention/layout.h"
#include "kernels/attention/mask.h"
#include "kernels/attention/paging.h"
#include "kernels/attention/varlen.h"
#include "kernels/common/tensor_map.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    float scale;                          /* 1 / sqrt(head_dim) */
    float scale_log2;                     /* log2(e) times that, for exp2 */
    void *operands[WG_ATTENTION_TENSORS]; /* for wg_row_offset; LSE is NULL if not wanted */
    wg_head_layout layouts[WG_ATTENTION_LSE];
    wg_mask mask;
    wg_paging paging;
    wg_varlen varlen;
    wg_attention problem;
} wg_attention_params;

wg_attention_params wg_make_attention_params(const wg_attention *problem,
                                             const wg_buffers *buffers);

/* Whether every row starts on 16 bytes and is a whole number of them. */
bool wg_has_aligned_rows(const wg_attention *problem);

/* Whether the tensor cores' kernels can index the problem. */
bool wg_tensor_cores_support(const wg_attention *problem, wg_reason *why);

/* Whether the card has wgmma, and TMA can follow the strides. */
bool wg_hopper_supports(const wg_attention *problem, const wg_device *device, wg_reason *why);

/* The keys in one TMA box: a whole tile, or the largest power of two that divides a page and both
 * sides of the tile. */
int wg_key_box_rows(const wg_attention *problem, int queries, int keys);

/* Fills the tensor map of each operand that the pass's kernel loads or stores, and the planes of Q,
 * K, V and O. A load is a tile of `queries` or `keys`, and a store is a warp's 16 rows. */
bool wg_encode_attention_maps(const wg_attention_params *params, int queries, int keys,
                              wg_tensor_map *maps, wg_head_planes *planes, wg_reason *why);

#ifdef __cplusplus
}
#endif

#endif
