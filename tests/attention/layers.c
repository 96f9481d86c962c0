/* Attention as a network's layer uses it: tokens before heads in memory, a forward pass that saves
 * LSE, and a backward pass that is given the true O and LSE, at any size of score. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/attention/layout.h"
#include "tests/attention/dense.h"
#include "tests/attention/suite.h"
#include "tests/support/verify.h"

static const double LSE_TOLERANCE = 1e-4;

static const wg_kernel_test CASES[] = {
    {.flags = "--batch 2 --heads 4 --kv-heads 2 --seq 130 --causal 1"},
    {.flags = "--batch 2 --heads 2 --seq 70 --kv-seq 200 --head-dim 128", .gain = WG_LARGE_GAIN},
    {.flags = "--heads 2 --seq 150 --kv-seq 65 --head-dim 40 --causal 1 --dtype fp16", .gain = 4},
    {.flags = "--batch 2 --heads 2 --seq 70 --head-dim 136 --causal 1", .gain = WG_LARGE_GAIN},
    {.flags = "--heads 2 --seq 200 --causal 1 --window 50", .gain = WG_LARGE_GAIN},
    {.flags = "--batch 2 --heads 2 --seq 70 --head-dim 20", .gain = 4},
    {.flags = "--batch 2 --heads 2 --seq 70 --causal 1 --dtype fp32", .gain = WG_LARGE_GAIN},
    {.flags = "--batch 2 --heads 6 --kv-heads 2 --seq 7 --kv-seq 300 --causal 1",
     .gain = WG_LARGE_GAIN},
    {.flags = "--batch 3 --heads 2 --seq 5 --kv-seq 3 --head-dim 80 --causal 1"},
};

static wg_sample *expected[WG_ATTENTION_TENSORS];

static bool describe(const wg_case *point, void *problem, wg_work *work, wg_reason *why) {
    wg_attention *attention = problem;
    if (!wg_attention_family.describe(point, problem, work, why)) {
        return false;
    }
    for (int i = 0; i < WG_ATTENTION_LSE; i++) {
        const wg_head_layout packed = wg_layout_of(attention, i);
        attention->strides[i] = (wg_attention_strides){.batch = packed.strides.batch,
                                                       .head = attention->head_dim,
                                                       .row = packed.strides.batch / packed.rows};
    }
    for (int i = 0; i < WG_ATTENTION_TENSORS; i++) {
        if (work->operands[i].role == WG_INPUT) {
            work->operands[i].role = WG_PREPARED;
        }
    }
    if (attention->pass == WG_ATTENTION_FWD) {
        const wg_operand *o = &work->operands[WG_ATTENTION_O];
        attention->saves_lse = true;
        work->operands[WG_ATTENTION_LSE] =
            (wg_operand){"LSE", WG_OUTPUT, WG_FP32, o->planes, o->rows, 1, LSE_TOLERANCE};
    }
    return true;
}

static int64_t packed_index(const wg_attention *attention, int operand, int64_t index) {
    if (operand == WG_ATTENTION_LSE) {
        return index;
    }
    const wg_head_layout layout = wg_layout_of(attention, operand);
    const wg_attention_strides *strides = &layout.strides;
    const int64_t head =
        index / strides->batch * layout.heads.value + index % strides->row / strides->head;
    const int64_t row = index % strides->batch / strides->row;
    return (head * layout.rows + row) * attention->head_dim + index % strides->head;
}

static wg_dtype type_of(int operand) {
    return operand == WG_ATTENTION_LSE ? WG_FP32 : wg_dense_case.problem.type;
}

static void prepare(const void *problem, int operand, uint64_t seed, int64_t first, int64_t count,
                    void *out) {
    (void)seed;
    for (int64_t i = 0; i < count; i++) {
        wg_store(type_of(operand), out, i,
                 wg_dense_case.values[operand][packed_index(problem, operand, first + i)]);
    }
}

static bool reference(const void *problem, const wg_inputs *inputs, int operand, wg_sample *samples,
                      size_t count) {
    (void)inputs;
    for (size_t i = 0; i < count; i++) {
        const wg_sample *packed =
            &expected[operand][packed_index(problem, operand, samples[i].index)];
        samples[i].value = packed->value;
        samples[i].scale = packed->scale;
    }
    return true;
}

/* The backward pass reads O and LSE as the forward pass stored them. */
static void round_as_stored(int operand) {
    for (int64_t i = 0; i < wg_dense_case.counts[operand]; i++) {
        float stored = 0;
        wg_store(type_of(operand), &stored, 0, wg_dense_case.values[operand][i]);
        wg_dense_case.values[operand][i] = wg_load(type_of(operand), &stored, 0);
    }
}

static bool passes(const wg_variant *variant, wg_attention_pass pass, const wg_kernel_test *test) {
    wg_family layer = wg_attention_family;
    layer.describe = describe;
    layer.prepare = prepare;
    layer.reference = reference;
    const bool is_forward = pass == WG_ATTENTION_FWD;
    const int first = is_forward ? WG_ATTENTION_O : WG_ATTENTION_DQ;
    const int last = is_forward ? WG_ATTENTION_LSE : WG_ATTENTION_DV;
    wg_open_dense(test->flags, test->gain > 0 ? test->gain : 1);
    round_as_stored(WG_ATTENTION_O);
    round_as_stored(WG_ATTENTION_LSE);
    for (int i = first; i <= last; i++) {
        expected[i] = wg_dense_reference(i);
    }
    char flags[sizeof test->flags + WG_NAME_SIZE];
    snprintf(flags, sizeof flags, "%s --pass %s", test->flags, is_forward ? "fwd" : "bwd");
    const size_t passed = wg_expect_right(&layer, variant, flags, WG_RANDOM, 1);
    for (int i = first; i <= last; i++) {
        free(expected[i]);
    }
    wg_close_dense();
    return passed > 0;
}

START_TEST(is_right_as_a_layer) {
    for (wg_attention_pass pass = WG_ATTENTION_FWD; pass <= WG_ATTENTION_BWD; pass++) {
        const wg_variant *variant = wg_runnable_variant(_i, pass);
        const bool is_decode = variant == &wg_attention_decode;
        if (!variant || (pass == WG_ATTENTION_BWD && is_decode)) {
            continue;
        }
        /* cuDNN compiles anew for every shape, and only the last two have few queries. */
        const size_t end = variant->origin == WG_VENDOR ? 1 : WG_COUNT(CASES);
        for (size_t i = is_decode ? end - 2 : 0; i < end; i++) {
            const bool is_excused = wg_attention_family.variants[_i] == &wg_attention_hopper &&
                                    strstr(CASES[i].flags, "fp32");
            ck_assert_msg(is_excused || passes(variant, pass, &CASES[i]), "%s refused %s",
                          variant->name, CASES[i].flags);
        }
    }
}
END_TEST

void wg_add_layer_tests(Suite *suite) {
    const wg_variant *const variants[] = {
        &wg_attention_cpu,    &wg_attention_naive,  &wg_attention_tiled, &wg_attention_mma,
        &wg_attention_hopper, &wg_attention_decode, &wg_attention_cudnn};
    for (size_t i = 0; i < WG_COUNT(variants); i++) {
        wg_add_variant_test(suite, variants[i], "layer", is_right_as_a_layer,
                            variants[i]->origin == WG_OURS ? "sanitize" : NULL);
    }
}
