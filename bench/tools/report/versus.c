/* Ours against the vendor. Losses come first, and get the same room as wins. */
#include "bench/analysis/allocate.h"
#include "bench/tools/report/sections.h"

#include <stdlib.h>
#include <string.h>

enum { SHOWN = 8, MOST_FOLDED = 500, MOST_FAULTS = 50 };

typedef struct {
    const wg_record *row;
    const char *sweep;
    wg_estimate ratio;
} speedup;

/* A case whose interval holds 1 is neither. */
static bool is_loss(const speedup *result) {
    return result->ratio.high < 1;
}

static bool is_win(const speedup *result) {
    return result->ratio.low > 1;
}

static int by_sweep(const speedup *a, const speedup *b) {
    int order = strcmp(a->row->family, b->row->family);
    order = order ? order : strcmp(a->sweep, b->sweep);
    return order ? order : strcmp(a->row->variant, b->row->variant);
}

static int by_ratio(const void *left, const void *right) {
    const speedup *a = left;
    const speedup *b = right;
    const int order = (a->ratio.median > b->ratio.median) - (a->ratio.median < b->ratio.median);
    return order ? order : (a->row > b->row) - (a->row < b->row);
}

static int by_sweep_then_ratio(const void *left, const void *right) {
    const int order = by_sweep(left, right);
    return order ? order : by_ratio(left, right);
}

static wg_label sweep_of(const speedup *result) {
    return wg_record_label(result->row, wg_record_is(result->row, "origin", "user")
                                            ? "{family}{sweep? #}, {variant}"
                                            : "{family}{sweep? #}");
}

static void write_sweeps(wg_page *page, speedup *speedups, size_t count) {
    static const char *const HEADINGS[] = {"<sweep", ">slower",         ">level", ">faster",
                                           ">worst", ">geometric mean", ">best",  NULL};
    qsort(speedups, count, sizeof *speedups, by_sweep_then_ratio);
    wg_begin_table(page, HEADINGS);
    for (size_t first = 0, end = 0; first < count; first = end) {
        wg_geometric_mean mean = {0};
        size_t losses = 0, wins = 0;
        for (; end < count && by_sweep(&speedups[first], &speedups[end]) == 0; end++) {
            wg_add_to_mean(&mean, speedups[end].ratio);
            losses += is_loss(&speedups[end]);
            wins += is_win(&speedups[end]);
        }
        wg_page_cell(page, "%s", sweep_of(&speedups[first]).text);
        wg_page_cell(page, "%zu", losses);
        wg_page_cell(page, "%zu", mean.count - losses - wins);
        wg_page_cell(page, "%zu", wins);
        wg_page_cell(page, "%s", wg_ratio_text(speedups[first].ratio.median).text);
        wg_page_cell(page, "%s", wg_ratio_text(wg_mean_ratio(&mean).median).text);
        wg_page_cell(page, "%s", wg_ratio_text(speedups[end - 1].ratio.median).text);
    }
    wg_end_table(page);
}

static void write_speedups(wg_page *page, const speedup *const *speedups, size_t count) {
    static const char *const HEADINGS[] = {"<sweep", "<case",         ">our \xC2\xB5s",
                                           ">ratio", ">95% interval", NULL};
    wg_begin_table(page, HEADINGS);
    for (size_t i = 0; i < count; i++) {
        const wg_record *row = speedups[i]->row;
        wg_page_cell(page, "%s", sweep_of(speedups[i]).text);
        wg_page_cell(page, "%s", row->name);
        wg_page_cell(page, "%s", wg_figure_text(row->time_us).text);
        wg_page_cell(page, "%s", wg_ratio_text(speedups[i]->ratio.median).text);
        wg_page_cell(page, "%s", wg_interval_text(speedups[i]->ratio).text);
    }
    wg_end_table(page);
}

/* `speedups` ascend by ratio. */
static void write_extremes(wg_page *page, const speedup *speedups, size_t count, bool of_wins) {
    const speedup **chosen = wg_new_array(count, sizeof(const speedup *));
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        const speedup *result = &speedups[of_wins ? count - 1 - i : i];
        if (of_wins ? is_win(result) : is_loss(result)) {
            chosen[found++] = result;
        }
    }
    wg_page_heading(
        page, 3, NULL,
        wg_format_label("We %s in %zu of %zu cases", of_wins ? "win" : "lose", found, count).text);
    if (found > 0) {
        write_speedups(page, chosen, found < SHOWN ? found : SHOWN);
    }
    const size_t folded = found > SHOWN + MOST_FOLDED ? MOST_FOLDED : found - SHOWN;
    if (found > SHOWN && wg_begin_details(page, "The next %zu", folded)) {
        write_speedups(page, chosen + SHOWN, folded);
        wg_end_details(page);
    }
    free(chosen);
}

static void write_faults(wg_page *page, const wg_reported_run *run) {
    static const char *const HEADINGS[] = {"<variant", "<case", "<status", "<why", NULL};
    size_t count = 0;
    for (const wg_record *row = run->results.rows; row < run->results.rows + run->results.row_count;
         row++) {
        if (!row->is_fault || ++count > MOST_FAULTS) {
            continue;
        }
        if (count == 1) {
            wg_page_heading(page, 3, NULL, "Wrong or failed rows");
            wg_begin_table(page, HEADINGS);
        }
        wg_page_cell(page, "%s %s", row->family, row->variant);
        wg_page_cell(page, "%s", row->name);
        wg_page_rich_cell(page, &(wg_page_cell_parts){"", .badge = row->status, .tone = WG_BAD});
        wg_page_cell(page, "%s", row->note);
    }
    if (count > 0) {
        wg_end_table(page);
    }
    if (count > MOST_FAULTS) {
        wg_page_paragraph(page, "And %zu more.", count - MOST_FAULTS);
    }
}

void wg_write_versus(wg_page *page, const wg_reported_run *run) {
    speedup *speedups = wg_new_array(run->results.row_count, sizeof *speedups);
    size_t count = 0;
    for (const wg_record *row = run->results.rows; row < run->results.rows + run->results.row_count;
         row++) {
        const wg_estimate ratio = wg_stated_ratio(row, "vs_vendor");
        if (row->is_ok && ratio.median > 0 &&
            (wg_record_is(row, "variant", "auto") || wg_record_is(row, "origin", "user"))) {
            speedups[count++] = (speedup){row, wg_record_text(row, "sweep"), ratio};
        }
    }
    wg_page_heading(page, 2, "vendor", "Ours against the vendor");
    if (count == 0) {
        wg_page_paragraph(page,
                          "No case of this run was timed with both our kernels and the vendor's.");
    } else {
        wg_page_paragraph(
            page, "A ratio is the vendor's time over ours, from the same rounds: below 1, we are "
                  "slower. A case is level if its 95%% interval holds 1. The vendor gets unaligned "
                  "sizes as they are; padding them may win back some of its time.");
        write_sweeps(page, speedups, count);
        qsort(speedups, count, sizeof *speedups, by_ratio);
        write_extremes(page, speedups, count, false);
        write_extremes(page, speedups, count, true);
    }
    free(speedups);
    write_faults(page, run);
}
