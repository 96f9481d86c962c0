/* Plans for layers of real sizes, on made-up cards. Nothing is launched. */
#include <stdlib.h>

#include "harness/base/words.h"
#include "tests/conv/draws.h"
#include "tests/conv/examples.h"

enum { LAYERS = 240, SEED = 5, CANDIDATES = 8 };

static const wg_device CARDS[] = {
    {.capability = 90, .sm_count = 132, .shared_bytes = 227 << 10, .l2_bytes = 50 << 20},
    {.capability = 86, .sm_count = 72, .shared_bytes = 99 << 10, .l2_bytes = 6 << 20},
    {.capability = 75, .sm_count = 40, .shared_bytes = 64 << 10, .l2_bytes = 4 << 20},
};

static void draw_real_layer(int index, uint64_t *random, wg_kernel_test *test) {
    static const int channels[][3] = {{3, 64, 1},      {128, 255, 1},    {255, 128, 1},
                                      {2048, 2048, 1}, {144, 144, 144},  {33, 33, 33},
                                      {512, 512, 32},  {1024, 1024, 32}, {256, 256, 2},
                                      {30, 70, 5},     {64, 64, 1}};
    static const char *const passes[] = {"fwd", "fwd --residual before", "dgrad", "wgrad"};
    static const char *const types[] = {"fp16", "bf16", "tf32", "fp32"};
    const int *layer = channels[index % (int)WG_COUNT(channels)];
    const int side = 7 << wg_random_below(random, 6);
    const int taps = 1 + 2 * (int)wg_random_below(random, 4);
    const int stride = wg_draw_size(random, 2);
    const int batch = wg_draw_size(random, 64);
    const char *type = WG_PICK(random, types);
    wg_append(test->flags, sizeof test->flags,
              "--batch %d --c %d --k %d --groups %d --h %d --r %d --pad %d --stride %d --layout %s "
              "--dtype %s --pass %s",
              batch, layer[0], layer[1], layer[2], side, taps, taps / 2, stride,
              index % 2 ? "nchw" : "nhwc", type, WG_PICK(random, passes));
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

static void expect_plans_to_fit(const wg_kernel_test *layer, const wg_device *card) {
    wg_example example;
    wg_open_example(&example, &wg_conv_family, layer->flags);
    wg_config items[CANDIDATES];
    wg_configs list = {.items = items, .limit = CANDIDATES};
    wg_task task = {.problem = example.problem, .device = card};
    wg_reason why = {""};
    ck_assert_msg(wg_conv_auto.configs(&task, &list, &why) && list.count > 0, "%s: %s",
                  layer->flags, why.text);
    for (size_t i = 0; i < list.count; i++) {
        wg_plan plan = {0};
        task.config = &items[i];
        ck_assert_msg(wg_conv_auto.plan(&task, &plan, &why), "%s: %s", layer->flags, why.text);
        ck_assert_msg((double)plan.workspace_bytes <= workspace_limit(&example.work),
                      "%s: %s takes %zu bytes", layer->flags, items[i].name, plan.workspace_bytes);
        free(plan.state);
    }
    wg_close_example(&example);
}

START_TEST(workspace_stays_under_the_operands_size_plus_64_mib) {
    uint64_t random = SEED;
    for (int i = 0; i < LAYERS; i++) {
        wg_kernel_test layer = {.data = WG_RANDOM};
        draw_real_layer(i, &random, &layer);
        expect_plans_to_fit(&layer, &CARDS[_i]);
    }
}
END_TEST

TCase *wg_conv_plans(void) {
    TCase *tests = tcase_create("plans");
    tcase_add_loop_test(tests, workspace_stays_under_the_operands_size_plus_64_mib, 0,
                        (int)WG_COUNT(CARDS));
    return tests;
}
