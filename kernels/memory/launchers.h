/* The launchers of the memory kernels. */
#ifndef WG_MEMORY_LAUNCHERS_H
#define WG_MEMORY_LAUNCHERS_H

#include "kernels/memory/tuning.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Planning and launching take the same path to the same kernel, and differ only at the last step.
 */
typedef struct {
    const wg_memory *problem;
    const wg_device *device;
    wg_memory_tuning tuning;
    const wg_buffers *buffers; /* all NULL when planning */
    wg_plan *plan;             /* to fill instead of launching; or NULL */
    wg_reason *why;
} wg_memory_call;

/* Write, copy, triad, offset, stride, gather, scatter and double. */
bool wg_memory_run_elementwise(const wg_memory_call *call);
bool wg_memory_run_read(const wg_memory_call *call);
bool wg_memory_run_chirp(const wg_memory_call *call);
bool wg_memory_run_reread(const wg_memory_call *call);
bool wg_memory_run_chase(const wg_memory_call *call);
bool wg_memory_run_banks(const wg_memory_call *call);
bool wg_memory_run_cp_async(const wg_memory_call *call);
bool wg_memory_run_tma(const wg_memory_call *call);
bool wg_memory_run_transpose(const wg_memory_call *call);
bool wg_memory_run_fields(const wg_memory_call *call);
bool wg_memory_run_histogram(const wg_memory_call *call);
/* Softmax, rmsnorm and cross-entropy. */
bool wg_memory_run_rows(const wg_memory_call *call);

#ifdef __cplusplus
}
#endif

#endif
