#include "bench/load/replica.h"

#include "bench/network/replay.h"

#include <string.h>

/* The second kind of input is the first, begun this many bytes later. */
enum { KIND_SHIFT = 256 };
enum { SAMPLED_WORDS = 64 };

static size_t bytes_of(wg_array array) {
    return (size_t)array.count * array.element_size;
}

wg_status wg_build_rung(const wg_network *network, wg_pass_spec spec, wg_planner *planner,
                        wg_rung *rung, wg_reason *why) {
    wg_backend *backend = planner->session->backend;
    spec.side = wg_on_host(backend) ? WG_HOST : WG_OURS;
    wg_status status = wg_build_pass(network, &spec, planner, &rung->pass, why);
    if (status != WG_OK) {
        return status;
    }
    if (!wg_allocate_pass(&rung->pass, backend, WG_RANDOM, planner->session->settings->seed, why)) {
        return WG_SKIPPED;
    }
    rung->input = wg_pass_array(&rung->pass, rung->pass.input);
    rung->output = wg_pass_output(&rung->pass);
    status = wg_capture_pass(&rung->pass, backend, &rung->operation, &rung->replay, why);
    uint64_t checksum = 0;
    return status != WG_OK || wg_check_results(&rung->pass, backend, &checksum, why) ? status
                                                                                     : WG_WRONG;
}

void wg_free_rung(wg_rung *rung, wg_backend *backend) {
    if (!backend->broken) {
        backend->ops->discard(backend, &rung->replay);
    }
    wg_pass_free(&rung->pass);
}

/* Reading all of a large answer would add to the latency. */
static uint64_t fingerprint(const char *reply, size_t bytes) {
    const size_t size = bytes < sizeof(uint64_t) ? bytes : sizeof(uint64_t);
    uint64_t sum = 0;
    for (size_t i = 0; i < SAMPLED_WORDS; i++) {
        uint64_t word = 0;
        memcpy(&word, reply + (bytes - size) * i / (SAMPLED_WORDS - 1), size);
        sum = wg_hash(sum, word);
    }
    return sum;
}

static uint64_t ask(wg_replica *self, wg_rung *rung) {
    wg_channel *channel = &self->channel;
    rung->kind = (rung->kind + 1) % WG_INPUT_KINDS;
    channel->ops->copy(channel, rung->input.data, self->question + (size_t)rung->kind * KIND_SHIFT,
                       bytes_of(rung->input));
    channel->ops->replay(channel, &rung->replay);
    channel->ops->copy(channel, self->reply, rung->output.data, bytes_of(rung->output));
    channel->ops->wait(channel);
    return fingerprint(self->reply, bytes_of(rung->output));
}

/* Requests are the random values that the largest pass was allocated with. */
static wg_status learn_answers(wg_replica *self, wg_reason *why) {
    wg_channel *channel = &self->channel;
    const wg_rung *top = &self->rungs[self->rung_count - 1];
    self->question = channel->ops->pin(bytes_of(top->input) + KIND_SHIFT);
    self->reply = channel->ops->pin(bytes_of(top->output));
    if (!self->question || !self->reply) {
        wg_refuse(why, "cannot get %zu bytes of host memory for a batch and its answer",
                  bytes_of(top->input) + bytes_of(top->output));
        return WG_SKIPPED;
    }
    memset(self->question + bytes_of(top->input), 0, KIND_SHIFT);
    channel->ops->copy(channel, self->question, top->input.data, bytes_of(top->input));
    channel->ops->wait(channel);
    for (wg_rung *rung = self->rungs; rung <= top; rung++) {
        for (int i = 0; i < WG_INPUT_KINDS; i++) {
            const uint64_t answer = ask(self, rung);
            rung->answers[rung->kind] = answer;
        }
    }
    *why = channel->fault;
    return channel->has_failed ? WG_FAILED : WG_OK;
}

wg_status wg_build_replica(const wg_network *network, wg_pass_spec spec, wg_planner *planner,
                           wg_replica *replica, wg_reason *why) {
    const int64_t largest = spec.batch;
    wg_status status =
        wg_open_channel(planner->session->backend, &replica->channel, why) ? WG_OK : WG_FAILED;
    for (int64_t batch = 1; status == WG_OK && batch < 2 * largest; batch *= 2) {
        spec.batch = batch < largest ? batch : largest;
        status = wg_build_rung(network, spec, planner, &replica->rungs[replica->rung_count++], why);
    }
    return status == WG_OK ? learn_answers(replica, why) : status;
}

void wg_free_replica(wg_replica *replica) {
    wg_channel *channel = &replica->channel;
    wg_close_channel(channel);
    for (int i = 0; i < replica->rung_count; i++) {
        wg_free_rung(&replica->rungs[i], channel->backend);
    }
    if (channel->ops && !channel->backend->broken) {
        channel->ops->unpin(replica->question);
        channel->ops->unpin(replica->reply);
    }
}

bool wg_run_replica(void *replica, int items) {
    wg_replica *self = replica;
    wg_channel *channel = &self->channel;
    channel->ops->enter(channel);
    for (int64_t left = items; left > 0 && !channel->has_failed;) {
        wg_rung *rung = self->rungs;
        while (rung->pass.spec.batch < left && rung + 1 < self->rungs + self->rung_count) {
            rung++;
        }
        const uint64_t answer = ask(self, rung);
        self->wrong_batches += !channel->has_failed && answer != rung->answers[rung->kind];
        left -= rung->pass.spec.batch;
    }
    return !channel->has_failed;
}

/* Activations may never leave the cache, so only the weights count. */
wg_work wg_useful_work(const wg_replica *replica, const wg_traffic *traffic) {
    const wg_pass *single = &replica->rungs[0].pass;
    wg_work work = {.bytes = (double)single->weight_bytes * (double)traffic->device_batches,
                    .math = single->spec.type};
    for (size_t i = 0; i < single->step_count; i++) {
        work.flops += single->steps[i].flops * (double)traffic->device_items;
    }
    return work;
}
