#include "bench/tools/compare/survey.h"

#include "bench/tools/plot/files.h"
#include "harness/base/grow.h"
#include "harness/base/words.h"
#include "harness/measure/stats.h"

#include <dirent.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { FEWEST_RUNS = 3 };

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

/* A job that died before its first row leaves a folder without tables, which is a finding. */
static bool load_run(const char *folder, const char *name, wg_survey *survey, wg_reason *why) {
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
    wg_surveyed_run *run = &survey->runs[survey->run_count++];
    run->path = strdup(path.text);
    if (!run->path) {
        return wg_refuse(why, "out of memory");
    }
    run->name = run->path + strlen(folder) + 1;
    return wg_load_side(run->path, &run->side, why) || run->side.is_empty;
}

static bool load_runs(const char *folder, wg_survey *survey, wg_reason *why) {
    struct dirent **entries = NULL;
    const int count = scandir(folder, &entries, is_visible, alphasort);
    if (count < 0) {
        return wg_refuse(why, "cannot read a folder (%s): %s", strerror(errno), folder);
    }
    survey->runs = calloc((size_t)count + 1, sizeof *survey->runs);
    bool loaded = survey->runs || wg_refuse(why, "out of memory");
    for (int i = 0; i < count; i++) {
        loaded = loaded && survey->runs && load_run(folder, entries[i]->d_name, survey, why);
        free(entries[i]);
    }
    free(entries);
    return loaded;
}

static const char *date_of(const wg_surveyed_run *run) {
    return wg_environment_get(&run->side.environment, "date");
}

/* Only a date that begins with its year sorts as text. */
static bool is_dated(const wg_surveyed_run *run) {
    return strspn(date_of(run), "0123456789") == strlen("2000") || run->side.rows.count == 0;
}

static int by_name(const void *a, const void *b) {
    return wg_order_naturally(((const wg_surveyed_run *)a)->name,
                              ((const wg_surveyed_run *)b)->name);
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

static bool check_runs(const wg_compare_request *request, const wg_survey *survey, wg_reason *why) {
    const wg_surveyed_run *model = NULL;
    size_t with_rows = 0;
    for (const wg_surveyed_run *run = survey->runs; run < survey->runs + survey->run_count; run++) {
        with_rows += run->side.rows.count > 0;
        if (model && !request->across_cards &&
            !wg_check_devices(&model->side, model->name, &run->side, run->name, why)) {
            return false;
        }
        model = model || !wg_side_names_device(&run->side) ? model : run;
    }
    return with_rows >= FEWEST_RUNS ||
           wg_refuse(why, "it takes %d runs with rows, and there are %zu in %s", FEWEST_RUNS,
                     with_rows, request->folder);
}

/* The least key among the runs' next rows, or NULL after the last. */
static const wg_record *next_key(const wg_survey *survey, const size_t *taken) {
    const wg_record *least = NULL;
    for (size_t run = 0; run < survey->run_count; run++) {
        const wg_keyed_rows *rows = &survey->runs[run].side.rows;
        if (taken[run] < rows->count &&
            (!least || wg_order_keys(&rows->items[taken[run]], least) < 0)) {
            least = &rows->items[taken[run]];
        }
    }
    return least;
}

static bool match_rows(wg_survey *survey, wg_reason *why) {
    const size_t count = survey->run_count;
    size_t *taken = calloc(count + 1, sizeof *taken);
    size_t capacity = 0;
    bool has_room = taken != NULL;
    for (const wg_record *key; has_room && (key = next_key(survey, taken));) {
        const wg_record **cells = wg_grow(survey->cells, &capacity, (survey->key_count + 1) * count,
                                          sizeof(const wg_record *));
        has_room = cells != NULL;
        survey->cells = has_room ? cells : survey->cells;
        for (size_t run = 0; has_room && run < count; run++) {
            const wg_keyed_rows *rows = &survey->runs[run].side.rows;
            const bool has_key =
                taken[run] < rows->count && wg_order_keys(&rows->items[taken[run]], key) == 0;
            cells[survey->key_count * count + run] = has_key ? &rows->items[taken[run]++] : NULL;
        }
        survey->key_count += has_room;
    }
    free(taken);
    return has_room || wg_refuse(why, "out of memory");
}

bool wg_load_survey(const wg_compare_request *request, wg_run_order order, wg_survey *survey,
                    wg_reason *why) {
    *survey = (wg_survey){0};
    if (!load_runs(request->folder, survey, why) || !survey->runs) {
        return false;
    }
    bool goes_by_date = order == WG_BY_DATE;
    for (size_t i = 0; i < survey->run_count; i++) {
        goes_by_date &= is_dated(&survey->runs[i]);
    }
    qsort(survey->runs, survey->run_count, sizeof *survey->runs, goes_by_date ? by_date : by_name);
    return check_runs(request, survey, why) && match_rows(survey, why);
}

void wg_free_survey(wg_survey *survey) {
    for (size_t i = 0; i < survey->run_count; i++) {
        wg_side_free(&survey->runs[i].side);
        free(survey->runs[i].path);
    }
    free(survey->runs);
    free(survey->cells);
}

const wg_record *wg_row_of_key(const wg_survey *survey, size_t key) {
    const wg_record *const *cell = &survey->cells[key * survey->run_count];
    while (!*cell) {
        cell++;
    }
    return *cell;
}

size_t wg_end_of_family(const wg_survey *survey, size_t key) {
    const char *family = wg_row_of_key(survey, key)->family;
    while (key < survey->key_count && strcmp(wg_row_of_key(survey, key)->family, family) == 0) {
        key++;
    }
    return key;
}

void wg_log_times(const wg_survey *survey, size_t key, double *values) {
    for (size_t run = 0; run < survey->run_count; run++) {
        const wg_record *row = survey->cells[key * survey->run_count + run];
        values[run] = row && row->is_ok ? log(row->time_us) : (double)NAN;
    }
}

double wg_stated_noise(const wg_survey *survey, size_t key, double spread_pct, double *scratch) {
    for (size_t run = 0; run < survey->run_count; run++) {
        const wg_record *row = survey->cells[key * survey->run_count + run];
        scratch[run] = row && row->is_ok
                           ? wg_noise_of_time(row, &(wg_compare_rules){.spread_pct = spread_pct})
                           : (double)NAN;
    }
    return wg_median(scratch, survey->run_count).median;
}

wg_phrase wg_phrase_differences(const wg_side *other, const wg_side *side, const char *contrast,
                                bool with_uuid) {
    const wg_gate_report pair = {.before = other, .after = side};
    wg_phrase phrase = {""};
    wg_difference found;
    for (size_t cursor = 0; wg_next_difference(&pair, &cursor, &found);) {
        if (with_uuid || strcmp(found.key, "uuid") != 0) {
            wg_append(phrase.text, sizeof phrase.text, "%s%s %s, %s %s", *phrase.text ? "; " : "",
                      found.key, *found.after ? found.after : "-", contrast,
                      *found.before ? found.before : "-");
        }
    }
    return phrase;
}
