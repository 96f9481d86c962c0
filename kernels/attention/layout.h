/* The strides of attention's tensors. A head index runs through the whole batch. */
#ifndef WG_ATTENTION_LAYOUT_H
#define WG_ATTENTION_LAYOUT_H

#include "kernels/attention/attention.h"
#include "kernels/common/integers.h"

typedef struct {
    wg_attention_strides strides; /* never zero */
    wg_divisor heads;             /* in a sequence */
    int rows;                     /* in a head */
} wg_head_layout;

/* Q, K, V or O: the operand itself, or the one that it is the gradient of. */
WG_INLINE int wg_primal_of(int operand) {
    if (operand < WG_ATTENTION_LSE) {
        return operand;
    }
    return operand == WG_ATTENTION_DO ? WG_ATTENTION_O : operand - WG_ATTENTION_DQ;
}

/* Of any operand but LSE. */
WG_INLINE wg_head_layout wg_layout_of(const wg_attention *problem, int operand) {
    const int primal = wg_primal_of(operand);
    const bool of_keys = primal == WG_ATTENTION_K || primal == WG_ATTENTION_V;
    const int heads = of_keys ? problem->kv_heads : problem->heads;
    wg_head_layout layout = {problem->strides[primal], wg_make_divisor(heads),
                             of_keys ? problem->kv_seq : problem->seq};
    if (layout.strides.row == 0) {
        layout.strides.row = problem->head_dim;
        layout.strides.head = layout.strides.row * layout.rows;
        layout.strides.batch = layout.strides.head * heads;
    }
    return layout;
}

WG_INLINE int64_t wg_row_offset(const wg_head_layout *layout, int head, int row) {
    const wg_division place = wg_divide(head, layout->heads);
    return place.quotient * layout->strides.batch + place.remainder * layout->strides.head +
           row * layout->strides.row;
}

/* TMA sees a tensor as planes a head's stride apart, with a gap of unused ones after each sequence.
 * Planes may interleave. */
typedef struct {
    wg_divisor heads;
    int gap;
} wg_head_planes;

WG_INLINE int wg_plane_of(const wg_head_planes *planes, int head) {
    return head + wg_divide(head, planes->heads).quotient * planes->gap;
}

#endif
