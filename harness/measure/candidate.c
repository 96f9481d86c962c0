#include "harness/measure/candidate.h"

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

static size_t keep_forced(const wg_configs *list, const char *name, wg_reason *why) {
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

size_t wg_list_configs(const wg_stage *stage, const wg_job *job, wg_config configs[WG_MAX_CONFIGS],
                       wg_reason *why) {
    const wg_task task = {.problem = stage->problem, .device = &stage->backend->device};
    const bool wants_all = job->config || job->tune < 1 || job->tune > WG_MAX_CONFIGS;
    wg_configs list = {.items = configs, .limit = wants_all ? WG_MAX_CONFIGS : job->tune};
    if (!job->variant->configs) {
        wg_add_config(&list, 0, "default");
    } else if (!job->variant->configs(&task, &list, why)) {
        return 0;
    }
    if (list.count == 0) {
        wg_refuse(why, "no configuration suits this case");
        return 0;
    }
    return job->config ? keep_forced(&list, job->config, why) : list.count;
}

/* A broken device explains whatever else went wrong. */
static wg_status unless_broken(const wg_backend *backend, wg_status status, wg_reason *why) {
    if (backend->broken) {
        *why = backend->fault;
        return WG_FAILED;
    }
    return status;
}

wg_status wg_settle(wg_backend *backend, bool launched, wg_reason *why) {
    backend->ops->wait(backend);
    if (!launched) {
        wg_refuse(why, "the launch failed: %s", why->text);
    }
    return unless_broken(backend, launched ? WG_OK : WG_FAILED, why);
}

static wg_batch batch_of(const wg_entrant *entrant, int first_set, int launches) {
    return (wg_batch){.operation = &entrant->operation,
                      .operands = entrant->stage->operands,
                      .workspace = entrant->workspace.data,
                      .first_set = first_set,
                      .launches = launches};
}

static void discard_graphs(wg_entrant *entrant) {
    wg_backend *backend = entrant->stage->backend;
    backend->ops->discard(backend, &entrant->burst.lead_in);
    backend->ops->discard(backend, &entrant->burst.timed);
}

wg_status wg_entrant_house(wg_entrant *entrant, wg_reason *why) {
    wg_backend *backend = entrant->stage->backend;
    const size_t bytes = entrant->operation.plan.workspace_bytes;
    if (bytes == 0) {
        return WG_OK;
    }
    entrant->workspace = wg_take_guarded(backend, bytes, 1);
    if (!entrant->workspace.data) {
        wg_refuse(why, "needs %zu bytes of workspace, more than is free", bytes);
        return unless_broken(backend, WG_SKIPPED, why);
    }
    backend->ops->set(backend, entrant->workspace.data, 0, bytes);
    wg_seal(backend, entrant->workspace, WG_OUTPUT_GUARD);
    return wg_settle(backend, true, why);
}

wg_status wg_entrant_warm_up(wg_entrant *entrant, int64_t launches, wg_reason *why) {
    wg_backend *backend = entrant->stage->backend;
    wg_status status = WG_OK;
    for (int64_t left = launches; left > 0 && status == WG_OK; left -= WARM_UP_CHUNK) {
        const wg_batch batch =
            batch_of(entrant, 0, left < WARM_UP_CHUNK ? (int)left : WARM_UP_CHUNK);
        status = wg_settle(backend, backend->ops->run(backend, &batch, why), why);
    }
    return status;
}

wg_status wg_entrant_capture(wg_entrant *entrant, wg_schedule schedule, wg_reason *why) {
    wg_backend *backend = entrant->stage->backend;
    const int sets = entrant->stage->sets;
    wg_burst *burst = &entrant->burst;
    discard_graphs(entrant);
    *burst = (wg_burst){
        .lead_in = batch_of(entrant, (sets - schedule.lead_in % sets) % sets, schedule.lead_in),
        .timed = batch_of(entrant, 0, schedule.timed),
        .evict = schedule.evict};
    if (entrant->is_uncaptured) {
        return WG_OK;
    }
    const bool wants_names = schedule.timed == 1 && !entrant->kernels[0];
    wg_capture capture =
        backend->ops->capture(backend, &burst->timed, wants_names ? entrant->kernels : NULL);
    if (capture == WG_REPLAYABLE && schedule.lead_in > 0) {
        capture = backend->ops->capture(backend, &burst->lead_in, NULL);
    }
    if (capture == WG_UNCAPTURABLE) {
        entrant->is_uncaptured = true;
        discard_graphs(entrant);
    }
    if (capture == WG_ESCAPED) {
        wg_refuse(why, "escaped capture: a launch put nothing on the stream that it was given");
    }
    return unless_broken(backend, capture == WG_ESCAPED ? WG_WRONG : WG_OK, why);
}

wg_status wg_entrant_create(wg_stage *stage, const wg_variant *variant, const wg_config *config,
                            wg_entrant **entrant, wg_reason *why) {
    wg_entrant *made = calloc(1, sizeof *made);
    *entrant = made;
    if (!made) {
        wg_refuse(why, "the host is out of memory");
        return WG_FAILED;
    }
    made->stage = stage;
    made->config = *config;
    wg_operation *operation = &made->operation;
    operation->variant = variant;
    operation->task = (wg_task){stage->problem, &stage->backend->device, &made->config};
    made->is_planned = !variant->plan || variant->plan(&operation->task, &operation->plan, why);
    wg_status status = made->is_planned ? wg_entrant_house(made, why) : WG_SKIPPED;
    if (status == WG_OK) {
        status = wg_entrant_warm_up(made, 1, why);
    }
    return status == WG_OK ? wg_entrant_capture(made, (wg_schedule){.timed = 1}, why) : status;
}

void wg_entrant_destroy(wg_entrant *entrant) {
    if (!entrant) {
        return;
    }
    discard_graphs(entrant);
    wg_operation *operation = &entrant->operation;
    if (entrant->is_planned && operation->variant->release) {
        operation->variant->release(&operation->plan);
    } else if (entrant->is_planned) {
        free(operation->plan.state);
    }
    free(entrant);
}

wg_status wg_entrant_check_guards(wg_entrant *entrant, wg_reason *why) {
    wg_backend *backend = entrant->stage->backend;
    const bool hold =
        wg_stage_guards_hold(entrant->stage, why) &&
        wg_guards_hold(backend, entrant->workspace, WG_OUTPUT_GUARD, "the workspace", why);
    return unless_broken(backend, hold ? WG_OK : WG_WRONG, why);
}

static void poison_set(const wg_stage *stage, int set) {
    for (int i = 0; i < WG_MAX_OPERANDS; i++) {
        if (stage->work.operands[i].role == WG_OUTPUT) {
            wg_poison(stage->backend, &stage->expected[i], wg_stage_array(stage, i, set));
        }
    }
}

static bool set_is_right(const wg_stage *stage, int set, wg_findings *findings, wg_reason *why) {
    for (int i = 0; i < WG_MAX_OPERANDS; i++) {
        if (stage->work.operands[i].role == WG_OUTPUT &&
            !wg_compare(stage->backend, &stage->expected[i], wg_stage_array(stage, i, set),
                        findings, why)) {
            return set > 0 && wg_refuse(why, "in operand set %d, %s", set, why->text);
        }
    }
    return true;
}

wg_status wg_entrant_verify(wg_entrant *entrant, wg_findings *findings, wg_reason *why) {
    const wg_stage *stage = entrant->stage;
    wg_backend *backend = stage->backend;
    const wg_batch *timed = &entrant->burst.timed;
    const int last = (timed->launches < stage->sets ? timed->launches : stage->sets) - 1;
    poison_set(stage, 0);
    if (last > 0) {
        poison_set(stage, last);
    }
    wg_status status = wg_settle(backend, backend->ops->run(backend, timed, why), why);
    if (status == WG_OK) {
        status = wg_entrant_check_guards(entrant, why);
    }
    if (status != WG_OK) {
        return status;
    }
    const bool is_right = set_is_right(stage, 0, findings, why) &&
                          (last == 0 || set_is_right(stage, last, findings, why));
    return unless_broken(backend, is_right ? WG_OK : WG_WRONG, why);
}
