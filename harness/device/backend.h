/* Where operations run: a GPU or the host. Opening a GPU initialises CUDA, after which a process
 * must not fork. */
#ifndef WG_BACKEND_H
#define WG_BACKEND_H

#include "warpgauge.h"

enum { WG_HOST_DEVICE = -1 };

typedef struct wg_backend wg_backend;

typedef enum {
    WG_OPENED,
    WG_NO_CARD,    /* the machine has no card, or none is visible */
    WG_BROKEN_CARD /* it has one that cannot be used */
} wg_open_status;

/* Opens a GPU by CUDA index, or WG_HOST_DEVICE. */
wg_open_status wg_backend_open(int index, wg_backend **backend, wg_reason *why);
void wg_backend_close(wg_backend *backend);
const wg_device *wg_backend_device(const wg_backend *backend);

/* From now on each operand is an allocation of its own, with no guard bands, so that a sanitizer
 * sees reads and writes just past its end. */
void wg_backend_expose_bounds(wg_backend *backend);

/* Reports the device and its software for the environment record, one key at a time. */
typedef void wg_fact_sink(void *context, const char *key, const char *value);
void wg_backend_facts(const wg_backend *backend, wg_fact_sink *sink, void *context);

#endif
