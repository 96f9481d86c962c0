/* The arguments of the decode kernels. */
#ifndef WG_ATTENTION_DECODE_H
#define WG_ATTENTION_DECODE_H

#include "kernels/attention/params.h"

enum { WG_DECODE_ROWS = 16, WG_DECODE_MAX_WARPS = 8, WG_DECODE_STAGES = 3 };

/* GQA packing: a KV head's rows are all the queries of all the heads that share it. A block takes
 * one tile of those rows through one split of the head's chunks of keys. */
typedef struct {
    wg_attention_params params;
    int rows, chunks; /* of a KV head */
    wg_divisor seq, tiles, splits;
    int blocks, warps;
    /* With split-KV, each split's partial O and base-2 LSE. */
    float *outputs, *partial_lse;
} wg_decode_args;

#endif
