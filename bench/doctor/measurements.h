/* The doctor's measurements, on any back end. Each writes into its facts as it goes. */
#ifndef WG_DOCTOR_MEASUREMENTS_H
#define WG_DOCTOR_MEASUREMENTS_H

#include "bench/doctor/facts.h"
#include "harness/device/ops.h"
#include "harness/device/telemetry.h"

/* A variant of a family, on the case that some axis flags give. */
typedef struct {
    const wg_family *family;
    const wg_variant *variant;
    const char *flags;
    uint64_t seed;
} wg_doctor_case;

/* Autotunes, verifies and times it as the family's own executable would. `samples` may be 0, for
 * the adaptive rule. */
wg_rate wg_measure_rate(wg_backend *backend, const wg_doctor_case *test_case, int64_t samples);

/* Times the fp32 GEMM of two square matrices on the host. If one would take over `max_s`, it
 * times a square block of the result, with the full K, and scales that up. */
void wg_time_on_cpu(int64_t side, double max_s, uint64_t seed, wg_cpu_facts *cpu);

/* Writes a pattern over up to `bytes` of free memory and then reads it all; then its inverse. */
void wg_test_memory(wg_backend *backend, double bytes, uint64_t seed, wg_memory_test *test);

/* Repeats the case for `seconds`. The first result is compared with the reference, and every later
 * one to the first, bit for bit. Meanwhile up to `pattern_bytes` of memory hold patterns, which are
 * checked and renewed in turn. */
void wg_run_burn(wg_backend *backend, const wg_nvml *nvml, const wg_doctor_case *test_case,
                 double seconds, double pattern_bytes, wg_burn *burn);

#endif
