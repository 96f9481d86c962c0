#include "kernels/attention/call.h"

#include <math.h>

enum { HOPPER = 90, LONGEST = INT32_MAX - 4096, WIDEST = 1 << 24 };

wg_attention_call wg_make_attention_call(const wg_attention *problem, const wg_buffers *buffers) {
    wg_attention_call call = {.scale = (float)(1 / sqrt(problem->head_dim)),
                              .binary_scale = (float)(M_LOG2E / sqrt(problem->head_dim)),
                              .group = wg_make_divisor(problem->heads / problem->kv_heads),
                              .problem = *problem};
    for (int i = 0; i < WG_ATTENTION_OPERANDS; i++) {
        call.operands[i] = buffers->operands[i];
    }
    for (int i = 0; i < WG_ATTENTION_STATS; i++) {
        call.layouts[i] = wg_layout_of(problem, i);
    }
    if (problem->pass == WG_ATTENTION_FWD && !problem->saves_stats) {
        call.operands[WG_ATTENTION_STATS] = NULL;
    }
    return call;
}

bool wg_suits_tensor_cores(const wg_attention *problem, wg_reason *why) {
    if (problem->type != WG_FP16 && problem->type != WG_BF16) {
        return wg_refuse(why, "the tensor cores' kernels take fp16 and bf16");
    }
    if (!wg_is_vector_spaced(problem->type, problem->head_dim, 0, 1)) {
        return wg_refuse(why, "the tensor cores' kernels take head sizes that are multiples of 8");
    }
    for (int i = 0; i < WG_ATTENTION_STATS; i++) {
        const wg_attention_strides *strides = &problem->strides[i];
        if (!wg_is_vector_spaced(problem->type, strides->row | strides->head | strides->batch, 0,
                                 1)) {
            return wg_refuse(why, "the tensor cores' kernels take strides that are multiples of 8");
        }
        if (strides->row > WIDEST) {
            return wg_refuse(why, "the tensor cores' kernels take rows up to %d apart", WIDEST);
        }
    }
    return (int64_t)problem->seq + problem->kv_seq <= LONGEST ||
           wg_refuse(why, "seq and kv_seq together end at %d", LONGEST);
}

bool wg_suits_hopper(const wg_task *task, wg_reason *why) {
    const wg_attention *problem = task->problem;
    if (task->device->capability != HOPPER) {
        return wg_refuse(why, "wgmma needs compute capability 9.0");
    }
    for (int i = 0; i < WG_ATTENTION_STATS; i++) {
        const wg_head_layout layout = wg_layout_of(problem, i);
        const wg_attention_strides *strides = &layout.strides;
        const int64_t planes = strides->head > 0 ? strides->batch / strides->head : 0;
        if (planes < layout.heads.value || planes > INT32_MAX / problem->batch ||
            planes * strides->head != strides->batch) {
            return wg_refuse(why, "TMA needs sequences a whole number of heads apart");
        }
    }
    return true;
}

wg_head_planes wg_planes_of(const wg_attention *problem, int operand) {
    const wg_head_layout layout = wg_layout_of(problem, operand);
    const int planes = (int)(layout.strides.batch / layout.strides.head);
    return (wg_head_planes){layout.heads, planes - layout.heads.value};
}

wg_tma_tensor wg_tensor_of(const wg_attention_call *call, int operand) {
    const wg_attention *problem = &call->problem;
    const wg_head_layout *layout = &call->layouts[wg_primal_of(operand)];
    const wg_head_planes planes = wg_planes_of(problem, operand);
    return (wg_tma_tensor){.data = call->operands[operand],
                           .type = problem->type,
                           .columns = problem->head_dim,
                           .rows = layout->rows,
                           .planes =
                               wg_plane_of(&planes, problem->batch * planes.heads.value - 1) + 1,
                           .pitch = layout->strides.row,
                           .stride = layout->strides.head};
}
