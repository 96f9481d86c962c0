/* A sum of gradients over cards, through NCCL, from one thread. The library is opened at run time,
 * and its header may be absent, so the few prototypes are here. All return 0 on success. */
#include "bench/transfer/cuda_resources.h"
#include "kernels/vendor/loader.h"

#include <inttypes.h>

enum { FLOAT32 = 7, SUM = 0, REPEATS = 8, PERIOD = 251 };

static struct {
    int (*ncclGetVersion)(int *version);
    const char *(*ncclGetErrorString)(int error);
    int (*ncclCommInitAll)(void **communicators, int count, const int *cards);
    int (*ncclGroupStart)(void);
    int (*ncclGroupEnd)(void);
    int (*ncclAllReduce)(const void *from, void *to, size_t count, int type, int operation,
                         void *communicator, cudaStream_t stream);
} nccl;

typedef struct {
    wg_gpu_context cards[WG_MAX_GPUS];
    float *gradients[WG_MAX_GPUS], *sums[WG_MAX_GPUS];
    void **communicators;
} allreduce_state;

static bool bind_functions(wg_reason *why) {
    const wg_symbol symbols[] = {
        WG_SYMBOL(nccl, ncclGetVersion),  WG_SYMBOL(nccl, ncclGetErrorString),
        WG_SYMBOL(nccl, ncclCommInitAll), WG_SYMBOL(nccl, ncclGroupStart),
        WG_SYMBOL(nccl, ncclGroupEnd),    WG_SYMBOL(nccl, ncclAllReduce),
    };
    void *library = wg_open_library("libnccl.so.2", WG_CUDA_LIB_DIR, why);
    return library && wg_bind_symbols(library, symbols, WG_COUNT(symbols), why);
}

static bool load(wg_reason *why) {
    static wg_once once;
    return wg_try_once(&once, bind_functions, why);
}

bool wg_nccl_library(wg_library *library) {
    wg_reason why;
    int version = 0;
    if (!load(&why) || nccl.ncclGetVersion(&version) != 0) {
        return false;
    }
    wg_name_library(library, "nccl", (size_t)version);
    return true;
}

/* Communicators are slow to make, so those for each count of cards are kept. */
static bool init_communicators(wg_trial *trial, wg_reason *why) {
    static void *cached[WG_MAX_GPUS][WG_MAX_GPUS];
    static bool is_cached[WG_MAX_GPUS];
    allreduce_state *self = trial->state;
    const int ranks = (int)trial->spec.gpus;
    int indices[WG_MAX_GPUS];
    for (int rank = 0; rank < ranks; rank++) {
        indices[rank] = self->cards[rank].index;
    }
    self->communicators = cached[ranks - 1];
    const int error =
        is_cached[ranks - 1] ? 0 : nccl.ncclCommInitAll(self->communicators, ranks, indices);
    (void)cudaGetLastError();
    wg_restore_device(trial, &self->cards[0]);
    is_cached[ranks - 1] = error == 0;
    return error == 0 ||
           wg_refuse(why, "NCCL does not start here: %s", nccl.ncclGetErrorString(error));
}

static bool open_allreduce(wg_trial *trial, wg_reason *why) {
    allreduce_state *self = trial->state;
    const size_t padded_bytes = wg_arena_round((size_t)trial->spec.bytes);
    for (int64_t rank = 0; rank < trial->spec.gpus; rank++) {
        wg_gpu_context *card = &self->cards[rank];
        int index = 0;
        if (!wg_find_card(trial, rank, trial->spec.gpus, &index, why) || !load(why) ||
            !wg_use_card(trial, index, card, why)) {
            return false;
        }
        wg_set_device(trial, card);
        self->gradients[rank] = wg_allocate_from_arena(card->backend, 2 * padded_bytes, why);
        wg_restore_device(trial, card);
        if (!self->gradients[rank]) {
            return false;
        }
        self->sums[rank] = self->gradients[rank] + padded_bytes / sizeof(float);
    }
    if (trial->spec.gpus == 1) {
        wg_append_note(trial->result, "one rank, so only a copy on the card");
    }
    return wg_reserve_host(trial, WG_PINNED, padded_bytes, why) && init_communicators(trial, why);
}

static void check(wg_trial *trial, int error) {
    if (error) {
        wg_reason why;
        wg_refuse(&why, "NCCL: %s", nccl.ncclGetErrorString(error));
        wg_trial_fail(trial, why.text);
    }
}

static wg_trial_sample sample_allreduce(wg_trial *trial) {
    const allreduce_state *self = trial->state;
    const size_t count = (size_t)trial->spec.bytes / sizeof(float);
    const double start_us = wg_now_us();
    for (int i = 0; i < REPEATS && !trial->backend->broken; i++) {
        check(trial, nccl.ncclGroupStart());
        for (int64_t rank = 0; rank < trial->spec.gpus; rank++) {
            check(trial, nccl.ncclAllReduce(self->gradients[rank], self->sums[rank], count, FLOAT32,
                                            SUM, self->communicators[rank],
                                            wg_cuda_stream_of(self->cards[rank].backend)));
        }
        check(trial, nccl.ncclGroupEnd());
    }
    for (int64_t rank = 0; rank < trial->spec.gpus && !trial->backend->broken; rank++) {
        WG_TRY(trial, cudaStreamSynchronize, wg_cuda_stream_of(self->cards[rank].backend));
    }
    return (wg_trial_sample){.time_us = (wg_now_us() - start_us) / REPEATS};
}

static void copy_on(wg_trial *trial, const wg_gpu_context *card, void *to, const void *from) {
    wg_set_device(trial, card);
    wg_cuda_copy(card->backend, to, from, (size_t)trial->spec.bytes);
    wg_cuda_wait(card->backend);
    wg_restore_device(trial, card);
}

/* Small whole numbers, whose sums are exact in any order. The negative ones are poison. */
static void fill(float *values, size_t count, int64_t factor) {
    for (size_t i = 0; i < count; i++) {
        values[i] = (float)((int64_t)(i % PERIOD + 1) * factor);
    }
}

static bool verify_allreduce(wg_trial *trial, wg_reason *why) {
    const allreduce_state *self = trial->state;
    const int64_t ranks = trial->spec.gpus;
    const size_t count = (size_t)trial->spec.bytes / sizeof(float);
    float *values = (void *)wg_host_buffer(WG_PINNED);
    for (int64_t rank = 0; rank < ranks; rank++) {
        fill(values, count, -1);
        copy_on(trial, &self->cards[rank], self->sums[rank], values);
        fill(values, count, rank + 1);
        copy_on(trial, &self->cards[rank], self->gradients[rank], values);
    }
    sample_allreduce(trial);
    const int64_t factor = ranks * (ranks + 1) / 2;
    for (int64_t rank = 0; rank < ranks; rank++) {
        copy_on(trial, &self->cards[rank], values, self->sums[rank]);
        for (size_t i = 0; i < count; i++) {
            if (values[i] != (float)((int64_t)(i % PERIOD + 1) * factor)) {
                return wg_refuse(why, "on rank %" PRId64 ", the sum is wrong at element %zu", rank,
                                 i);
            }
        }
    }
    return true;
}

const wg_experiment wg_allreduce_experiment = {.state_size = sizeof(allreduce_state),
                                               .open = open_allreduce,
                                               .sample = sample_allreduce,
                                               .verify = verify_allreduce};
