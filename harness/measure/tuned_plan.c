#include "harness/measure/tuned_plan.h"

#include "harness/measure/autotune.h"

#include <stdlib.h>

/* Less than a row gets, since one row of a network needs dozens of plans. */
static const wg_sample_budget BUDGET = {.max_elements = 4000, .cheap_work = 2e6, .max_work = 5e8};

/* A lone configuration is not timed, so one set of operands will do. */
static bool load_operands(wg_session *session, wg_row *row, size_t configs) {
    wg_operand_sets *operands = row->operands;
    const wg_settings *settings = session->settings;
    const int sets = configs < 2 ? 1 : wg_session_sets(session, &operands->work);
    wg_reason why = {{0}};
    if (!wg_operands_allocate(operands, sets, &why)) {
        wg_row_drop(row, WG_SKIPPED, why.text);
    } else if (!wg_operands_load(operands,
                                 &(wg_operand_options){settings->data, 1, settings->seed, BUDGET},
                                 &why)) {
        wg_row_drop(row, WG_FAILED, why.text);
    }
    return row->result->status == WG_OK;
}

static void tune(wg_session *session, const wg_family *family, wg_row *row) {
    wg_reason why = {{0}};
    wg_config configs[WG_MAX_CONFIGS];
    size_t count = 0;
    wg_set_current_job(session, row->index);
    if (wg_variant_fits(row->job->variant, &session->backend->device, &why) &&
        wg_operands_open(row->operands, session->backend, family, row->job->point, &why)) {
        count = wg_list_configs(row->operands, row->job, configs, &why);
    }
    if (count == 0) {
        wg_row_drop(row, WG_SKIPPED, why.text);
    } else if (load_operands(session, row, count)) {
        wg_autotune(session, row, configs, count);
    }
}

static void adopt_winner(wg_tuned_plan *tuned, wg_candidate *winner) {
    tuned->config = winner->config;
    tuned->problem = winner->operands->problem;
    tuned->operation = winner->operation;
    tuned->operation.task.config = &tuned->config;
    winner->operands->problem = NULL;
    winner->is_planned = false;
}

wg_tuned_plan *wg_tune_plan(wg_session *session, const wg_family *family, const wg_job *job,
                            size_t index) {
    wg_tuned_plan *tuned = calloc(1, sizeof *tuned);
    if (!tuned) {
        return NULL;
    }
    const wg_arena_mark mark = session->backend->arena.top;
    const wg_settings *usual = session->settings;
    /* As for a profile, the winner is captured for one launch rather than for timing. */
    wg_settings settings = *usual;
    settings.profile = true;
    session->settings = &settings;

    wg_operand_sets operands = {0};
    tuned->result = wg_blank_result(WG_OK, "");
    wg_row row = {.index = index, .job = job, .result = &tuned->result, .operands = &operands};
    tune(session, family, &row);
    if (row.candidate) {
        adopt_winner(tuned, row.candidate);
    }
    wg_row_free(&row);
    wg_operands_close(&operands);
    session->settings = usual;
    session->backend->arena.top = mark;
    return tuned;
}

void wg_free_tuned_plan(wg_tuned_plan *tuned) {
    if (!tuned) {
        return;
    }
    if (tuned->problem) {
        wg_release_plan(&tuned->operation);
    }
    free(tuned->problem);
    free(tuned);
}
