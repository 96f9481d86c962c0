#include "harness/measure/tuned_plan.h"

#include "harness/measure/autotune.h"

#include <stdlib.h>

/* Less than a row gets, since one row of a network needs dozens of picks. */
static const wg_effort EFFORT = {.most_elements = 4000, .light_work = 2e6, .most_work = 5e8};

/* A lone configuration is not timed, so one set of operands will do. */
static bool set_stage(wg_session *session, wg_row *row, size_t configs) {
    wg_stage *stage = row->stage;
    const wg_settings *settings = session->settings;
    const int sets =
        configs < 2 ? 1
                    : wg_sets_wanted(settings->cache, wg_touched_bytes(&stage->work),
                                     wg_set_bytes(&stage->work), session->backend->device.l2_bytes);
    wg_reason why = {{0}};
    if (!wg_stage_place(stage, sets, &why)) {
        wg_row_drop(row, WG_SKIPPED, why.text);
    } else if (!wg_stage_load(stage, &(wg_recipe){settings->data, 1, settings->seed, EFFORT},
                              &why)) {
        wg_row_drop(row, WG_FAILED, why.text);
    }
    return row->result->status == WG_OK;
}

static void race(wg_session *session, const wg_family *family, wg_row *row) {
    wg_reason why = {{0}};
    wg_config configs[WG_MAX_CONFIGS];
    size_t count = 0;
    wg_work_on(session, row->index);
    if (wg_variant_fits(row->job->variant, &session->backend->device, &why) &&
        wg_stage_open(row->stage, session->backend, family, row->job->point, &why)) {
        count = wg_list_configs(row->stage, row->job, configs, &why);
    }
    if (count == 0) {
        wg_row_drop(row, WG_SKIPPED, why.text);
    } else if (set_stage(session, row, count)) {
        wg_race(session, row, configs, count);
    }
}

static void take_over(wg_pick *pick, wg_entrant *winner) {
    pick->config = winner->config;
    pick->problem = winner->stage->problem;
    pick->operation = winner->operation;
    pick->operation.task.config = &pick->config;
    winner->stage->problem = NULL;
    winner->is_planned = false;
}

wg_pick *wg_pick_fastest(wg_session *session, const wg_family *family, const wg_job *job,
                         size_t index) {
    wg_pick *pick = calloc(1, sizeof *pick);
    if (!pick) {
        return NULL;
    }
    const wg_mark mark = session->backend->arena.top;
    const wg_settings *usual = session->settings;
    /* As for a profile, the winner is captured for one launch rather than for timing. */
    wg_settings settings = *usual;
    settings.profile = true;
    session->settings = &settings;

    wg_stage stage = {0};
    pick->result = wg_blank_result(WG_OK, "");
    wg_row row = {.index = index, .job = job, .result = &pick->result, .stage = &stage};
    race(session, family, &row);
    if (row.entrant) {
        take_over(pick, row.entrant);
    }
    wg_row_free(&row);
    wg_stage_close(&stage);
    session->settings = usual;
    session->backend->arena.top = mark;
    return pick;
}

void wg_pick_free(wg_pick *pick) {
    if (!pick) {
        return;
    }
    wg_operation *operation = &pick->operation;
    if (pick->problem && operation->variant->release) {
        operation->variant->release(&operation->plan);
    } else {
        free(operation->plan.state);
    }
    free(pick->problem);
    free(pick);
}
