/* One launch's problem and operands, as attention's kernels take them. */
#ifndef WG_ATTENTION_CALL_H
#define WG_ATTENTION_CALL_H

#include "kernels/attention/layout.h"
#include "kernels/common/tensor_map.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    float scale;                           /* 1 / sqrt(head_dim) */
    float binary_scale;                    /* log2(e) times that, for exp2 */
    wg_divisor group;                      /* heads a key head */
    void *operands[WG_ATTENTION_OPERANDS]; /* STATS is NULL where it is not wanted */
    wg_head_layout layouts[WG_ATTENTION_STATS];
    wg_attention problem;
} wg_attention_call;

wg_attention_call wg_make_attention_call(const wg_attention *problem, const wg_buffers *buffers);

/* Whether the tensor cores' kernels can take the type, and load every row as whole vectors. */
bool wg_suits_tensor_cores(const wg_attention *problem, wg_reason *why);

/* Whether the card has wgmma, and TMA can follow the strides. */
bool wg_suits_hopper(const wg_task *task, wg_reason *why);

/* Of any operand but STATS, once wg_suits_hopper has passed. */
wg_head_planes wg_planes_of(const wg_attention *problem, int operand);
wg_tma_tensor wg_tensor_of(const wg_attention_call *call, int operand);

#ifdef __cplusplus
}
#endif

#endif
