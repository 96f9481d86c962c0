/* Runs a layer as an equivalent one on copies of its operands. Every launch copies the inputs into
 * the workspace, runs the kernel there, and copies its output back. All of it is timed. */
#ifndef WG_CONV_STAGING_H
#define WG_CONV_STAGING_H

#include "kernels/conv/conv.h"

typedef struct {
    const wg_variant *variant; /* of which only `configs`, `plan` and `launch` are used */
    wg_conv conv;              /* as that variant sees it */
    bool is_copied[WG_MAX_OPERANDS];
    /* Enqueues the copies of the inputs, or of the output, between the two layers' buffers. */
    bool (*copy)(const wg_conv *conv, bool is_output, const wg_buffers *outer,
                 const wg_buffers *inner, wg_reason *why);
    unsigned fallback;
    const char *copies; /* what notes and refusals call them */
} wg_conv_staging;

/* A variant's three steps. Configurations that would take too much workspace are left out. */
bool wg_staged_configs(const wg_conv_staging *staging, const wg_task *task, wg_configs *list,
                       wg_reason *why);
bool wg_staged_plan(const wg_conv_staging *staging, const wg_task *task, wg_plan *plan,
                    wg_reason *why);
bool wg_staged_launch(const wg_conv_staging *staging, const wg_task *task, const wg_plan *plan,
                      const wg_buffers *buffers, wg_reason *why);

#endif
