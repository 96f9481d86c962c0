/* An array goes to the card, is worked on and comes back, in chunks that are distributed to
 * streams. The work is fixed: 1024 multiply-adds per word, which take about as long as a copy. */
#include "bench/transfer/cuda_resources.h"
#include "bench/transfer/timeline.h"
#include "kernels/transfer/probes.h"

#include <math.h>

enum { STAGE_TIMINGS = 3 };

static const wg_lcg LCG = {.factor = 1664525, .offset = 1013904223, .rounds = 1024};

typedef struct {
    char *in, *out; /* on the card; the host's buffer holds the two in the same order */
    cudaStream_t streams[WG_MAX_STREAMS];
    wg_trace trace;
} pipeline;

static char *host_array(const wg_trial *trial, bool is_output) {
    return wg_host_buffer(trial->spec.memory) + (is_output ? trial->spec.bytes : 0);
}

static void enqueue_stage(wg_trial *trial, int chunk, int stage) {
    const pipeline *self = trial->state;
    cudaStream_t stream = self->streams[chunk % trial->spec.streams];
    const size_t bytes = (size_t)trial->spec.bytes / WG_CHUNKS;
    const size_t at = (size_t)chunk * bytes;
    if (stage == WG_COPY_IN) {
        WG_TRY(trial, cudaMemcpyAsync, self->in + at, host_array(trial, false) + at, bytes,
               cudaMemcpyHostToDevice, stream);
    } else if (stage == WG_COMPUTE) {
        WG_TRY(trial, wg_enqueue_lcg, stream, self->out + at, self->in + at, bytes, LCG);
    } else {
        WG_TRY(trial, cudaMemcpyAsync, host_array(trial, true) + at, self->out + at, bytes,
               cudaMemcpyDeviceToHost, stream);
    }
}

/* By the host's clock, since pageable copies are partly the host's work. */
static double time_stages(wg_trial *trial, int first, int last) {
    const double start_us = wg_now_us();
    for (int chunk = 0; chunk < WG_CHUNKS; chunk++) {
        for (int stage = first; stage <= last; stage++) {
            enqueue_stage(trial, chunk, stage);
        }
    }
    wg_cuda_wait(trial->backend);
    return wg_now_us() - start_us;
}

/* No overlap can make the job shorter than this. */
static double time_longest_stage(wg_trial *trial) {
    double longest_us = 0;
    for (int stage = 0; stage < WG_STAGES; stage++) {
        double best_us = HUGE_VAL;
        for (int i = 0; i < STAGE_TIMINGS; i++) {
            best_us = fmin(best_us, time_stages(trial, stage, stage));
        }
        longest_us = fmax(longest_us, best_us);
    }
    return longest_us;
}

static bool open_pipeline(wg_trial *trial, wg_reason *why) {
    pipeline *self = trial->state;
    const size_t bytes = (size_t)trial->spec.bytes;
    self->in = wg_allocate_from_arena(trial->backend, 2 * bytes, why);
    if (!self->in || !wg_reserve_host(trial, trial->spec.memory, 2 * bytes, why)) {
        return false;
    }
    self->out = self->in + bytes;
    for (int64_t i = 0; i < trial->spec.streams; i++) {
        self->streams[i] = wg_new_stream(trial);
    }
    if (trial->spec.streams == 1) {
        trial->longest_stage_us = time_longest_stage(trial);
    }
    return true;
}

static wg_trial_sample sample_pipeline(wg_trial *trial) {
    return (wg_trial_sample){.time_us = time_stages(trial, WG_COPY_IN, WG_COPY_OUT)};
}

/* A pass of its own, since the events slow it a little. */
static void trace_pipeline(wg_trial *trial) {
    pipeline *self = trial->state;
    cudaEvent_t events[WG_CHUNKS][WG_STAGES + 1];
    for (int i = 0; i < WG_CHUNKS * (WG_STAGES + 1); i++) {
        events[i % WG_CHUNKS][i / WG_CHUNKS] = wg_new_event(trial, cudaEventDefault);
    }
    for (int chunk = 0; chunk < WG_CHUNKS; chunk++) {
        cudaStream_t stream = self->streams[chunk % trial->spec.streams];
        WG_TRY(trial, cudaEventRecord, events[chunk][0], stream);
        for (int stage = 0; stage < WG_STAGES; stage++) {
            enqueue_stage(trial, chunk, stage);
            WG_TRY(trial, cudaEventRecord, events[chunk][stage + 1], stream);
        }
    }
    wg_cuda_wait(trial->backend);
    self->trace.spec = trial->spec;
    for (int chunk = 0; chunk < WG_CHUNKS; chunk++) {
        for (int mark = 0; mark <= WG_STAGES; mark++) {
            self->trace.marks_us[chunk][mark] =
                wg_elapsed_us(trial, events[0][0], events[chunk][mark]);
        }
    }
}

/* Many LCG steps compose into one step with other constants. */
static bool is_lcg_result(const wg_trial *trial, wg_reason *why) {
    uint32_t factor = 1;
    uint32_t offset = 0;
    for (int round = 0; round < LCG.rounds; round++) {
        factor *= LCG.factor;
        offset = LCG.factor * offset + LCG.offset;
    }
    const uint32_t *in = (void *)host_array(trial, false);
    const uint32_t *out = (void *)host_array(trial, true);
    for (size_t i = 0; i < (size_t)trial->spec.bytes / sizeof *in; i++) {
        if (out[i] != factor * in[i] + offset) {
            return wg_refuse(why, "the result is wrong at byte %zu", i * sizeof *in);
        }
    }
    return true;
}

static bool verify_pipeline(wg_trial *trial, wg_reason *why) {
    const pipeline *self = trial->state;
    const size_t bytes = (size_t)trial->spec.bytes;
    trace_pipeline(trial);
    wg_write_pattern(wg_pattern_over(trial, host_array(trial, false), bytes, false));
    wg_write_pattern(wg_pattern_over(trial, host_array(trial, true), bytes, true));
    wg_cuda_set(trial->backend, self->in, 0, 2 * bytes);
    wg_cuda_wait(trial->backend);
    sample_pipeline(trial);
    return is_lcg_result(trial, why);
}

static void keep_trace(wg_trial *trial) {
    wg_add_trace(&((const pipeline *)trial->state)->trace);
}

const wg_experiment wg_pipeline_experiment = {.state_size = sizeof(pipeline),
                                              .open = open_pipeline,
                                              .sample = sample_pipeline,
                                              .verify = verify_pipeline,
                                              .conclude = keep_trace,
                                              .has_baseline = true,
                                              .baseline = WG_BY_CHUNKS};
