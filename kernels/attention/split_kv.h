/* Split-KV: blocks share a query's keys, and a second kernel combines their partial results. */
#ifndef WG_ATTENTION_SPLIT_KV_H
#define WG_ATTENTION_SPLIT_KV_H

#include "kernels/attention/params.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    wg_divisor splits, seq;
    float *outputs; /* [query, split, head_dim], normalised; queries count across all heads */
    float *lse;     /* [query, split], in base 2 */
} wg_split_kv;

/* 0 for one split. */
size_t wg_split_kv_bytes(const wg_attention *problem, int splits);
wg_split_kv wg_make_split_kv(const wg_attention *problem, int splits, void *workspace);

/* Writes O, and LSE if it is wanted. With one split it does nothing. */
bool wg_combine_splits(const wg_attention_params *params, const wg_split_kv *split,
                       const wg_buffers *buffers, wg_reason *why);

#ifdef __cplusplus
}
#endif

#endif
