/* One copy kernel, timed in each of the ways that people time kernels. */
#include "bench/transfer/cuda_cupti.h"
#include "bench/transfer/cuda_resources.h"
#include "harness/device/peaks.h"
#include "harness/measure/schedule.h"
#include "kernels/transfer/probes.h"

enum { SINGLE_TIMINGS = 8, MIN_LAUNCHES = 8, SHORT_LAUNCHES = 128, SHORT_BYTES = 4 << 20 };

typedef struct {
    char *arrays;       /* for each set, a source and then a target */
    size_t array_bytes; /* for one of them */
    wg_rotation rotation;
    int launches;
    void *flush_buffer;
    cudaGraphExec_t graph;
} protocol_state;

static bool is_traced(wg_transfer_variant variant) {
    return variant == WG_BY_EVENTS_CUPTI || variant == WG_BY_GRAPH_CUPTI;
}

static char *array_of(const protocol_state *self, int set, bool is_target) {
    return self->arrays + (2 * (size_t)set + is_target) * self->array_bytes;
}

static void launch(wg_trial *trial, int set) {
    const protocol_state *self = trial->state;
    WG_TRY(trial, wg_enqueue_copy, wg_cuda_stream_of(trial->backend), array_of(self, set, true),
           array_of(self, set, false), (size_t)trial->spec.bytes);
}

static void launch_all(wg_trial *trial) {
    const protocol_state *self = trial->state;
    for (int i = 0; i < self->launches; i++) {
        launch(trial, i % self->rotation.sets);
    }
}

static void stop_tracing(void *nothing) {
    (void)nothing;
    wg_stop_tracing();
}

/* A graph holds whole rotations; just one, where a rotation is too small to evict itself from L2.
 */
static void plan_rotation(wg_trial *trial) {
    protocol_state *self = trial->state;
    const bool rotates =
        (trial->variant == WG_BY_GRAPH_COLD || trial->variant == WG_BY_GRAPH_CUPTI) &&
        trial->spec.bytes > 0;
    const wg_cache cache = rotates ? WG_COLD : WG_HOT;
    const double touched = wg_transfer_bytes(&trial->spec);
    const int64_t l2_bytes = trial->backend->device.l2_bytes;
    const int sets =
        rotates ? wg_sets_wanted(cache, touched, 2 * (double)self->array_bytes, l2_bytes) : 1;
    const int wanted = trial->spec.bytes <= SHORT_BYTES ? SHORT_LAUNCHES : MIN_LAUNCHES;
    self->rotation =
        rotates ? wg_rotation_of(cache, sets, touched, l2_bytes) : (wg_rotation){.sets = 1};
    self->launches =
        rotates && !self->rotation.outgrows_cache ? sets : (wanted + sets - 1) / sets * sets;
}

static void fill_sets(wg_trial *trial) {
    const protocol_state *self = trial->state;
    for (int array = 0; array < 2 * self->rotation.sets && trial->spec.bytes > 0; array++) {
        const bool is_target = array % 2;
        wg_cuda_write_pattern(trial->backend,
                              wg_pattern_over(trial, array_of(self, array / 2, is_target),
                                              (size_t)trial->spec.bytes, is_target));
    }
    wg_cuda_wait(trial->backend);
}

static bool open_protocol(wg_trial *trial, wg_reason *why) {
    protocol_state *self = trial->state;
    wg_backend *backend = trial->backend;
    const wg_transfer_variant variant = trial->variant;
    if (is_traced(variant)) {
        if (!wg_start_tracing(why)) {
            return false;
        }
        wg_trial_defer_release(trial, stop_tracing, NULL);
    }
    self->array_bytes = wg_arena_round((size_t)trial->spec.bytes);
    plan_rotation(trial);
    self->arrays =
        wg_allocate_from_arena(backend, 2 * (size_t)self->rotation.sets * self->array_bytes, why);
    if (variant == WG_BY_FLUSHED) {
        self->flush_buffer = wg_allocate_from_arena(backend, (size_t)backend->device.l2_bytes, why);
    }
    if (!self->arrays || (variant == WG_BY_FLUSHED && !self->flush_buffer)) {
        return false;
    }
    fill_sets(trial);
    if (variant == WG_BY_GRAPH_COLD || variant == WG_BY_GRAPH_HOT || variant == WG_BY_GRAPH_CUPTI) {
        self->graph = wg_new_graph(trial, launch_all);
    }
    const wg_floor roofline =
        wg_roofline(&backend->device, &(wg_work){.bytes = wg_transfer_bytes(&trial->spec)});
    trial->result->floor_us = roofline.time_us;
    trial->result->bound = roofline.bound;
    if (is_traced(variant)) {
        const size_t before = wg_count_traced();
        launch(trial, 0);
        wg_cuda_wait(backend);
        return wg_count_traced() > before ||
               wg_refuse(why, "CUPTI starts here, but traces no kernel");
    }
    return true;
}

/* What comes first keeps the card busy while the host enqueues the timed graph. */
static double time_graph(wg_trial *trial) {
    const protocol_state *self = trial->state;
    const wg_cuda *cuda = wg_cuda_of(trial->backend);
    if (self->rotation.is_cold && !self->rotation.outgrows_cache) {
        WG_TRY(trial, wg_enqueue_l2_flush, cuda->queue, cuda->l2_flush_buffer,
               cuda->l2_flush_bytes);
    } else {
        WG_TRY(trial, cudaGraphLaunch, self->graph, cuda->queue.stream);
    }
    WG_TRY(trial, wg_enqueue_spin, cuda->queue, WG_LEAD_IN_SPIN_NS);
    WG_TRY(trial, cudaEventRecord, cuda->start, cuda->queue.stream);
    WG_TRY(trial, cudaGraphLaunch, self->graph, cuda->queue.stream);
    WG_TRY(trial, cudaEventRecord, cuda->stop, cuda->queue.stream);
    return wg_elapsed_us(trial, cuda->start, cuda->stop) / self->launches;
}

static double time_one_launch(wg_trial *trial) {
    const protocol_state *self = trial->state;
    const wg_cuda *cuda = wg_cuda_of(trial->backend);
    if (trial->variant == WG_BY_HOST_CLOCK) {
        const double start_us = wg_now_us();
        launch(trial, 0);
        WG_TRY(trial, cudaStreamSynchronize, cuda->queue.stream);
        return wg_now_us() - start_us;
    }
    if (self->flush_buffer) {
        wg_cuda_set(trial->backend, self->flush_buffer, 0, (size_t)trial->backend->device.l2_bytes);
    }
    WG_TRY(trial, cudaEventRecord, cuda->start, cuda->queue.stream);
    launch(trial, 0);
    WG_TRY(trial, cudaEventRecord, cuda->stop, cuda->queue.stream);
    return wg_elapsed_us(trial, cuda->start, cuda->stop);
}

static wg_trial_sample sample_protocol(wg_trial *trial) {
    const protocol_state *self = trial->state;
    if (self->graph) {
        return (wg_trial_sample){.time_us = time_graph(trial)};
    }
    (void)time_one_launch(trial); /* to reload its buffers into L2 after the other rows ran */
    double total_us = 0;
    for (int i = 0; i < SINGLE_TIMINGS; i++) {
        total_us += time_one_launch(trial);
    }
    return (wg_trial_sample){.time_us = total_us / SINGLE_TIMINGS};
}

static bool verify_protocol(wg_trial *trial, wg_reason *why) {
    const protocol_state *self = trial->state;
    fill_sets(trial);
    sample_protocol(trial);
    const int sets[] = {0, self->rotation.sets - 1};
    bool is_right = true;
    for (size_t i = 0; is_right && i < WG_COUNT(sets); i++) {
        const wg_pattern target =
            wg_pattern_over(trial, array_of(self, sets[i], true), (size_t)trial->spec.bytes, false);
        is_right = wg_check_no_errors(wg_cuda_check_pattern(trial->backend, target),
                                      "the kernel's copy", why);
    }
    return is_right;
}

const wg_experiment wg_protocol_experiment = {.state_size = sizeof(protocol_state),
                                              .open = open_protocol,
                                              .sample = sample_protocol,
                                              .verify = verify_protocol,
                                              .has_baseline = true,
                                              .baseline = WG_BY_GRAPH_COLD,
                                              .uses_cupti = is_traced};
