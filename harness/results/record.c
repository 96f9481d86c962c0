#include "harness/results/record.h"

#include "harness/base/number.h"
#include "harness/base/words.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { EXACT_DIGITS = 17 };

const char *wg_record_text(const wg_record *row, const char *column) {
    const char *text = wg_table_text(row->table, row->index, column);
    if (*text || !row->schema) {
        return text;
    }
    text = wg_find_default(row->schema, column);
    if (text && *text == '@') {
        const char *followed = wg_table_text(row->table, row->index, text + 1);
        return *followed ? followed : wg_find_default(row->schema, text + 1);
    }
    return text ? text : "";
}

double wg_record_number(const wg_record *row, const char *column) {
    return wg_read_number(wg_record_text(row, column));
}

bool wg_record_is(const wg_record *row, const char *column, const char *text) {
    return strcmp(wg_record_text(row, column), text) == 0;
}

static int by_text(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* The harness writes any family's axes between the columns name and variant. Returns SIZE_MAX if
 * they are not there. */
static size_t list_axes(const wg_record *row, const char *names[WG_MAX_AXES]) {
    size_t count = 0;
    if (row->schema) {
        for (; row->schema->axes[count].name; count++) {
            names[count] = row->schema->axes[count].name;
        }
        return count;
    }
    const size_t before = wg_table_find(row->table, "name");
    const size_t after = wg_table_find(row->table, "variant");
    if (before >= after || after - before - 1 > WG_MAX_AXES) {
        return SIZE_MAX;
    }
    for (; before + 1 + count < after; count++) {
        names[count] = wg_table_heading(row->table, before + 1 + count);
    }
    qsort((void *)names, count, sizeof *names, by_text);
    return count;
}

void wg_spell_axes(const wg_record *row, const char *const *omitted, char text[WG_AXES_TEXT_SIZE]) {
    const char *names[WG_MAX_AXES];
    const size_t count = list_axes(row, names);
    text[0] = '\0';
    for (size_t i = 0; i < count && count != SIZE_MAX; i++) {
        if (omitted && wg_find_word(omitted, wg_span_of(names[i])) != WG_NO_WORD) {
            continue;
        }
        /* A spreadsheet may have made 4096.0 of 4096. Plain digits stay: a double may round them.
         */
        const char *value = wg_record_text(row, names[i]);
        char digits[WG_NUMBER_SIZE] = "";
        if (strpbrk(value, ".eE")) {
            wg_write_number(digits, wg_read_number(value), EXACT_DIGITS);
        }
        wg_append(text, WG_AXES_TEXT_SIZE, "%s%s=%s", *text ? " " : "", names[i],
                  *digits ? digits : value);
    }
}

static bool read_axes(wg_record *row, wg_reason *why) {
    if (list_axes(row, (const char *[WG_MAX_AXES]){0}) == SIZE_MAX) {
        return wg_table_refuse(row->table, row->index, why,
                               "the family '%.48s' is not built in, so its axes (%d at most) must "
                               "be the columns between name and variant",
                               row->family, WG_MAX_AXES);
    }
    char axes[WG_AXES_TEXT_SIZE];
    wg_spell_axes(row, NULL, axes);
    if (strlen(axes) == WG_AXES_TEXT_SIZE - 1) {
        return wg_table_refuse(row->table, row->index, why, "the axes take over %d bytes",
                               WG_AXES_TEXT_SIZE - 2);
    }
    row->axes = strdup(axes);
    row->name = *row->name ? row->name : row->axes;
    return row->axes || wg_refuse(why, "out of memory");
}

bool wg_read_figure(const wg_record *row, const char *column, double *figure, wg_reason *why) {
    const char *text = wg_record_text(row, column);
    *figure = wg_read_number(text);
    return !*text || *figure >= 0 ||
           wg_table_refuse(row->table, row->index, why, "%s is '%.48s', not a number of 0 or more",
                           column, text);
}

static bool read_times(wg_record *row, wg_reason *why) {
    return wg_read_figure(row, "time_us", &row->time_us, why) &&
           wg_read_figure(row, "time_lo_us", &row->low_us, why) &&
           wg_read_figure(row, "time_hi_us", &row->high_us, why) &&
           wg_read_figure(row, "spread_pct", &row->spread_pct, why);
}

static const char *text_or(const wg_record *row, const char *column, const char *otherwise) {
    const char *text = wg_record_text(row, column);
    return *text ? text : otherwise;
}

bool wg_read_record(const wg_schema *schemas, const char *family, wg_record *row, wg_reason *why) {
    enum { OK, WRONG, SKIPPED, FAILED };
    static const char *const statuses[] = {"ok", "wrong", "skipped", "failed", NULL};
    row->family = text_or(row, "family", family);
    row->schema = wg_find_schema(schemas, row->family);
    row->variant = wg_record_text(row, "variant");
    row->cache = text_or(row, "cache", WG_DEFAULT_CACHE);
    row->data = text_or(row, "data", WG_DEFAULT_DATA);
    row->mode = text_or(row, "mode", WG_DEFAULT_MODE);
    row->name = wg_record_text(row, "name");
    row->status = wg_record_text(row, "status");
    row->note = wg_record_text(row, "note");
    row->config = wg_record_text(row, "config");
    row->time_us = row->low_us = row->high_us = row->spread_pct = (double)NAN;
    size_t status = OK;
    wg_reason cause;
    if (!wg_choose(statuses, wg_span_of(row->status), &status, &cause)) {
        return wg_table_refuse(row->table, row->index, why, "status %s", cause.text);
    }
    row->is_ok = status == OK;
    row->is_fault = status == WRONG || status == FAILED;
    return (!row->is_ok || read_times(row, why)) && read_axes(row, why);
}

int wg_order_naturally(const char *a, const char *b) {
    static const char digits[] = "0123456789";
    for (; *a && *a == *b; a++) {
        b++;
    }
    const size_t a_digits = strspn(a, digits), b_digits = strspn(b, digits);
    if (a_digits != b_digits) {
        return a_digits < b_digits ? -1 : 1;
    }
    return strcmp(a, b);
}
