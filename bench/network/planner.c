#include "bench/network/planner.h"

#include "harness/base/grow.h"
#include "harness/plan/cases.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct wg_choice {
    const wg_family *family;
    const wg_variant *variant;
    size_t tune;
    char flags[WG_TEXT_SIZE];
    wg_tuned_plan *pick;
    uint64_t last_used;
} choice;

const wg_variant *wg_variant_for(const wg_family *family, wg_origin side) {
    const wg_variant *ours = NULL;
    for (size_t i = 0; i < family->variant_count; i++) {
        const wg_variant *variant = family->variants[i];
        if (side == WG_HOST ? variant->origin == WG_HOST
                            : side == WG_VENDOR && variant->is_baseline) {
            return variant;
        }
        ours = strcmp(variant->name, "auto") == 0 ? variant : ours;
    }
    return ours;
}

static choice *find(const wg_planner *planner, const wg_request *request) {
    const wg_variant *variant = wg_variant_for(request->family, request->side);
    for (size_t i = 0; i < planner->count; i++) {
        choice *one = &planner->choices[i];
        if (one->family == request->family && one->variant == variant &&
            one->tune == request->tune && strcmp(one->flags, request->flags) == 0) {
            return one;
        }
    }
    return NULL;
}

static wg_tuned_plan *make_pick(const wg_planner *planner, const wg_request *request) {
    wg_case point;
    wg_reason why;
    if (wg_parse_case(request->family, request->flags, &point, &why)) {
        const wg_job job = {&point, wg_variant_for(request->family, request->side),
                            .tune = request->tune};
        return wg_tune_plan(planner->session, request->family, &job, planner->job);
    }
    wg_tuned_plan *refusal = calloc(1, sizeof *refusal);
    if (refusal) {
        refusal->result = wg_blank_result(WG_SKIPPED, why.text);
    }
    return refusal;
}

static choice *add(wg_planner *planner, const wg_request *request) {
    choice *all = wg_grow(planner->choices, &planner->capacity, planner->count + 1, sizeof *all);
    if (!all) {
        return NULL;
    }
    planner->choices = all;
    choice *added = &all[planner->count];
    *added = (choice){request->family, wg_variant_for(request->family, request->side),
                      request->tune, .pick = make_pick(planner, request)};
    snprintf(added->flags, sizeof added->flags, "%s", request->flags);
    planner->count += added->pick != NULL;
    return added->pick ? added : NULL;
}

const wg_tuned_plan *wg_plan_step(wg_planner *planner, const wg_request *request) {
    choice *found = find(planner, request);
    found = found ? found : add(planner, request);
    if (!found) {
        return NULL;
    }
    found->last_used = planner->age;
    return found->pick;
}

void wg_announce_step(wg_planner *planner, const wg_request *request) {
    const wg_variant *variant = wg_variant_for(request->family, request->side);
    wg_backend *backend = planner->session->backend;
    wg_case point;
    wg_reason why;
    if (strcmp(variant->name, "cudnn") != 0 || find(planner, request) ||
        !wg_variant_fits(variant, &backend->device, &why) ||
        !wg_parse_case(request->family, request->flags, &point, &why)) {
        return;
    }
    wg_operand_sets stage;
    wg_config configs[WG_MAX_CONFIGS];
    if (wg_operands_open(&stage, backend, request->family, &point, &why)) {
        wg_list_configs(&stage, &(wg_job){&point, variant, .tune = request->tune}, configs, &why);
    }
    wg_operands_close(&stage);
}

void wg_forget_picks(wg_planner *planner, uint64_t kept) {
    size_t left = 0;
    for (size_t i = 0; i < planner->count; i++) {
        if (planner->age - planner->choices[i].last_used < kept) {
            planner->choices[left++] = planner->choices[i];
        } else {
            wg_free_tuned_plan(planner->choices[i].pick);
        }
    }
    planner->count = left;
    planner->age++;
    if (kept == 0) {
        free(planner->choices);
        *planner = (wg_planner){0};
    }
}
