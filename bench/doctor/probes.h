/* Work that touches the driver, each piece in a process of its own that may hang or crash. */
#ifndef WG_DOCTOR_PROBES_H
#define WG_DOCTOR_PROBES_H

#include "bench/doctor/facts.h"

enum { WG_MAX_PROBES = WG_MAX_CARDS };

typedef struct {
    void (*work)(const void *context, int index);
    int index;
    wg_probe *record; /* in shared memory, as is all that `work` returns */
} wg_probe_task;

/* Runs the tasks in parallel, and returns when each has ended, or has begun no step for
 * `timeout_s`, or when a signal asks to stop. The caller has started neither CUDA nor a thread. */
void wg_run_probes(const wg_probe_task *tasks, size_t count, const void *context, double timeout_s);

/* Names what the probe does next, and restarts its timeout. Outside a probe it does nothing. */
void wg_begin_step(const char *name);

#endif
