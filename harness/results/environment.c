#include "harness/results/environment.h"

#include "harness/base/array.h"
#include "harness/base/hash.h"
#include "harness/base/words.h"
#include "harness/results/result_file.h"
#include "harness/table/writer.h"
#include "version.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char format_version[] = "1";

/* Runs share a folder only if they agree on these. All but the first tell the device. */
static const char *const identity_keys[] = {"format_version", "device", "device_kind", "uuid"};

void wg_environment_free(wg_environment *record) {
    for (size_t i = 0; i < record->count; i++) {
        free(record->items[i].key);
        free(record->items[i].value);
    }
    free(record->items);
    *record = (wg_environment){0};
}

static wg_fact *find(const wg_environment *record, const char *key) {
    for (size_t i = 0; i < record->count; i++) {
        if (strcmp(record->items[i].key, key) == 0) {
            return &record->items[i];
        }
    }
    return NULL;
}

static wg_fact *add(wg_environment *record, const char *key) {
    char *copy = strdup(key);
    if (!copy || !WG_PUSH(record, (wg_fact){.key = copy})) {
        free(copy);
        return NULL;
    }
    return &record->items[record->count - 1];
}

void wg_environment_set(wg_environment *record, const char *key, const char *value) {
    char *copy = strdup(value);
    wg_fact *fact = find(record, key);
    if (copy && !fact) {
        fact = add(record, key);
    }
    if (!copy || !fact) {
        free(copy);
        record->lost_some = true;
        return;
    }
    free(fact->value);
    fact->value = copy;
}

const char *wg_environment_get(const wg_environment *record, const char *key) {
    const wg_fact *fact = find(record, key);
    return fact ? fact->value : "";
}

void wg_environment_stamp(wg_environment *record) {
    char date[WG_NAME_SIZE] = "";
    time_t now = time(NULL);
    struct tm utc;
    if (gmtime_r(&now, &utc)) {
        strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%SZ", &utc);
    }
    wg_environment_set(record, "format_version", format_version);
    wg_environment_set(record, "warpgauge", WG_VERSION);
    wg_environment_set(record, "commit", WG_COMMIT);
    wg_environment_set(record, "date", date);
}

bool wg_environment_load(const char *path, wg_environment *record, wg_reason *why) {
    wg_table *table = wg_load_result_table(path, NULL, WG_WHOLE_FILE, why);
    if (!table) {
        return false;
    }
    size_t keys = wg_table_find(table, "key");
    size_t values = wg_table_find(table, "value");
    bool is_record = (keys != WG_NO_COLUMN && values != WG_NO_COLUMN) ||
                     wg_table_refuse(table, WG_HEADER_ROW, why, "expected the columns key,value");
    for (size_t row = 0; is_record && row < wg_table_rows(table); row++) {
        wg_environment_set(record, wg_table_cell(table, row, keys),
                           wg_table_cell(table, row, values));
    }
    wg_table_free(table);
    return is_record;
}

static const wg_cells *fact_row(wg_cells *row, const char *key, const char *value) {
    row->count = 0;
    wg_put_text(row, "key", key);
    wg_put_text(row, "value", value);
    return row;
}

void wg_environment_write(const wg_environment *record, FILE *stream) {
    wg_cells row;
    wg_writer writer = wg_writer_begin(stream, WG_AS_CSV, fact_row(&row, "", ""));
    for (size_t i = 0; i < record->count; i++) {
        wg_writer_add(&writer, fact_row(&row, record->items[i].key, record->items[i].value));
    }
    wg_writer_end(&writer);
}

/* The card's model, and the versions of the driver and the libraries. */
static bool is_fingerprinted(const char *key) {
    static const char *const keys[] = {"device", "driver", "cuda_driver", "cuda_runtime", NULL};
    const char *suffix = strrchr(key, '_');
    return wg_find_word(keys, wg_span_of(key)) != WG_NO_WORD ||
           (suffix && strcmp(suffix, "_version") == 0 && strcmp(key, "format_version") != 0);
}

/* A sum, so that the order in which the families ran does not matter. */
static void renew_fingerprint(wg_environment *record) {
    uint64_t sum = 0;
    for (const wg_fact *fact = record->items; fact < record->items + record->count; fact++) {
        if (is_fingerprinted(fact->key)) {
            sum += wg_hash_text(wg_hash_text(UINT64_C(0xcbf29ce484222325), fact->key), fact->value);
        }
    }
    char text[WG_NUMBER_SIZE];
    snprintf(text, sizeof text, "%016" PRIx64, sum);
    wg_environment_set(record, "fingerprint", text);
}

static bool check_identity(const wg_environment *record, const wg_environment *run,
                           wg_reason *why) {
    /* A doctor that found no usable card names no device, and may share a folder with any. */
    const size_t keys = find(record, "device") && find(run, "device") ? WG_COUNT(identity_keys) : 1;
    for (size_t i = 0; record->count > 0 && i < keys; i++) {
        const char *theirs = wg_environment_get(record, identity_keys[i]);
        const char *ours = wg_environment_get(run, identity_keys[i]);
        if (strcmp(theirs, ours) != 0) {
            return wg_refuse(why, "it holds a run whose %s is '%s', and this one's is '%s'",
                             identity_keys[i], theirs, ours);
        }
    }
    return true;
}

const char *wg_environment_of_family(const wg_environment *record, const char *family,
                                     const char *key) {
    char own[WG_TEXT_SIZE];
    snprintf(own, sizeof own, "%s.%s", family, key);
    return wg_environment_get(record, find(record, own) ? own : key);
}

bool wg_environment_check_resume(const wg_environment *record, const wg_environment *run,
                                 const char *family, wg_reason *why) {
    for (const wg_fact *fact = run->items; fact < run->items + run->count; fact++) {
        const char *was = wg_environment_of_family(record, family, fact->key);
        if ((is_fingerprinted(fact->key) || strcmp(fact->key, "sm_count") == 0) && *was &&
            strcmp(was, fact->value) != 0) {
            return wg_refuse(why, "%s was '%s' when this run began, and is now '%s'", fact->key,
                             was, fact->value);
        }
    }
    return true;
}

bool wg_environment_merge(wg_environment *record, const wg_environment *run, const char *family,
                          wg_reason *why) {
    if (!check_identity(record, run, why)) {
        return false;
    }
    for (size_t i = 0; i < run->count; i++) {
        const wg_fact *fact = &run->items[i];
        const wg_fact *earlier = find(record, fact->key);
        if (!earlier) {
            wg_environment_set(record, fact->key, fact->value);
        } else if (strcmp(earlier->value, fact->value) != 0) {
            char key[WG_TEXT_SIZE];
            snprintf(key, sizeof key, "%s.%s", family, fact->key);
            wg_environment_set(record, key, fact->value);
        }
    }
    renew_fingerprint(record);
    return (!record->lost_some && !run->lost_some) || wg_refuse(why, "out of memory");
}
