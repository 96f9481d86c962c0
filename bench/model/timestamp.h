/* Has the GPU write down the time, between two of a pass's steps. */
#ifndef WG_MODEL_TIMESTAMP_H
#define WG_MODEL_TIMESTAMP_H

#include "warpgauge.h"

#ifdef __cplusplus
extern "C" {
#endif

bool wg_enqueue_timestamp(uint64_t *nanoseconds, const wg_buffers *buffers, wg_reason *why);

#ifdef __cplusplus
}
#endif

#endif
