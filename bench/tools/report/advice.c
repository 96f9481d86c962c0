/* Which batch to choose, for whole networks and for single layers. */
#include "bench/analysis/advice.h"
#include "bench/analysis/allocate.h"
#include "bench/tools/report/sections.h"
#include "harness/base/words.h"

#include <stdlib.h>
#include <string.h>

#define LAYER_VARIANTS "variant", "auto cublaslt cudnn cpu"

enum { FEWEST_BATCHES = 4, MOST_CLIFFS = 6, MOST_UNTUNED = 3, KNEE_PCT = 90 };

static const wg_sweep_point *find_knee(const wg_sweep_point *points, const wg_sweep_point *best) {
    while (100 * points->work * best->time_us.median <
           KNEE_PCT * best->work * points->time_us.median) {
        points++;
    }
    return points;
}

static const char *cause_of(const wg_cliff *cliff) {
    if (cliff->cause == WG_CLIFF_WAVE) {
        return ", a new wave";
    }
    if (cliff->cause == WG_CLIFF_TILE) {
        return ", a new tile";
    }
    return wg_leaves_full_tiles(cliff) ? ", a full wave" : "";
}

static wg_label list_cliffs(const wg_sweep_point *points, size_t count) {
    wg_cliffs cliffs;
    wg_or_exit(wg_find_cliffs(points, count, &cliffs) ? &cliffs : NULL);
    wg_label list = {""};
    for (size_t i = 0; i < cliffs.count && i < MOST_CLIFFS; i++) {
        const wg_cliff *cliff = &cliffs.items[i];
        wg_append(list.text, sizeof list.text, "%s%.0f (+%.0f%%%s)", i > 0 ? ", " : "",
                  (double)cliff->after->value, 100 * cliff->rise.median, cause_of(cliff));
    }
    if (cliffs.count == 0) {
        wg_append(list.text, sizeof list.text, "%s",
                  cliffs.judged > 0 ? "none found" : "too few samples to tell");
    } else if (cliffs.count > MOST_CLIFFS) {
        wg_append(list.text, sizeof list.text, ", and %zu more", cliffs.count - MOST_CLIFFS);
    }
    free(cliffs.items);
    return list;
}

static void write_sweep(wg_page *page, const wg_groups *group) {
    wg_sweep_point *points = wg_group_as_sweep(group);
    const wg_sweep_point *best = &points[wg_fastest_member(group, true) - group->members];
    wg_page_cell(page, "%s", wg_batch_sweep_label(group->first).text);
    wg_page_cell(page, "%.0f to %.0f", group->members->value,
                 group->members[group->count - 1].value);
    const wg_sweep_point *knee = find_knee(points, best);
    wg_page_cell(page, "%.0f%s", (double)knee->value,
                 knee == points && knee->value > 1 ? " or less" : "");
    wg_page_cell(page, "%.0f", (double)best->value);
    wg_page_cell(page, "%s", list_cliffs(points, group->count).text);
    free(points);
}

static bool write_layer_advice(wg_page *page, const wg_reported_run *run) {
    static const char *const HEADINGS[] = {"<layer", ">batches", ">knee", ">best", "<cliffs", NULL};
    const wg_grouping sweeps = {"gemm conv attention", "batch", .where = {{LAYER_VARIANTS}}};
    size_t count = 0;
    for (wg_groups group = wg_group_rows(run, &sweeps); wg_next_group(&group);) {
        if (group.count < FEWEST_BATCHES) {
            continue;
        }
        if (count++ == 0) {
            wg_page_paragraph(
                page,
                "For single layers: the knee is the smallest batch with %d%% of the best "
                "throughput. At a cliff the time per item is clearly higher than at the batch "
                "before, so stop short of it. After a full wave, other tiles took over from those "
                "that would have needed a new one.",
                KNEE_PCT);
            wg_begin_table(page, HEADINGS);
        }
        write_sweep(page, &group);
    }
    if (count > 0) {
        wg_end_table(page);
    }
    return count > 0;
}

static bool has_single_step(const wg_groups *group) {
    for (size_t i = 1; i < group->count; i++) {
        if (group->members[i].value == group->members[i - 1].value + 1) {
            return true;
        }
    }
    return false;
}

static const char *quantisation_of(const wg_record *row) {
    if (wg_record_is(row, "weights", "int4")) {
        return ", 4-bit weights";
    }
    if (wg_record_is(row, "scales", "row")) {
        return ", row scales";
    }
    return wg_record_is(row, "scales", "block") ? ", block scales" : "";
}

static bool write_token_advice(wg_page *page, const wg_reported_run *run) {
    static const char *const HEADINGS[] = {"<layer", ">tokens", "<cliffs", NULL};
    static const struct {
        wg_grouping sweeps;
        const char *label;
    } AXES[] = {
        {{"gemm", "m", .where = {{LAYER_VARIANTS}}}, "GEMM, n {n}, k {k}, {dtype}, {variant}"},
        {{"attention", "seq", .ignoring = "kv_seq", .where = {{LAYER_VARIANTS}}},
         "attention {pass}, batch {batch}, {heads} heads of {head_dim}, {dtype}, {variant}"}};
    size_t count = 0;
    for (size_t i = 0; i < WG_COUNT(AXES); i++) {
        for (wg_groups group = wg_group_rows(run, &AXES[i].sweeps); wg_next_group(&group);) {
            if (!has_single_step(&group)) {
                continue;
            }
            if (count++ == 0) {
                wg_page_paragraph(page,
                                  "Along tokens, a cliff is a clear rise in the time per FLOP:");
                wg_begin_table(page, HEADINGS);
            }
            wg_sweep_point *points = wg_group_as_sweep(&group);
            wg_page_cell(page, "%s%s", wg_record_label(group.first, AXES[i].label).text,
                         quantisation_of(group.first));
            wg_page_cell(page, "%.0f to %.0f", group.members->value,
                         group.members[group.count - 1].value);
            wg_page_cell(page, "%s", list_cliffs(points, group.count).text);
            free(points);
        }
    }
    if (count > 0) {
        wg_end_table(page);
    }
    return count > 0;
}

/* Their shares of time are those of the naive kernel, and not of the network. */
static void write_untuned(const wg_page *page, const wg_reported_run *run) {
    size_t count = 0;
    for (const wg_record *row = run->results.rows; row < run->results.rows + run->results.row_count;
         row++) {
        if (row->is_ok && wg_ran_untuned(row) && count++ < MOST_UNTUNED) {
            wg_page_paragraph(page, "Do not plan by the times of %s.", wg_fallback_label(row).text);
        }
    }
    if (count > MOST_UNTUNED) {
        wg_page_paragraph(page, "Nor by %zu more such rows.", count - MOST_UNTUNED);
    }
}

static bool write_network_advice(const wg_page *page, const wg_reported_run *run) {
    const wg_table *rows = wg_results_table(&run->results, "model");
    if (!rows) {
        return false;
    }
    char *text = NULL;
    size_t size = 0;
    FILE *stream = wg_or_exit(open_memstream(&text, &size));
    const bool is_printed = wg_print_advice(stream, rows, wg_results_table(&run->results, "layers"),
                                            &(wg_limits){0}, NULL);
    wg_or_exit(fclose(stream) == 0 && is_printed ? text : NULL);
    if (size > 0) {
        wg_page_paragraph(page, "For whole networks:");
        wg_page_listing(page, text + strspn(text, "\n"));
        write_untuned(page, run);
    }
    free(text);
    return size > 0;
}

void wg_write_advice(wg_page *page, const wg_reported_run *run) {
    wg_page_heading(page, 2, "advice", "Batch advice");
    const bool has_networks = write_network_advice(page, run);
    const bool has_layers = write_layer_advice(page, run);
    if (!write_token_advice(page, run) && !has_layers && !has_networks) {
        wg_page_paragraph(page, "None: the run has no sweep of the batch. This is one:");
        wg_page_listing(page, "warpgauge-gemm --m 128 --n 768 --k 3072 --batch 1:64");
    }
}
