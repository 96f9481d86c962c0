/* A stack allocator for device memory, kept from case to case so that cases seldom call cudaMalloc.
 * It grows by whole chunks and never moves what it has given out, since graphs hold addresses. */
#ifndef WG_ARENA_H
#define WG_ARENA_H

#include "harness/device/backend.h"

enum { WG_ARENA_CHUNKS = 256, WG_ARENA_ALIGNMENT = 4096 };

typedef struct {
    size_t chunks; /* in use */
    size_t used;   /* of the last of them */
    size_t taken;  /* in all */
} wg_arena_mark;

typedef struct {
    struct {
        char *memory;
        size_t bytes;
    } chunks[WG_ARENA_CHUNKS];
    size_t chunk_count;
    wg_arena_mark top; /* restore an earlier value to free everything allocated since */
    size_t growth;     /* the size of a new chunk, where there is room */
    size_t headroom;   /* left free for libraries and graphs */
    bool exact;        /* see wg_backend_expose_bounds */
} wg_arena;

/* NULL if there is no room. */
void *wg_arena_allocate(wg_backend *backend, size_t bytes);
size_t wg_arena_available(wg_backend *backend);
void wg_arena_close(wg_backend *backend);

static inline size_t wg_arena_round(size_t bytes) {
    return (bytes + WG_ARENA_ALIGNMENT - 1) / WG_ARENA_ALIGNMENT * WG_ARENA_ALIGNMENT;
}

#endif
