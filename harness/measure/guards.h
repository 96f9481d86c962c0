/* Memory between guard bands, which show a write just outside it. */
#ifndef WG_GUARDS_H
#define WG_GUARDS_H

#include "harness/device/ops.h"

enum {
    /* NaN in every floating type, so that using what lies beside an input corrupts the result. */
    WG_INPUT_GUARD = 0xff,
    /* Another pattern, or a copy that overruns both of its arrays would change nothing. */
    WG_OUTPUT_GUARD = 0xa5
};

/* The most that guards and alignment add to each copy. */
enum { WG_GUARD_OVERHEAD = 3 * WG_ARENA_ALIGNMENT };

/* Allocates from the arena. `data` is NULL if it does not fit. */
wg_region wg_allocate_guarded(wg_backend *backend, size_t bytes, int copies);

/* Writes the first copy's guards, and then makes the other copies the same as the first. */
void wg_write_guards(wg_backend *backend, wg_region region, int guard);

/* False, naming the side, if a guard band has changed. */
bool wg_guards_intact(wg_backend *backend, wg_region region, int guard, const char *name,
                      wg_reason *why);

#endif
