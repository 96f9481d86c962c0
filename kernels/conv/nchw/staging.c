#include "kernels/conv/nchw/staging.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/conv/geometry.h"
#include "kernels/conv/nchw/transpose.h"

#if WG_CUDA

static const int ARRAYS[] = {WG_CONV_X, WG_CONV_W, WG_CONV_Y, WG_CONV_RESIDUAL};

/* The layer as its kernel sees it. The copies begin the workspace, and the kernel has the rest. */
typedef struct {
    wg_conv conv;
    wg_task task;
    bool is_copied[WG_MAX_OPERANDS];
    size_t offsets[WG_MAX_OPERANDS];
    size_t copies_bytes, limit_bytes;
} nhwc_view;

static bool is_nhwc(const wg_task *task) {
    return ((const wg_conv *)task->problem)->layout == WG_NHWC;
}

static void stage(const wg_task *task, nhwc_view *staged) {
    *staged = (nhwc_view){
        .conv = *(const wg_conv *)task->problem, .task = *task, .limit_bytes = WG_SPARE_WORKSPACE};
    staged->conv.layout = WG_NHWC;
    staged->task.problem = &staged->conv;
    for (size_t i = 0; i < WG_COUNT(ARRAYS); i++) {
        const int operand = ARRAYS[i];
        if (operand == WG_CONV_RESIDUAL && staged->conv.residual == WG_RESIDUAL_NONE) {
            continue;
        }
        const wg_conv_tensor sizes = wg_conv_tensor_of(&staged->conv, operand);
        const int64_t bytes = (int64_t)sizes.items * sizes.pixels * sizes.channels *
                              (int64_t)wg_dtype_size(staged->conv.type);
        staged->limit_bytes += (size_t)bytes;
        /* With one pixel or one channel, the layouts are the same. */
        if (sizes.pixels > 1 && sizes.channels > 1) {
            staged->is_copied[operand] = true;
            staged->offsets[operand] = staged->copies_bytes;
            staged->copies_bytes += (size_t)wg_round_up(bytes, WG_OPERAND_ALIGNMENT);
        }
    }
}

static bool fits(const wg_variant *nhwc, const nhwc_view *staged, const wg_config *config) {
    wg_task task = staged->task;
    task.config = config;
    wg_plan plan = {0};
    wg_reason ignored;
    if (!nhwc->plan(&task, &plan, &ignored)) {
        return false;
    }
    free(plan.state);
    return staged->copies_bytes + plan.workspace_bytes <= staged->limit_bytes;
}

bool wg_any_layout_configs(const wg_variant *nhwc, const wg_task *task, wg_configs *list,
                           wg_reason *why) {
    if (is_nhwc(task)) {
        return nhwc->configs(task, list, why);
    }
    nhwc_view staged;
    stage(task, &staged);
    wg_config items[WG_MAX_CONFIGS];
    wg_configs all = {.items = items, .limit = WG_COUNT(items)};
    if (!nhwc->configs(&staged.task, &all, why)) {
        return false;
    }
    for (size_t i = 0; i < all.count && list->count < list->limit; i++) {
        if (fits(nhwc, &staged, &items[i])) {
            wg_add_config(list, items[i].id, "%s", items[i].name);
        }
    }
    return list->count > 0 || wg_refuse(why, "copies in nhwc would take too much workspace");
}

bool wg_any_layout_plan(const wg_variant *nhwc, const wg_task *task, wg_plan *plan,
                        wg_reason *why) {
    if (is_nhwc(task)) {
        return nhwc->plan(task, plan, why);
    }
    nhwc_view staged;
    stage(task, &staged);
    if (!nhwc->plan(&staged.task, plan, why)) {
        return false;
    }
    plan->workspace_bytes += staged.copies_bytes;
    if (staged.copies_bytes > 0) {
        plan->fallbacks |= WG_FALLBACK_TRANSPOSE;
        const size_t used = strlen(plan->note);
        (void)snprintf(plan->note + used, sizeof plan->note - used,
                       "%sincludes transforms to and from nhwc", used > 0 ? "; " : "");
    }
    return true;
}

/* Transposes an input into its copy, or the output's copy into the output. */
static bool transpose(const nhwc_view *staged, int operand, const wg_buffers *outer,
                      const wg_buffers *inner, wg_reason *why) {
    const wg_conv_tensor sizes = wg_conv_tensor_of(&staged->conv, operand);
    const bool back = operand == wg_conv_output(&staged->conv);
    const wg_transpose params = {.from = (back ? inner : outer)->operands[operand],
                                 .to = (back ? outer : inner)->operands[operand],
                                 .element_bytes = (int)wg_dtype_size(staged->conv.type),
                                 .matrices = sizes.items,
                                 .rows = back ? sizes.pixels : sizes.channels,
                                 .columns = back ? sizes.channels : sizes.pixels};
    return wg_launch_transpose(&params, outer, why);
}

bool wg_any_layout_launch(const wg_variant *nhwc, const wg_task *task, const wg_plan *plan,
                          const wg_buffers *buffers, wg_reason *why) {
    if (is_nhwc(task)) {
        return nhwc->launch(task, plan, buffers, why);
    }
    nhwc_view staged;
    stage(task, &staged);
    const int output = wg_conv_output(&staged.conv);
    char *const workspace = buffers->workspace;
    wg_plan inner_plan = *plan;
    wg_buffers inner = *buffers;
    inner_plan.workspace_bytes -= staged.copies_bytes;
    inner.workspace = inner_plan.workspace_bytes > 0 ? workspace + staged.copies_bytes : NULL;
    for (int operand = 0; operand < WG_MAX_OPERANDS; operand++) {
        if (staged.is_copied[operand]) {
            inner.operands[operand] = workspace + staged.offsets[operand];
            if (operand != output && !transpose(&staged, operand, buffers, &inner, why)) {
                return false;
            }
        }
    }
    return nhwc->launch(&staged.task, &inner_plan, &inner, why) &&
           (!staged.is_copied[output] || transpose(&staged, output, buffers, &inner, why));
}

#endif
