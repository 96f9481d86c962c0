/* The cases that every attention variant is put through. */
#include <stdio.h>
#include <stdlib.h>

#include "kernels/attention/varlen.h"
#include "tests/attention/suite.h"
#include "tests/support/verify.h"

static const wg_kernel_test EDGES[] = {
    {.flags = "--heads 2 --seq 128"},
    {.flags = "--batch 2 --heads 4 --kv-heads 2 --seq 129 --head-dim 128 --causal 1 --dtype fp16"},
    {.flags = "--heads 2 --seq 65 --kv-seq 257 --causal 1"},
    {.flags = "--heads 2 --seq 300 --causal 1 --window 70"},
    {.flags = "--batch 3 --heads 2 --seq 70 --kv-seq 150 --causal 1 --page 16"},
    {.flags = "--batch 3 --heads 4 --kv-heads 2 --seq 200 --min-seq 9 --causal 1"},
    /* Variable lengths: from one token, all equal, a batch of one, and with fixed queries. */
    {.flags = "--batch 4 --heads 1 --seq 140 --min-seq 1 --head-dim 128 --dtype fp16"},
    {.flags = "--batch 2 --heads 1 --seq 150 --min-seq 150 --head-dim 24 --causal 1 --window 40"},
    {.flags = "--heads 1 --seq 70 --min-seq 3 --head-dim 200"},
    {.flags = "--batch 3 --heads 1 --seq 66 --kv-seq 700 --min-seq 20 --causal 1 --window 500"},
    {.flags = "--batch 3 --heads 2 --seq 75 --min-seq 30 --causal 1 --page 16 --dtype fp32"},
    {.flags = "--batch 3 --heads 2 --kv-heads 1 --seq 40 --min-seq 5 --head-dim 13 --causal 1"},
    /* Windows of one key, of a tile, past the first key, and with keys that no query sees. */
    {.flags = "--heads 1 --seq 140 --head-dim 128 --causal 1 --window 1"},
    {.flags = "--heads 1 --seq 400 --head-dim 128 --causal 1 --window 128", .gain = WG_LARGE_GAIN},
    {.flags = "--heads 1 --seq 200 --kv-seq 90 --causal 1 --window 89 --dtype fp16"},
    {.flags = "--heads 1 --seq 66 --kv-seq 900 --causal 1 --window 500"},
    /* Pages of one key, of no power of two, and longer than the cache. */
    {.flags = "--batch 2 --heads 2 --seq 65 --head-dim 40 --page 1 --dtype fp32"},
    {.flags = "--heads 2 --seq 70 --kv-seq 500 --head-dim 128 --causal 1 --window 300 --page 24"},
    {.flags = "--batch 2 --heads 2 --kv-heads 1 --seq 20 --head-dim 264 --page 256"},
    {.flags = "--batch 2 --heads 1 --seq 9 --kv-seq 70 --head-dim 13 --page 8"},
    /* Paged windows that start within a page, with lengths that end within one. */
    {.flags = "--batch 2 --heads 1 --seq 390 --kv-seq 421 --causal 1 --window 100 --page 64"},
    {.flags = "--batch 3 --heads 2 --kv-heads 1 --seq 300 --min-seq 41 --causal 1 --window 77 "
              "--page 32"},
    {.flags = "--batch 3 --heads 1 --seq 70 --kv-seq 333 --min-seq 5 --head-dim 96 --page 16"},
    {.flags = "--heads 1 --seq 1 --head-dim 1"},
    {.flags = "--heads 1 --seq 1"},
    {.flags = "--heads 3 --seq 1 --head-dim 128 --causal 1"},
    {.flags = "--heads 8 --kv-heads 1 --seq 1 --kv-seq 1025 --head-dim 128"},
    {.flags = "--heads 2 --seq 257 --kv-seq 1"},
    /* Some rows, and some whole tiles of rows, see no key. */
    {.flags = "--heads 2 --seq 130 --kv-seq 127 --causal 1"},
    {.flags = "--heads 2 --seq 450 --kv-seq 1 --causal 1 --dtype fp16"},
    {.flags = "--batch 2 --heads 2 --seq 450 --kv-seq 130 --head-dim 128 --causal 1"},
    /* Around tiles of 176 and 192. */
    {.flags = "--heads 2 --seq 193 --kv-seq 385"},
    {.flags = "--heads 2 --seq 191 --kv-seq 353 --head-dim 128"},
    {.flags = "--heads 2 --seq 200 --kv-seq 700", .gain = WG_LARGE_GAIN},
    {.flags = "--heads 2 --seq 300 --head-dim 128 --causal 1 --dtype fp16", .gain = WG_LARGE_GAIN},
    {.flags = "--heads 2 --seq 70 --head-dim 40 --dtype fp32", .gain = WG_LARGE_GAIN / 2.0},
    {.flags = "--heads 2 --seq 130 --causal 1", .data = WG_ZEROS},
    /* Head sizes that have kernels of their own, in both 16-bit types. */
    {.flags = "--heads 3 --seq 193 --kv-seq 257 --head-dim 32"},
    {.flags = "--heads 2 --seq 385 --head-dim 24 --causal 1 --dtype fp16"},
    {.flags = "--heads 1 --seq 130 --kv-seq 145 --head-dim 72"},
    {.flags = "--heads 1 --seq 150 --head-dim 80 --causal 1 --dtype fp16"},
    {.flags = "--heads 1 --seq 131 --head-dim 96 --causal 1"},
    {.flags = "--heads 1 --seq 70 --kv-seq 140 --head-dim 88 --dtype fp16"},
    {.flags = "--heads 1 --seq 129 --kv-seq 70 --head-dim 256"},
    {.flags = "--heads 1 --seq 70 --kv-seq 100 --head-dim 192"},
    {.flags = "--heads 1 --seq 33 --kv-seq 70 --head-dim 200 --dtype fp16"},
    {.flags = "--heads 1 --seq 140 --head-dim 160 --causal 1 --dtype fp16"},
    {.flags = "--heads 1 --seq 70 --kv-seq 100 --head-dim 136"},
    {.flags = "--heads 1 --seq 70 --head-dim 168 --causal 1 --dtype fp16"},
    {.flags = "--heads 1 --seq 70 --kv-seq 130 --head-dim 320 --causal 1"},
    {.flags = "--heads 1 --seq 33 --kv-seq 65 --head-dim 512 --dtype fp16"},
    {.flags = "--heads 1 --seq 66 --kv-seq 260 --head-dim 100 --causal 1 --dtype fp32"},
    {.flags = "--heads 1 --seq 65 --head-dim 254 --dtype fp32"},
    /* Repacked in words of 2, 4 and 8 bytes. */
    {.flags = "--batch 2 --heads 2 --kv-heads 1 --seq 50 --kv-seq 70 --head-dim 13 --dtype fp16"},
    {.flags = "--heads 3 --seq 70 --head-dim 26 --causal 1"},
    {.flags = "--heads 2 --seq 12 --kv-seq 40 --head-dim 100"},
};

static const wg_kernel_test LARGE[] = {
    {.flags = "--batch 33 --heads 12 --seq 197"},
    {.flags = "--batch 70 --heads 2 --seq 127 --head-dim 24"},
    {.flags = "--batch 3 --heads 16 --kv-heads 4 --seq 1100 --head-dim 128 --causal 1"},
    {.flags = "--batch 2 --heads 20 --seq 1000 --kv-seq 1800 --causal 1 --dtype fp16"},
    {.flags = "--batch 5 --heads 30 --seq 520 --kv-seq 260 --head-dim 128 --causal 1"},
    {.flags = "--batch 13 --heads 16 --kv-heads 8 --seq 374 --head-dim 72 --causal 1"},
    {.flags = "--batch 300 --heads 4 --seq 12 --dtype fp16"},
    {.flags = "--batch 4 --heads 12 --seq 500 --dtype fp32"},
    {.flags = "--batch 4 --heads 12 --seq 500 --head-dim 52"},
    {.flags = "--batch 2 --heads 16 --kv-heads 4 --seq 2100 --causal 1 --window 300"},
    {.flags =
         "--batch 9 --heads 8 --kv-heads 2 --seq 1500 --min-seq 100 --head-dim 128 --causal 1"},
    {.flags = "--batch 2100 --heads 2 --seq 150 --min-seq 1"},
    {.flags = "--batch 5 --heads 16 --kv-heads 4 --seq 1100 --head-dim 128 --causal 1 --page 16"},
    /* Outputs near 0.005. */
    {.flags = "--heads 1 --seq 65 --kv-seq 131072 --head-dim 128"},
};

static const wg_refusal INVALID[] = {
    {"--heads 12 --kv-heads 5", "kv_heads 5 must divide heads 12"},
    {"--heads 2 --kv-heads 4", "kv_heads 4 must divide heads 2"},
    {"--batch 1K --heads 1K --seq 2K --kv-seq 1", "batch * heads * seq is 2147483648"},
    {"--batch 1K --heads 1K --seq 1 --kv-seq 2K", "batch * kv_heads * kv_seq is 2147483648"},
    {"--heads 1 --seq 1G --head-dim 1G", "Q has 1 x 1073741824 x 1073741824"},
    {"--window 64", "window 64 needs causal 1"},
    {"--page 16 --pass bwd", "page 16 needs pass fwd"},
    {"--batch 1K --heads 1K --seq 1 --page 2K", "kv_seq in whole pages is 2147483648"},
    {"--seq 64 --min-seq 65", "min_seq 65 must not exceed kv_seq 64"},
    {"--batch 1K --heads 1K --seq 2047 --min-seq 1", "with min_seq, batch * heads * (seq + 1) is"},
    {"--dtype int8", "not int8"},
};

enum { DRAWS = 48, MAX = 330 };

/* Three draws in four have the head sizes and types that the tensor-core kernels are for. */
static void draw(int index, uint64_t *random, wg_kernel_test *test) {
    static const int usual_sizes[] = {64, 128};
    static const int other_sizes[] = {7, 40, 64, 80, 96, 129, 256};
    static const char *const types[] = {"bf16", "fp16", "fp32"};
    const bool usual = index % 4 != 3;
    const int size = usual ? WG_PICK(random, usual_sizes) : WG_PICK(random, other_sizes);
    const char *type = types[wg_random_below(random, usual ? 2 : 3)];
    const int batch = wg_draw_size(random, 2);
    const int kv_heads = wg_draw_size(random, 2);
    const int heads = kv_heads * wg_draw_size(random, 3);
    const int seq = wg_draw_size(random, MAX);
    const int kv_seq = wg_random_below(random, 3) == 0 ? seq : wg_draw_size(random, MAX);
    const int causal = (int)wg_random_below(random, 2);
    const int window = causal && index % 3 == 1 ? wg_draw_size(random, MAX) : 0;
    const int page = index % 8 == 5 ? wg_draw_size(random, 64) : 0;
    const int min_seq = index % 5 == 2 ? wg_draw_size(random, kv_seq) : 0;
    test->gain = wg_random_below(random, 4) == 0 ? 2 : 1;
    snprintf(test->flags, sizeof test->flags,
             "--batch %d --heads %d --kv-heads %d --seq %d --kv-seq %d --head-dim %d --causal %d "
             "--dtype %s --window %d --page %d --min-seq %d",
             batch, heads, kv_heads, seq, kv_seq, size, causal, type, window, page, min_seq);
}

/* The limits that docs/attention.md gives. */
static bool may_refuse(const wg_variant *variant, const void *any) {
    const wg_attention *problem = any;
    const int size = problem->head_dim;
    const bool is_fp32 = problem->type == WG_FP32;
    if (variant->origin == WG_VENDOR) {
        const wg_attention shortest = wg_sequence_of(problem, 0);
        return is_fp32 || size % 8 != 0 || size > 128 ||
               (problem->page & (problem->page - 1)) != 0 ||
               (problem->causal && shortest.seq > shortest.kv_seq);
    }
    if (problem->page > 0 && variant != &wg_attention_tiled &&
        size * (int)wg_dtype_size(problem->type) % 16 != 0) {
        return true;
    }
    if (problem->page > 0 && variant == &wg_attention_hopper &&
        (problem->page % 8 != 0 ||
         (problem->window > 0 && problem->min_seq > 0 && problem->seq != problem->kv_seq))) {
        return true;
    }
    if (variant == &wg_attention_mma) {
        return size * (int)wg_dtype_size(problem->type) > WG_MMA_ROW_BYTES;
    }
    return variant != &wg_attention_tiled &&
           (is_fp32 || size > 256 || (variant == &wg_attention_decode && problem->seq > 64));
}

static const wg_specialty *const SPECIALTIES[] = {&wg_decode_cases};

const wg_family_tests wg_forward_cases = {
    .family = &wg_attention_family,
    .may_refuse = may_refuse,
    .edges = EDGES,
    .edge_count = WG_COUNT(EDGES),
    .vendor_edges = 6,
    .draw = draw,
    .draws = DRAWS,
    .vendor_draws = 2,
    .large = LARGE,
    .large_count = WG_COUNT(LARGE),
    .invalid = INVALID,
    .invalid_count = WG_COUNT(INVALID),
    .specialties = SPECIALTIES,
    .specialty_count = WG_COUNT(SPECIALTIES),
};

/* Its scores alone would take 64 GiB. */
START_TEST(is_right_on_128k_tokens) {
    static const char *const cases[] = {"--heads 1 --seq 128K --causal 1",
                                        "--heads 1 --seq 128K --head-dim 32 --dtype fp32"};
    for (size_t i = 0; i < WG_COUNT(cases); i++) {
        ck_assert_uint_gt(wg_expect_right(&wg_attention_family, wg_attention_family.variants[_i],
                                          cases[i], WG_RANDOM, 1),
                          0);
    }
}
END_TEST

const wg_variant *wg_runnable_variant(int index, wg_attention_pass pass) {
    enum { HOPPER = 90 };
    static wg_variant unordered;
    const wg_variant *variant = wg_attention_family.variants[index];
    const int capability =
        wg_backend_device(wg_test_backend(variant->origin == WG_HOST))->capability;
    wg_library library;
    if (capability < variant->min_capability || (variant->library && !variant->library(&library)) ||
        (variant == &wg_attention_hopper && capability != HOPPER)) {
        return NULL;
    }
    if (variant != &wg_attention_hopper || pass == WG_ATTENTION_FWD) {
        return variant;
    }
    unordered = *variant;
    unordered.origin = WG_USER;
    return &unordered;
}

void wg_add_variant_test(Suite *suite, const wg_variant *variant, const char *subject,
                         const TTest *test, const char *tags) {
    static char names[32][WG_NAME_SIZE]; /* Check keeps the pointers */
    static size_t named;
    if (named == WG_COUNT(names)) {
        abort();
    }
    snprintf(names[named], WG_NAME_SIZE, "%s-%s", variant->name, subject);
    TCase *tests = tcase_create(names[named++]);
    int index = 0;
    while (wg_attention_family.variants[index] != variant) {
        index++;
    }
    tcase_add_loop_test(tests, test, index, index + 1);
    tcase_set_tags(tests, tags);
    if (variant->absent) {
        wg_skip_tests(tests, variant->absent);
    } else if (variant->origin == WG_HOST) {
        suite_add_tcase(suite, tests);
    } else {
        wg_add_gpu_tests(suite, tests);
    }
}

Suite *wg_test_suite(void) {
    Suite *suite = wg_family_suite(&wg_forward_cases);
    suite_add_tcase(suite, wg_attention_examples());
    suite_add_tcase(suite, wg_gradient_tests());

    wg_add_variant_test(suite, &wg_attention_auto, "128k-large", is_right_on_128k_tokens, NULL);
    wg_add_backward_tests(suite);
    wg_add_layer_tests(suite);
#if WG_CUDA
    suite_add_tcase(suite, wg_auto_tests());
    suite_add_tcase(suite, wg_instance_tests());
#endif
#if WG_CUDA && WG_CUDNN
    wg_add_backward_graph_tests(suite);
#endif
    return suite;
}
