#include "bench/analysis/records.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "harness/base/number.h"
#include "harness/base/words.h"

enum { DEVICE_CHARACTERS = 64, LABEL_CHARACTERS = 72, DAY_CHARACTERS = sizeof "2000-01-01" - 1 };

bool wg_load_whole_run(const char *folder, wg_results *results, wg_reason *why) {
    static const char *const SIDE_TABLES[] = {"doctor", "transfer-timeline", "layers", "load-ramp",
                                              "load-log"};
    bool loaded =
        wg_load_results(folder, wg_schemas, NULL, results, why) &&
        (results->is_folder || wg_refuse(why, "give a run's folder, not a file: %s", folder)) &&
        (results->environment.count > 0 ||
         wg_refuse(why, "environment.csv is missing or empty in the folder %s", folder));
    for (size_t i = 0; loaded && i < results->tables.count; i++) {
        loaded = wg_require_columns(results->tables.items[i].table,
                                    (const char *[]){"origin", NULL}, why);
    }
    for (size_t i = 0; loaded && i < WG_COUNT(SIDE_TABLES); i++) {
        loaded = wg_load_side_table(results, SIDE_TABLES[i], why);
    }
    return loaded;
}

const char *wg_results_setting(const wg_results *results, const char *key, const char *otherwise) {
    const char *value = wg_environment_get(&results->environment, key);
    return *value ? value : otherwise;
}

bool wg_results_are_cpu(const wg_results *results) {
    return strcmp(wg_results_setting(results, "device_kind", ""), "cpu") == 0;
}

double wg_results_figure(const wg_results *results, const char *key) {
    const double value = wg_read_number(wg_results_setting(results, key, ""));
    return value > 0 ? value : 0;
}

wg_label wg_results_label(const wg_results *results, bool is_recorded) {
    const wg_label device =
        wg_plain_label(wg_results_setting(results, "device", "unnamed device"), DEVICE_CHARACTERS);
    char text[2 * WG_TEXT_SIZE];
    snprintf(text, sizeof text, "%s%s%s%.*s", wg_results_are_cpu(results) ? "CPU: " : "",
             device.text, is_recorded ? ", recorded " : "", is_recorded ? DAY_CHARACTERS : 0,
             wg_results_setting(results, "date", "earlier"));
    return wg_plain_label(text, sizeof text);
}

static void add_shortfall(wg_label *notice, const char *family, const char *state) {
    wg_append(notice->text, sizeof notice->text, "%s%.32s %s",
              *notice->text ? ", " : "This run is unfinished: ", family, state);
}

/* `make bench` leaves bench.txt, and goes through these, of which the last two need a GPU. */
static void add_unstarted_families(const wg_results *results, wg_label *notice) {
    static const char *const FAMILIES[] = {"memory", "gemm",     "conv", "attention",
                                           "model",  "transfer", "load"};
    char path[PATH_MAX + WG_NAME_SIZE];
    snprintf(path, sizeof path, "%s/bench.txt", results->path);
    if (access(path, F_OK) != 0) {
        return;
    }
    for (size_t i = 0; i < WG_COUNT(FAMILIES) - (wg_results_are_cpu(results) ? 2 : 0); i++) {
        const wg_table *table = wg_results_table(results, FAMILIES[i]);
        if ((!table || wg_table_rows(table) == 0) && !wg_is_unfinished(results, FAMILIES[i])) {
            add_shortfall(notice, FAMILIES[i], "has no rows");
        }
    }
}

wg_label wg_unfinished_notice(const wg_results *results) {
    wg_label notice = {""};
    for (size_t i = 0; i < results->environment.count; i++) {
        const char *key = results->environment.items[i].key, *dot = strrchr(key, '.');
        char family[WG_NAME_SIZE];
        snprintf(family, sizeof family, "%.*s", dot ? (int)(dot - key) : 0, key);
        if (dot && strcmp(dot, ".finished") == 0 && wg_is_unfinished(results, family)) {
            add_shortfall(&notice, family, "was cut short");
        }
    }
    add_unstarted_families(results, &notice);
    return wg_plain_label(notice.text, sizeof notice.text);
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

/* `field` is what follows a '{'. */
static void write_field(char *out, size_t size, const wg_record *row, const char *field) {
    char column[WG_NAME_SIZE];
    const size_t length = strcspn(field, ":?}");
    snprintf(column, sizeof column, "%.*s", (int)length, field);
    const char *cell = wg_record_text(row, column);
    const char *form = field + length;
    if (*form == ':') {
        snprintf(out, size, "%s", wg_size_text(wg_read_number(cell)).text);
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

bool wg_outgrows_waves(double waves, double growth) {
    return waves * growth > ceil(waves);
}
