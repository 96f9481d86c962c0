#include "bench/tools/report/prices.h"

#include "harness/base/number.h"
#include "harness/base/words.h"
#include "harness/table/localized_number.h"
#include "harness/table/sheet.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { DEVICE, PRICE, COLUMNS };

static const char *const HEADINGS[COLUMNS + 1] = {"device", "price"};

typedef struct {
    const wg_table *table;
    size_t columns[COLUMNS];
} price_list;

static bool find_columns(price_list *list, wg_reason *why) {
    for (size_t which = 0; which < COLUMNS; which++) {
        size_t found = 0;
        for (size_t i = 0; i < wg_table_columns(list->table); i++) {
            char folded[WG_NAME_SIZE];
            if (wg_span_is(wg_fold(wg_span_of(wg_table_heading(list->table, i)), folded),
                           HEADINGS[which])) {
                list->columns[which] = i;
                found++;
            }
        }
        if (found != 1) {
            return wg_table_refuse(list->table, WG_HEADER_ROW, why, "one column must be named %s",
                                   HEADINGS[which]);
        }
    }
    return true;
}

/* Parts "$2.49/h" into its digits and its unit, which is all the rest without spaces. */
static void split_price(const char *cell, char digits[WG_NAME_SIZE], char unit[WG_NAME_SIZE]) {
    const size_t start = strcspn(cell, "-.,0123456789");
    size_t end = strlen(cell);
    while (end > start && !isdigit((unsigned char)cell[end - 1])) {
        end--;
    }
    snprintf(digits, WG_NAME_SIZE, "%.*s", (int)(end - start), cell + start);
    snprintf(unit, WG_NAME_SIZE, "%.*s%.*s", WG_QUOTE(wg_trim((wg_span){cell, start})),
             WG_QUOTE(wg_trim(wg_span_of(cell + end))));
}

static bool read_price(const price_list *list, size_t row, double *price, wg_reason *why) {
    const char *cell = wg_table_cell(list->table, row, list->columns[PRICE]);
    char digits[WG_NAME_SIZE], unit[WG_NAME_SIZE], first_unit[WG_NAME_SIZE];
    split_price(wg_table_cell(list->table, 0, list->columns[PRICE]), digits, first_unit);
    split_price(cell, digits, unit);
    const wg_figure point = wg_read_figure(digits, '.');
    const wg_figure comma = wg_read_figure(digits, ',');
    *price = wg_read_number(point.is_number ? point.text : comma.text);
    const char *cause = NULL;
    if (!(point.is_number || comma.is_number) || !(*price > 0)) {
        cause = "which is not a number above 0";
    } else if (strcmp(unit, first_unit) != 0) {
        cause = "in another unit than the first row's";
    } else if (comma.is_number && wg_read_number(comma.text) != *price &&
               wg_table_separator(list->table) != ',') {
        cause = "where the mark may be a decimal one or stand between thousands";
    }
    return !cause || wg_table_refuse(list->table, row, why, "price is '%.32s' in column %zu, %s",
                                     cell, list->columns[PRICE] + 1, cause);
}

/* With '_' at both ends and between words, so that whole words match. */
static wg_label as_words(const char *text) {
    char folded[WG_NAME_SIZE];
    wg_fold(wg_span_of(text), folded);
    return wg_format_label("_%s_", folded);
}

/* How well a name fits a run: its folder best, then more of the card's name. 0 is not at all. */
static size_t fit_of(const char *name, const wg_reported_run *run) {
    if (strcmp(name, run->results.path) == 0 ||
        strcmp(name, wg_last_name(run->results.path).text) == 0) {
        return SIZE_MAX;
    }
    return strstr(as_words(wg_run_fact(run, "device")).text, as_words(name).text) ? strlen(name)
                                                                                  : 0;
}

static bool find_price(const price_list *list, wg_reported_card *card, wg_reason *why) {
    size_t best = 0, rival = SIZE_MAX;
    for (size_t row = 0; row < wg_table_rows(list->table); row++) {
        double price = 0;
        if (!read_price(list, row, &price, why)) {
            return false;
        }
        const size_t fit =
            fit_of(wg_table_cell(list->table, row, list->columns[DEVICE]), &card->run);
        if (fit > best) {
            best = fit;
            rival = SIZE_MAX;
            card->price = price;
        } else if (fit == best && fit > 0 && price != card->price) {
            rival = row;
        }
    }
    return rival == SIZE_MAX ||
           wg_table_refuse(list->table, rival, why, "a second price for %s", card->run.label.text);
}

bool wg_read_prices(const char *path, wg_reported_card *cards, size_t count, wg_reason *why) {
    wg_text text;
    wg_notes notes = {0};
    wg_table *table = NULL;
    if (wg_text_load(path, &text, why)) {
        const wg_header header = wg_find_header(&text, HEADINGS);
        table = wg_read_sheet(&text, &header, 0, &notes, why);
    }
    free(text.bytes);
    price_list list = {.table = table};
    bool is_read = table && find_columns(&list, why);
    bool names_one = false;
    for (size_t i = 0; is_read && i < count; i++) {
        is_read = find_price(&list, &cards[i], why);
        names_one |= cards[i].price > 0;
    }
    wg_table_free(table);
    return is_read && (names_one || wg_refuse(why, "%s: no row names one of the cards, such as %s",
                                              text.source, cards->run.label.text));
}
