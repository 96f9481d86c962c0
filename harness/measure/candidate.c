#include "harness/measure/candidate.h"

#include "harness/base/words.h"
#include "harness/measure/guards.h"

#include <stdlib.h>
#include <string.h>

enum { CONFIGS_NAMED = 4, WARM_UP_CHUNK = 256 };

bool wg_variant_fits(const wg_variant *variant, const wg_device *device, wg_reason *why) {
    const int needed = variant->min_capability;
    if (variant->absent) {
        return wg_refuse(why, "%s", variant->absent);
    }
    if ((variant->origin == WG_HOST) != (device->capability == 0)) {
        return wg_refuse(why, "%s",
                         variant->origin == WG_HOST ? "runs on the host: use --device cpu"
                                                    : "needs a GPU");
    }
    return device->capability >= needed ||
           wg_refuse(why, "needs compute capability %d.%d, and this card has %d.%d", needed / 10,
                     needed % 10, device->capability / 10, device->capability % 10);
}

static size_t select_forced_config(const wg_configs *list, const char *name, wg_reason *why) {
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->items[i].name, name) == 0) {
            list->items[0] = list->items[i];
            return 1;
        }
    }
    wg_refuse(why, "no configuration '%s' for this case; it has %zu: %s", name, list->count,
              list->items[0].name);
    for (size_t i = 1; i < list->count && i <= CONFIGS_NAMED; i++) {
        wg_refuse(why, "%s, %s", why->text, i < CONFIGS_NAMED ? list->items[i].name : "...");
    }
    return 0;
}

bool wg_opts_in(const wg_family *family, const wg_job *job, wg_reason *why) {
    const char *opted = job->variant->opts_in ? job->variant->opts_in : "";
    for (size_t i = 0; i < family->axis_count; i++) {
        const wg_axis *axis = &family->axes[i];
        if (axis->is_opt_in && job->point->value[i] != axis->initial &&
            !wg_list_contains(opted, axis->name)) {
            return wg_refuse(why, "does not implement the axis %s", axis->name);
        }
    }
    return true;
}

size_t wg_list_configs(const wg_operand_sets *operands, const wg_job *job,
                       wg_config configs[WG_MAX_CONFIGS], wg_reason *why) {
    const wg_task task = {.problem = operands->problem, .device = &operands->backend->device};
    const size_t most = job->tune + job->more_if_short;
    const bool wants_all = job->config || job->tune < 1 || most > WG_MAX_CONFIGS;
    wg_configs list = {.items = configs, .limit = wants_all ? WG_MAX_CONFIGS : most};
    if (!wg_opts_in(operands->family, job, why)) {
        return 0;
    }
    if (!job->variant->configs) {
        wg_add_config(&list, 0, "default");
    } else if (!job->variant->configs(&task, &list, why)) {
        return 0;
    }
    if (list.count == 0) {
        wg_refuse(why, "no configuration suits this case");
        return 0;
    }
    return job->config ? select_forced_config(&list, job->config, why) : list.count;
}

/* A device fault takes precedence over any other error. */
static wg_status status_or_fault(const wg_backend *backend, wg_status status, wg_reason *why) {
    if (backend->broken) {
        *why = backend->fault;
        return WG_FAILED;
    }
    return status;
}

wg_status wg_sync_and_check(wg_backend *backend, bool launched, wg_reason *why) {
    backend->ops->wait(backend);
    if (!launched) {
        wg_refuse(why, "the launch failed: %s", why->text);
    }
    return status_or_fault(backend, launched ? WG_OK : WG_FAILED, why);
}

static wg_launch_batch batch_of(const wg_candidate *candidate, int first_set, int launches) {
    return (wg_launch_batch){.operation = &candidate->operation,
                             .operands = candidate->operands->operands,
                             .workspace = candidate->workspace.data,
                             .first_set = first_set,
                             .launches = launches};
}

static void discard_graphs(wg_candidate *candidate) {
    wg_backend *backend = candidate->operands->backend;
    backend->ops->discard(backend, &candidate->burst.lead_in);
    backend->ops->discard(backend, &candidate->burst.timed);
}

wg_status wg_candidate_allocate(wg_candidate *candidate, wg_reason *why) {
    wg_backend *backend = candidate->operands->backend;
    const size_t bytes = candidate->operation.plan.workspace_bytes;
    if (bytes == 0) {
        return WG_OK;
    }
    candidate->workspace = wg_allocate_guarded(backend, bytes, 1);
    if (!candidate->workspace.data) {
        wg_refuse(why, "needs %zu bytes of workspace, more than is free", bytes);
        return status_or_fault(backend, WG_SKIPPED, why);
    }
    backend->ops->set(backend, candidate->workspace.data, 0, bytes);
    wg_write_guards(backend, candidate->workspace, WG_OUTPUT_GUARD);
    return wg_sync_and_check(backend, true, why);
}

wg_status wg_candidate_warm_up(wg_candidate *candidate, int64_t launches, wg_reason *why) {
    wg_backend *backend = candidate->operands->backend;
    wg_status status = WG_OK;
    for (int64_t left = launches; left > 0 && status == WG_OK; left -= WARM_UP_CHUNK) {
        const wg_launch_batch batch =
            batch_of(candidate, 0, left < WARM_UP_CHUNK ? (int)left : WARM_UP_CHUNK);
        status = wg_sync_and_check(backend, backend->ops->run(backend, &batch, why), why);
    }
    return status;
}

wg_status wg_candidate_capture(wg_candidate *candidate, wg_sample_schedule schedule,
                               wg_reason *why) {
    wg_backend *backend = candidate->operands->backend;
    const int sets = candidate->operands->sets;
    wg_burst *burst = &candidate->burst;
    discard_graphs(candidate);
    *burst = (wg_burst){
        .lead_in = batch_of(candidate, (sets - schedule.lead_in % sets) % sets, schedule.lead_in),
        .timed = batch_of(candidate, 0, schedule.timed),
        .evict = schedule.evict};
    if (candidate->is_uncaptured) {
        return WG_OK;
    }
    const bool wants_names = schedule.timed == 1 && !candidate->kernels[0];
    wg_capture capture =
        backend->ops->capture(backend, &burst->timed, wants_names ? candidate->kernels : NULL);
    if (capture == WG_REPLAYABLE && schedule.lead_in > 0) {
        capture = backend->ops->capture(backend, &burst->lead_in, NULL);
    }
    if (capture == WG_UNCAPTURABLE) {
        candidate->is_uncaptured = true;
        discard_graphs(candidate);
    }
    if (capture == WG_ESCAPED_CAPTURE) {
        wg_refuse(why, "escaped capture: a launch put nothing on the stream that it was given");
    }
    return status_or_fault(backend, capture == WG_ESCAPED_CAPTURE ? WG_WRONG : WG_OK, why);
}

wg_status wg_candidate_create(wg_operand_sets *operands, const wg_variant *variant,
                              const wg_config *config, wg_candidate **candidate, wg_reason *why) {
    wg_candidate *created = calloc(1, sizeof *created);
    *candidate = created;
    if (!created) {
        wg_refuse(why, "the host is out of memory");
        return WG_FAILED;
    }
    created->operands = operands;
    created->config = *config;
    wg_operation *operation = &created->operation;
    operation->variant = variant;
    operation->task = (wg_task){operands->problem, &operands->backend->device, &created->config};
    created->is_planned = !variant->plan || variant->plan(&operation->task, &operation->plan, why);
    wg_status status = created->is_planned ? wg_candidate_allocate(created, why) : WG_SKIPPED;
    if (status == WG_OK) {
        status = wg_candidate_warm_up(created, 1, why);
    }
    return status == WG_OK ? wg_candidate_capture(created, (wg_sample_schedule){.timed = 1}, why)
                           : status;
}

void wg_release_plan(wg_operation *operation) {
    if (operation->variant->release) {
        operation->variant->release(&operation->plan);
    } else {
        free(operation->plan.state);
    }
}

void wg_candidate_destroy(wg_candidate *candidate) {
    if (!candidate) {
        return;
    }
    discard_graphs(candidate);
    if (candidate->is_planned) {
        wg_release_plan(&candidate->operation);
    }
    free(candidate);
}

wg_status wg_candidate_check_guards(wg_candidate *candidate, wg_reason *why) {
    wg_backend *backend = candidate->operands->backend;
    const bool intact =
        wg_operand_guards_intact(candidate->operands, why) &&
        wg_guards_intact(backend, candidate->workspace, WG_OUTPUT_GUARD, "the workspace", why);
    return status_or_fault(backend, intact ? WG_OK : WG_WRONG, why);
}

static void poison_set(const wg_operand_sets *operands, int set) {
    for (int i = 0; i < WG_MAX_OPERANDS; i++) {
        if (operands->work.operands[i].role == WG_OUTPUT) {
            wg_poison(operands->backend, &operands->expected[i],
                      wg_operand_array(operands, i, set));
        }
    }
}

static bool verify_set(const wg_operand_sets *operands, int set, wg_verify_totals *totals,
                       wg_reason *why) {
    for (int i = 0; i < WG_MAX_OPERANDS; i++) {
        if (operands->work.operands[i].role == WG_OUTPUT &&
            !wg_compare_output(operands->backend, &operands->expected[i],
                               wg_operand_array(operands, i, set), totals, why)) {
            return set > 0 && wg_refuse(why, "in operand set %d, %s", set, why->text);
        }
    }
    return true;
}

wg_status wg_candidate_verify(wg_candidate *candidate, wg_verify_totals *totals, wg_reason *why) {
    const wg_operand_sets *operands = candidate->operands;
    wg_backend *backend = operands->backend;
    const wg_launch_batch *timed = &candidate->burst.timed;
    const int last = (timed->launches < operands->sets ? timed->launches : operands->sets) - 1;
    poison_set(operands, 0);
    if (last > 0) {
        poison_set(operands, last);
    }
    wg_status status = wg_sync_and_check(backend, backend->ops->run(backend, timed, why), why);
    if (status == WG_OK) {
        status = wg_candidate_check_guards(candidate, why);
    }
    if (status != WG_OK) {
        return status;
    }
    const bool is_right = verify_set(operands, 0, totals, why) &&
                          (last == 0 || verify_set(operands, last, totals, why));
    return status_or_fault(backend, is_right ? WG_OK : WG_WRONG, why);
}
