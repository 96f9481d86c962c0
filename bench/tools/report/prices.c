#include "bench/tools/report/prices.h"

#include "harness/plan/columns.h"
#include "harness/table/localized_number.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { DEVICE, PRICE, CURRENCY, UNIT };

static const char *const HEADINGS[] = {"device,gpu,card", "price", "currency", "unit,per", NULL};
/* A price is that of one card, not of an instance with several. */
static const wg_synonym CARD_COUNT = {"gpus,cards,num_gpus,gpu_count,count,quantity", .only = "1"};
static const wg_family PRICE_TABLE = {.synonyms = &CARD_COUNT, .synonym_count = 1};

typedef struct {
    wg_columns columns;
    char decimal_mark; /* or 0, if no price proves one */
} price_list;

static const char *cell_of(const price_list *list, size_t row, size_t heading) {
    return wg_table_cell(list->columns.table, row, list->columns.own[heading]);
}

/* Splits "$2.49/h" into its digits and its unit, which is all the rest without spaces. */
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

static bool check_columns(price_list *list, wg_reason *why) {
    const wg_table *table = list->columns.table;
    for (size_t i = DEVICE; i <= PRICE; i++) {
        if (list->columns.own[i] == WG_NO_COLUMN) {
            return wg_table_refuse(table, WG_HEADER_ROW, why, "one column must be named %.*s",
                                   (int)strcspn(HEADINGS[i], ","), HEADINGS[i]);
        }
    }
    for (size_t row = 0; !list->decimal_mark && row < wg_table_rows(table); row++) {
        char digits[WG_NAME_SIZE], unit[WG_NAME_SIZE];
        split_price(cell_of(list, row, PRICE), digits, unit);
        list->decimal_mark = wg_evident_decimal_mark(digits);
    }
    return true;
}

static bool read_price(const price_list *list, size_t row, double *price, wg_reason *why) {
    const wg_table *table = list->columns.table;
    const char *cell = cell_of(list, row, PRICE);
    char digits[WG_NAME_SIZE], unit[WG_NAME_SIZE], first_unit[WG_NAME_SIZE];
    split_price(cell_of(list, 0, PRICE), digits, first_unit);
    split_price(cell, digits, unit);
    /* Those who write "$15,000" between commas mean thousands, which "15,000 EUR" may not. */
    const bool is_english = wg_table_separator(table) == ',' && strchr(digits, ',') &&
                            isdigit((unsigned char)cell[strlen(cell) - 1]);
    const char mark = (char)(list->decimal_mark || !is_english ? list->decimal_mark : '.');
    if (!wg_read_real(*digits ? digits : cell, mark, price, why)) {
        return wg_refuse_cell(table, row, list->columns.own[PRICE], why->text, why);
    }
    const bool has_same_unit =
        strcmp(unit, first_unit) == 0 &&
        strcasecmp(cell_of(list, row, CURRENCY), cell_of(list, 0, CURRENCY)) == 0 &&
        strcasecmp(cell_of(list, row, UNIT), cell_of(list, 0, UNIT)) == 0;
    if (*price > 0 && has_same_unit) {
        return true;
    }
    wg_refuse(why, "'%.48s' is %s", cell,
              *price > 0 ? "in another unit than the first row's" : "not a number above 0");
    return wg_refuse_cell(table, row, list->columns.own[PRICE], why->text, why);
}

/* With '_' at both ends and between words, so that whole words match. */
static wg_label as_words(const char *text) {
    char folded[WG_NAME_SIZE];
    wg_normalise_name(wg_span_of(text), folded);
    return wg_format_label("_%s_", folded);
}

/* A run's folder is the best match, then the longest part of its card's name. 0 is no match. */
static size_t match_score(const char *name, const wg_reported_run *run) {
    if (strcmp(name, run->results.path) == 0 ||
        strcmp(name, wg_last_name(run->results.path).text) == 0) {
        return SIZE_MAX;
    }
    return strstr(as_words(wg_run_fact(run, "device")).text, as_words(name).text) ? strlen(name)
                                                                                  : 0;
}

static bool find_price(const price_list *list, wg_reported_card *card, wg_reason *why) {
    size_t best = 0, conflict = SIZE_MAX;
    for (size_t row = 0; row < wg_table_rows(list->columns.table); row++) {
        double price = 0;
        if (!read_price(list, row, &price, why)) {
            return false;
        }
        const size_t score = match_score(cell_of(list, row, DEVICE), &card->run);
        if (score > best) {
            best = score;
            conflict = SIZE_MAX;
            card->price = price;
        } else if (score == best && score > 0 && price != card->price) {
            conflict = row;
        }
    }
    return conflict == SIZE_MAX || wg_table_refuse(list->columns.table, conflict, why,
                                                   "a second price for %s", card->run.label.text);
}

bool wg_read_prices(const char *path, wg_reported_card *cards, size_t count, wg_notes *notes,
                    wg_reason *why) {
    wg_text text;
    price_list list = {
        .columns = {.family = &PRICE_TABLE, .own_names = HEADINGS, .is_record = true}};
    wg_table *table = wg_text_load(path, &text, why)
                          ? wg_read_columns(&text, 0, &list.columns, notes, why)
                          : NULL;
    free(text.bytes);
    bool is_read = table && check_columns(&list, why);
    bool names_one = false;
    for (size_t i = 0; is_read && i < count; i++) {
        is_read = find_price(&list, &cards[i], why);
        names_one |= cards[i].price > 0;
    }
    wg_table_free(table);
    return is_read && (names_one || wg_refuse(why, "%s: no row names one of the cards, such as %s",
                                              text.source, cards->run.label.text));
}
