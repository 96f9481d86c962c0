/* The arguments of the forward pass's tensor-core kernels. */
#ifndef WG_ATTENTION_FORWARD_H
#define WG_ATTENTION_FORWARD_H

#include "kernels/attention/causal_order.h"
#include "kernels/attention/split_kv.h"

/* mma.sync's tile of queries that can split the keys and follow a page table. Larger ones have no
 * register to spare for either. */
enum { WG_SPLIT_KV_QUERIES = 64 };

typedef struct {
    wg_tensor_map maps[4];    /* of Q, K, V and O; for the Hopper kernels only */
    wg_head_planes planes[4]; /* likewise */
    wg_causal_order order;    /* likewise */
    int key_box_rows;         /* likewise */
    wg_attention_schedule schedule;
    wg_attention_params params;
    wg_split_kv split; /* for the mma.sync kernels only */
} wg_forward_args;

#endif
