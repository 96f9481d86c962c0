/* The ways in which `auto` can run a case. Choosing them needs no CUDA. */
#ifndef WG_MEMORY_TUNING_H
#define WG_MEMORY_TUNING_H

#include "kernels/memory/memory.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Only 16-byte accesses take a hint. */
typedef enum {
    WG_HINT_NONE,
    WG_HINT_SKIP_L1,  /* loads leave nothing in L1 */
    WG_HINT_PREFETCH, /* the same, and L2 fetches 256 bytes at a time */
    WG_HINT_STREAM    /* chirp: images are evicted first, so that the factors stay */
} wg_memory_hint;

typedef struct {
    int word; /* bytes */
    int loads;
    int block; /* threads */
    wg_memory_hint hint;
    int resident;        /* threads per SM, in persistent blocks; 0: one block per tile */
    wg_memory_form form; /* chirp and double */
} wg_memory_tuning;

enum { WG_MEMORY_MAX_TUNINGS = 24 };

/* Writes the distinct tunings that obey the case's axes, best guess first, and returns how many:
 * at least one. */
size_t wg_memory_tunings(const wg_memory *problem, const wg_device *device,
                         wg_memory_tuning tunings[WG_MEMORY_MAX_TUNINGS]);

/* A variant's `configs`. A configuration's id is its index among the tunings. */
bool wg_memory_configs(const wg_task *task, wg_configs *list, wg_reason *why);

#ifdef __cplusplus
}
#endif

#endif
