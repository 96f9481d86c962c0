#ifndef WG_ATTENTION_NAIVE_BACKWARD_H
#define WG_ATTENTION_NAIVE_BACKWARD_H

#include "kernels/attention/params.h"

#ifdef __cplusplus
extern "C" {
#endif

bool wg_attention_naive_backward(const wg_attention_params *params, const wg_buffers *buffers,
                                 wg_reason *why);

#ifdef __cplusplus
}
#endif

#endif
