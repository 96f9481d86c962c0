/* Sets memory to zero with a kernel, which unlike a memset allows PDL. */
#ifndef WG_CLEAR_H
#define WG_CLEAR_H

#include "warpgauge.h"

#ifdef __cplusplus
extern "C" {
#endif

/* `data` is on a 16-byte boundary, and `bytes` is positive. */
bool wg_launch_clear(void *data, int64_t bytes, const wg_buffers *buffers, wg_reason *why);

#ifdef __cplusplus
}
#endif

#endif
