#include "bench/model/finalists.h"

#include "bench/model/family.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_CASES = 6, /* three finalists, each also as a whole global batch */
    SETS_PER_SERIES = 2
};

/* Begins a set like the one that the job came from, with that job's variant alone. */
static wg_job_set *add_set(wg_job_list *more, const wg_job_slot *slot, const char *sweep) {
    wg_job_set *set = &more->sets[more->set_count++];
    *set = (wg_job_set){
        .sweep = sweep,
        .cases = {.points = calloc(MAX_CASES, sizeof(wg_case)), .given = slot->set->cases.given},
        .variants = {slot->job.variant},
        .variant_count = 1,
        .tune = slot->job.tune,
        .settings = slot->set->settings,
        .first_job = more->job_count,
        .end_job = more->job_count};
    return set->cases.points ? set : NULL;
}

static void add_case(wg_job_list *more, wg_job_set *set, const wg_case *point) {
    for (size_t i = 0; i < set->cases.count; i++) {
        if (memcmp(&set->cases.points[i], point, sizeof *point) == 0) {
            return;
        }
    }
    set->cases.points[set->cases.count++] = *point;
    set->end_job = ++more->job_count;
}

static bool add_finalists(wg_job_list *more, const wg_job_slot *slot, const wg_finalists *chosen,
                          int64_t global_batch) {
    const wg_batch_point *finalists[] = {chosen->best, chosen->runner_up, chosen->rounded};
    if (!chosen->best || slot->set->settings.mode == WG_SUSTAINED) {
        return true;
    }
    wg_job_set *set = add_set(more, slot, "confirm");
    if (!set) {
        return false;
    }
    set->settings.mode = WG_SUSTAINED;
    for (size_t i = 0; i < WG_COUNT(finalists); i++) {
        if (!finalists[i]) {
            continue;
        }
        wg_case point = *slot->job.point;
        point.value[WG_MODEL_BATCH] = finalists[i]->batch;
        add_case(more, set, &point);
        const int64_t micro_batches = global_batch / finalists[i]->batch;
        if (micro_batches > 1 && micro_batches <= WG_MAX_MICRO_BATCHES &&
            point.value[WG_MODEL_PASS] == WG_TRAIN) {
            point.value[WG_MODEL_ACCUMULATE] = micro_batches;
            set->cases.given |= wg_axis_bit(WG_MODEL_ACCUMULATE);
            add_case(more, set, &point);
        }
    }
    return true;
}

static bool add_padded(wg_job_list *more, const wg_job_slot *slot, const wg_batch_point *at) {
    wg_case point = *slot->job.point;
    point.value[WG_MODEL_BATCH] = at->batch;
    point.value[WG_MODEL_PAD] = 1;
    wg_model_case opened;
    const bool changes =
        wg_open_model_case(&point, &opened, &(wg_reason){{0}}) && opened.padding.text[0];
    wg_network_free(&opened.network);
    if (!changes || slot->set->cases.given & wg_axis_bit(WG_MODEL_PAD)) {
        return true;
    }
    wg_job_set *set = add_set(more, slot, "pad");
    if (set) {
        set->cases.given |= wg_axis_bit(WG_MODEL_PAD);
        add_case(more, set, &point);
    }
    return set != NULL;
}

bool wg_list_finalists(const wg_job_list *first, const wg_table *rows,
                       const wg_model_request *request, wg_job_list *more) {
    wg_series_list list;
    *more = (wg_job_list){first->family, first->benchmark, .options = first->options};
    bool has_memory = wg_find_series(rows, &list);
    more->sets = calloc(SETS_PER_SERIES * list.count + 1, sizeof *more->sets);
    has_memory &= more->sets != NULL;
    for (wg_batch_series *series = list.items; has_memory && series < list.items + list.count;
         series++) {
        if (wg_is_advised(&list, series, request->advised)) {
            const wg_job_slot slot = wg_find_job(first, series->row);
            wg_estimate_memory(rows, series, &request->limits.memory);
            const wg_finalists chosen = wg_choose_finalists(series, &request->limits);
            has_memory = add_padded(more, &slot, chosen.best ? chosen.best : series->points) &&
                         (series->count < 2 ||
                          add_finalists(more, &slot, &chosen, request->limits.global_batch));
        }
    }
    wg_series_free(&list);
    return has_memory;
}
