/* The lengths of each sequence in device memory, where cuDNN's padding mask reads them. */
#ifndef WG_ATTENTION_SEQ_LENGTHS_H
#define WG_ATTENTION_SEQ_LENGTHS_H

#include "kernels/attention/attention.h"

#ifdef __cplusplus
extern "C" {
#endif

bool wg_write_lengths(const wg_attention *attention, int32_t *queries, int32_t *keys,
                      const wg_buffers *buffers, wg_reason *why);

#ifdef __cplusplus
}
#endif

#endif
