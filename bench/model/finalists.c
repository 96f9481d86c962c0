#include "bench/model/finalists.h"

#include "bench/model/family.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_FINALISTS = 4, PARTS_A_SERIES = 2 };

/* Begins a part like the one that the job came from, with that job's variant alone. */
static wg_part *add_part(wg_job_list *more, const wg_slot *slot, const char *sweep) {
    wg_part *part = &more->parts[more->part_count++];
    *part = (wg_part){.sweep = sweep,
                      .cases = {.points = calloc(MOST_FINALISTS, sizeof(wg_case)),
                                .given = slot->part->cases.given},
                      .variants = {slot->job.variant},
                      .variant_count = 1,
                      .tune = slot->job.tune,
                      .settings = slot->part->settings,
                      .first_job = more->job_count,
                      .end_job = more->job_count};
    return part->cases.points ? part : NULL;
}

static void add_case(wg_job_list *more, wg_part *part, const wg_case *point) {
    for (size_t i = 0; i < part->cases.count; i++) {
        if (memcmp(&part->cases.points[i], point, sizeof *point) == 0) {
            return;
        }
    }
    part->cases.points[part->cases.count++] = *point;
    part->end_job = ++more->job_count;
}

static bool add_finalists(wg_job_list *more, const wg_slot *slot, const wg_series *series,
                          const wg_limits *limits) {
    const wg_batch_point *best = wg_best_batch(series, limits);
    const wg_batch_point *finalists[] = {best, wg_runner_up(series, limits),
                                         wg_round_down(series, limits)};
    const wg_batch_point *split = wg_best_split(series, limits);
    if (series->count < 2 || (!best && !split) || slot->part->settings.mode == WG_SUSTAINED) {
        return true;
    }
    wg_part *part = add_part(more, slot, "confirm");
    if (!part) {
        return false;
    }
    part->settings.mode = WG_SUSTAINED;
    wg_case point = *slot->job.point;
    for (size_t i = 0; i < WG_COUNT(finalists); i++) {
        if (finalists[i]) {
            point.value[WG_MODEL_BATCH] = finalists[i]->batch;
            add_case(more, part, &point);
        }
    }
    if (split) {
        const int64_t rounds = limits->global_batch / split->batch;
        point.value[WG_MODEL_BATCH] = split->batch;
        if (point.value[WG_MODEL_PASS] == WG_TRAIN && rounds <= WG_MOST_ROUNDS) {
            point.value[WG_MODEL_ACCUMULATE] = rounds;
            part->cases.given |= wg_axis_bit(WG_MODEL_ACCUMULATE);
        }
        add_case(more, part, &point);
    }
    return true;
}

static bool add_padded(wg_job_list *more, const wg_slot *slot, const wg_batch_point *at) {
    wg_case point = *slot->job.point;
    point.value[WG_MODEL_BATCH] = at->batch;
    point.value[WG_MODEL_PAD] = 1;
    wg_model_case opened;
    const bool changes =
        wg_open_model_case(&point, &opened, &(wg_reason){{0}}) && opened.padding.text[0];
    wg_network_free(&opened.network);
    if (!changes || slot->part->cases.given & wg_axis_bit(WG_MODEL_PAD)) {
        return true;
    }
    wg_part *part = add_part(more, slot, "pad");
    if (part) {
        part->cases.given |= wg_axis_bit(WG_MODEL_PAD);
        add_case(more, part, &point);
    }
    return part != NULL;
}

bool wg_list_finalists(const wg_job_list *first, const wg_table *rows,
                       const wg_model_request *request, wg_job_list *more) {
    wg_series_list list;
    *more = (wg_job_list){first->family, first->benchmark, .options = first->options};
    if (!wg_find_series(rows, &list)) {
        return false;
    }
    more->parts = calloc(PARTS_A_SERIES * list.count + 1, sizeof *more->parts);
    bool has_memory = more->parts != NULL;
    for (const wg_series *series = list.items; has_memory && series < list.items + list.count;
         series++) {
        if (wg_is_advised(rows, &list, series, request->advised)) {
            const wg_slot slot = wg_find_job(first, series->row);
            const wg_batch_point *best = wg_best_batch(series, &request->limits);
            has_memory = add_padded(more, &slot, best ? best : series->points) &&
                         add_finalists(more, &slot, series, &request->limits);
        }
    }
    wg_series_free(&list);
    return has_memory;
}
