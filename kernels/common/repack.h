/* Copies matrices into rows that are whole, aligned vectors, which TMA and cp.async need. */
#ifndef WG_REPACK_H
#define WG_REPACK_H

#include "warpgauge.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Spacing is in elements. The copies lie end to end, and zeros fill each row up to `to_pitch`. */
typedef struct {
    const void *from; /* on a vector boundary */
    void *to;
    int element_bytes;
    int64_t matrices, rows, columns; /* of the source */
    int64_t from_pitch, from_stride;
    int64_t to_pitch; /* whole vectors; a copy holds fewer than 2^31 of them */
    bool transpose;
} wg_repack;

enum { WG_MAX_REPACKS = 2 };

/* Enqueues up to WG_MAX_REPACKS copies. Those that do not transpose share one launch. */
bool wg_launch_repacks(const wg_repack *repacks, int count, const wg_buffers *buffers,
                       wg_reason *why);

#ifdef __cplusplus
}
#endif

#endif
