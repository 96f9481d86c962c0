/* The arguments of the forward pass's tensor-core kernels. */
#ifndef WG_ATTENTION_FORWARD_H
#define WG_ATTENTION_FORWARD_H

#include "kernels/attention/params.h"
#include "kernels/attention/schedule.h"

typedef struct {
    wg_tensor_map maps[4];    /* of Q, K, V and O; for the Hopper kernels only */
    wg_head_planes planes[4]; /* likewise */
    wg_attention_schedule schedule;
    wg_attention_params params;
} wg_forward_args;

#endif
