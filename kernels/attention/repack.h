/* Copies of a problem's tensors whose rows are 16-byte aligned, for the tensor cores' kernels. */
#ifndef WG_ATTENTION_REPACK_H
#define WG_ATTENTION_REPACK_H

#include "kernels/attention/params.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Copies the tensors whose bits are set in `operands`, in one launch. The two sides differ only in
 * head size and strides. Columns that `from` lacks become zeros. */
bool wg_repack_heads(const wg_attention_params *from, const wg_attention_params *to,
                     unsigned operands, const wg_buffers *buffers, wg_reason *why);

#ifdef __cplusplus
}
#endif

#endif
