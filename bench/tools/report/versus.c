/* Ours against the vendor. Losses come first, and get the same room as wins. */
#include "bench/tools/report/memory.h"
#include "bench/tools/report/sections.h"

#include <stdlib.h>
#include <string.h>

enum { SHOWN = 8, MOST_FOLDED = 500, MOST_FAULTS = 50 };

typedef struct {
    const wg_record *entry;
    const char *sweep;
    wg_estimate ratio;
} race;

/* A case whose interval holds 1 is neither. */
static bool is_loss(const race *result) {
    return result->ratio.high < 1;
}

static bool is_win(const race *result) {
    return result->ratio.low > 1;
}

static int by_sweep(const race *a, const race *b) {
    int order = strcmp(a->entry->family, b->entry->family);
    order = order ? order : strcmp(a->sweep, b->sweep);
    return order ? order : strcmp(a->entry->variant, b->entry->variant);
}

static int by_ratio(const void *left, const void *right) {
    const race *a = left;
    const race *b = right;
    const int order = (a->ratio.median > b->ratio.median) - (a->ratio.median < b->ratio.median);
    return order ? order : (a->entry > b->entry) - (a->entry < b->entry);
}

static int by_sweep_then_ratio(const void *left, const void *right) {
    const int order = by_sweep(left, right);
    return order ? order : by_ratio(left, right);
}

static wg_label sweep_of(const race *result) {
    return wg_record_label(result->entry, wg_record_is(result->entry, "origin", "user")
                                              ? "{family}{sweep? #}, {variant}"
                                              : "{family}{sweep? #}");
}

static void write_sweeps(wg_page *page, race *races, size_t count) {
    static const char *const HEADINGS[] = {"<sweep", ">slower",         ">level", ">faster",
                                           ">worst", ">geometric mean", ">best",  NULL};
    qsort(races, count, sizeof *races, by_sweep_then_ratio);
    wg_begin_table(page, HEADINGS);
    for (size_t first = 0, end = 0; first < count; first = end) {
        wg_geometric_mean mean = {0};
        size_t losses = 0, wins = 0;
        for (; end < count && by_sweep(&races[first], &races[end]) == 0; end++) {
            wg_add_to_mean(&mean, races[end].ratio);
            losses += is_loss(&races[end]);
            wins += is_win(&races[end]);
        }
        wg_page_cell(page, "%s", sweep_of(&races[first]).text);
        wg_page_cell(page, "%zu", losses);
        wg_page_cell(page, "%zu", mean.count - losses - wins);
        wg_page_cell(page, "%zu", wins);
        wg_page_cell(page, "%s", wg_ratio_text(races[first].ratio.median).text);
        wg_page_cell(page, "%s", wg_ratio_text(wg_mean_ratio(&mean).median).text);
        wg_page_cell(page, "%s", wg_ratio_text(races[end - 1].ratio.median).text);
    }
    wg_end_table(page);
}

static void write_races(wg_page *page, const race *const *races, size_t count) {
    static const char *const HEADINGS[] = {"<sweep", "<case",         ">our \xC2\xB5s",
                                           ">ratio", ">95% interval", NULL};
    wg_begin_table(page, HEADINGS);
    for (size_t i = 0; i < count; i++) {
        const wg_record *row = races[i]->entry;
        wg_page_cell(page, "%s", sweep_of(races[i]).text);
        wg_page_cell(page, "%s", row->name);
        wg_page_cell(page, "%s", wg_figure_text(row->time_us).text);
        wg_page_cell(page, "%s", wg_ratio_text(races[i]->ratio.median).text);
        wg_page_cell(page, "%s", wg_interval_text(races[i]->ratio).text);
    }
    wg_end_table(page);
}

/* `races` ascend by ratio. */
static void write_extremes(wg_page *page, const race *races, size_t count, bool of_wins) {
    const race **chosen = wg_new_array(count, sizeof(const race *));
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        const race *result = &races[of_wins ? count - 1 - i : i];
        if (of_wins ? is_win(result) : is_loss(result)) {
            chosen[found++] = result;
        }
    }
    wg_page_heading(
        page, 3, NULL,
        wg_format_label("We %s in %zu of %zu cases", of_wins ? "win" : "lose", found, count).text);
    if (found > 0) {
        write_races(page, chosen, found < SHOWN ? found : SHOWN);
    }
    const size_t folded = found > SHOWN + MOST_FOLDED ? MOST_FOLDED : found - SHOWN;
    if (found > SHOWN && wg_begin_details(page, "The next %zu", folded)) {
        write_races(page, chosen + SHOWN, folded);
        wg_end_details(page);
    }
    free(chosen);
}

static void write_faults(wg_page *page, const wg_reported_run *run) {
    static const char *const HEADINGS[] = {"<variant", "<case", "<status", "<why", NULL};
    size_t count = 0;
    for (const wg_record *entry = run->results.rows;
         entry < run->results.rows + run->results.row_count; entry++) {
        if (!entry->is_fault || ++count > MOST_FAULTS) {
            continue;
        }
        if (count == 1) {
            wg_page_heading(page, 3, NULL, "Wrong or failed rows");
            wg_begin_table(page, HEADINGS);
        }
        wg_page_cell(page, "%s %s", entry->family, entry->variant);
        wg_page_cell(page, "%s", entry->name);
        wg_begin_cell(page);
        wg_page_badge(page, WG_BAD, entry->status);
        wg_end_cell(page);
        wg_page_cell(page, "%s", entry->note);
    }
    if (count > 0) {
        wg_end_table(page);
    }
    if (count > MOST_FAULTS) {
        wg_page_paragraph(page, "And %zu more.", count - MOST_FAULTS);
    }
}

void wg_write_versus(wg_page *page, const wg_reported_run *run) {
    race *races = wg_new_array(run->results.row_count, sizeof *races);
    size_t count = 0;
    for (const wg_record *entry = run->results.rows;
         entry < run->results.rows + run->results.row_count; entry++) {
        const wg_estimate ratio = wg_stated_ratio(entry, "vs_vendor");
        if (entry->is_ok && ratio.median > 0 &&
            (wg_record_is(entry, "variant", "auto") || wg_record_is(entry, "origin", "user"))) {
            races[count++] = (race){entry, wg_record_text(entry, "sweep"), ratio};
        }
    }
    wg_page_heading(page, 2, "vendor", "Ours against the vendor");
    if (count == 0) {
        wg_page_paragraph(page,
                          "No case of this run was timed with both our kernels and the vendor's.");
    } else {
        wg_page_paragraph(
            page, "A ratio is the vendor's time over ours, from the same rounds: below 1, we are "
                  "slower. A case is level if its 95%% interval holds 1. The vendor gets ragged "
                  "sizes as they are; padding them may win back some of its time.");
        write_sweeps(page, races, count);
        qsort(races, count, sizeof *races, by_ratio);
        write_extremes(page, races, count, false);
        write_extremes(page, races, count, true);
    }
    free(races);
    write_faults(page, run);
}
