/* The cost of launching, and kernels side by side. Each kernel records its start and end from
 * %globaltimer, which gives the gaps, and shows that it ran. */
#include "bench/transfer/cuda_resources.h"
#include "kernels/transfer/probes.h"

#include <math.h>

enum { MAX_LAUNCHES = 128, MIN_LAUNCHES = 16, CONCURRENT_KERNELS = 24, RUN_US = 1500 };

typedef struct {
    int launches;
    wg_kernel_times *timestamps; /* on the card */
    cudaStream_t streams[WG_MAX_STREAMS];
    cudaGraphExec_t graph;
} launch_state;

static void enqueue_launches(wg_trial *trial) {
    const launch_state *self = trial->state;
    const uint64_t work_ns = 1000 * (uint64_t)trial->spec.work_us;
    for (int i = 0; i < self->launches; i++) {
        cudaStream_t stream = self->streams[i % trial->spec.streams];
        WG_TRY(trial, wg_enqueue_timed_spin, stream, work_ns, &self->timestamps[i]);
        if (trial->variant == WG_BY_SYNCHRONISED) {
            WG_TRY(trial, cudaStreamSynchronize, stream);
        }
    }
}

static bool open_launches(wg_trial *trial, wg_reason *why) {
    launch_state *self = trial->state;
    const double launches_in_run = RUN_US / fmax((double)trial->spec.work_us, 1);
    self->launches = trial->spec.test == WG_TEST_CONCURRENT
                         ? CONCURRENT_KERNELS
                         : (int)fmin(fmax(launches_in_run, MIN_LAUNCHES), MAX_LAUNCHES);
    self->timestamps =
        wg_allocate_from_arena(trial->backend, MAX_LAUNCHES * sizeof *self->timestamps, why);
    /* Streams that are made together are the least likely to share a hardware queue. */
    for (int64_t i = 0; i < trial->spec.streams; i++) {
        self->streams[i] =
            trial->spec.streams == 1 ? wg_cuda_stream_of(trial->backend) : wg_new_stream(trial);
    }
    if (self->timestamps && trial->variant == WG_BY_GRAPH) {
        self->graph = wg_new_graph(trial, enqueue_launches);
    }
    return self->timestamps != NULL;
}

/* Valid until the back end's next download. */
static const wg_kernel_times *fetch_timestamps(wg_trial *trial) {
    const launch_state *self = trial->state;
    wg_cuda_copy(trial->backend, trial->backend->staging, self->timestamps,
                 (size_t)self->launches * sizeof *self->timestamps);
    wg_cuda_wait(trial->backend);
    return trial->backend->staging;
}

static wg_trial_sample sample_launches(wg_trial *trial) {
    const launch_state *self = trial->state;
    const double start_us = wg_now_us();
    if (self->graph) {
        WG_TRY(trial, cudaGraphLaunch, self->graph, self->streams[0]);
    } else {
        enqueue_launches(trial);
    }
    const double host_us = wg_now_us() - start_us;
    wg_cuda_wait(trial->backend);
    const double time_us = wg_now_us() - start_us;
    if (trial->spec.test == WG_TEST_CONCURRENT) {
        return (wg_trial_sample){.time_us = time_us};
    }

    /* From one start to the next, since the timer may step too coarsely for any one gap. */
    const wg_kernel_times *timestamps = fetch_timestamps(trial);
    const int gaps = self->launches - 1;
    const double span_ns = (double)(timestamps[gaps].start_ns - timestamps[0].start_ns);
    double idle_ns = span_ns;
    for (int i = 0; i < gaps; i++) {
        idle_ns -= (double)(timestamps[i].end_ns - timestamps[i].start_ns);
    }
    return (wg_trial_sample){time_us / self->launches, host_us / self->launches,
                             .gap_us = idle_ns / gaps / 1e3, .idle_pct = 100 * idle_ns / span_ns};
}

static bool verify_launches(wg_trial *trial, wg_reason *why) {
    const launch_state *self = trial->state;
    const int streams = (int)trial->spec.streams;
    wg_cuda_set(trial->backend, self->timestamps, 0,
                (size_t)self->launches * sizeof *self->timestamps);
    wg_cuda_wait(trial->backend);
    sample_launches(trial);
    const wg_kernel_times *timestamps = fetch_timestamps(trial);
    for (int i = 0; i < self->launches; i++) {
        if (timestamps[i].end_ns == 0) {
            return wg_refuse(why, "kernel %d did not run", i);
        }
        if (timestamps[i].end_ns - timestamps[i].start_ns < 1000 * (uint64_t)trial->spec.work_us) {
            return wg_refuse(why, "kernel %d ended early, by the GPU's timer", i);
        }
        if (i >= streams && timestamps[i].start_ns < timestamps[i - streams].end_ns) {
            return wg_refuse(why, "kernel %d began before the one ahead of it had ended", i);
        }
    }
    return true;
}

const wg_experiment wg_launch_experiment = {.state_size = sizeof(launch_state),
                                            .open = open_launches,
                                            .sample = sample_launches,
                                            .verify = verify_launches,
                                            .has_baseline = true,
                                            .baseline = WG_BY_PLAIN,
                                            .has_gaps = true,
                                            .has_idle_time = true};

const wg_experiment wg_concurrent_experiment = {.state_size = sizeof(launch_state),
                                                .open = open_launches,
                                                .sample = sample_launches,
                                                .verify = verify_launches,
                                                .has_baseline = true,
                                                .baseline = WG_BY_STREAMS};
