/* Which batch to choose, for whole networks and for single layers. */
#include "bench/analysis/advice.h"
#include "bench/analysis/allocate.h"
#include "bench/tools/report/sections.h"
#include "harness/base/words.h"

#include <stdlib.h>
#include <string.h>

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
    const wg_grouping sweeps = {"gemm conv attention", "batch",
                                .where = {{"variant", "auto cublaslt cudnn cpu"}}};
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
    if (!write_layer_advice(page, run) && !has_networks) {
        wg_page_paragraph(page, "None: the run has no sweep of the batch. This is one:");
        wg_page_listing(page, "warpgauge-gemm --m 128 --n 768 --k 3072 --batch 1:64");
    }
}
