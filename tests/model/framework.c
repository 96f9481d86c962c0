/* A framework's memory, against what PyTorch 2.11 did on an H200 (docs/model.md). */
#include "tests/model/suite.h"

#include "bench/analysis/batch_memory.h"
#include "bench/network/framework.h"

static const double MIB = 1 << 20;

static const wg_pass_spec TRAINING = {.type = WG_FP16, .trains = true};

/* In training under autocast: the allocator's peak at one batch. */
static const struct {
    const char *name;
    int64_t batch;
    double allocated_mib;
} MEASURED[] = {
    {"resnet50", 160, 7264},  {"mobilenet-v2", 180, 6996}, {"yolov4-tiny", 173, 7259},
    {"yolov5s", 39, 6870},    {"vit-b16", 87, 7037},       {"jasper10x5dr", 50, 6755},
    {"bert-base", 110, 6981}, {"gpt2-small", 15, 7054},    {"llama3-8b-block", 6, 6787},
};

static wg_framework_memory memory_at(const wg_network *network, wg_pass_spec spec, int64_t batch) {
    spec.batch = batch;
    return wg_estimate_framework_memory(network, &spec);
}

START_TEST(the_estimate_is_near_the_measured_peak) {
    wg_network network = wg_expect_builtin(MEASURED[_i].name);
    const double ratio = memory_at(&network, TRAINING, MEASURED[_i].batch).allocated / MIB /
                         MEASURED[_i].allocated_mib;
    ck_assert_msg(ratio > 0.98 && ratio < 1.08, "%s: %g", MEASURED[_i].name, ratio);
    wg_network_free(&network);
}
END_TEST

/* Advice relies on this for old rows whose network it does not know. */
START_TEST(the_assumed_multiple_covers_every_built_in_network) {
    const wg_pass_spec specs[] = {TRAINING, {.type = WG_FP16}};
    wg_network network = wg_expect_builtin(MEASURED[_i].name);
    for (size_t i = 0; i < WG_COUNT(specs); i++) {
        wg_pass_spec spec = specs[i];
        spec.batch = 128;
        wg_pass pass = wg_expect_unplanned(&network, spec);
        const double multiple = memory_at(&network, spec, spec.batch).reserved / (double)pass.bytes;
        ck_assert_msg(multiple <= WG_ASSUMED_MULTIPLE, "%s, spec %zu: %g", MEASURED[_i].name, i,
                      multiple);
        wg_pass_free(&pass);
    }
    wg_network_free(&network);
}
END_TEST

START_TEST(accumulation_keeps_gradients_and_recomputation_saves_activations) {
    wg_network network = wg_expect_builtin("bert-base");
    const wg_framework_memory plain = memory_at(&network, TRAINING, 256);
    wg_pass_spec accumulating = TRAINING, recomputing = TRAINING;
    accumulating.micro_batches = 2;
    recomputing.recomputes = true;
    /* BertModel has 108,891,648 weights without its pooler, and the table leaves out one norm. */
    ck_assert_double_eq(plain.gradient_bytes, 4.0 * (108891648 - 2 * 768));
    ck_assert_double_eq_tol(memory_at(&network, accumulating, 256).allocated,
                            plain.allocated + plain.gradient_bytes, 20 * MIB);
    ck_assert_double_lt(memory_at(&network, recomputing, 256).allocated, plain.allocated / 2);
    wg_network_free(&network);
}
END_TEST

/* The peak is at the loss, where the two differ by 64 x 2 x 16 probabilities in fp32 and in fp16.
 */
START_TEST(unfused_attention_saves_its_probabilities) {
#define TABLE "op,seq,heads,head_dim,window,unfused,out\nattention,64,2,8,16,0,\nlinear,,,,,,48\n"
#define LAST "linear,,,,,,4096\n"
    wg_network fused = wg_expect_network(TABLE "attention,,2,8,16,0,\n" LAST);
    wg_network unfused = wg_expect_network(TABLE "attention,,2,8,16,1,\n" LAST);
    ck_assert_double_eq(memory_at(&unfused, TRAINING, 100).allocated -
                            memory_at(&fused, TRAINING, 100).allocated,
                        100 * 64 * 2 * 16 * (4 + 2));
    wg_network_free(&fused);
    wg_network_free(&unfused);
}
END_TEST

TCase *wg_framework_tests(void) {
    TCase *tests = tcase_create("framework");
    tcase_add_loop_test(tests, the_estimate_is_near_the_measured_peak, 0, WG_COUNT(MEASURED));
    tcase_add_loop_test(tests, the_assumed_multiple_covers_every_built_in_network, 0,
                        WG_COUNT(MEASURED));
    tcase_add_test(tests, accumulation_keeps_gradients_and_recomputation_saves_activations);
    tcase_add_test(tests, unfused_attention_saves_its_probabilities);
    return tests;
}
