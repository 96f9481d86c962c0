// A kernel's view of the operands of a call.
#pragma once

#include "kernels/attention/call.h"

namespace wg {

constexpr float ln_2 = 0.69314718F;
constexpr float log2_e = 1.44269504F;
// Finite, so that a masked score less this is still minus infinity.
constexpr float lowest_score = -3e38F;

template <typename T>
__device__ __forceinline__ T *row_of(const wg_attention_call &call, int operand, int head,
                                     int row) {
    return static_cast<T *>(call.operands[operand]) +
           wg_row_offset(&call.layouts[wg_primal_of(operand)], head, row);
}

// Null if the call has no statistics.
__device__ __forceinline__ float *stats_of(const wg_attention_call &call) {
    return static_cast<float *>(call.operands[WG_ATTENTION_STATS]);
}

__device__ __forceinline__ int key_head_of(const wg_attention_call &call, int head) {
    return wg_divide(head, call.group).quotient;
}

// A head of a 16-bit output, for fragment_store.cuh's stores.
__device__ __forceinline__ wg_output head_output(const wg_attention_call &call, int operand,
                                                 int head) {
    const wg_head_layout &layout = call.layouts[wg_primal_of(operand)];
    wg_output out = {};
    out.data = row_of<uint16_t>(call, operand, head, 0);
    out.pitch = layout.strides.row;
    out.rows = layout.rows;
    out.columns = call.problem.head_dim;
    return out;
}

} // namespace wg
