/* Gathers the facts, even if the driver hangs or crashes. */
#ifndef WG_DOCTOR_GATHER_H
#define WG_DOCTOR_GATHER_H

#include "bench/doctor/facts.h"
#include "bench/doctor/options.h"

/* The sizes and durations of the tests. */
typedef struct {
    const char *copy, *gemm, *load; /* cases, as axis flags without a dtype */
    int64_t fp32_gemm_side;
    double memory_bytes; /* the most that is tested */
    double load_s, cpu_gemm_s;
    int uploads;
} wg_test_plan;

const wg_test_plan *wg_test_plan_for(unsigned suite);

/* NULL if memory ran out. Call it between wg_catch_signals and its release, in a process that has
 * started neither CUDA nor a thread. */
wg_facts *wg_gather_facts(const wg_doctor_options *options, const wg_test_plan *plan);
void wg_free_facts(wg_facts *facts);

#endif
