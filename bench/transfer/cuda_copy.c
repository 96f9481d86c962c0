/* Copies between the host and a card, and from card to card. A sample is a run of them. */
#include "bench/transfer/cuda_resources.h"

enum {
    MAX_COPIES = 256,
    PINNED_RUN_BYTES = 64 << 20,
    PAGEABLE_RUN_BYTES = 8 << 20,
    PEER_RUN_BYTES = 256 << 20
};

static int copies_in(int64_t run_bytes, int64_t bytes) {
    const int64_t copies = run_bytes / bytes;
    if (copies < 1) {
        return 1;
    }
    return copies < MAX_COPIES ? (int)copies : MAX_COPIES;
}

/* ---- Host and card ---- */

/* One direction, with buffers and a stream of its own. */
typedef struct {
    bool goes_to_device;
    size_t host_offset;
    void *device;
    cudaStream_t stream;
} direction_state;

typedef struct {
    direction_state directions[2];
    size_t direction_count;
    cudaEvent_t start, joined, stop;
} copy_state;

static bool open_copy(wg_trial *trial, wg_reason *why) {
    copy_state *self = trial->state;
    const size_t padded_bytes = wg_arena_round((size_t)trial->spec.bytes);
    self->direction_count = trial->spec.direction == WG_BIDIRECTIONAL ? 2 : 1;
    for (size_t i = 0; i < self->direction_count; i++) {
        self->directions[i] =
            (direction_state){.goes_to_device = i == 0 && trial->spec.direction != WG_TO_HOST,
                              .host_offset = i * padded_bytes,
                              .device = wg_allocate_from_arena(trial->backend, padded_bytes, why),
                              .stream = wg_new_stream(trial)};
        if (!self->directions[i].device) {
            return false;
        }
    }
    self->start = wg_new_event(trial, cudaEventDefault);
    self->joined = wg_new_event(trial, cudaEventDisableTiming);
    self->stop = wg_new_event(trial, cudaEventDefault);
    return wg_reserve_host(trial, trial->spec.memory, self->direction_count * padded_bytes, why);
}

static void enqueue_copies(wg_trial *trial, int copies) {
    const copy_state *self = trial->state;
    const size_t bytes = (size_t)trial->spec.bytes;
    char *host = wg_host_buffer(trial->spec.memory);
    for (int copy = 0; copy < copies; copy++) {
        for (const direction_state *direction = self->directions;
             direction < self->directions + self->direction_count; direction++) {
            if (direction->goes_to_device) {
                WG_TRY(trial, cudaMemcpyAsync, direction->device, host + direction->host_offset,
                       bytes, cudaMemcpyHostToDevice, direction->stream);
            } else {
                WG_TRY(trial, cudaMemcpyAsync, host + direction->host_offset, direction->device,
                       bytes, cudaMemcpyDeviceToHost, direction->stream);
            }
        }
    }
}

static double time_by_events(wg_trial *trial, int copies) {
    const copy_state *self = trial->state;
    cudaStream_t first = self->directions[0].stream;
    cudaStream_t second = self->directions[1].stream;
    WG_TRY(trial, cudaEventRecord, self->start, first);
    if (self->direction_count > 1) {
        WG_TRY(trial, cudaStreamWaitEvent, second, self->start, 0);
    }
    enqueue_copies(trial, copies);
    if (self->direction_count > 1) {
        WG_TRY(trial, cudaEventRecord, self->joined, second);
        WG_TRY(trial, cudaStreamWaitEvent, first, self->joined, 0);
    }
    WG_TRY(trial, cudaEventRecord, self->stop, first);
    return wg_elapsed_us(trial, self->start, self->stop);
}

static wg_trial_sample sample_copy(wg_trial *trial) {
    const int copies = copies_in(
        trial->spec.memory == WG_PINNED ? PINNED_RUN_BYTES : PAGEABLE_RUN_BYTES, trial->spec.bytes);
    if (trial->variant == WG_BY_EVENTS) {
        return (wg_trial_sample){.time_us = time_by_events(trial, copies) / copies};
    }
    const double start_us = wg_now_us();
    enqueue_copies(trial, copies);
    wg_cuda_wait(trial->backend);
    return (wg_trial_sample){.time_us = (wg_now_us() - start_us) / copies};
}

static bool verify_copy(wg_trial *trial, wg_reason *why) {
    const copy_state *self = trial->state;
    const size_t bytes = (size_t)trial->spec.bytes;
    char *host = wg_host_buffer(trial->spec.memory);
    for (const direction_state *direction = self->directions;
         direction < self->directions + self->direction_count; direction++) {
        wg_cuda_write_pattern(trial->backend, wg_pattern_over(trial, direction->device, bytes,
                                                              direction->goes_to_device));
        wg_write_pattern(wg_pattern_over(trial, host + direction->host_offset, bytes,
                                         !direction->goes_to_device));
    }
    wg_cuda_wait(trial->backend);
    sample_copy(trial);
    bool is_right = true;
    for (const direction_state *direction = self->directions;
         is_right && direction < self->directions + self->direction_count; direction++) {
        is_right =
            direction->goes_to_device
                ? wg_check_no_errors(
                      wg_cuda_check_pattern(
                          trial->backend, wg_pattern_over(trial, direction->device, bytes, false)),
                      "the card's copy", why)
                : wg_check_no_errors(wg_check_pattern(wg_pattern_over(
                                         trial, host + direction->host_offset, bytes, false)),
                                     "the host's copy", why);
    }
    return is_right;
}

const wg_experiment wg_copy_experiment = {.state_size = sizeof(copy_state),
                                          .open = open_copy,
                                          .sample = sample_copy,
                                          .verify = verify_copy,
                                          .has_baseline = true,
                                          .baseline = WG_BY_BARE_LOOP,
                                          .baseline_is_optional = true};

/* ---- Card to card ---- */

typedef struct {
    wg_gpu_context cards[2]; /* the source, which does the work, and the target */
    void *arrays[2];
} peer_state;

static const char *connect_peers(wg_trial *trial, const wg_gpu_context *from,
                                 const wg_gpu_context *to) {
    int can_reach = 0;
    if (from->index == to->index) {
        return "same card";
    }
    if (!WG_TRY(trial, cudaDeviceCanAccessPeer, &can_reach, from->index, to->index) || !can_reach) {
        return "through the host";
    }
    wg_set_device(trial, from);
    const cudaError_t error = cudaDeviceEnablePeerAccess(to->index, 0);
    (void)cudaGetLastError();
    wg_restore_device(trial, from);
    return error == cudaSuccess || error == cudaErrorPeerAccessAlreadyEnabled ? "direct"
                                                                              : "through the host";
}

static bool open_peers(wg_trial *trial, wg_reason *why) {
    peer_state *self = trial->state;
    const int64_t indices[] = {trial->spec.source, trial->spec.target};
    for (size_t i = 0; i < WG_COUNT(indices); i++) {
        if (!wg_use_card(trial, (int)indices[i], &self->cards[i], why)) {
            return false;
        }
        wg_set_device(trial, &self->cards[i]);
        self->arrays[i] =
            wg_allocate_from_arena(self->cards[i].backend, (size_t)trial->spec.bytes, why);
        wg_restore_device(trial, &self->cards[i]);
        if (!self->arrays[i]) {
            return false;
        }
    }
    snprintf(trial->result->config, WG_NAME_SIZE, "%s",
             connect_peers(trial, &self->cards[0], &self->cards[1]));
    return true;
}

static wg_trial_sample sample_peers(wg_trial *trial) {
    const peer_state *self = trial->state;
    const wg_gpu_context *from = &self->cards[0];
    const wg_cuda *source = wg_cuda_of(from->backend);
    const int copies = copies_in(PEER_RUN_BYTES, trial->spec.bytes);
    wg_set_device(trial, from);
    WG_TRY(trial, cudaEventRecord, source->start, source->queue.stream);
    for (int i = 0; i < copies; i++) {
        WG_TRY(trial, cudaMemcpyPeerAsync, self->arrays[1], self->cards[1].index, self->arrays[0],
               from->index, (size_t)trial->spec.bytes, source->queue.stream);
    }
    WG_TRY(trial, cudaEventRecord, source->stop, source->queue.stream);
    const double time_us = wg_elapsed_us(trial, source->start, source->stop);
    wg_restore_device(trial, from);
    return (wg_trial_sample){.time_us = time_us / copies};
}

static bool verify_peers(wg_trial *trial, wg_reason *why) {
    const peer_state *self = trial->state;
    const size_t bytes = (size_t)trial->spec.bytes;
    for (size_t i = 0; i < WG_COUNT(self->cards); i++) {
        wg_set_device(trial, &self->cards[i]);
        wg_cuda_write_pattern(self->cards[i].backend,
                              wg_pattern_over(trial, self->arrays[i], bytes, i == 1));
        wg_cuda_wait(self->cards[i].backend);
        wg_restore_device(trial, &self->cards[i]);
    }
    sample_peers(trial);
    const wg_gpu_context *target = &self->cards[1];
    wg_set_device(trial, target);
    const wg_pattern_errors errors = wg_cuda_check_pattern(
        target->backend, wg_pattern_over(trial, self->arrays[1], bytes, false));
    wg_restore_device(trial, target);
    return wg_check_no_errors(errors, "the target", why);
}

const wg_experiment wg_peer_experiment = {.state_size = sizeof(peer_state),
                                          .open = open_peers,
                                          .sample = sample_peers,
                                          .verify = verify_peers};
