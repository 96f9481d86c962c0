/* The indices, keys and labels that some patterns read, and the right answer of every pattern. */
#include "kernels/memory/reference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/common/host_reference.h"
#include "kernels/common/integers.h"
#include "kernels/memory/memory.h"
#include "kernels/memory/permutation.h"

enum { NODE_ELEMENTS = WG_MEMORY_NODE / WG_MEMORY_ELEMENT };

/* ---- Shuffles and cycles ---- */

typedef struct {
    int64_t first, end;
    wg_permutation shuffle;
} window;

static window window_around(const wg_memory *problem, uint64_t seed, int64_t index) {
    const int64_t first = index - index % problem->window;
    const int64_t end = wg_min(first + problem->window, problem->inputs);
    return (window){first, end, wg_make_permutation(end - first, seed, first)};
}

/* Offsets rather than indices, so that 32 bits serve arrays of any length. */
static void prepare_offsets(const wg_memory *problem, uint64_t seed, int64_t first, int64_t count,
                            int32_t *offsets) {
    window around = {0};
    for (int64_t index = first; index < first + count; index++) {
        if (index >= around.end) {
            around = window_around(problem, seed, index);
        }
        const int64_t position = index - around.first;
        offsets[index - first] = (int32_t)(wg_permute(&around.shuffle, position) - position);
    }
}

/* The chase's one cycle visits the nodes in this order. */
static wg_permutation visiting_order(const wg_memory *problem, uint64_t seed) {
    return wg_make_permutation(problem->nodes, seed, 0);
}

/* Walkers are spread evenly around the cycle, so a node is visited again only after all the others
 * have been: no cache smaller than the set can keep it. */
static int64_t node_after(const wg_memory *problem, uint64_t seed, int64_t walker, int64_t hops) {
    const wg_permutation order = visiting_order(problem, seed);
    const int64_t start = walker * problem->nodes / problem->outputs;
    return wg_permute(&order, (start + hops) % problem->nodes);
}

static void prepare_links(const wg_memory *problem, uint64_t seed, int64_t first, int64_t count,
                          int32_t *links) {
    const wg_permutation order = visiting_order(problem, seed);
    memset(links, 0, (size_t)count * sizeof *links);
    for (int64_t node = (first + NODE_ELEMENTS - 1) / NODE_ELEMENTS;
         node * NODE_ELEMENTS < first + count; node++) {
        const int64_t next = (wg_unpermute(&order, node) + 1) % problem->nodes;
        links[node * NODE_ELEMENTS - first] = (int32_t)wg_permute(&order, next);
    }
}

/* ---- Keys and labels ---- */

/* Keys repeat after this many, a prime, so that the reference need count only one period. */
enum { KEY_PERIOD = 262139, KEY_BITS = 40, HOT_BIN = 77 };

static int32_t key_at(const wg_memory *problem, const wg_permutation *random, int64_t index) {
    const int64_t drawn = wg_permute(random, index % KEY_PERIOD);
    return drawn / WG_MEMORY_BINS % 100 < problem->skew ? HOT_BIN
                                                        : (int32_t)(drawn % WG_MEMORY_BINS);
}

static wg_permutation random_numbers(uint64_t seed) {
    return wg_make_permutation(INT64_C(1) << KEY_BITS, seed, 0);
}

static int32_t label_at(const wg_memory *problem, const wg_permutation *random, int64_t row) {
    return (int32_t)(wg_permute(random, row) % problem->row_length);
}

static void count_keys(const wg_memory *problem, uint64_t seed, wg_sample *samples, size_t count) {
    const wg_permutation random = random_numbers(seed);
    int64_t counts[WG_MEMORY_BINS] = {0};
    for (int64_t index = 0; index < wg_min(KEY_PERIOD, problem->inputs); index++) {
        counts[key_at(problem, &random, index)] += wg_ceil_div(problem->inputs - index, KEY_PERIOD);
    }
    for (size_t i = 0; i < count; i++) {
        samples[i].value = (double)counts[samples[i].index];
    }
}

void wg_memory_prepare(const void *problem, int operand, uint64_t seed, int64_t first,
                       int64_t count, void *out) {
    const wg_memory *memory = problem;
    int32_t *indices = out;
    if (memory->pattern == WG_MEMORY_HISTOGRAM || memory->pattern == WG_MEMORY_CROSS_ENTROPY) {
        const wg_permutation random = random_numbers(seed);
        for (int64_t i = 0; i < count; i++) {
            indices[i] = operand == WG_MEMORY_IN ? key_at(memory, &random, first + i)
                                                 : label_at(memory, &random, first + i);
        }
    } else if (memory->pattern != WG_MEMORY_CHASE) {
        prepare_offsets(memory, seed, first, count, indices);
    } else if (operand == WG_MEMORY_IN) {
        prepare_links(memory, seed, first, count, indices);
    } else {
        for (int64_t i = 0; i < count; i++) {
            indices[i] = (int32_t)node_after(memory, seed, first + i, 0);
        }
    }
}

/* ---- Checksums ---- */

static uint32_t sum_of_bits(const double *values, int64_t count) {
    uint32_t sum = 0;
    for (int64_t i = 0; i < count; i++) {
        const float value = (float)values[i];
        uint32_t bits = 0;
        memcpy(&bits, &value, sizeof bits);
        sum += bits;
    }
    return sum;
}

static double chunk_checksum(const wg_memory *problem, const wg_inputs *inputs, int64_t chunk) {
    double values[WG_MEMORY_READ_CHUNK / WG_MEMORY_ELEMENT];
    _Static_assert(WG_MEMORY_REREAD_CHUNK <= WG_MEMORY_READ_CHUNK, "either chunk must fit");
    const int64_t length = problem->chunk / WG_MEMORY_ELEMENT;
    const int64_t count = wg_min(length, problem->inputs - chunk * length);
    wg_read_input(inputs, WG_MEMORY_IN, chunk * length, 1, count, values);
    return sum_of_bits(values, count) & WG_MEMORY_CHECKSUM_MASK;
}

/* Every pass has the same checksums, so the last few are cached. */
static void chunk_checksums(const wg_memory *problem, const wg_inputs *inputs, wg_sample *samples,
                            size_t count) {
    enum { CACHED = 1024 };
    struct {
        int64_t chunk_plus_one;
        double checksum;
    } known[CACHED] = {{0}};
    for (size_t i = 0; i < count; i++) {
        const int64_t chunk = samples[i].index % problem->chunks;
        const int64_t slot = chunk % CACHED;
        if (known[slot].chunk_plus_one != chunk + 1) {
            known[slot].chunk_plus_one = chunk + 1;
            known[slot].checksum = chunk_checksum(problem, inputs, chunk);
        }
        samples[i].value = known[slot].checksum;
    }
}

static double warp_checksum(const wg_memory *problem, const double *table, int64_t warp) {
    const int64_t reads =
        wg_min(WG_MEMORY_BANK_READS, problem->warp_reads - warp * WG_MEMORY_BANK_READS);
    uint32_t sum = 0;
    for (int64_t lane = 0; lane < WG_MEMORY_WARP; lane++) {
        const double *span = table + lane * problem->stride + warp % WG_MEMORY_BANK_SPAN;
        sum += (uint32_t)(reads / WG_MEMORY_BANK_SPAN) * sum_of_bits(span, WG_MEMORY_BANK_SPAN) +
               sum_of_bits(span, reads % WG_MEMORY_BANK_SPAN);
    }
    return sum & WG_MEMORY_CHECKSUM_MASK;
}

static bool warp_checksums(const wg_memory *problem, const wg_inputs *inputs, wg_sample *samples,
                           size_t count) {
    double *table = malloc((size_t)problem->inputs * sizeof *table);
    if (!table) {
        return false;
    }
    wg_read_input(inputs, WG_MEMORY_IN, 0, 1, problem->inputs, table);
    for (size_t i = 0; i < count; i++) {
        samples[i].value = warp_checksum(problem, table, samples[i].index);
    }
    free(table);
    return true;
}

/* ---- Single elements ---- */

static double input(const wg_inputs *inputs, int operand, int64_t index) {
    double value = 0;
    wg_read_input(inputs, operand, index, 1, 1, &value);
    return value;
}

static void set_sum(wg_sample *sample, double first, double second) {
    sample->value = first + second;
    sample->scale = fabs(first) + fabs(second);
}

static void multiply(const wg_memory *problem, const wg_inputs *inputs, wg_sample *sample) {
    const int64_t real = sample->index - sample->index % 2;
    double number[2], factor[2];
    wg_read_input(inputs, WG_MEMORY_IN, real, 1, 2, number);
    wg_read_input(inputs, WG_MEMORY_AUX, real % problem->image_scalars, 1, 2, factor);
    if (sample->index == real) {
        set_sum(sample, number[0] * factor[0], -number[1] * factor[1]);
    } else {
        set_sum(sample, number[0] * factor[1], number[1] * factor[0]);
    }
}

static int64_t shuffled_source(const wg_memory *problem, uint64_t seed, int64_t index) {
    const window around = window_around(problem, seed, index);
    const int64_t position = index - around.first;
    return around.first + (problem->pattern == WG_MEMORY_GATHER
                               ? wg_permute(&around.shuffle, position)
                               : wg_unpermute(&around.shuffle, position));
}

static void update_field(const wg_memory *problem, const wg_inputs *inputs, wg_sample *sample) {
    const bool is_soa = problem->form == WG_FORM_SOA;
    const int used = problem->used_fields;
    const int64_t structure = is_soa ? sample->index % problem->structures : sample->index / used;
    const int field = (int)(is_soa ? sample->index / problem->structures : sample->index % used);
    const int64_t own = wg_memory_field_index(problem, problem->fields, structure, field);
    const int64_t next =
        wg_memory_field_index(problem, problem->fields, structure, (field + 1) % used);
    set_sum(sample, input(inputs, WG_MEMORY_IN, own), input(inputs, WG_MEMORY_IN, next));
}

static double fill_value(void) {
    float value = 0;
    memset(&value, WG_MEMORY_FILL_BYTE, sizeof value);
    return (double)value;
}

static void element(const wg_memory *problem, const wg_inputs *inputs, wg_sample *sample) {
    const int64_t index = sample->index;
    const uint64_t seed = wg_input_seed(inputs);
    switch (problem->pattern) {
    case WG_MEMORY_WRITE:
        sample->value = fill_value();
        break;
    case WG_MEMORY_TRIAD:
        set_sum(sample, input(inputs, WG_MEMORY_IN, index),
                WG_MEMORY_TRIAD_FACTOR * input(inputs, WG_MEMORY_AUX, index));
        break;
    case WG_MEMORY_GATHER:
    case WG_MEMORY_SCATTER:
        sample->value = input(inputs, WG_MEMORY_IN, shuffled_source(problem, seed, index));
        break;
    case WG_MEMORY_CHIRP:
        multiply(problem, inputs, sample);
        break;
    case WG_MEMORY_DOUBLE:
        sample->value = 2 * input(inputs, WG_MEMORY_IN, index);
        break;
    case WG_MEMORY_CHASE:
        sample->value = (double)node_after(problem, seed, index, problem->hops);
        break;
    case WG_MEMORY_TRANSPOSE:
        sample->value = input(inputs, WG_MEMORY_IN,
                              index % problem->rows * problem->row_length + index / problem->rows);
        break;
    case WG_MEMORY_FIELDS:
        update_field(problem, inputs, sample);
        break;
    default: /* copy, offset and stride */
        sample->value = input(inputs, WG_MEMORY_IN, problem->offset + index * problem->stride);
    }
}

/* ---- Row reductions ---- */

/* A row's root mean square for rmsnorm, and otherwise its log-sum-exp. */
static double reduce_row(const wg_memory *problem, const wg_inputs *inputs, int64_t row) {
    enum { PIECE = 1024 };
    const bool is_norm = problem->pattern == WG_MEMORY_RMSNORM;
    double values[PIECE], largest = -HUGE_VAL, sum = 0;
    for (int64_t first = 0; first < problem->row_length; first += PIECE) {
        const int64_t count = wg_min(PIECE, problem->row_length - first);
        wg_read_input(inputs, WG_MEMORY_IN, row * problem->row_length + first, 1, count, values);
        for (int64_t i = 0; i < count; i++) {
            if (!is_norm && values[i] > largest) {
                sum *= exp(largest - values[i]);
                largest = values[i];
            }
            sum += is_norm ? values[i] * values[i] : exp(values[i] - largest);
        }
    }
    return is_norm ? sqrt(sum / (double)problem->row_length + (double)WG_MEMORY_RMS_EPSILON)
                   : largest + log(sum);
}

static void row_results(const wg_memory *problem, const wg_inputs *inputs, wg_sample *samples,
                        size_t count) {
    const double flushed = 0x1p-100; /* a GPU's fast exponential flushes subnormal results to 0 */
    const wg_permutation random = random_numbers(wg_input_seed(inputs));
    const int64_t per_row = problem->outputs / problem->rows;
    int64_t row = -1;
    double reduced = 0;
    for (wg_sample *sample = samples; sample < samples + count; sample++) {
        if (sample->index / per_row != row) {
            row = sample->index / per_row;
            reduced = reduce_row(problem, inputs, row);
        }
        if (problem->pattern == WG_MEMORY_CROSS_ENTROPY) {
            const int64_t chosen = row * problem->row_length + label_at(problem, &random, row);
            sample->value = reduced - input(inputs, WG_MEMORY_IN, chosen);
            sample->scale = 1; /* a logarithm's error is absolute */
        } else {
            const double x = input(inputs, WG_MEMORY_IN, sample->index);
            const double y =
                problem->pattern == WG_MEMORY_SOFTMAX
                    ? exp(x - reduced)
                    : x / reduced * input(inputs, WG_MEMORY_AUX, sample->index % per_row);
            wg_set_sample(sample, (wg_sum){y, flushed * flushed}, problem->type);
        }
    }
}

bool wg_memory_reference(const void *problem, const wg_inputs *inputs, int operand,
                         wg_sample *samples, size_t count) {
    (void)operand;
    const wg_memory *memory = problem;
    if (memory->pattern == WG_MEMORY_BANKS) {
        return warp_checksums(memory, inputs, samples, count);
    }
    if (memory->pattern == WG_MEMORY_READ || memory->pattern == WG_MEMORY_REREAD) {
        chunk_checksums(memory, inputs, samples, count);
    } else if (memory->pattern == WG_MEMORY_HISTOGRAM) {
        count_keys(memory, wg_input_seed(inputs), samples, count);
    } else if (wg_memory_reduces_rows(memory)) {
        row_results(memory, inputs, samples, count);
    } else {
        for (size_t i = 0; i < count; i++) {
            element(memory, inputs, &samples[i]);
        }
    }
    return true;
}
