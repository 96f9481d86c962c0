#include "bench/network/token_major.h"

#include "bench/network/planner.h"
#include "harness/measure/inputs.h"
#include "harness/plan/cases.h"
#include "kernels/attention/attention.h"
#include "kernels/common/host_family.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCH, HEADS, KV_HEADS, SEQ, KV_SEQ, HEAD_DIM, CAUSAL, FUSED, PASS, DTYPE };
enum { FWD, KEEP, BWD };
enum { PARTS = 3 };

static const char *const PASSES[] = {"fwd", "keep", "bwd", NULL};

#define SIZE .min = 1, .max = INT32_MAX, .initial = 1

static const wg_axis AXES[] = {
    [BATCH] = {.name = "batch", SIZE},
    [HEADS] = {.name = "heads", SIZE},
    [KV_HEADS] = {.name = "kv_heads", SIZE},
    [SEQ] = {.name = "seq", SIZE},
    [KV_SEQ] = {.name = "kv_seq", SIZE, .follows = "seq"},
    [HEAD_DIM] = {.name = "head_dim", SIZE},
    [CAUSAL] = {.name = "causal", .max = 1},
    [FUSED] = {.name = "fused", .max = 1},
    [PASS] = {.name = "pass", .choices = PASSES},
    [DTYPE] = {.name = "dtype", .choices = wg_dtype_choices, .initial = WG_FP16},
};

typedef struct {
    wg_attention attention; /* first, for the attention family's variants */
    bool fused;
} token_attention;

/* ---- Where things lie ---- */

/* 0, 1 or 2 for Q, K, V and their gradients; 0 for O and its gradient. */
static int part_of(int operand) {
    if (operand >= WG_ATTENTION_DQ) {
        return operand - WG_ATTENTION_DQ;
    }
    return operand < PARTS ? operand : 0;
}

static bool is_fused(const token_attention *layer, int operand) {
    return layer->fused && (operand < PARTS || operand >= WG_ATTENTION_DQ);
}

static int64_t heads_of(const token_attention *layer, int part) {
    return part == 0 ? layer->attention.heads : layer->attention.kv_heads;
}

static int64_t tokens_of(const token_attention *layer, int operand) {
    return part_of(operand) == 0 ? layer->attention.seq : layer->attention.kv_seq;
}

static int64_t heads_per_row(const token_attention *layer, int operand) {
    return is_fused(layer, operand) ? heads_of(layer, 0) + 2 * heads_of(layer, 1)
                                    : heads_of(layer, part_of(operand));
}

static int64_t heads_before(const token_attention *layer, int operand) {
    const int part = is_fused(layer, operand) ? part_of(operand) : 0;
    return part == 0 ? 0 : heads_of(layer, 0) + (part - 1) * heads_of(layer, 1);
}

/* From an index of the packed operand to one of ours. */
static int64_t to_tokens(const void *context, int *operand, int64_t index) {
    const token_attention *layer = context;
    const int64_t size = layer->attention.head_dim, seq = tokens_of(layer, *operand);
    const int64_t heads = heads_of(layer, part_of(*operand));
    const int64_t plane = index / size / seq;
    const int64_t token = plane / heads * seq + index / size % seq;
    const int64_t head =
        token * heads_per_row(layer, *operand) + heads_before(layer, *operand) + plane % heads;
    *operand -= is_fused(layer, *operand) ? part_of(*operand) : 0;
    return head * size + index % size;
}

typedef struct {
    int operand;
    int64_t index;
    size_t sample;
} packed_position;

static packed_position to_packed(const token_attention *layer, int operand, int64_t index) {
    const int64_t size = layer->attention.head_dim, seq = tokens_of(layer, operand);
    const int64_t token = index / size / heads_per_row(layer, operand);
    int64_t head = index / size % heads_per_row(layer, operand);
    while (head >= heads_of(layer, part_of(operand))) {
        head -= heads_of(layer, part_of(operand++));
    }
    const int64_t plane = token / seq * heads_of(layer, part_of(operand)) + head;
    return (packed_position){operand, .index = (plane * seq + token % seq) * size + index % size};
}

/* ---- The reference ---- */

static int in_packed_order(const void *left, const void *right) {
    const packed_position *a = left, *b = right;
    return a->operand != b->operand ? a->operand - b->operand
                                    : (a->index > b->index) - (a->index < b->index);
}

static bool attention_reference(const token_attention *layer, const wg_inputs *view, int operand,
                                wg_sample *samples, size_t count) {
    packed_position *places = calloc(count, sizeof *places);
    wg_sample *asked = calloc(count, sizeof *asked);
    bool has_memory = places && asked;
    for (size_t i = 0; has_memory && i < count; i++) {
        places[i] = to_packed(layer, operand, samples[i].index);
        places[i].sample = i;
    }
    if (has_memory) {
        qsort(places, count, sizeof *places, in_packed_order);
    }
    for (size_t first = 0, end = 0; has_memory && first < count; first = end) {
        for (; end < count && places[end].operand == places[first].operand; end++) {
            asked[end].index = places[end].index;
        }
        has_memory = wg_attention_family.reference(layer, view, places[first].operand,
                                                   asked + first, end - first);
    }
    for (size_t i = 0; has_memory && i < count; i++) {
        samples[places[i].sample].value = asked[i].value;
        samples[places[i].sample].scale = asked[i].scale;
    }
    free(places);
    free(asked);
    return has_memory;
}

/* `room` holds two heads' worth of values. */
static double log_sum_exp(const wg_attention *attention, const wg_inputs *view, int64_t query,
                          double *room) {
    const int64_t size = attention->head_dim, seq = attention->seq;
    const int64_t kv_plane = query / seq / (attention->heads / attention->kv_heads);
    const int64_t keys = attention->kv_seq - (attention->causal ? seq - 1 - query % seq : 0);
    double sum = 0, largest = -HUGE_VAL;
    wg_read_input(view, WG_ATTENTION_Q, query * size, 1, size, room);
    for (int64_t key = 0; key < keys; key++) {
        wg_read_input(view, WG_ATTENTION_K, (kv_plane * attention->kv_seq + key) * size, 1, size,
                      room + size);
        double score = 0;
        for (int64_t i = 0; i < size; i++) {
            score += room[i] * room[size + i] / sqrt((double)size);
        }
        sum = score > largest ? sum * exp(largest - score) + 1 : sum + exp(score - largest);
        largest = fmax(largest, score);
    }
    return largest + log(sum);
}

static bool find_stats(const wg_attention *attention, const wg_inputs *view, wg_sample *samples,
                       size_t count) {
    double *room = calloc(2 * (size_t)attention->head_dim, sizeof *room);
    for (size_t i = 0; room && i < count; i++) {
        samples[i].value = log_sum_exp(attention, view, samples[i].index, room);
        samples[i].scale = 1;
    }
    const bool had_room = room != NULL;
    free(room);
    return had_room;
}

static bool reference(const void *problem, const wg_inputs *inputs, int operand, wg_sample *samples,
                      size_t count) {
    wg_inputs *view = wg_inputs_view(inputs, to_tokens, problem);
    const bool is_done =
        view &&
        (operand == WG_ATTENTION_LSE ? find_stats(problem, view, samples, count)
                                     : attention_reference(problem, view, operand, samples, count));
    wg_inputs_destroy(view);
    return is_done;
}

/* ---- Cases ---- */

/* A row of an operand stays one head of one token, which is what sampling takes a row to cost. */
static void set_layout(token_attention *layer, wg_operand *operands) {
    wg_attention *attention = &layer->attention;
    for (int i = 0; i < WG_ATTENTION_TENSORS; i++) {
        const int64_t pitch = heads_per_row(layer, i) * attention->head_dim;
        if (i < WG_ATTENTION_LSE) {
            attention->strides[i] =
                (wg_attention_strides){pitch * tokens_of(layer, i), attention->head_dim, pitch};
        }
        if (is_fused(layer, i) && part_of(i) > 0) {
            wg_operand *whole = &operands[i - part_of(i)];
            whole->tolerance = fmax(whole->tolerance, operands[i].tolerance);
            operands[i].role = WG_UNUSED;
        } else if (i != WG_ATTENTION_LSE) {
            operands[i].planes = 1;
            operands[i].rows =
                (int64_t)attention->batch * tokens_of(layer, i) * heads_per_row(layer, i);
        }
    }
    if (attention->saves_lse) {
        operands[WG_ATTENTION_LSE] = operands[WG_ATTENTION_O];
        operands[WG_ATTENTION_LSE].name = "LSE";
        operands[WG_ATTENTION_LSE].type = WG_FP32;
        operands[WG_ATTENTION_LSE].columns = 1;
    }
}

static bool describe(const wg_case *point, void *problem, wg_work *work, wg_reason *why) {
    const int64_t *value = point->value;
    char flags[WG_TEXT_SIZE];
    snprintf(
        flags, sizeof flags,
        "--batch %" PRId64 " --heads %" PRId64 " --kv-heads %" PRId64 " --seq %" PRId64
        " --kv-seq %" PRId64 " --head-dim %" PRId64 " --causal %" PRId64 " --pass %s --dtype %s",
        value[BATCH], value[HEADS], value[KV_HEADS], value[SEQ], value[KV_SEQ], value[HEAD_DIM],
        value[CAUSAL], value[PASS] == BWD ? "bwd" : "fwd", wg_dtype_choices[value[DTYPE]]);
    if (value[FUSED] && value[KV_SEQ] != value[SEQ]) {
        return wg_refuse(why, "fused needs as many keys as queries");
    }
    wg_case packed;
    if (!wg_parse_case(&wg_attention_family, flags, &packed, why) ||
        !wg_attention_family.describe(&packed, problem, work, why) ||
        !wg_fits_index("batch * seq * all heads", value[BATCH], value[SEQ],
                       value[HEADS] + 2 * value[KV_HEADS], why)) {
        return false;
    }
    token_attention *layer = problem;
    layer->fused = value[FUSED] != 0;
    layer->attention.saves_lse = value[PASS] == KEEP;
    set_layout(layer, work->operands);
    return true;
}

/* ---- Variants ---- */

static bool launch_on(wg_origin side, const wg_task *task, const wg_plan *plan,
                      const wg_buffers *buffers, wg_reason *why) {
    const token_attention *layer = task->problem;
    const int64_t head_bytes =
        layer->attention.head_dim * (int64_t)wg_dtype_size(layer->attention.type);
    wg_buffers apart = *buffers;
    for (int i = 0; i < WG_ATTENTION_TENSORS; i++) {
        char *whole = buffers->operands[i - part_of(i)];
        if (is_fused(layer, i) && whole) {
            apart.operands[i] = whole + heads_before(layer, i) * head_bytes;
        }
    }
    return wg_variant_for(&wg_attention_family, side)->launch(task, plan, &apart, why);
}

#define LAUNCHER(name, side)                                                                       \
    static bool name(const wg_task *task, const wg_plan *plan, const wg_buffers *buffers,          \
                     wg_reason *why) {                                                             \
        return launch_on(side, task, plan, buffers, why);                                          \
    }

LAUNCHER(launch_ours, WG_OURS)
LAUNCHER(launch_vendors, WG_VENDOR)
LAUNCHER(launch_on_host, WG_HOST)

const wg_family *wg_token_major_family(void) {
    static wg_variant sides[WG_HOST + 1];
    static const wg_variant *const variants[] = {&sides[WG_OURS], &sides[WG_VENDOR],
                                                 &sides[WG_HOST]};
    static wg_family family = {.name = "tokens",
                               .axes = AXES,
                               .axis_count = WG_COUNT(AXES),
                               .problem_size = sizeof(token_attention),
                               .describe = describe,
                               .reference = reference,
                               .variants = variants,
                               .variant_count = WG_COUNT(variants)};
    if (!family.prepare) {
        for (wg_origin side = WG_OURS; side <= WG_HOST; side++) {
            sides[side] = *wg_variant_for(&wg_attention_family, side);
        }
        sides[WG_OURS].launch = launch_ours;
        sides[WG_VENDOR].launch = launch_vendors;
        sides[WG_HOST].launch = launch_on_host;
        family.prepare = wg_attention_family.prepare;
    }
    return &family;
}
