/* Every compiled tensor-core kernel is run by some case. Planning shows that without a GPU. */
#include <stdio.h>
#include <string.h>

#include "kernels/attention/planner.h"
#include "tests/attention/suite.h"

static const struct {
    const wg_variant *variant;
    const wg_family_tests *cases;
    const wg_attention_kernel *kernels;
} LISTS[] = {
    {&wg_attention_mma, &wg_forward_cases, wg_forward_mma},
    {&wg_attention_hopper, &wg_forward_cases, wg_forward_hopper},
    {&wg_attention_decode, &wg_forward_cases, wg_decode_kernels},
    {&wg_attention_mma, &wg_backward_cases, wg_backward_mma},
    {&wg_attention_hopper, &wg_backward_cases, wg_backward_hopper},
    {&wg_attention_hopper, &wg_backward_cases, wg_backward_hopper_deterministic},
};

typedef struct {
    const wg_attention_kernel *kernels;
    uint64_t run; /* a bit for each */
} coverage;

/* A task runs a kernel of the least head size that holds its own, with the tile that it names. */
static void mark_kernel(void *context, const wg_task *task) {
    coverage *covered = context;
    const wg_attention *problem = task->problem;
    int head_dim = 0;
    for (int i = 0; covered->kernels[i].head_dim != 0; i++) {
        const wg_attention_kernel *kernel = &covered->kernels[i];
        if (head_dim == 0 && kernel->type == problem->type &&
            kernel->head_dim >= problem->head_dim) {
            head_dim = kernel->head_dim;
        }
        char tile[WG_NAME_SIZE];
        const int length = snprintf(tile, sizeof tile, "%dx%d", kernel->queries, kernel->keys);
        if (kernel->type == problem->type && kernel->head_dim == head_dim &&
            (covered->kernels == wg_decode_kernels ||
             strncmp(task->config->name, tile, (size_t)length) == 0)) {
            covered->run |= UINT64_C(1) << i;
        }
    }
}

START_TEST(every_instance_is_run_by_some_case) {
    coverage covered = {.kernels = LISTS[_i].kernels};
    wg_visit_tested_tasks(LISTS[_i].cases, LISTS[_i].variant, mark_kernel, &covered);
    for (int i = 0; covered.kernels[i].head_dim != 0; i++) {
        const wg_attention_kernel *kernel = &covered.kernels[i];
        ck_assert_msg(covered.run >> i & 1, "no case runs %s's %dx%d at head size %d in %s",
                      LISTS[_i].variant->name, kernel->queries, kernel->keys, kernel->head_dim,
                      wg_dtype_name(kernel->type));
    }
}
END_TEST

TCase *wg_instance_tests(void) {
    TCase *tests = tcase_create("instances");
    tcase_add_loop_test(tests, every_instance_is_run_by_some_case, 0, WG_COUNT(LISTS));
    return tests;
}
