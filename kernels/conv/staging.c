#include "kernels/conv/staging.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/conv/geometry.h"

static size_t bytes_of(const wg_conv *conv, int operand) {
    const wg_conv_tensor sizes = wg_conv_tensor_of(conv, operand);
    return (size_t)((int64_t)sizes.items * sizes.pixels * sizes.channels) *
           wg_dtype_size(conv->type);
}

static size_t workspace_limit(const wg_conv *conv) {
    return WG_SPARE_WORKSPACE + bytes_of(conv, WG_CONV_X) + bytes_of(conv, WG_CONV_W) +
           bytes_of(conv, WG_CONV_Y) * (conv->residual == WG_RESIDUAL_NONE ? 1 : 2);
}

/* The copies begin the workspace, in the operands' order, and the kernel has the rest. */
static size_t copies_before(const wg_conv_staging *staging, int end) {
    int64_t bytes = 0;
    for (int operand = 0; operand < end; operand++) {
        if (staging->is_copied[operand]) {
            bytes += wg_round_up((int64_t)bytes_of(&staging->conv, operand), WG_OPERAND_ALIGNMENT);
        }
    }
    return (size_t)bytes;
}

static wg_task inner_task(const wg_conv_staging *staging, const wg_task *task) {
    wg_task inner = *task;
    inner.problem = &staging->conv;
    return inner;
}

static bool fits(const wg_conv_staging *staging, wg_task task, const wg_config *config) {
    wg_plan plan = {0};
    wg_reason ignored;
    task.config = config;
    if (!wg_staged_plan(staging, &task, &plan, &ignored)) {
        return false;
    }
    free(plan.state);
    return plan.workspace_bytes <= workspace_limit(task.problem);
}

bool wg_staged_configs(const wg_conv_staging *staging, const wg_task *task, wg_configs *list,
                       wg_reason *why) {
    const wg_task inner = inner_task(staging, task);
    wg_config items[WG_MAX_CONFIGS];
    wg_configs all = {.items = items, .limit = WG_COUNT(items)};
    if (!staging->variant->configs(&inner, &all, why)) {
        return false;
    }
    for (size_t i = 0; i < all.count && list->count < list->limit; i++) {
        if (fits(staging, *task, &items[i])) {
            wg_add_config(list, items[i].id, "%s", items[i].name);
        }
    }
    return list->count > 0 || wg_refuse(why, "%s would take too much workspace", staging->copies);
}

bool wg_staged_plan(const wg_conv_staging *staging, const wg_task *task, wg_plan *plan,
                    wg_reason *why) {
    const wg_task inner = inner_task(staging, task);
    const size_t copies = copies_before(staging, WG_MAX_OPERANDS);
    if (!staging->variant->plan(&inner, plan, why)) {
        return false;
    }
    if (copies > 0) {
        const size_t used = strlen(plan->note);
        plan->workspace_bytes += copies;
        plan->fallbacks |= staging->fallback;
        (void)snprintf(plan->note + used, sizeof plan->note - used, "%sincludes %s",
                       used > 0 ? "; " : "", staging->copies);
    }
    return true;
}

bool wg_staged_launch(const wg_conv_staging *staging, const wg_task *task, const wg_plan *plan,
                      const wg_buffers *buffers, wg_reason *why) {
    const wg_task inner = inner_task(staging, task);
    const size_t copies = copies_before(staging, WG_MAX_OPERANDS);
    char *const workspace = buffers->workspace;
    wg_plan inner_plan = *plan;
    wg_buffers staged = *buffers;
    inner_plan.workspace_bytes -= copies;
    staged.workspace = inner_plan.workspace_bytes > 0 ? workspace + copies : NULL;
    for (int operand = 0; operand < WG_MAX_OPERANDS; operand++) {
        if (staging->is_copied[operand]) {
            staged.operands[operand] = workspace + copies_before(staging, operand);
        }
    }
    return staging->copy(task->problem, false, buffers, &staged, why) &&
           staging->variant->launch(&inner, &inner_plan, &staged, why) &&
           staging->copy(task->problem, true, buffers, &staged, why);
}
