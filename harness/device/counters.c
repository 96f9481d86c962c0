/* One user range, replayed by us rather than by CUPTI: it spans all the kernels of an operation,
 * they overlap as they do when timed, and no memory has to be saved and restored. */
#include "harness/device/counters.h"

#include "harness/device/cupti.h"
#include "harness/device/cupti_params.h"

#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LOAD_REQUESTS = WG_COUNTERS, METRICS, MAX_PASSES = 64 };

const char *const wg_counter_names[WG_COUNTERS] = {"sectors_per_request", "dram_bytes",
                                                   "l2_hit_pct",          "bank_conflicts",
                                                   "occupancy_pct",       "tensor_pct"};

/* As Nsight Compute names them. */
static const char *const METRIC_NAMES[METRICS] = {
    [WG_SECTORS_PER_REQUEST] = "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    [LOAD_REQUESTS] = "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum",
    [WG_DRAM_BYTES] = "dram__bytes.sum",
    [WG_L2_HIT_PCT] = "lts__t_sector_hit_rate.pct",
    [WG_BANK_CONFLICTS] = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum",
    [WG_OCCUPANCY_PCT] = "sm__warps_active.avg.pct_of_peak_sustained_active",
    [WG_TENSOR_PCT] = "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_active"};

typedef struct {
    const wg_counted_range *range;
    wg_reason *why;
    void *library, *host, *profiler;
    wg_cupti_availability availability;
    wg_cupti_image config, data;
    const char *names[METRICS]; /* those that the card has */
    size_t count;
} collection;

/* ISO C has no cast from an object pointer to a function pointer. */
static void find_function(const collection *self, const char *name, void *pointer) {
    void *address = dlsym(self->library, name);
    memcpy(pointer, &address, sizeof address);
}

static bool explain(const collection *self, const char *function, int error, wg_reason *why) {
    int (*name_error)(int, const char **) = NULL;
    find_function(self, "cuptiGetResultString", &name_error);
    const char *name = "an error";
    switch (error) {
    case WG_CUPTI_INSUFFICIENT_PRIVILEGES:
        return wg_refuse(why, "the driver does not permit them (ERR_NVGPUCTRPERM); run as root, in "
                              "a container with --cap-add SYS_ADMIN, or load the nvidia module "
                              "with NVreg_RestrictProfilingToAdminUsers=0");
    case WG_CUPTI_VIRTUALIZED_INSUFFICIENT_PRIVILEGES:
        return wg_refuse(why, "this vGPU does not permit them; enable profiling in the hypervisor");
    case WG_CUPTI_HARDWARE_BUSY:
    case WG_CUPTI_MULTIPLE_SUBSCRIBERS:
        return wg_refuse(why, "another profiler has them; end it, or run dcgmi profile --pause");
    default:
        if (name_error) {
            (void)name_error(error, &name);
        }
        return wg_refuse(why, "%s gave %s (%d); they work where ncu does", function, name, error);
    }
}

static bool call_for(const collection *self, const char *function, void *params, wg_reason *why) {
    int (*entry)(void *) = NULL;
    find_function(self, function, &entry);
    if (!entry) {
        return wg_refuse(why, "this CUPTI lacks %s; install that of CUDA 12.6 or later", function);
    }
    const int error = entry(params);
    return error == 0 || explain(self, function, error, why);
}

static bool call(const collection *self, const char *function, void *params) {
    return call_for(self, function, params, self->why);
}

/* For undoing an earlier call, whose error would say more. */
static void call_quietly(const collection *self, const char *function, void *object) {
    wg_cupti_object params = {WG_CUPTI_HEADER(wg_cupti_object, object), object};
    if (object) {
        call_for(self, function, &params, &(wg_reason){{0}});
    }
}

static bool allocate(const collection *self, uint8_t **image, size_t bytes) {
    *image = calloc(bytes + 1, 1);
    return *image || wg_refuse(self->why, "the host is out of memory");
}

static bool open_host(collection *self) {
    wg_cupti_header initialize = WG_CUPTI_HEADER(wg_cupti_header, reserved);
    wg_cupti_chip chip = {WG_CUPTI_HEADER(wg_cupti_chip, name),
                          .device = (size_t)self->range->device};
    wg_cupti_availability *availability = &self->availability;
    *availability = (wg_cupti_availability){WG_CUPTI_HEADER(wg_cupti_availability, image),
                                            .context = self->range->cuda_context};
    if (!call(self, "cuptiProfilerInitialize", &initialize) ||
        !call(self, "cuptiDeviceGetChipName", &chip) ||
        !call(self, "cuptiProfilerGetCounterAvailability", availability) ||
        !allocate(self, &availability->image, availability->bytes) ||
        !call(self, "cuptiProfilerGetCounterAvailability", availability)) {
        return false;
    }
    wg_cupti_host host = {WG_CUPTI_HEADER(wg_cupti_host, host), WG_CUPTI_RANGE_PROFILER, chip.name,
                          .availability = availability->image};
    const bool is_open = call(self, "cuptiProfilerHostInitialize", &host);
    self->host = is_open ? host.host : NULL;
    return is_open;
}

/* An integrated GPU has no DRAM counters, and one unknown name spoils the whole configuration. */
static bool add_metrics(collection *self) {
    for (size_t i = 0; i < METRICS; i++) {
        wg_cupti_properties known = {WG_CUPTI_HEADER(wg_cupti_properties, type), self->host,
                                     .name = METRIC_NAMES[i]};
        if (call(self, "cuptiProfilerHostGetMetricProperties", &known)) {
            self->names[self->count++] = METRIC_NAMES[i];
        }
    }
    wg_cupti_metrics metrics = {WG_CUPTI_HEADER(wg_cupti_metrics, count), self->host, self->names,
                                self->count};
    return self->count > 0 && call(self, "cuptiProfilerHostConfigAddMetrics", &metrics);
}

static bool make_config_image(collection *self) {
    wg_cupti_image size = {WG_CUPTI_HEADER(wg_cupti_image, bytes), .object = self->host};
    if (!call(self, "cuptiProfilerHostGetConfigImageSize", &size)) {
        return false;
    }
    self->config =
        (wg_cupti_image){WG_CUPTI_HEADER(wg_cupti_image, image), self->host, .bytes = size.bytes};
    return allocate(self, &self->config.image, size.bytes) &&
           call(self, "cuptiProfilerHostGetConfigImage", &self->config);
}

static bool enable_profiler(collection *self) {
    wg_cupti_enable enable = {WG_CUPTI_HEADER(wg_cupti_enable, profiler),
                              .context = self->range->cuda_context};
    const bool is_enabled = call(self, "cuptiRangeProfilerEnable", &enable);
    self->profiler = is_enabled ? enable.profiler : NULL;
    return is_enabled;
}

static bool make_data_image(collection *self) {
    wg_cupti_data_size size = {WG_CUPTI_HEADER(wg_cupti_data_size, bytes),
                               self->profiler,
                               self->names,
                               self->count,
                               .max_ranges = 1,
                               .max_tree_nodes = 1};
    if (!call(self, "cuptiRangeProfilerGetCounterDataSize", &size)) {
        return false;
    }
    self->data = (wg_cupti_image){WG_CUPTI_HEADER(wg_cupti_image, image), self->profiler,
                                  .bytes = size.bytes};
    return allocate(self, &self->data.image, size.bytes) &&
           call(self, "cuptiRangeProfilerCounterDataImageInitialize", &self->data);
}

static bool configure_profiler(const collection *self) {
    wg_cupti_config config = {WG_CUPTI_HEADER(wg_cupti_config, target_nesting_level),
                              .profiler = self->profiler,
                              .config_bytes = self->config.bytes,
                              .config = self->config.image,
                              .data_bytes = self->data.bytes,
                              .data = self->data.image,
                              .range_mode = WG_CUPTI_USER_RANGE,
                              .replay_mode = WG_CUPTI_USER_REPLAY,
                              .max_ranges = 1,
                              .nesting_levels = 1,
                              .min_nesting_level = 1,
                              .target_nesting_level = 1};
    return call(self, "cuptiRangeProfilerSetConfig", &config);
}

static bool run_pass(const collection *self, bool *is_last) {
    const wg_counted_range *range = self->range;
    wg_cupti_object profiler = {WG_CUPTI_HEADER(wg_cupti_object, object), self->profiler};
    wg_cupti_range push = {WG_CUPTI_HEADER(wg_cupti_range, name), self->profiler, "launch"};
    wg_cupti_stop stop = {WG_CUPTI_HEADER(wg_cupti_stop, is_last_pass), .profiler = self->profiler};
    if (!range->prepare(range->context) || !call(self, "cuptiRangeProfilerStart", &profiler)) {
        return false;
    }
    bool has_run = call(self, "cuptiRangeProfilerPushRange", &push);
    if (has_run) {
        has_run = range->launch(range->context);
        has_run = call(self, "cuptiRangeProfilerPopRange", &profiler) && has_run;
    }
    const bool has_stopped =
        call_for(self, "cuptiRangeProfilerStop", &stop, has_run ? self->why : &(wg_reason){{0}});
    *is_last = stop.is_last_pass;
    return has_run && has_stopped;
}

static bool run_passes(const collection *self) {
    bool is_last = false;
    for (int pass = 0; pass < MAX_PASSES && !is_last; pass++) {
        if (!run_pass(self, &is_last)) {
            return false;
        }
    }
    wg_cupti_decode decode = {WG_CUPTI_HEADER(wg_cupti_decode, dropped_ranges),
                              .profiler = self->profiler};
    return call(self, "cuptiRangeProfilerDecodeData", &decode) &&
           ((is_last && decode.dropped_ranges == 0) ||
            wg_refuse(self->why, "CUPTI did not complete its passes"));
}

static bool evaluate(const collection *self, double values[WG_COUNTERS]) {
    double found[METRICS] = {0};
    wg_cupti_evaluate params = {WG_CUPTI_HEADER(wg_cupti_evaluate, values),
                                .host = self->host,
                                .data = self->data.image,
                                .data_bytes = self->data.bytes,
                                .names = self->names,
                                .count = self->count,
                                .values = found};
    if (!call(self, "cuptiProfilerHostEvaluateToGpuValues", &params)) {
        return false;
    }
    double all[METRICS];
    for (size_t i = 0, next = 0; i < METRICS; i++) {
        all[i] = self->names[next] == METRIC_NAMES[i] ? found[next++] : (double)NAN;
    }
    /* A kernel that loads only by TMA, or not at all, makes no requests. */
    all[WG_SECTORS_PER_REQUEST] /= all[LOAD_REQUESTS] > 0 ? all[LOAD_REQUESTS] : (double)NAN;
    /* Hits and lookups may come from different passes. */
    all[WG_L2_HIT_PCT] = all[WG_L2_HIT_PCT] > 100 ? 100 : all[WG_L2_HIT_PCT];
    for (size_t i = 0; i < WG_COUNTERS; i++) {
        values[i] = all[i];
    }
    return true;
}

/* Scheduling the metrics is slow, and a process has one card, so that is kept once it is done. */
static bool schedule_metrics(collection *self) {
    self->library = wg_open_cupti(self->range->cuda_version, self->why);
    const bool is_done =
        self->library && open_host(self) && add_metrics(self) && make_config_image(self);
    if (!is_done) {
        call_quietly(self, "cuptiProfilerHostDeinitialize", self->host);
        free(self->availability.image);
        free(self->config.image);
    }
    return is_done;
}

bool wg_collect_counters(const wg_counted_range *range, double values[WG_COUNTERS],
                         wg_reason *why) {
    static collection scheduled;
    collection self = scheduled;
    self.range = range;
    self.why = why;
    if (!self.host && !schedule_metrics(&self)) {
        return false;
    }
    scheduled = self;
    const bool is_done = enable_profiler(&self) && make_data_image(&self) &&
                         configure_profiler(&self) && run_passes(&self) && evaluate(&self, values);
    call_quietly(&self, "cuptiRangeProfilerDisable", self.profiler);
    free(self.data.image);
    return is_done;
}
