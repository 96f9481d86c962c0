#include "bench/tools/compare/runs.h"

#include "bench/tools/plot/files.h"
#include "harness/base/number.h"
#include "harness/base/words.h"
#include "harness/options/flags.h"

#include <dirent.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { FEWEST_RUNS = 3 };

/* A damaged cell would otherwise pass as an empty one. */
static bool check_metrics(const wg_results *run, wg_reason *why) {
    for (size_t i = 0; i < run->row_count; i++) {
        const wg_record *row = &run->rows[i];
        for (const wg_metric *metric = wg_metrics_of(row); row->is_ok && metric->column; metric++) {
            if (!wg_read_figure(row, metric->column, &(double){0}, why)) {
                return false;
            }
        }
    }
    return true;
}

static bool load_run(wg_run_set *set, const char *path, wg_reason *why) {
    if (!WG_PUSH(&set->runs, (wg_results){0})) {
        return wg_refuse(why, "out of memory");
    }
    wg_results *run = &set->runs.items[set->runs.count - 1];
    if (!wg_load_results(path, wg_schemas, NULL, run, why) || !wg_require_times(run, why) ||
        !check_metrics(run, why) || !wg_load_side_table(run, "doctor", why)) {
        return false;
    }
    if (*run->ignored) {
        wg_reason note;
        wg_refuse(&note, "not named after a family, so not read: %s in %s", run->ignored, path);
        wg_complain("warpgauge-compare", WG_EXIT_OK, note.text);
    }
    const wg_table *checks = wg_results_table(run, "doctor");
    return !checks || wg_require_columns(checks, (const char *[]){"check", "verdict", NULL}, why);
}

bool wg_add_run(wg_run_set *set, const char *path, wg_reason *why) {
    if (!load_run(set, path, why)) {
        return false;
    }
    const wg_results *run = &set->runs.items[set->runs.count - 1];
    return run->tables.count + run->environment.count > 0 ||
           wg_refuse(why, "no results are in the folder %s", path);
}

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

/* A job that died before its first row leaves a folder without tables, which is a finding. */
static bool add_entry(wg_run_set *set, const char *folder, const char *name, wg_reason *why) {
    wg_path path;
    struct stat status;
    if (!wg_format_path(&path, why, "%s/%s", folder, name)) {
        return false;
    }
    if (strcmp(name, "environment.csv") == 0) {
        return wg_refuse(why, "this is one run; give the folder that holds many: %s", folder);
    }
    const char *dot = strrchr(name, '.');
    if (stat(path.text, &status) != 0 ||
        !(S_ISDIR(status.st_mode) || (dot && strcmp(dot, ".csv") == 0))) {
        return true;
    }
    char *copy = strdup(path.text);
    if (!copy || !WG_PUSH(&set->paths, copy)) {
        free(copy);
        return wg_refuse(why, "out of memory");
    }
    return load_run(set, copy, why);
}

const char *wg_run_name(const wg_results *run) {
    return strrchr(run->path, '/') + 1;
}

static const char *date_of(const wg_results *run) {
    return wg_environment_get(&run->environment, "date");
}

/* Only a date that begins with its year sorts as text. */
static bool is_dated(const wg_results *run) {
    return strspn(date_of(run), "0123456789") == strlen("2000") || run->row_count == 0;
}

static int by_name(const void *a, const void *b) {
    return wg_order_naturally(wg_run_name(a), wg_run_name(b));
}

/* By the digits alone, since a spreadsheet may change what stands between them. */
static int by_date(const void *a, const void *b) {
    const char *one = date_of(a), *other = date_of(b);
    int order = 0;
    while (order == 0 && (*one || *other)) {
        one += strcspn(one, "0123456789");
        other += strcspn(other, "0123456789");
        order = *one - *other;
        one += *one != '\0';
        other += *other != '\0';
    }
    return order ? order : by_name(a, b);
}

bool wg_add_runs(wg_run_set *set, const char *folder, wg_run_order order, wg_reason *why) {
    struct dirent **entries = NULL;
    const int count = scandir(folder, &entries, is_visible, alphasort);
    const size_t first = set->runs.count;
    bool loaded =
        count >= 0 || wg_refuse(why, "cannot read a folder (%s): %s", strerror(errno), folder);
    for (int i = 0; i < count; i++) {
        loaded = loaded && add_entry(set, folder, entries[i]->d_name, why);
        free(entries[i]);
    }
    free((void *)entries);
    bool goes_by_date = order == WG_BY_DATE;
    size_t with_rows = 0;
    for (size_t i = first; i < set->runs.count; i++) {
        goes_by_date &= is_dated(&set->runs.items[i]);
        with_rows += set->runs.items[i].row_count > 0;
    }
    if (!loaded || with_rows < FEWEST_RUNS) {
        return loaded && wg_refuse(why, "it takes %d runs with rows, and there are %zu in %s",
                                   FEWEST_RUNS, with_rows, folder);
    }
    qsort(set->runs.items + first, set->runs.count - first, sizeof *set->runs.items,
          goes_by_date ? by_date : by_name);
    return true;
}

void wg_free_run_set(wg_run_set *set) {
    wg_free_row_matrix(&set->matrix);
    for (size_t i = 0; i < set->runs.count; i++) {
        wg_free_results(&set->runs.items[i]);
    }
    for (size_t i = 0; i < set->paths.count; i++) {
        free(set->paths.items[i]);
    }
    free(set->runs.items);
    free((void *)set->paths.items);
    *set = (wg_run_set){0};
}

bool wg_names_device(const wg_results *run) {
    return *wg_environment_get(&run->environment, "device") != '\0';
}

/* Two cards of one model may be compared. A MIG slice, or fewer host threads, is another device. */
bool wg_check_devices(const wg_results *one, const char *one_name, const wg_results *other,
                      const char *other_name, wg_reason *why) {
    static const char *const keys[] = {"device", "device_kind", "sm_count"};
    for (size_t i = 0; i < WG_COUNT(keys); i++) {
        const char *was = wg_environment_get(&one->environment, keys[i]);
        const char *is = wg_environment_get(&other->environment, keys[i]);
        if (*was && *is && strcmp(was, is) != 0) {
            return wg_refuse(why,
                             "%s is '%.48s' in %.40s and '%.48s' in %.40s; --across-cards compares "
                             "them all the same",
                             keys[i], was, one_name, is, other_name);
        }
    }
    return true;
}

/* Dates always differ, and the fingerprint and the counts of rows repeat what else is shown. */
static bool is_worth_listing(const char *key) {
    const char *dot = strrchr(key, '.');
    return wg_find_word((const char *[]){"date", "fingerprint", "rows", "finished", NULL},
                        wg_span_of(dot ? dot + 1 : key)) == WG_NO_WORD;
}

/* A spreadsheet saves 9.0 as 9. */
static bool is_same_value(const char *was, const char *is) {
    const double number = wg_read_number(was);
    return strcmp(was, is) == 0 || (number == wg_read_number(is) && number == floor(number));
}

bool wg_next_difference(const wg_results *old_run, const wg_results *new_run, size_t *cursor,
                        wg_difference *difference) {
    const wg_environment *before = &old_run->environment;
    const wg_environment *after = &new_run->environment;
    while (before->count > 0 && after->count > 0 && *cursor < before->count + after->count) {
        size_t at = (*cursor)++;
        bool is_old = at < before->count;
        const char *key = is_old ? before->items[at].key : after->items[at - before->count].key;
        *difference =
            (wg_difference){key, wg_environment_get(before, key), wg_environment_get(after, key)};
        bool had_value = *difference->before != '\0';
        if (is_old == had_value && is_worth_listing(key) &&
            !is_same_value(difference->before, difference->after)) {
            return true;
        }
    }
    return false;
}
