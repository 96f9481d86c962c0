/* Where a pass's tensors lie, and how much memory that takes. */
#include "tests/model/suite.h"

#include "harness/plan/cases.h"

#include <stdlib.h>

static const char *const NAMES[] = {WG_BUILTIN_NAMES};

static const wg_pass_spec SPECS[] = {
    {3, .type = WG_FP16},
    {3, .type = WG_INT8},
    {3, WG_INT8, .is_eager = true},
    {3, WG_TF32, .trains = true, .is_eager = true},
    {3, WG_BF16, .trains = true, .micro_batches = 2},
    {3, WG_FP16, .trains = true, .recomputes = true},
};

static size_t bytes_of(const wg_tensor *tensor) {
    return (size_t)tensor->count * wg_dtype_size(tensor->type);
}

/* Each operand that the step's family lists has a tensor of just that size. */
static void expect_operands_to_fit(const wg_pass *pass, const wg_step *step) {
    wg_case point;
    wg_work work;
    wg_reason why = {{0}};
    ck_assert_msg(wg_parse_case(step->family, step->flags, &point, &why), "%s", why.text);
    ck_assert(wg_describe_case(step->family, &point, &work, &why));
    for (int i = 0; i < WG_MAX_OPERANDS; i++) {
        const wg_operand *operand = &work.operands[i];
        const wg_tensor *tensor = &pass->tensors.items[step->tensors[i]];
        const int64_t count = operand->planes * operand->rows * operand->columns;
        const bool fits = operand->role == WG_UNUSED
                              ? step->tensors[i] == WG_NO_TENSOR
                              : tensor->count == count &&
                                    wg_dtype_size(tensor->type) == wg_dtype_size(operand->type);
        if (!fits) {
            ck_abort_msg("operand %d of %s %s", i, step->family->name, step->flags);
        }
    }
}

typedef struct {
    size_t first, end;
} lifetime;

/* Returns the most that is alive at once. */
static size_t expect_no_overlap(const wg_pass *pass) {
    lifetime *lives = calloc(pass->tensors.count + 1, sizeof *lives);
    size_t *alive = calloc(pass->steps.count + 1, sizeof *alive);
    size_t max = 0;
    for (size_t step = 0; step < pass->steps.count * WG_MAX_OPERANDS; step++) {
        const int id = pass->steps.items[step / WG_MAX_OPERANDS].tensors[step % WG_MAX_OPERANDS];
        lives[id].first = lives[id].end > 0 ? lives[id].first : step / WG_MAX_OPERANDS;
        lives[id].end = pass->tensors.items[id].lifetime == WG_SCRATCH ? step / WG_MAX_OPERANDS + 1
                                                                       : pass->steps.count;
    }
    for (size_t i = 1; i < pass->tensors.count; i++) {
        const wg_tensor *a = &pass->tensors.items[i];
        const bool is_scratch = a->lifetime <= WG_RESULT;
        lives[i] = is_scratch ? lives[i] : (lifetime){0, pass->steps.count};
        for (size_t step = lives[i].first; is_scratch && step < lives[i].end; step++) {
            alive[step] += bytes_of(a);
            max = alive[step] > max ? alive[step] : max;
        }
        bool is_sound =
            a->offset % WG_OPERAND_ALIGNMENT == 0 && a->offset + bytes_of(a) <= pass->bytes;
        for (size_t j = 1; j < i; j++) {
            const wg_tensor *b = &pass->tensors.items[j];
            is_sound &= a->whole == (int)j || lives[i].first >= lives[j].end ||
                        lives[j].first >= lives[i].end || a->offset >= b->offset + bytes_of(b) ||
                        b->offset >= a->offset + bytes_of(a);
        }
        if (!is_sound) {
            ck_abort_msg("tensor %zu is misplaced", i);
        }
    }
    free(lives);
    free(alive);
    return max;
}

START_TEST(tensors_fit_their_steps_and_never_overlap) {
    const size_t index = (size_t)_i;
    wg_network network =
        index < WG_COUNT(NAMES)
            ? wg_expect_builtin(NAMES[index])
            : wg_expect_network(index == WG_COUNT(NAMES) ? wg_tiny_images : wg_tiny_tokens);
    for (const wg_pass_spec *spec = SPECS; spec < SPECS + WG_COUNT(SPECS); spec++) {
        wg_pass pass = wg_expect_unplanned(&network, *spec);
        for (size_t i = 0; i < pass.steps.count; i++) {
            expect_operands_to_fit(&pass, &pass.steps.items[i]);
        }
        const size_t max = expect_no_overlap(&pass);
        if (index < WG_COUNT(NAMES)) {
            ck_assert_uint_le(pass.scratch_bytes, max + max / 4);
        }
        wg_pass_free(&pass);
    }
    wg_network_free(&network);
}
END_TEST

static wg_pass weigh(const wg_network *network, wg_pass_spec spec) {
    wg_pass pass = wg_expect_unplanned(network, spec), sizes = pass;
    wg_pass_free(&pass);
    sizes.tensors.items = NULL;
    sizes.steps.items = NULL;
    return sizes;
}

START_TEST(memory_is_what_a_framework_could_get_down_to) {
    wg_network network = wg_expect_builtin("resnet50");
    const double weights = wg_count_weights(&network);
    const wg_pass infer = weigh(&network, (wg_pass_spec){64, .type = WG_FP16});
    const wg_pass mixed = weigh(&network, (wg_pass_spec){64, WG_FP16, .trains = true});
    const wg_pass single = weigh(&network, (wg_pass_spec){64, WG_FP32, .trains = true});
    const wg_pass lean =
        weigh(&network, (wg_pass_spec){64, WG_FP16, .trains = true, .recomputes = true});
    ck_assert_double_eq_tol((double)infer.weight_bytes / weights, 2, 0.01);
    /* A weight, its gradient and two moments; in mixed precision also a master. */
    ck_assert_double_eq_tol((double)mixed.weight_bytes / weights, 16, 0.05);
    ck_assert_double_eq_tol((double)single.weight_bytes / weights, 16, 0.05);
    /* In the first stage: a block's input, its last layer's input and its output. */
    ck_assert_uint_eq(infer.scratch_bytes, (size_t)64 * 56 * 56 * (256 + 64 + 256) * 2);
    ck_assert_double_eq_tol((double)single.scratch_bytes / (double)mixed.scratch_bytes, 2, 0.03);
    ck_assert_uint_lt(lean.scratch_bytes, mixed.scratch_bytes / 2);
    wg_network_free(&network);
}
END_TEST

START_TEST(the_cache_holds_every_layers_keys_and_values) {
    wg_network network = wg_expect_builtin("gpt2-small");
    wg_network decoding =
        wg_expect_adapted(&network, (wg_adaptation){.seq = 1000, .decodes = true});
    ck_assert_uint_eq(weigh(&decoding, (wg_pass_spec){4, .type = WG_FP16}).cache_bytes,
                      (size_t)4 * 12 * 2 * 1000 * 768 * 2);
    wg_network_free(&decoding);
    wg_network_free(&network);
}
END_TEST

TCase *wg_memory_tests(void) {
    TCase *tests = tcase_create("memory");
    tcase_add_loop_test(tests, tensors_fit_their_steps_and_never_overlap, 0, WG_COUNT(NAMES) + 2);
    tcase_add_test(tests, memory_is_what_a_framework_could_get_down_to);
    tcase_add_test(tests, the_cache_holds_every_layers_keys_and_values);
    return tests;
}
