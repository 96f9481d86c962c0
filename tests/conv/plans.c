/* What `auto` plans for drawn layers of real sizes, on made-up cards. Nothing is launched. */
#include <stdlib.h>
#include <string.h>

#include "harness/base/words.h"
#include "kernels/conv/grouped/params.h"
#include "kernels/conv/patch/params.h"
#include "kernels/conv/pointwise/params.h"
#include "kernels/conv/winograd/params.h"
#include "tests/conv/draws.h"
#include "tests/conv/examples.h"

enum { SEED = 5, CANDIDATES = 4 };

static const struct {
    wg_device device;
    int layers;
} CARDS[] = {
    {{.capability = 90, .sm_count = 132, .shared_bytes = 227 << 10, .l2_bytes = 50 << 20}, 2000},
    {{.capability = 86, .sm_count = 72, .shared_bytes = 99 << 10, .l2_bytes = 6 << 20}, 1000},
    {{.capability = 75, .sm_count = 40, .shared_bytes = 64 << 10, .l2_bytes = 4 << 20}, 1000},
    {{.capability = 70, .sm_count = 80, .shared_bytes = 96 << 10, .l2_bytes = 6 << 20}, 500},
    {{.capability = 61, .sm_count = 5, .shared_bytes = 48 << 10, .l2_bytes = 1 << 20}, 500},
};

static void draw_channels(uint64_t *random, wg_kernel_test *test) {
    static const int dense[] = {1,  3,  4,   16,  24,  48,  58,   64,
                                80, 96, 128, 255, 320, 512, 1280, 2048};
    static const int in_group[] = {1, 1, 1, 2, 4, 6, 8, 24, 40, 56, 64, 112};
    const bool is_grouped = wg_random_below(random, 3) == 0;
    const int c = is_grouped ? WG_PICK(random, in_group) : WG_PICK(random, dense);
    const int k = is_grouped ? c * (1 + (wg_random_below(random, 4) == 0)) : WG_PICK(random, dense);
    const int groups = is_grouped ? 1 + wg_draw_size(random, 1024 / c) : 1;
    wg_append(test->flags, sizeof test->flags, "--c %d --k %d --groups %d", groups * c, groups * k,
              groups);
}

static void draw_layer(uint64_t *random, wg_kernel_test *test) {
    /* Taps, stride and dilation. */
    static const int windows[][3] = {{1, 1, 1}, {1, 1, 1}, {1, 2, 1}, {2, 2, 1},
                                     {3, 1, 1}, {3, 1, 1}, {3, 2, 1}, {3, 1, 6},
                                     {4, 4, 1}, {5, 1, 1}, {7, 2, 1}};
    static const char *const passes[] = {"fwd", "fwd --epilogue relu --residual before", "dgrad",
                                         "wgrad"};
    static const char *const types[] = {"fp16", "bf16", "tf32", "fp32", "int8"};
    draw_channels(random, test);
    const int *window = WG_PICK(random, windows);
    const int side = 7 << wg_random_below(random, 6);
    const int batch = wg_draw_size(random, 1 << wg_random_below(random, 7));
    const int64_t pass = wg_random_below(random, WG_COUNT(passes));
    const char *type = types[wg_random_below(random, pass < 2 ? 5 : 4)];
    wg_append(
        test->flags, sizeof test->flags,
        " --batch %d --h %d --r %d --stride %d --dil %d --pad %d --dtype %s --pass %s --layout %s",
        batch, side, window[0], window[1], window[2], (window[0] - 1) / 2 * window[2], type,
        passes[pass], wg_random_below(random, 4) == 0 ? "nchw" : "nhwc");
}

static double workspace_limit(const wg_work *work) {
    double bytes = WG_SPARE_WORKSPACE;
    for (int i = 0; i < WG_MAX_OPERANDS; i++) {
        const wg_operand *operand = &work->operands[i];
        bytes += (double)(operand->planes * operand->rows * operand->columns) *
                 (double)wg_dtype_size(operand->type);
    }
    return bytes;
}

/* Enough to keep each SM busy for about 5 us, which is more than a split's reduction takes. Older
 * cards' kernels cannot split every pass in every type. */
static bool could_fill(const wg_work *work, const wg_device *card) {
    return card->capability == 90 &&
           work->flops / card->sm_count >= (work->math == WG_FP32 ? 2e6 : 2e7);
}

/* The GEMM pipelines count a tile once however many blocks share its K. */
static bool fills_half(const wg_config *config, const wg_plan *plan, const wg_device *card) {
    return 2 * plan->tiles >= card->sm_count || strstr(config->name, "split") != NULL ||
           strstr(config->name, "streamk") != NULL || strstr(config->name, "dsmem") != NULL;
}

static bool is_of(const wg_config *config, const wg_variant *variant) {
    return strncmp(config->name, variant->name, strlen(variant->name)) == 0;
}

/* GEMM's tests cover its pipelines, and the other kernels stay within every card's 48 KiB. */
static void expect_card_can_run(const char *flags, const wg_task *task, const void *params) {
    const wg_dtype type = ((const wg_conv *)task->problem)->type;
    const wg_config *config = task->config;
    int bytes = 0, capability = type == WG_FP16 || type == WG_INT8 ? 75 : 80;
    if (is_of(config, &wg_conv_grouped)) {
        bytes = ((const wg_grouped_params *)params)->memory.total;
    } else if (is_of(config, &wg_conv_patch)) {
        bytes = ((const wg_patch_params *)params)->shared_bytes;
    } else if (is_of(config, &wg_conv_pointwise)) {
        bytes = ((const wg_pointwise_params *)params)->shared_bytes;
    } else if (!is_of(config, &wg_conv_mma)) {
        bytes = is_of(config, &wg_conv_winograd) ? WG_WINOGRAD_SHARED_BYTES : 0;
        capability = 0;
    }
    ck_assert_msg(bytes <= task->device->shared_bytes && capability <= task->device->capability,
                  "%s: sm_%d cannot run %s", flags, task->device->capability, config->name);
}

static void expect_good_plans(const char *flags, const wg_device *card) {
    wg_example example;
    wg_open_example(&example, &wg_conv_family, flags);
    wg_config items[CANDIDATES];
    wg_configs list = {.items = items, .limit = CANDIDATES};
    wg_task task = {.problem = example.problem, .device = card};
    wg_reason why = {""};
    ck_assert_msg(wg_conv_auto.configs(&task, &list, &why) && list.count > 0, "%s: %s", flags,
                  why.text);
    for (size_t i = 0; i < list.count; i++) {
        wg_plan plan = {0};
        task.config = &items[i];
        ck_assert_msg(strstr(items[i].name, "naive") == NULL, "%s falls to naive", flags);
        ck_assert_msg(wg_conv_auto.plan(&task, &plan, &why), "%s: %s", flags, why.text);
        ck_assert_msg((double)plan.workspace_bytes <= workspace_limit(&example.work),
                      "%s: %s takes %zu bytes", flags, items[i].name, plan.workspace_bytes);
        expect_card_can_run(flags, &task, plan.state);
        ck_assert_msg(i > 0 || !could_fill(&example.work, card) ||
                          fills_half(&items[i], &plan, card),
                      "%s: %s leaves most SMs idle", flags, items[i].name);
        free(plan.state);
    }
    wg_close_example(&example);
}

START_TEST(drawn_layers_avoid_naive_fill_the_card_and_fit_the_workspace) {
    uint64_t random = SEED + (uint64_t)_i;
    for (int i = 0; i < CARDS[_i].layers; i++) {
        wg_kernel_test layer = {.data = WG_RANDOM};
        draw_layer(&random, &layer);
        expect_good_plans(layer.flags, &CARDS[_i].device);
    }
}
END_TEST

START_TEST(so_do_huge_images_and_patch_embeddings) {
    static const char *const LAYERS[] = {
        "--c 2 --k 2 --groups 2 --h 32800 --pad 1",
        "--c 64 --k 64 --groups 64 --h 6000 --pad 1 --pass wgrad",
        "--c 128 --k 128 --h 4200 --pad 1 --pass dgrad",
        "--c 64 --k 64 --h 4200 --pad 1 --dtype fp32",
        "--batch 8 --c 3 --k 768 --h 224 --r 32 --stride 32",
        "--batch 8 --c 3 --k 768 --h 224 --r 32 --stride 32 --pass dgrad",
        "--batch 8 --c 3 --k 768 --h 224 --r 16 --stride 16 --pass wgrad --dtype tf32",
    };
    for (size_t i = 0; i < WG_COUNT(LAYERS); i++) {
        expect_good_plans(LAYERS[i], &CARDS[_i].device);
    }
}
END_TEST

START_TEST(turing_uses_its_tensor_cores_for_the_types_that_they_have) {
    static const struct {
        const char *flags;
        const wg_variant *variant;
        const char *refusal;
    } LAYERS[] = {
        {"--c 3 --h 224 --r 7 --stride 2 --pad 3", &wg_conv_patch, NULL},
        {"--c 3 --h 224 --r 7 --stride 2 --pad 3 --pass wgrad", &wg_conv_patch, NULL},
        {"--c 3 --h 224 --r 7 --stride 2 --pad 3 --dtype int8", &wg_conv_patch, NULL},
        {"--c 3 --h 224 --r 7 --stride 2 --pad 3 --dtype tf32", &wg_conv_patch, "tf32"},
        {"--c 1024 --k 1024 --groups 32 --h 7 --pad 1 --pass wgrad", &wg_conv_grouped, NULL},
        {"--c 128 --k 128 --groups 32 --pad 1 --dtype bf16", &wg_conv_grouped, "bf16"},
        {"--c 58 --k 58 --r 1 --pass dgrad", &wg_conv_pointwise, NULL},
        {"--c 58 --k 58 --r 1 --dtype bf16", &wg_conv_pointwise, "bf16"},
    };
    const wg_device turing = {.capability = 75, .sm_count = 40, .shared_bytes = 64 << 10};
    for (size_t i = 0; i < WG_COUNT(LAYERS); i++) {
        wg_example example;
        wg_open_example(&example, &wg_conv_family, LAYERS[i].flags);
        const wg_task task = {.problem = example.problem, .device = &turing};
        wg_config first;
        wg_configs list = {.items = &first, .limit = 1};
        wg_reason why = {""};
        if (LAYERS[i].refusal == NULL) {
            ck_assert(wg_conv_auto.configs(&task, &list, &why));
            ck_assert_msg(is_of(&first, LAYERS[i].variant), "%s: %s", LAYERS[i].flags, first.name);
        } else {
            ck_assert(!LAYERS[i].variant->configs(&task, &list, &why));
            ck_assert_ptr_nonnull(strstr(why.text, LAYERS[i].refusal));
        }
        wg_close_example(&example);
    }
}
END_TEST

static bool offers(const char *flags, const wg_variant *variant) {
    wg_example example;
    wg_open_example(&example, &wg_conv_family, flags);
    wg_config items[CANDIDATES];
    wg_configs list = {.items = items, .limit = CANDIDATES};
    wg_task task = {.problem = example.problem, .device = &CARDS[0].device};
    wg_reason why = {""};
    ck_assert_msg(wg_conv_auto.configs(&task, &list, &why), "%s: %s", flags, why.text);
    bool is_offered = false;
    for (size_t i = 0; i < list.count; i++) {
        wg_plan plan = {0};
        task.config = &items[i];
        ck_assert_msg(wg_conv_auto.plan(&task, &plan, &why), "%s: %s", flags, why.text);
        is_offered |= is_of(&items[i], variant) && (plan.fallbacks & WG_FALLBACK_TRANSPOSE) == 0;
        free(plan.state);
    }
    wg_close_example(&example);
    return is_offered;
}

START_TEST(light_layers_are_offered_a_kernel_without_transposes_or_empty_tiles) {
    static const struct {
        const char *flags;
        const wg_variant *variant;
    } LAYERS[] = {
        {"--batch 8 --h 256 --r 1 --pass dgrad --layout nchw", &wg_conv_batched},
        {"--batch 8 --k 256 --r 1 --pass wgrad --dtype fp32 --layout nchw", &wg_conv_batched},
        {"--batch 64 --c 16 --r 1 --dtype tf32 --layout nchw --epilogue relu", &wg_conv_planar},
        {"--batch 8 --c 256 --r 1 --stride 2 --pass wgrad --dtype tf32 --layout nchw",
         &wg_conv_planar},
        {"--batch 8 --c 3 --h 224 --stride 2 --pass wgrad --dtype tf32 --layout nchw",
         &wg_conv_planar},
        {"--batch 8 --groups 64 --pad 1 --stride 2 --layout nchw", &wg_conv_direct},
        {"--batch 256 --c 6 --h 14 --k 16 --r 5 --pass dgrad --dtype fp32 --layout nchw",
         &wg_conv_direct},
        {"--batch 8 --c 3 --h 224 --r 7 --stride 2 --pass dgrad --dtype fp32", &wg_conv_direct},
        {"--batch 32 --c 256 --k 256 --groups 32 --pad 1 --dtype tf32", &wg_conv_bundled},
        {"--batch 32 --c 128 --k 128 --groups 32 --pad 1 --dtype int8", &wg_conv_bundled},
    };
    for (size_t i = 0; i < WG_COUNT(LAYERS); i++) {
        ck_assert_msg(offers(LAYERS[i].flags, LAYERS[i].variant), "%s is not offered %s",
                      LAYERS[i].flags, LAYERS[i].variant->name);
    }
}
END_TEST

TCase *wg_conv_plans(void) {
    TCase *tests = tcase_create("plans");
    tcase_add_loop_test(tests, drawn_layers_avoid_naive_fill_the_card_and_fit_the_workspace, 0,
                        (int)WG_COUNT(CARDS));
    tcase_add_loop_test(tests, so_do_huge_images_and_patch_embeddings, 0, (int)WG_COUNT(CARDS));
    tcase_add_test(tests, turing_uses_its_tensor_cores_for_the_types_that_they_have);
    tcase_add_test(tests, light_layers_are_offered_a_kernel_without_transposes_or_empty_tiles);
    return tests;
}
