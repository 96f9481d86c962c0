#include "harness/device/arena.h"

#include "harness/device/ops.h"

static size_t left_in_chunk(const wg_arena *arena) {
    const wg_arena_mark *top = &arena->top;
    return top->chunks && !arena->exact ? arena->chunks[top->chunks - 1].bytes - top->used : 0;
}

/* Free device memory, less the headroom. */
static size_t allocatable_bytes(wg_backend *backend) {
    const size_t free_bytes = backend->ops->free_bytes(backend);
    const size_t headroom = backend->arena.headroom;
    return free_bytes > headroom ? free_bytes - headroom : 0;
}

static void release_spare_chunks(wg_backend *backend) {
    wg_arena *arena = &backend->arena;
    while (arena->chunk_count > arena->top.chunks) {
        backend->ops->release(backend, arena->chunks[--arena->chunk_count].memory);
    }
}

/* Makes sure that the chunk above the top exists, and holds `bytes`. */
static bool ensure_next_chunk(wg_backend *backend, size_t bytes) {
    wg_arena *arena = &backend->arena;
    const size_t next = arena->top.chunks;
    if (next < arena->chunk_count && arena->chunks[next].bytes >= bytes && !arena->exact) {
        return true;
    }
    release_spare_chunks(backend);
    /* Check first: some drivers oversubscribe the card, and then page. */
    const size_t room = allocatable_bytes(backend);
    if (next == WG_ARENA_CHUNKS || bytes > room) {
        return false;
    }
    const bool has_room = !arena->exact && bytes < arena->growth && arena->growth <= room / 2;
    const size_t size = has_room ? arena->growth : bytes;
    char *memory = backend->ops->allocate(backend, size);
    if (!memory) {
        return false;
    }
    arena->chunks[next].memory = memory;
    arena->chunks[next].bytes = size;
    arena->chunk_count++;
    return true;
}

void *wg_arena_allocate(wg_backend *backend, size_t bytes) {
    wg_arena *arena = &backend->arena;
    if (bytes == 0 || bytes > SIZE_MAX / 2) {
        return NULL;
    }
    const size_t size = arena->exact ? bytes : wg_arena_round(bytes);
    if (size > left_in_chunk(arena)) {
        if (!ensure_next_chunk(backend, size)) {
            return NULL;
        }
        arena->top.chunks++;
        arena->top.used = 0;
    }
    char *memory = arena->chunks[arena->top.chunks - 1].memory + arena->top.used;
    arena->top.used += size;
    arena->top.taken += size;
    return memory;
}

size_t wg_arena_available(wg_backend *backend) {
    const wg_arena *arena = &backend->arena;
    size_t bytes = allocatable_bytes(backend) + left_in_chunk(arena);
    for (size_t i = arena->top.chunks; i < arena->chunk_count; i++) {
        bytes += arena->chunks[i].bytes;
    }
    return bytes;
}

void wg_arena_close(wg_backend *backend) {
    backend->arena.top = (wg_arena_mark){0};
    release_spare_chunks(backend);
}
