/* The compiled fused kernels of the forward pass. */
#ifndef WG_ATTENTION_FORWARD_H
#define WG_ATTENTION_FORWARD_H

#include "kernels/attention/call.h"
#include "kernels/attention/schedule.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    wg_tensor_map maps[4];    /* of Q, K, V and O; for the Hopper kernels only */
    wg_head_planes planes[4]; /* likewise */
    wg_attention_schedule schedule;
    wg_attention_call call;
} wg_attention_job;

typedef struct {
    int head_dim;      /* the most; smaller heads are padded with zeros as they load */
    int queries, keys; /* in a tile */
    int blocks_per_sm; /* by its registers */
    int shared_bytes;
    bool (*launch)(const wg_attention_job *job, const wg_buffers *buffers, wg_reason *why);
} wg_attention_kernel;

/* Each list is in order of head size, and ends with a size of 0. */
extern const wg_attention_kernel wg_attention_mma_fp16[], wg_attention_mma_bf16[];
extern const wg_attention_kernel wg_attention_hopper_fp16[], wg_attention_hopper_bf16[];

#ifdef __cplusplus
}
#endif

#endif
