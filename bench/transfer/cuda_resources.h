/* CUDA resources for the experiments. Each is released when its trial ends. */
#ifndef WG_TRANSFER_CUDA_RESOURCES_H
#define WG_TRANSFER_CUDA_RESOURCES_H

#include "bench/transfer/trial.h"
#include "harness/device/cuda_backend.h"

/* Calls CUDA, marks the trial's back end as broken on an error, and evaluates to whether it still
 * works. */
#define WG_TRY(trial, function, ...)                                                               \
    WG_CUDA_CALL(wg_cuda_of((trial)->backend), function, __VA_ARGS__)

static inline cudaStream_t wg_cuda_stream_of(wg_backend *backend) {
    return wg_cuda_of(backend)->queue.stream;
}

/* On the current card. */
cudaStream_t wg_new_stream(wg_trial *trial);
cudaEvent_t wg_new_event(wg_trial *trial, unsigned flags);
double wg_elapsed_us(wg_trial *trial, cudaEvent_t from, cudaEvent_t to);

/* A graph of what `enqueue` puts on the back end's stream. */
cudaGraphExec_t wg_new_graph(wg_trial *trial, void (*enqueue)(wg_trial *trial));

/* From a back end's arena. NULL, and why, if there is no room. */
void *wg_allocate_from_arena(wg_backend *backend, size_t bytes, wg_reason *why);

/* The process has one buffer of each kind of host memory, since pinning is slow. Any trial may
 * overwrite it, and any `open` may move it. */
bool wg_reserve_host(wg_trial *trial, int64_t kind, size_t bytes, wg_reason *why);
char *wg_host_buffer(int64_t kind);

/* The pattern for an array, or for the poison that it must replace. */
wg_pattern wg_pattern_over(const wg_trial *trial, void *array, size_t bytes, bool is_poison);
/* Refuses, naming the array and the place, if there is any. */
bool wg_check_no_errors(wg_pattern_errors errors, const char *array, wg_reason *why);

/* ---- Other cards ---- */

typedef struct {
    int index;
    wg_backend *backend;
} wg_gpu_context;

/* The index of the card that is `offset` after the trial's own, wrapping around. Refuses unless
 * CUDA sees `needed` cards. */
bool wg_find_card(wg_trial *trial, int64_t offset, int64_t needed, int *index, wg_reason *why);
/* Gives a trial the use of a card's back end, whose arena is emptied when the trial ends. */
bool wg_use_card(wg_trial *trial, int index, wg_gpu_context *card, wg_reason *why);
/* Makes the card current. Restoring goes back to the trial's own, and propagates the card's fault.
 */
void wg_set_device(wg_trial *trial, const wg_gpu_context *card);
void wg_restore_device(wg_trial *trial, const wg_gpu_context *card);
/* A new back end on a card, which lasts as long as the process. */
bool wg_open_card(wg_trial *trial, int index, wg_gpu_context *card, wg_reason *why);

#endif
