/* Several cards side by side, on the cases that all of them ran. */
#include "bench/analysis/allocate.h"
#include "bench/tools/report/sections.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *family, *rate, *unit; /* the rate is a formula for wg_record_value */
    wg_condition where[2];
} family_rate;

static const family_rate FAMILIES[] = {
    {"memory", "gbps", "GB/s", {{"pattern", "read write copy triad"}, {"word", "0"}}},
    {"gemm", "tflops", "TFLOP/s", {{0}}},
    {"conv", "tflops", "TFLOP/s", {{0}}},
    {"attention", "tflops", "TFLOP/s", {{0}}},
    {"model", "1000000/item_us", "items/s", {{0}}}};

/* A card's fastest variant on a case. */
typedef struct {
    char *key;
    const wg_record *record;
    double rate, watts;
} best_row;

typedef struct {
    best_row *items; /* by key */
    size_t count;
} best_rows;

/* Geometric means over some cases. `watts` is NaN unless each of them measured it. */
typedef struct {
    double rate, watts;
} score;

typedef struct {
    wg_label label;
    const char *unit;
    score *scores; /* one a card */
} line;

typedef enum { THROUGHPUT, PER_WATT, PER_PRICE } measure;

static best_rows find_best_rows(const wg_reported_run *run, const family_rate *family) {
    const wg_grouping cases = {family->family, "variant",
                               .where = {family->where[0], family->where[1]}};
    best_rows rows = {wg_new_array(run->results.row_count, sizeof *rows.items), 0};
    for (wg_groups group = wg_group_rows(run, &cases); wg_next_group(&group);) {
        const wg_record *best = wg_fastest_member(&group, false)->row;
        const double rate = wg_record_value(best, family->rate);
        if (rate > 0 && isfinite(rate)) {
            rows.items[rows.count++] = (best_row){wg_or_exit(strdup(group.members->key)), best,
                                                  rate, wg_record_number(best, "watts")};
        }
    }
    return rows;
}

static int by_key(const void *key, const void *row) {
    return strcmp(key, ((const best_row *)row)->key);
}

static const best_row *find_row(const best_rows *rows, const char *key) {
    return bsearch(key, rows->items, rows->count, sizeof *rows->items, by_key);
}

static bool is_shared(const best_rows *rows, size_t cards, const char *key) {
    for (size_t i = 0; i < cards; i++) {
        if (!find_row(&rows[i], key)) {
            return false;
        }
    }
    return true;
}

static score *score_cases(const best_rows *rows, size_t cards, const best_row *const *cases,
                          size_t count) {
    score *scores = wg_new_array(cards, sizeof *scores);
    for (size_t card = 0; card < cards; card++) {
        score sum = {0};
        for (size_t i = 0; i < count; i++) {
            const best_row *row = find_row(&rows[card], cases[i]->key);
            sum.rate += log(row->rate);
            sum.watts += log(row->watts);
        }
        scores[card] = (score){exp(sum.rate / (double)count), exp(sum.watts / (double)count)};
    }
    return scores;
}

/* Adds two lines at most: all the shared cases, and the one that the first card runs fastest. */
static size_t score_family(const wg_reported_card *cards, size_t count, const family_rate *family,
                           line *lines) {
    best_rows *rows = wg_new_array(count, sizeof *rows);
    for (size_t i = 0; i < count; i++) {
        rows[i] = find_best_rows(&cards[i].run, family);
    }
    const best_row **shared = wg_new_array(rows->count, sizeof(const best_row *));
    size_t found = 0, top = 0, added = 0;
    for (const best_row *row = rows->items; row < rows->items + rows->count; row++) {
        if (is_shared(rows, count, row->key)) {
            shared[found] = row;
            top = row->rate > shared[top]->rate ? found : top;
            found++;
        }
    }
    if (found > 1) {
        lines[added++] = (line){wg_format_label("%s, mean of %zu cases", family->family, found),
                                family->unit, score_cases(rows, count, shared, found)};
    }
    if (found > 0) {
        lines[added++] = (line){wg_record_label(shared[top]->record, "{family}, {name}"),
                                family->unit, score_cases(rows, count, &shared[top], 1)};
    }
    for (size_t i = 0; i < count; i++) {
        for (size_t row = 0; row < rows[i].count; row++) {
            free(rows[i].items[row].key);
        }
        free(rows[i].items);
    }
    free(shared);
    free(rows);
    return added;
}

wg_card_columns wg_begin_card_table(wg_page *page, const char *heading,
                                    const wg_reported_card *cards, size_t count) {
    const wg_card_columns columns = {wg_new_array(count, sizeof(wg_label)),
                                     wg_new_array(count + 1, sizeof(const char *))};
    columns.headings[0] = heading;
    for (size_t i = 0; i < count; i++) {
        columns.labels[i] = wg_format_label(">%s", cards[i].run.label.text);
        columns.headings[i + 1] = columns.labels[i].text;
    }
    fputs(page->is_html ? "<figure class=\"cards\">" : "", page->out);
    wg_begin_table(page, columns.headings);
    return columns;
}

void wg_end_card_table(const wg_page *page, const wg_card_columns *columns) {
    wg_end_table(page);
    fputs(page->is_html ? "</figure>\n" : "", page->out);
    free(columns->labels);
    free(columns->headings);
}

/* One card's measured power is never set against another's limit. */
static bool has_measured_watts(const line *row, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!(row->scores[i].watts > 0)) {
            return false;
        }
    }
    return true;
}

static double figure_of(const wg_reported_card *card, score result, measure kind,
                        bool is_measured) {
    const double watts =
        is_measured ? result.watts : wg_results_figure(&card->run.results, "power_limit_watts");
    const double divisors[] = {[THROUGHPUT] = 1, [PER_WATT] = watts, [PER_PRICE] = card->price};
    return divisors[kind] > 0 ? result.rate / divisors[kind] : (double)NAN;
}

static void write_measure(wg_page *page, const wg_reported_card *cards, size_t count,
                          const line *lines, measure kind) {
    const wg_card_columns columns = wg_begin_card_table(page, "<cases", cards, count);
    for (size_t i = 0; kind == PER_PRICE && i <= count; i++) {
        wg_page_cell(page, "%s",
                     i == 0                   ? "price"
                     : cards[i - 1].price > 0 ? wg_format_label("%.10g", cards[i - 1].price).text
                                              : "none given");
    }
    for (const line *row = lines; row->scores; row++) {
        const bool is_measured = has_measured_watts(row, count);
        const char *const per[] = {[THROUGHPUT] = "",
                                   [PER_WATT] =
                                       is_measured ? " per watt drawn" : " per watt of the limit",
                                   [PER_PRICE] = " per unit"};
        wg_page_cell(page, "%s (%s%s)", row->label.text, row->unit, per[kind]);
        const double first = figure_of(cards, row->scores[0], kind, is_measured);
        for (size_t i = 0; i < count; i++) {
            const double figure = figure_of(&cards[i], row->scores[i], kind, is_measured);
            wg_page_cell(page, "%s%s", wg_figure_text(figure).text,
                         i > 0 && figure / first > 0
                             ? wg_format_label(" (%s)", wg_ratio_text(figure / first).text).text
                             : "");
        }
    }
    wg_end_card_table(page, &columns);
}

static void write_measures(wg_page *page, const wg_reported_card *cards, size_t count,
                           const line *lines) {
    bool has_prices = false;
    for (size_t i = 0; i < count; i++) {
        has_prices |= cards[i].price > 0;
    }
    wg_page_paragraph(
        page, "Each card runs its fastest variant on the cases that all the runs share. Means are "
              "geometric, and ratios are to the first card.");
    wg_page_heading(page, 3, NULL, "Throughput");
    write_measure(page, cards, count, lines, THROUGHPUT);
    wg_page_heading(page, 3, NULL, "Per watt");
    wg_page_paragraph(
        page, "Power is measured only with --mode sustained. For other rows the card's power "
              "limit stands in, which understates a card that draws less.");
    write_measure(page, cards, count, lines, PER_WATT);
    wg_page_heading(page, 3, NULL, "Per unit of price");
    if (has_prices) {
        write_measure(page, cards, count, lines, PER_PRICE);
    } else {
        wg_page_paragraph(
            page,
            "No prices were given; --prices takes a table with the columns device and price.");
    }
}

void wg_write_cards(wg_page *page, const wg_reported_card *cards, size_t count) {
    line lines[2 * WG_COUNT(FAMILIES) + 1] = {0};
    size_t used = 0;
    for (size_t i = 0; i < WG_COUNT(FAMILIES); i++) {
        used += score_family(cards, count, &FAMILIES[i], lines + used);
    }
    wg_page_heading(page, 2, "cards", "The cards compared");
    if (used > 0) {
        write_measures(page, cards, count, lines);
    } else {
        wg_page_paragraph(
            page, "No case is in all of the runs. Measure each card with the same suite and mode.");
    }
    for (size_t i = 0; i < used; i++) {
        free(lines[i].scores);
    }
}
