#include "bench/doctor/measurements.h"
#include "bench/doctor/probes.h"
#include "harness/device/peaks.h"
#include "harness/plan/cases.h"
#include "kernels/gemm/gemm.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { CONFIGS_TUNED = 2, FIRST_SLICE = 128, SLICE_STEP = 64, CPU_SAMPLES = 6 };

static void report_progress(void *context, size_t job) {
    (void)job;
    wg_begin_step(context);
}

wg_rate wg_measure_rate(wg_backend *backend, const wg_doctor_case *test_case, int64_t samples) {
    wg_rate rate = {.was_run = true, .status = WG_FAILED};
    wg_case point;
    wg_work work;
    snprintf(rate.variant, sizeof rate.variant, "%s", test_case->variant->name);
    if (backend->broken) {
        rate.was_run = false;
        return rate;
    }
    if (!wg_parse_case(test_case->family, test_case->flags, &point, &rate.why) ||
        !wg_describe_case(test_case->family, &point, &work, &rate.why)) {
        return rate;
    }
    char step[WG_NAME_SIZE];
    snprintf(step, sizeof step, "%s's variant %s", test_case->family->name,
             test_case->variant->name);
    const bool on_host = wg_on_host(backend);
    const wg_settings settings = {.cache = on_host ? WG_HOT : WG_COLD,
                                  .warmup = -1,
                                  .iterations = samples,
                                  .seed = test_case->seed};
    const wg_job job = {&point, test_case->variant, .tune = on_host ? 1 : CONFIGS_TUNED};
    const wg_observer observer = {.working_on = report_progress, .context = step};
    wg_result result;
    wg_measure_group(wg_measure_kernels, backend, test_case->family, &settings, &job, 1, &observer,
                     &result);

    rate.status = result.status;
    rate.time_us = result.time_us;
    rate.rate = work.flops > 0 ? result.tflops : result.gbps;
    rate.ceiling =
        work.flops > 0 ? wg_peak_tflops(&backend->device, work.math) : backend->device.pin_gbps;
    wg_refuse(&rate.why, "%s", result.note);
    return rate;
}

static wg_rate time_slice(wg_backend *host, int64_t slice, int64_t side, uint64_t seed,
                          int64_t samples) {
    char flags[WG_TEXT_SIZE];
    snprintf(flags, sizeof flags, "--m %" PRId64 " --n %" PRId64 " --k %" PRId64 " --dtype fp32",
             slice, slice, side);
    return wg_measure_rate(host, &(wg_doctor_case){&wg_gemm_family, &wg_gemm_cpu, flags, seed},
                           samples);
}

/* Small slices run at a lower rate, so the size is approached in steps. */
static int64_t choose_slice(wg_backend *host, int64_t side, double max_s, uint64_t seed) {
    const double min_growth = 1.5;
    int64_t slice = side < FIRST_SLICE ? side : FIRST_SLICE;
    while (slice < side) {
        const wg_rate probe = time_slice(host, slice, side, seed, 1);
        const double growth = probe.status == WG_OK ? sqrt(1e6 * max_s / probe.time_us.median) : 1;
        const double wanted = fmax(1, floor((double)slice * growth / SLICE_STEP)) * SLICE_STEP;
        if (growth < min_growth || wanted >= (double)side) {
            return (int64_t)fmin(wanted, (double)side);
        }
        slice = (int64_t)wanted;
    }
    return side;
}

void wg_time_on_cpu(int64_t side, double max_s, uint64_t seed, wg_cpu_facts *cpu) {
    wg_backend *host = NULL;
    wg_begin_step("the CPU's GEMM");
    if (wg_backend_open(WG_HOST_DEVICE, &host, &cpu->fp32_gemm.why) != WG_OPENED) {
        return;
    }
    wg_library library = {0};
    const bool has_library = wg_gemm_cpu.library(&library);
    snprintf(cpu->library, sizeof cpu->library, "%s", has_library ? library.version : "");
    cpu->threads = host->device.sm_count;
    cpu->side = side;
    cpu->slice_side = choose_slice(host, side, max_s, seed);
    wg_rate fp32_gemm = time_slice(host, cpu->slice_side, side, seed, CPU_SAMPLES);
    const double slices = pow((double)side / (double)cpu->slice_side, 2);
    const wg_estimate time = fp32_gemm.time_us;
    fp32_gemm.time_us = (wg_estimate){slices * time.median, slices * time.low, slices * time.high};
    cpu->fp32_gemm = fp32_gemm;
    wg_backend_close(host);
}
