#include "bench/transfer/cuda_resources.h"

#include "harness/base/number.h"
#include "harness/device/host_machine.h"

#include <inttypes.h>
#include <stdlib.h>

enum { PAGE = 4096, SMALL_CHUNK = 256 << 20, MAX_CARDS = 64 };

static void release_stream(void *stream) {
    (void)cudaStreamDestroy(stream);
}

static void release_event(void *event) {
    (void)cudaEventDestroy(event);
}

static void release_graph(void *graph) {
    (void)cudaGraphExecDestroy(graph);
}

cudaStream_t wg_new_stream(wg_trial *trial) {
    cudaStream_t stream = NULL;
    if (WG_TRY(trial, cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking)) {
        wg_trial_defer_release(trial, release_stream, stream);
    }
    return stream;
}

cudaEvent_t wg_new_event(wg_trial *trial, unsigned flags) {
    cudaEvent_t event = NULL;
    if (WG_TRY(trial, cudaEventCreateWithFlags, &event, flags)) {
        wg_trial_defer_release(trial, release_event, event);
    }
    return event;
}

double wg_elapsed_us(wg_trial *trial, cudaEvent_t from, cudaEvent_t to) {
    float milliseconds = 0;
    if (WG_TRY(trial, cudaEventSynchronize, to)) {
        WG_TRY(trial, cudaEventElapsedTime, &milliseconds, from, to);
    }
    return 1e3 * (double)milliseconds;
}

cudaGraphExec_t wg_new_graph(wg_trial *trial, void (*enqueue)(wg_trial *trial)) {
    cudaStream_t stream = wg_cuda_stream_of(trial->backend);
    cudaGraph_t graph = NULL;
    cudaGraphExec_t executable = NULL;
    if (!WG_TRY(trial, cudaStreamBeginCapture, stream, cudaStreamCaptureModeRelaxed)) {
        return NULL;
    }
    enqueue(trial);
    if (WG_TRY(trial, cudaStreamEndCapture, stream, &graph) &&
        WG_TRY(trial, cudaGraphInstantiateWithFlags, &executable, graph, 0)) {
        wg_trial_defer_release(trial, release_graph, executable);
        WG_TRY(trial, cudaGraphDestroy, graph);
    }
    return executable;
}

/* ---- Memory ---- */

void *wg_allocate_from_arena(wg_backend *backend, size_t bytes, wg_reason *why) {
    void *memory = wg_arena_allocate(backend, bytes > 0 ? bytes : 1);
    if (!memory) {
        wg_refuse(why, "needs %zu bytes (%.1f GiB) of the card's memory, and %.1f GiB is available",
                  bytes, (double)bytes / WG_GIB, (double)wg_arena_available(backend) / WG_GIB);
    }
    return memory;
}

static struct {
    void *memory;
    size_t bytes;
} host_buffers[2];

static void *allocate_host(int64_t kind, size_t bytes) {
    return kind == WG_PAGEABLE ? aligned_alloc(PAGE, bytes) : wg_cuda_allocate_pinned(bytes);
}

/* The old buffer goes only once there is a new one, since other trials count on it. */
bool wg_reserve_host(wg_trial *trial, int64_t kind, size_t bytes, wg_reason *why) {
    bytes = wg_arena_round(bytes);
    if (bytes <= host_buffers[kind].bytes) {
        return true;
    }
    const size_t allowed = wg_host_free_bytes() / 2;
    void *memory = bytes <= allowed ? allocate_host(kind, bytes) : NULL;
    if (!memory) {
        return wg_refuse(why,
                         "cannot get %zu bytes of %s host memory; half of what is free is %.1f GiB",
                         bytes, wg_memory_kinds[kind], (double)allowed / WG_GIB);
    }
    if (kind == WG_PAGEABLE) {
        /* Pages that were never written are all one page of zeros. */
        wg_write_pattern(wg_pattern_over(trial, memory, bytes, false));
        free(host_buffers[kind].memory);
    } else if (host_buffers[kind].memory) {
        WG_TRY(trial, cudaFreeHost, host_buffers[kind].memory);
    }
    host_buffers[kind].memory = memory;
    host_buffers[kind].bytes = bytes;
    return true;
}

char *wg_host_buffer(int64_t kind) {
    return host_buffers[kind].memory;
}

wg_pattern wg_pattern_over(const wg_trial *trial, void *array, size_t bytes, bool is_poison) {
    return (wg_pattern){array, (int64_t)(bytes / sizeof(uint64_t)), trial->seed, is_poison};
}

bool wg_check_no_errors(wg_pattern_errors errors, const char *array, wg_reason *why) {
    return errors.words == 0 ||
           wg_refuse(why, "%" PRIu64 " words of %s are wrong, the first at byte %" PRIu64,
                     errors.words, array, errors.first * sizeof(uint64_t));
}

/* ---- Other cards ---- */

/* The card that was current when a trial first asked, which is that of --device. */
static int own_index(wg_trial *trial) {
    static int index = -1;
    if (index < 0) {
        WG_TRY(trial, cudaGetDevice, &index);
    }
    return index;
}

static bool has_cards(wg_trial *trial, int64_t needed, int *count, wg_reason *why) {
    WG_TRY(trial, cudaGetDeviceCount, count);
    return (*count >= needed && needed <= MAX_CARDS) ||
           wg_refuse(why, "needs %" PRId64 " cards, and CUDA sees %d", needed, *count);
}

bool wg_find_card(wg_trial *trial, int64_t offset, int64_t needed, int *index, wg_reason *why) {
    int count = 0;
    if (!has_cards(trial, needed, &count, why)) {
        return false;
    }
    *index = (int)((own_index(trial) + offset) % count);
    return true;
}

bool wg_open_card(wg_trial *trial, int index, wg_gpu_context *card, wg_reason *why) {
    const int own = own_index(trial);
    *card = (wg_gpu_context){.index = index};
    const bool opened = wg_backend_open(index, &card->backend, why) == WG_OPENED;
    WG_TRY(trial, cudaSetDevice, own);
    if (!opened) {
        (void)cudaGetLastError();
        return wg_refuse(why, "card %d: %s", index, why->text);
    }
    card->backend->arena.growth = SMALL_CHUNK;
    return true;
}

static void empty_arena(void *backend) {
    ((wg_backend *)backend)->arena.top = (wg_arena_mark){0};
}

bool wg_use_card(wg_trial *trial, int index, wg_gpu_context *card, wg_reason *why) {
    static wg_gpu_context others[MAX_CARDS];
    int count = 0;
    if (index == own_index(trial)) {
        *card = (wg_gpu_context){index, trial->backend};
        return true;
    }
    if (!has_cards(trial, index + 1, &count, why) ||
        (!others[index].backend && !wg_open_card(trial, index, &others[index], why))) {
        return false;
    }
    *card = others[index];
    wg_trial_defer_release(trial, empty_arena, card->backend);
    return true;
}

void wg_set_device(wg_trial *trial, const wg_gpu_context *card) {
    (void)own_index(trial);
    WG_TRY(trial, cudaSetDevice, card->index);
}

void wg_restore_device(wg_trial *trial, const wg_gpu_context *card) {
    if (card->backend->broken) {
        wg_reason why;
        wg_refuse(&why, "card %d: %s", card->index, card->backend->fault.text);
        wg_trial_fail(trial, why.text);
    }
    WG_TRY(trial, cudaSetDevice, own_index(trial));
}
