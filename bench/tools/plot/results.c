#include "bench/tools/plot/results.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "bench/tools/plot/files.h"
#include "harness/base/grow.h"
#include "harness/base/number.h"
#include "harness/results/result_file.h"

#define STATUSES "ok wrong skipped failed"

static const char *const FAMILIES[WG_CHARTED_FAMILIES] = {"memory", "gemm",     "conv", "attention",
                                                          "model",  "transfer", "load"};
static const char *const SIDE_TABLES[WG_SIDE_TABLES] = {"doctor", "transfer-timeline", "layers",
                                                        "load-ramp", "load-log"};
static const char *const NEEDED_COLUMNS[] = {"status", "variant", "origin"};
static const char *const ENVIRONMENT_COLUMNS[] = {"key", "value"};

enum { DEVICE_CHARACTERS = 64, LABEL_CHARACTERS = 72, DAY_CHARACTERS = sizeof "2000-01-01" - 1 };

static bool has_columns(const wg_table *table, const char *const *names, size_t count,
                        wg_reason *why) {
    for (size_t i = 0; i < count; i++) {
        if (wg_table_find(table, names[i]) == WG_NO_COLUMN) {
            return wg_table_refuse(table, WG_HEADER_ROW, why, "no column is named %s", names[i]);
        }
    }
    return true;
}

static bool load_environment(const char *folder, wg_results *results, wg_reason *why) {
    wg_path path;
    if (!wg_format_path(&path, why, "%s/environment.csv", folder)) {
        return false;
    }
    results->environment = wg_load_result_table(path.text, WG_MAY_BE_TORN, why);
    return results->environment && has_columns(results->environment, ENVIRONMENT_COLUMNS,
                                               WG_COUNT(ENVIRONMENT_COLUMNS), why);
}

/* A family that was stopped before its first row can leave an empty file. */
static bool is_absent(const wg_path *path) {
    struct stat status;
    return stat(path->text, &status) == 0 ? status.st_size == 0 : errno == ENOENT;
}

static bool load_side_table(const char *folder, size_t side, wg_results *results, size_t *capacity,
                            wg_reason *why) {
    wg_path path;
    if (!wg_format_path(&path, why, "%s/%s.csv", folder, SIDE_TABLES[side])) {
        return false;
    }
    if (is_absent(&path)) {
        return true;
    }
    wg_table *table = results->side_tables[side] =
        wg_load_result_table(path.text, WG_MAY_BE_TORN, why);
    for (size_t i = 0; table && i < wg_table_rows(table); i++) {
        const size_t count = results->row_count + results->side_row_count;
        wg_record *rows = wg_grow(results->rows, capacity, count + 1, sizeof *rows);
        if (!rows) {
            return wg_refuse(why, "out of memory while reading %s", path.text);
        }
        rows[count] = (wg_record){table, i, SIDE_TABLES[side]};
        results->rows = rows;
        results->side_row_count++;
    }
    return table != NULL;
}

static bool load_family(const char *folder, const char *stem, const char *family, wg_table **kept,
                        wg_results *results, size_t *capacity, wg_reason *why) {
    wg_path path;
    if (!wg_format_path(&path, why, "%s/%s.csv", folder, stem)) {
        return false;
    }
    if (is_absent(&path)) {
        return true;
    }
    wg_table *table = wg_load_result_table(path.text, WG_MAY_BE_TORN, why);
    *kept = table;
    if (!table || !has_columns(table, NEEDED_COLUMNS, WG_COUNT(NEEDED_COLUMNS), why)) {
        return false;
    }
    for (size_t i = 0; i < wg_table_rows(table); i++) {
        const char *status_text = wg_table_text(table, i, "status");
        if (!wg_is_listed(STATUSES, status_text)) {
            return wg_table_refuse(table, i, why, "status is '%.48s', not one of " STATUSES,
                                   status_text);
        }
        wg_record *rows = wg_grow(results->rows, capacity, results->row_count + 1, sizeof *rows);
        if (!rows) {
            return wg_refuse(why, "out of memory while reading %s", path.text);
        }
        rows[results->row_count++] = (wg_record){table, i, family};
        results->rows = rows;
    }
    return true;
}

/* Whether a file is STEM.csv of a family that is not ours: its first row then names that family. */
static bool is_own_family(const char *folder, const char *file, char stem[WG_NAME_SIZE]) {
    const char *dot = strrchr(file, '.');
    if (!dot || strcmp(dot, ".csv") != 0) {
        return false;
    }
    snprintf(stem, WG_NAME_SIZE, "%.*s", (int)(dot - file), file);
    for (size_t family = 0; family < WG_CHARTED_FAMILIES; family++) {
        if (strcmp(stem, FAMILIES[family]) == 0) {
            return false;
        }
    }
    wg_path path;
    wg_reason why;
    wg_text text = {0};
    const bool is_read =
        wg_format_path(&path, &why, "%s/%s", folder, file) && wg_text_load(path.text, &text, &why);
    const bool has_times = is_read && strstr(text.bytes, "time_us");
    wg_table *table = is_read ? wg_scan_result_table(&text, WG_MAY_BE_TORN, &why) : NULL;
    /* A damaged table of times is taken for one, so that loading it says what is wrong. */
    const bool is_own =
        table ? wg_table_rows(table) > 0 && strcmp(wg_table_text(table, 0, "family"), stem) == 0
              : has_times;
    free(text.bytes);
    wg_table_free(table);
    return is_own;
}

static bool load_own_families(const char *folder, wg_results *results, size_t *capacity,
                              wg_reason *why) {
    struct dirent **files = NULL;
    const int count = scandir(folder, &files, NULL, alphasort);
    bool loaded = true;
    for (int i = 0, found = 0; i < count; i++) {
        char stem[WG_NAME_SIZE];
        if (loaded && is_own_family(folder, files[i]->d_name, stem)) {
            loaded =
                found < WG_MOST_OWN_FAMILIES
                    ? load_family(folder, stem, "own", &results->own_tables[found++], results,
                                  capacity, why)
                    : wg_refuse(why, "more than %d families of your own", WG_MOST_OWN_FAMILIES);
        }
        free(files[i]);
    }
    free((void *)files);
    return loaded;
}

bool wg_load_results(const char *folder, bool is_recorded, wg_results *results, wg_reason *why) {
    *results = (wg_results){.is_recorded = is_recorded};
    size_t capacity = 0;
    bool loaded = load_environment(folder, results, why);
    for (size_t family = 0; loaded && family < WG_CHARTED_FAMILIES; family++) {
        loaded = load_family(folder, FAMILIES[family], FAMILIES[family], &results->tables[family],
                             results, &capacity, why);
    }
    loaded = loaded && load_own_families(folder, results, &capacity, why);
    for (size_t side = 0; loaded && side < WG_SIDE_TABLES; side++) {
        loaded = load_side_table(folder, side, results, &capacity, why);
    }
    return loaded;
}

void wg_free_results(wg_results *results) {
    wg_table_free(results->environment);
    for (size_t family = 0; family < WG_CHARTED_FAMILIES; family++) {
        wg_table_free(results->tables[family]);
    }
    for (size_t i = 0; i < WG_MOST_OWN_FAMILIES; i++) {
        wg_table_free(results->own_tables[i]);
    }
    for (size_t side = 0; side < WG_SIDE_TABLES; side++) {
        wg_table_free(results->side_tables[side]);
    }
    free(results->rows);
}

const char *wg_results_setting(const wg_results *results, const char *key, const char *otherwise) {
    const wg_table *table = results->environment;
    for (size_t row = 0; row < wg_table_rows(table); row++) {
        const char *value = wg_table_text(table, row, "value");
        if (*value && strcmp(wg_table_text(table, row, "key"), key) == 0) {
            return value;
        }
    }
    return otherwise;
}

bool wg_results_are_cpu(const wg_results *results) {
    return strcmp(wg_results_setting(results, "device_kind", ""), "cpu") == 0;
}

double wg_results_figure(const wg_results *results, const char *key) {
    const double value = wg_read_number(wg_results_setting(results, key, ""));
    return value > 0 ? value : 0;
}

wg_label wg_results_label(const wg_results *results) {
    const wg_label device =
        wg_plain_label(wg_results_setting(results, "device", "unnamed device"), DEVICE_CHARACTERS);
    char text[2 * WG_TEXT_SIZE];
    snprintf(text, sizeof text, "%s%s%s%.*s", wg_results_are_cpu(results) ? "CPU: " : "",
             device.text, results->is_recorded ? ", recorded " : "",
             results->is_recorded ? DAY_CHARACTERS : 0,
             wg_results_setting(results, "date", "earlier"));
    return wg_plain_label(text, sizeof text);
}

const char *wg_record_text(const wg_record *row, const char *column) {
    return wg_table_text(row->table, row->index, column);
}

double wg_record_number(const wg_record *row, const char *column) {
    return wg_table_number(row->table, row->index, column);
}

bool wg_record_is(const wg_record *row, const char *column, const char *text) {
    return strcmp(wg_record_text(row, column), text) == 0;
}

unsigned wg_fallbacks_of(const wg_record *row) {
    return wg_parse_bits(wg_fallback_names, wg_record_text(row, "fallbacks"));
}

bool wg_ran_untuned(const wg_record *row) {
    return wg_fallbacks_of(row) & WG_FALLBACK_NAIVE;
}

bool wg_fell_back(const wg_record *row) {
    return wg_fallbacks_of(row) & (WG_FALLBACK_DTYPE | WG_FALLBACK_OURS | WG_FALLBACK_NAIVE);
}

static void write_size(char *out, size_t size, double bytes) {
    static const char *const UNITS[] = {"B", "KiB", "MiB", "GiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < WG_COUNT(UNITS); unit++) {
        bytes /= 1024;
    }
    snprintf(out, size, "%.4g %s", bytes, UNITS[unit]);
}

/* `field` is what follows a '{'. */
static void write_field(char *out, size_t size, const wg_record *row, const char *field) {
    char column[WG_NAME_SIZE];
    const size_t length = strcspn(field, ":?}");
    snprintf(column, sizeof column, "%.*s", (int)length, field);
    const char *cell = wg_record_text(row, column);
    const char *form = field + length;
    if (*form == ':') {
        write_size(out, size, wg_read_number(cell));
    } else if (*form != '?') {
        snprintf(out, size, "%s", cell);
    } else if (*cell && strcmp(cell, "0") != 0) {
        const int text_length = (int)strcspn(form + 1, "#}");
        snprintf(out, size, "%.*s%s", text_length, form + 1,
                 form[1 + text_length] == '#' ? cell : "");
    }
}

wg_label wg_record_label(const wg_record *row, const char *pattern) {
    char text[WG_TEXT_SIZE] = "";
    for (size_t used = 0; *pattern && used + 1 < sizeof text; pattern++) {
        if (*pattern == '{' && strchr(pattern, '}')) {
            write_field(text + used, sizeof text - used, row, pattern + 1);
            pattern = strchr(pattern, '}');
        } else {
            text[used] = *pattern;
        }
        used = strlen(text);
    }
    return wg_plain_label(text, LABEL_CHARACTERS);
}

double wg_record_value(const wg_record *row, const char *formula) {
    double value = 1;
    for (char operation = '*'; operation; operation = *formula++) {
        char term[WG_NAME_SIZE];
        const size_t length = strcspn(formula, "*/");
        snprintf(term, sizeof term, "%.*s", (int)length, formula);
        const double factor =
            isdigit((unsigned char)term[0]) ? wg_read_number(term) : wg_record_number(row, term);
        value = operation == '*' ? value * factor : value / factor;
        formula += length;
    }
    return value;
}
