#include "harness/measure/guards.h"

static size_t guard_bytes(const wg_backend *backend) {
    return backend->arena.exact ? 0 : WG_ARENA_ALIGNMENT;
}

static wg_region band_before(const wg_backend *backend, wg_region region) {
    const size_t bytes = guard_bytes(backend);
    return (wg_region){region.data - bytes, bytes, region.stride, region.copies};
}

/* It starts at the very next byte, and so covers the padding. */
static wg_region band_after(const wg_backend *backend, wg_region region) {
    const size_t bytes = region.stride - guard_bytes(backend) - region.bytes;
    return (wg_region){region.data + region.bytes, bytes, region.stride, region.copies};
}

wg_region wg_allocate_guarded(wg_backend *backend, size_t bytes, int copies) {
    const size_t guard = guard_bytes(backend);
    const bool is_bare = guard == 0 && copies == 1;
    const size_t stride = is_bare ? bytes : wg_arena_round(bytes) + 2 * guard;
    size_t total = 0;
    if (stride < bytes || __builtin_mul_overflow(stride, (size_t)copies, &total)) {
        return (wg_region){0};
    }
    char *memory = wg_arena_allocate(backend, total);
    return (wg_region){memory ? memory + guard : NULL, bytes, stride, copies};
}

void wg_write_guards(wg_backend *backend, wg_region region, int guard) {
    const wg_region before = band_before(backend, region);
    const wg_region after = band_after(backend, region);
    if (before.bytes > 0) {
        backend->ops->set(backend, before.data, guard, before.bytes);
        backend->ops->set(backend, after.data, guard, after.bytes);
    }
    for (int done = 1; done < region.copies; done *= 2) {
        const int more = done < region.copies - done ? done : region.copies - done;
        backend->ops->copy(backend, before.data + (size_t)done * region.stride, before.data,
                           (size_t)more * region.stride);
    }
}

bool wg_guards_intact(wg_backend *backend, wg_region region, int guard, const char *name,
                      wg_reason *why) {
    if (!region.data || guard_bytes(backend) == 0) {
        return true;
    }
    if (!backend->ops->is_filled(backend, band_before(backend, region), guard)) {
        return wg_refuse(why, "wrote out of bounds, before the start of %s", name);
    }
    if (!backend->ops->is_filled(backend, band_after(backend, region), guard)) {
        return wg_refuse(why, "wrote out of bounds, past the end of %s", name);
    }
    return true;
}
