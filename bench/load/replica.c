#include "bench/load/replica.h"

#include <string.h>

/* The second input is the first, offset by this many bytes. */
enum { INPUT_SHIFT = 256 };
enum { SAMPLED_WORDS = 64 };

static size_t bytes_of(wg_array array) {
    return (size_t)array.count * array.element_size;
}

/* Reading all of a large response would add to the latency. */
static uint64_t checksum_of(const char *response, size_t bytes) {
    const size_t size = bytes < sizeof(uint64_t) ? bytes : sizeof(uint64_t);
    uint64_t sum = 0;
    for (size_t i = 0; i < SAMPLED_WORDS; i++) {
        uint64_t word = 0;
        memcpy(&word, response + (bytes - size) * i / (SAMPLED_WORDS - 1), size);
        sum = wg_hash(sum, word);
    }
    return sum;
}

static uint64_t infer(wg_replica *self, wg_bucket *bucket) {
    wg_stream *stream = &self->stream;
    bucket->input_index = (bucket->input_index + 1) % WG_DISTINCT_INPUTS;
    stream->ops->copy(stream, bucket->net.input.data,
                      self->request + (size_t)bucket->input_index * INPUT_SHIFT,
                      bytes_of(bucket->net.input));
    stream->ops->replay(stream, &bucket->net.replay);
    stream->ops->copy(stream, self->response, bucket->net.output.data,
                      bytes_of(bucket->net.output));
    stream->ops->wait(stream);
    return checksum_of(self->response, bytes_of(bucket->net.output));
}

/* Requests are the random values that the largest pass was allocated with. */
static wg_status record_checksums(wg_replica *self, wg_reason *why) {
    wg_stream *stream = &self->stream;
    const wg_bucket *top = &self->buckets[self->bucket_count - 1];
    self->request = stream->ops->allocate_pinned(bytes_of(top->net.input) + INPUT_SHIFT);
    self->response = stream->ops->allocate_pinned(bytes_of(top->net.output));
    if (!self->request || !self->response) {
        wg_refuse(why, "cannot get %zu bytes of host memory for a batch and its response",
                  bytes_of(top->net.input) + bytes_of(top->net.output));
        return WG_SKIPPED;
    }
    memset(self->request + bytes_of(top->net.input), 0, INPUT_SHIFT);
    stream->ops->copy(stream, self->request, top->net.input.data, bytes_of(top->net.input));
    stream->ops->wait(stream);
    for (wg_bucket *bucket = self->buckets; bucket <= top; bucket++) {
        for (int i = 0; i < WG_DISTINCT_INPUTS; i++) {
            const uint64_t checksum = infer(self, bucket);
            bucket->checksums[bucket->input_index] = checksum;
        }
    }
    *why = stream->fault;
    return stream->has_failed ? WG_FAILED : WG_OK;
}

wg_status wg_build_replica(const wg_network *network, wg_pass_spec spec, wg_planner *planner,
                           wg_replica *replica, wg_reason *why) {
    const int64_t largest = spec.batch;
    wg_status status =
        wg_open_stream(planner->session->backend, &replica->stream, why) ? WG_OK : WG_FAILED;
    for (int64_t batch = 1; status == WG_OK && batch < 2 * largest; batch *= 2) {
        spec.batch = batch < largest ? batch : largest;
        status = wg_capture_pass(network, spec, planner,
                                 &replica->buckets[replica->bucket_count++].net, why);
    }
    return status == WG_OK ? record_checksums(replica, why) : status;
}

void wg_free_replica(wg_replica *replica) {
    wg_stream *stream = &replica->stream;
    wg_close_stream(stream);
    for (int i = 0; i < replica->bucket_count; i++) {
        wg_free_captured_pass(&replica->buckets[i].net, stream->backend);
    }
    if (stream->ops && !stream->backend->broken) {
        stream->ops->free_pinned(replica->request);
        stream->ops->free_pinned(replica->response);
    }
}

bool wg_run_replica(void *replica, int items) {
    wg_replica *self = replica;
    wg_stream *stream = &self->stream;
    stream->ops->set_device(stream);
    for (int64_t left = items; left > 0 && !stream->has_failed;) {
        wg_bucket *bucket = self->buckets;
        while (bucket->net.pass.spec.batch < left &&
               bucket + 1 < self->buckets + self->bucket_count) {
            bucket++;
        }
        const uint64_t checksum = infer(self, bucket);
        self->wrong_batches +=
            !stream->has_failed && checksum != bucket->checksums[bucket->input_index];
        left -= bucket->net.pass.spec.batch;
    }
    return !stream->has_failed;
}

/* Activations may never leave the cache, so only the weights count. */
wg_work wg_useful_work(const wg_replica *replica, const wg_window_stats *traffic) {
    const wg_pass *single = &replica->buckets[0].net.pass;
    wg_work work = {.bytes = (double)single->weight_bytes * (double)traffic->device_batches,
                    .math = single->spec.type};
    for (size_t i = 0; i < single->steps.count; i++) {
        work.flops += single->steps.items[i].flops * (double)traffic->device_items;
    }
    return work;
}
