/* cuDNN finds its flash kernels by matching patterns in the graph, and an equivalent graph may
 * match a slower one or none. So the operations, their order and their types are those that
 * NVIDIA's front end emits, even where they look needless. */
#include "kernels/attention/cudnn_forward.h"

#include <math.h>

#include "kernels/attention/cudnn_common.h"

#define SDPA_SINCE 91301

typedef struct {
    wg_cudnn_tensor q, k, v, o, scale;
} tensors;

static tensors add_tensors(wg_cudnn_graph *graph, const wg_attention *attention,
                           bool transposes_k) {
    tensors added;
    added.q = wg_attention_operand(graph, attention, WG_ATTENTION_Q, false);
    added.k = wg_attention_operand(graph, attention, WG_ATTENTION_K, transposes_k);
    added.v = wg_attention_operand(graph, attention, WG_ATTENTION_V, false);
    added.o = wg_attention_operand(graph, attention, WG_ATTENTION_O, false);
    added.scale = wg_cudnn_float(graph, (float)(1 / sqrt(attention->head_dim)));
    return added;
}

static wg_cudnn_tensor softmax(wg_cudnn_graph *graph, wg_cudnn_tensor scores,
                               const wg_attention *attention) {
    const wg_cudnn_tensor largest = wg_cudnn_reduce_rows(graph, CUDNN_REDUCE_TENSOR_MAX, scores);
    const wg_cudnn_tensor shifted = wg_cudnn_combine(graph, scores, CUDNN_POINTWISE_SUB, largest);
    const wg_cudnn_tensor powers = wg_cudnn_apply(graph, CUDNN_POINTWISE_EXP, shifted);
    const wg_cudnn_tensor sum = wg_cudnn_reduce_rows(graph, CUDNN_REDUCE_TENSOR_ADD, powers);
    /* The log-sum-exp is part of the pattern, even where nothing reads it. */
    const wg_cudnn_step add = {.mode = CUDNN_POINTWISE_ADD,
                               .second = wg_cudnn_apply(graph, CUDNN_POINTWISE_LOG, sum)};
    wg_cudnn_pointwise(graph, largest, &add,
                       attention->saves_lse
                           ? wg_attention_lse(graph, attention)
                           : wg_cudnn_virtual(graph, CUDNN_DATA_FLOAT, largest.shape));
    const wg_cudnn_step divide = {.mode = CUDNN_POINTWISE_DIV, .second = sum};
    return wg_cudnn_map(graph, powers, &divide, wg_cudnn_type(attention->type));
}

bool wg_attention_compose(wg_cudnn_graph *graph, const void *problem) {
    const wg_attention *attention = problem;
    const tensors in = add_tensors(graph, attention, true);
    wg_cudnn_tensor scores = wg_attention_pairs(graph, attention);
    wg_cudnn_matmul(graph, in.q, in.k, scores);
    scores = wg_cudnn_combine(graph, scores, CUDNN_POINTWISE_MUL, in.scale);
    scores = wg_attention_mask(graph, attention, scores, NULL);
    wg_cudnn_matmul(graph, softmax(graph, scores, attention), in.v, in.o);
    return true;
}

#if CUDNN_VERSION >= SDPA_SINCE
bool wg_attention_sdpa(wg_cudnn_graph *graph, const void *problem) {
    const wg_attention *attention = problem;
    if (wg_attention_is_masked(attention) || attention->saves_lse ||
        wg_cudnn.cudnnGetVersion() < SDPA_SINCE) {
        return false;
    }
    const tensors in = add_tensors(graph, attention, false);
    const wg_cudnn_attribute attributes[] = {
        WG_CUDNN_LINK(OPERATION_SDPA_FWD_QDESC, in.q.descriptor),
        WG_CUDNN_LINK(OPERATION_SDPA_FWD_KDESC, in.k.descriptor),
        WG_CUDNN_LINK(OPERATION_SDPA_FWD_VDESC, in.v.descriptor),
        WG_CUDNN_LINK(OPERATION_SDPA_FWD_ODESC, in.o.descriptor),
        WG_CUDNN_LINK(OPERATION_SDPA_FWD_SCALEDESC, in.scale.descriptor),
    };
    wg_cudnn_add_operation(graph, WG_CUDNN_SPEC(OPERATION_SDPA_FWD, attributes));
    return true;
}
#else
bool wg_attention_sdpa(wg_cudnn_graph *graph, const void *problem) {
    (void)graph;
    (void)problem;
    return false;
}
#endif
