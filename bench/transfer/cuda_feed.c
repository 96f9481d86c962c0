/* Threads that feed networks. In the test `loader` they prepare batches for one network, and in
 * `parallel` each has a network of its own, and batches that are ready.
 *
 * A worker copies a batch to a landing place on the card, on its own stream, and then takes its
 * turn at the network's stream. Its next copy waits only until the network has taken that batch in.
 */
#include "bench/transfer/cuda_kit.h"
#include "bench/transfer/workload.h"
#include "harness/measure/inputs.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Batches are of a few kinds, so that each one's result can be known. */
enum { KINDS = 3, FEWEST_WAVES = 4, LONE_WAVES = 8, MOST_BATCHES = FEWEST_WAVES * WG_MOST_WORKERS };
enum { HALF_EXPONENT = 0x7c00 };

static const wg_bad_values NOT_FINITE = {HALF_EXPONENT, HALF_EXPONENT, HALF_EXPONENT};

/* A network on a card. They are slow to build, so trials share them. */
typedef struct {
    wg_status status;
    wg_reason why;
    wg_gpu_context card;
    wg_workload net;
    uint64_t checksums[KINDS]; /* of the results of batches run one at a time */
    wg_scan *scans;            /* on the card: one for each batch of a sample */
    cudaEvent_t begun[MOST_BATCHES], ended[MOST_BATCHES];
    pthread_mutex_t turn;
    int kinds[MOST_BATCHES];
    int launched;
} replica;

typedef struct {
    const wg_trial *trial;
    int number, waves;
    replica *replica;
    void *landing;
    cudaStream_t stream;
    cudaEvent_t arrived, taken;
    cudaError_t error; /* the first */
} worker;

typedef struct {
    worker workers[WG_MOST_WORKERS];
    int replica_count; /* those of the first workers */
} crew;

static size_t batch_bytes(const replica *network) {
    return (size_t)network->net.input.count * sizeof(uint16_t);
}

/* Stands for decoding and normalising: a hash and a look-up for each value. */
static void prepare_batch(const replica *network, uint64_t seed, int kind, void *batch) {
    static wg_inputs *normal; /* first set while there is one thread */
    if (!normal) {
        normal = wg_inputs_create(&(wg_work){.operands = {{.role = WG_INPUT, .type = WG_FP16}}},
                                  WG_RANDOM, 1, seed);
    }
    const uint16_t *table = normal ? wg_input_table(normal, 0) : NULL;
    const uint64_t key = wg_hash(seed, (uint64_t)kind);
    uint16_t *values = batch;
    for (int64_t i = 0; table && i < network->net.input.count; i++) {
        values[i] = table[wg_table_slot(key, (uint64_t)i)];
    }
}

/* ---- Networks ---- */

static bool learn_checksums(wg_trial *trial, replica *network, wg_reason *why) {
    wg_backend *backend = network->card.backend;
    for (int kind = 0; kind < KINDS; kind++) {
        prepare_batch(network, trial->seed, kind, wg_host_buffer(WG_PINNED));
        wg_cuda_copy(backend, network->net.input.data, wg_host_buffer(WG_PINNED),
                     batch_bytes(network));
        wg_cuda_run(backend, &network->net.replay, why);
        const wg_scan scan = wg_cuda_scan(backend, network->net.output, NOT_FINITE);
        network->checksums[kind] = scan.checksum;
        if (scan.bad_values > 0 || (kind > 0 && scan.checksum == network->checksums[kind - 1])) {
            return wg_refuse(why, "the network's results %s",
                             scan.bad_values > 0 ? "are not finite" : "do not depend on its input");
        }
    }
    return true;
}

static wg_status equip(wg_trial *trial, wg_workshop *workshop, replica *network, wg_reason *why) {
    wg_backend *backend = network->card.backend;
    const wg_status status = wg_build_workload(workshop, backend, trial->seed, &network->net, why);
    if (status != WG_OK) {
        return status;
    }
    network->scans = wg_take_memory(backend, MOST_BATCHES * sizeof(wg_scan), why);
    if (!network->scans || !wg_reserve_host(trial, WG_PINNED, batch_bytes(network), why)) {
        return WG_SKIPPED;
    }
    for (int i = 0; i < MOST_BATCHES; i++) {
        WG_TRY(trial, cudaEventCreate, &network->begun[i]);
        WG_TRY(trial, cudaEventCreate, &network->ended[i]);
    }
    pthread_mutex_init(&network->turn, NULL);
    return learn_checksums(trial, network, why) ? WG_OK : WG_WRONG;
}

static void build(wg_trial *trial, int index, wg_workshop *workshop, replica *network) {
    network->status = WG_SKIPPED;
    if (wg_open_card(trial, index, &network->card, &network->why)) {
        wg_enter_card(trial, &network->card);
        network->status = equip(trial, workshop, network, &network->why);
        wg_leave_card(trial, &network->card);
    }
}

/* The networks are dealt out to the cards in turn. One that could not be built is not tried again.
 */
static replica *find_replica(wg_trial *trial, int number, wg_reason *why) {
    static wg_workshop workshops[WG_MOST_GPUS];
    static replica *built[WG_MOST_GPUS][WG_MOST_WORKERS];
    const int64_t gpus = trial->spec.gpus;
    replica **slot = &built[number % gpus][number / gpus];
    int index = 0;
    if (!wg_find_card(trial, number % gpus, gpus, &index, why)) {
        return NULL;
    }
    if (!*slot) {
        *slot = calloc(1, sizeof **slot);
        if (!*slot) {
            wg_trial_fail(trial, "the host is out of memory");
            return NULL;
        }
        build(trial, index, &workshops[number % gpus], *slot);
    }
    *why = (*slot)->why;
    trial->result->status = (*slot)->status;
    return (*slot)->status == WG_OK ? *slot : NULL;
}

/* ---- Workers ---- */

static bool is_loader(const wg_trial *trial) {
    return trial->spec.test == WG_TEST_LOADER;
}

static void note(worker *self, cudaError_t error) {
    self->error = self->error == cudaSuccess ? error : self->error;
}

static void take_turn(worker *self, int kind) {
    replica *network = self->replica;
    const wg_queue queue = wg_cuda_of(network->card.backend)->queue;
    pthread_mutex_lock(&network->turn);
    const int batch = network->launched++;
    network->kinds[batch] = kind;
    note(self, cudaEventRecord(network->begun[batch], queue.stream));
    note(self, cudaMemcpyAsync(network->net.input.data, self->landing, batch_bytes(network),
                               cudaMemcpyDeviceToDevice, queue.stream));
    note(self, cudaEventRecord(self->taken, queue.stream));
    note(self, cudaGraphLaunch(network->net.replay.graph, queue.stream));
    note(self, wg_enqueue_scan(queue, network->net.output, NOT_FINITE, &network->scans[batch]));
    note(self, cudaEventRecord(network->ended[batch], queue.stream));
    pthread_mutex_unlock(&network->turn);
}

/* A loader has a place of its own in the host's buffer; otherwise each kind has. */
static void *work(void *context) {
    worker *self = context;
    const wg_trial *trial = self->trial;
    const size_t bytes = batch_bytes(self->replica);
    note(self, cudaSetDevice(self->replica->card.index));
    for (int wave = 0; wave < self->waves && self->error == cudaSuccess; wave++) {
        const int kind = (self->number + wave) % KINDS;
        char *batch =
            wg_host_buffer(WG_PINNED) + (size_t)(is_loader(trial) ? self->number : kind) * bytes;
        if (is_loader(trial)) {
            prepare_batch(self->replica, trial->seed, kind, batch);
        }
        if (wave > 0) {
            note(self, cudaStreamWaitEvent(self->stream, self->taken, 0));
        }
        note(self,
             cudaMemcpyAsync(self->landing, batch, bytes, cudaMemcpyHostToDevice, self->stream));
        note(self, cudaEventRecord(self->arrived, self->stream));
        note(self, cudaEventSynchronize(self->arrived));
        take_turn(self, kind);
    }
    return NULL;
}

static bool hire(wg_trial *trial, int number, wg_reason *why) {
    worker *self = &((crew *)trial->state)->workers[number];
    const int waves = LONE_WAVES / (is_loader(trial) ? (int)trial->spec.workers : 1);
    wg_gpu_context card;
    *self = (worker){trial, number, waves > FEWEST_WAVES ? waves : FEWEST_WAVES,
                     .replica = find_replica(trial, is_loader(trial) ? 0 : number, why)};
    if (!self->replica || !wg_borrow_card(trial, self->replica->card.index, &card, why)) {
        return false;
    }
    wg_enter_card(trial, &card);
    self->landing = wg_take_memory(card.backend, batch_bytes(self->replica), why);
    self->stream = wg_new_stream(trial);
    /* A loader that waits must leave its core to the others. */
    self->arrived = wg_new_event(trial, cudaEventDisableTiming |
                                            (is_loader(trial) ? cudaEventBlockingSync : 0));
    self->taken = wg_new_event(trial, cudaEventDisableTiming);
    wg_leave_card(trial, &card);
    return self->landing != NULL;
}

static bool open_crew(wg_trial *trial, wg_reason *why) {
    crew *self = trial->state;
    const int workers = (int)trial->spec.workers;
    for (int number = 0; number < workers; number++) {
        if (!hire(trial, number, why)) {
            return false;
        }
    }
    const replica *first = self->workers[0].replica;
    self->replica_count = is_loader(trial) ? 1 : workers;
    trial->items = (double)first->net.pass.spec.batch;
    memcpy(trial->result->config, first->net.name, WG_NAME_SIZE);
    if (self->replica_count > trial->spec.gpus) {
        snprintf(trial->result->note, sizeof trial->result->note, "the replicas share %s",
                 trial->spec.gpus == 1 ? "one card" : "cards");
    }
    return wg_reserve_host(trial, WG_PINNED,
                           (size_t)(is_loader(trial) ? workers : KINDS) * batch_bytes(first), why);
}

/* ---- Samples ---- */

static void wait_for_networks(wg_trial *trial) {
    const crew *self = trial->state;
    for (int i = 0; i < self->replica_count; i++) {
        WG_TRY(trial, cudaStreamSynchronize, wg_stream_of(self->workers[i].replica->card.backend));
    }
}

/* Returns the host's time for it all. */
static double run_crew(wg_trial *trial) {
    crew *self = trial->state;
    pthread_t threads[WG_MOST_WORKERS];
    for (int i = 0; i < self->replica_count; i++) {
        replica *network = self->workers[i].replica;
        network->launched = 0;
        wg_enter_card(trial, &network->card);
        wg_cuda_set(network->card.backend, network->scans, 0, MOST_BATCHES * sizeof(wg_scan));
        wg_leave_card(trial, &network->card);
    }
    wait_for_networks(trial);
    const double start_us = wg_now_us();
    int started = 0;
    while (started < trial->spec.workers &&
           pthread_create(&threads[started], NULL, work, &self->workers[started]) == 0) {
        started++;
    }
    for (int i = 0; i < started; i++) {
        pthread_join(threads[i], NULL);
        wg_cuda_check(wg_cuda_of(trial->backend), self->workers[i].error, "a worker thread");
    }
    if (started < trial->spec.workers) {
        wg_trial_fail(trial, "the host cannot start that many threads");
    }
    wait_for_networks(trial);
    return wg_now_us() - start_us;
}

/* From the start of the first wave of batches to that of the last, which leaves out filling the
 * queue and draining it. */
static wg_observation sample_loader(wg_trial *trial) {
    const worker *first = ((const crew *)trial->state)->workers;
    const replica *network = first->replica;
    run_crew(trial);
    const int batches = (first->waves - 1) * (int)trial->spec.workers;
    const double span_us = wg_elapsed_us(trial, network->begun[0], network->begun[batches]);
    double busy_us = 0;
    for (int i = 0; i < batches; i++) {
        busy_us += wg_elapsed_us(trial, network->begun[i], network->ended[i]);
    }
    return (wg_observation){.time_us = span_us / batches,
                            .idle_pct = 100 * fmax(0, 1 - busy_us / span_us)};
}

static wg_observation sample_replicas(wg_trial *trial) {
    const worker *first = ((const crew *)trial->state)->workers;
    for (int kind = 0; kind < KINDS; kind++) {
        prepare_batch(first->replica, trial->seed, kind,
                      wg_host_buffer(WG_PINNED) + (size_t)kind * batch_bytes(first->replica));
    }
    return (wg_observation){.time_us =
                                run_crew(trial) / (first->waves * (double)trial->spec.workers)};
}

static bool has_right_results(wg_trial *trial, const replica *network, wg_reason *why) {
    wg_backend *backend = network->card.backend;
    const wg_scan *scans = backend->staging;
    wg_enter_card(trial, &network->card);
    wg_cuda_copy(backend, backend->staging, network->scans, MOST_BATCHES * sizeof *scans);
    wg_cuda_wait(backend);
    wg_leave_card(trial, &network->card);
    for (int i = 0; i < network->launched; i++) {
        if (scans[i].checksum != network->checksums[network->kinds[i]]) {
            return wg_refuse(why, "batch %d did not give the result that it gives alone", i);
        }
    }
    return true;
}

static bool verify_crew(wg_trial *trial, wg_reason *why) {
    const crew *self = trial->state;
    (is_loader(trial) ? sample_loader : sample_replicas)(trial);
    bool is_right = true;
    for (int i = 0; is_right && i < self->replica_count; i++) {
        is_right = has_right_results(trial, self->workers[i].replica, why);
    }
    return is_right;
}

const wg_experiment wg_loader_experiment = {.state_size = sizeof(crew),
                                            .open = open_crew,
                                            .sample = sample_loader,
                                            .verify = verify_crew,
                                            .has_base = true,
                                            .base = WG_BY_THREADS,
                                            .has_idle_time = true};

const wg_experiment wg_parallel_experiment = {.state_size = sizeof(crew),
                                              .open = open_crew,
                                              .sample = sample_replicas,
                                              .verify = verify_crew,
                                              .has_base = true,
                                              .base = WG_BY_REPLICAS};
