/* NCHW for kernels that take only NHWC. Every launch transposes the inputs into the workspace,
 * runs the kernel there, and transposes its output back. All of it is timed. */
#ifndef WG_CONV_NCHW_H
#define WG_CONV_NCHW_H

#include "kernels/conv/conv.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A variant's three steps, for a layer in either layout. Of `nhwc` only those three are used, and
 * they see only NHWC. Configurations that would then take too much workspace are left out. */
bool wg_any_layout_configs(const wg_variant *nhwc, const wg_task *task, wg_configs *list,
                           wg_reason *why);
bool wg_any_layout_plan(const wg_variant *nhwc, const wg_task *task, wg_plan *plan, wg_reason *why);
bool wg_any_layout_launch(const wg_variant *nhwc, const wg_task *task, const wg_plan *plan,
                          const wg_buffers *buffers, wg_reason *why);

#ifdef __cplusplus
}
#endif

/* Defines one of our variants, in C, from its three steps for NHWC, whose plans must need no
 * `release`. `...` are its descriptive members. */
#define WG_DEFINE_CONV_VARIANT(variable, nhwc_configs, nhwc_plan, nhwc_launch, ...)                \
    static const wg_variant variable##_nhwc = {                                                    \
        .configs = (nhwc_configs), .plan = (nhwc_plan), .launch = (nhwc_launch)};                  \
    static bool variable##_any_configs(const wg_task *task, wg_configs *list, wg_reason *why) {    \
        return wg_any_layout_configs(&variable##_nhwc, task, list, why);                           \
    }                                                                                              \
    static bool variable##_any_plan(const wg_task *task, wg_plan *plan, wg_reason *why) {          \
        return wg_any_layout_plan(&variable##_nhwc, task, plan, why);                              \
    }                                                                                              \
    static bool variable##_any_launch(const wg_task *task, const wg_plan *plan,                    \
                                      const wg_buffers *buffers, wg_reason *why) {                 \
        return wg_any_layout_launch(&variable##_nhwc, task, plan, buffers, why);                   \
    }                                                                                              \
    const wg_variant variable = {__VA_ARGS__, .origin = WG_OURS,                                   \
                                 .configs = variable##_any_configs, .plan = variable##_any_plan,   \
                                 .launch = variable##_any_launch}

#endif
