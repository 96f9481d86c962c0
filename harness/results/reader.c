#include "harness/results/reader.h"

#include "harness/base/number.h"
#include "harness/base/words.h"
#include "harness/results/migration.h"
#include "harness/results/result_file.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { PATH_SIZE = PATH_MAX + NAME_MAX + 2 };

static const char EXTENSION[] = ".csv";

/* False if the file is absent or empty, as a family that was stopped at its start leaves it. */
static bool find_table(const wg_results *results, const char *name, char path[PATH_SIZE]) {
    snprintf(path, PATH_SIZE, "%s/%s%s", results->path, name, EXTENSION);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size > 0 : errno != ENOENT;
}

/* Takes the table, and adds a bare record for each row, which the caller counts. */
static wg_record *keep_table(wg_results *results, const char *name, wg_table *table,
                             wg_reason *why) {
    const size_t used = results->row_count + results->side_row_count;
    char *copy = strdup(name);
    if (!copy ||
        !wg_reserve((void *)&results->rows, &results->row_capacity, used + wg_table_rows(table) + 1,
                    sizeof *results->rows) ||
        !WG_PUSH(&results->tables, (wg_named_table){copy, table})) {
        free(copy);
        wg_table_free(table);
        wg_refuse(why, "out of memory");
        return NULL;
    }
    for (size_t i = 0; i < wg_table_rows(table); i++) {
        results->rows[used + i] = (wg_record){.table = table, .index = i, .family = copy};
    }
    return results->rows + used;
}

bool wg_require_columns(const wg_table *table, const char *const *columns, wg_reason *why) {
    for (; *columns; columns++) {
        if (wg_table_find(table, *columns) == WG_NO_COLUMN) {
            return wg_table_refuse(table, WG_HEADER_ROW, why, "no column is named %s", *columns);
        }
    }
    return true;
}

/* `family` is "" where only the rows can tell it. The table is NULL if it could not be read. */
static bool add_family(wg_results *results, const wg_schema *schemas, const char *family,
                       wg_table *table, wg_reason *why) {
    const char *const needed[] = {"status", "variant", *family ? NULL : "family", NULL};
    wg_record *rows = table ? keep_table(results, family, table, why) : NULL;
    if (!rows || !wg_require_columns(table, needed, why) || !wg_migrate_table(table, why)) {
        return false;
    }
    for (size_t i = 0; i < wg_table_rows(table); i++, results->row_count++) {
        if (!wg_read_record(schemas, rows[i].family, &rows[i], why)) {
            return false;
        }
    }
    return true;
}

static bool mentions(const wg_text *text, const char *word) {
    for (size_t i = 0; i < text->size; i++) {
        if (strncasecmp(text->bytes + i, word, strlen(word)) == 0) {
            return true;
        }
    }
    return false;
}

/* A file of another name is a user's own family if its rows say so. A damaged table of results is
 * refused, since it may be one. */
static bool add_own_family(wg_results *results, const wg_schema *schemas, const char *name,
                           wg_reason *why) {
    char path[PATH_SIZE];
    wg_text text = {0};
    if (!find_table(results, name, path) || !wg_text_load(path, &text, why) ||
        !mentions(&text, "family") || !mentions(&text, "variant")) {
        free(text.bytes);
        return true;
    }
    wg_table *table = wg_scan_result_table(&text, schemas, WG_MAY_BE_TORN, why);
    free(text.bytes);
    const char *family = table && wg_table_rows(table) > 0 ? wg_table_text(table, 0, "family") : "";
    if (!table || strcmp(family, name) == 0) {
        return add_family(results, schemas, name, table, why);
    }
    if (*family) {
        wg_append(results->ignored, sizeof results->ignored, "%s%s%s",
                  *results->ignored ? ", " : "", name, EXTENSION);
    }
    wg_table_free(table);
    return true;
}

static int is_table(const struct dirent *entry) {
    const char *dot = strrchr(entry->d_name, '.');
    return entry->d_name[0] != '.' && dot && strcmp(dot, EXTENSION) == 0;
}

static bool add_own_families(wg_results *results, const wg_schema *schemas, wg_reason *why) {
    struct dirent **entries = NULL;
    const int count = scandir(results->path, &entries, is_table, alphasort);
    bool loaded = count >= 0 ||
                  wg_refuse(why, "cannot read a folder (%s): %s", strerror(errno), results->path);
    for (int i = 0; i < count; i++) {
        char *name = entries[i]->d_name;
        name[strlen(name) - strlen(EXTENSION)] = '\0';
        loaded = loaded &&
                 (wg_find_schema(schemas, name) || add_own_family(results, schemas, name, why));
        free(entries[i]);
    }
    free((void *)entries);
    return loaded;
}

static bool load_environment(wg_results *results, const char *path, wg_reason *why) {
    struct stat status;
    return stat(path, &status) != 0 ||
           (wg_environment_load(path, &results->environment, why) &&
            (!results->environment.lost_some || wg_refuse(why, "out of memory")));
}

static bool load_folder(wg_results *results, const wg_schema *schemas, const char *only,
                        wg_reason *why) {
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "%s/environment%s", results->path, EXTENSION);
    bool loaded = load_environment(results, path, why);
    for (const wg_schema *schema = schemas; loaded && schema->family; schema++) {
        if ((!only || strcmp(only, schema->family) == 0) &&
            find_table(results, schema->family, path)) {
            loaded = add_family(results, schemas, schema->family,
                                wg_load_result_table(path, schemas, WG_MAY_BE_TORN, why), why);
        }
    }
    return loaded && (only || add_own_families(results, schemas, why));
}

/* Only FAMILY.csv is known to belong to the environment record that lies beside it. */
static bool load_file(wg_results *results, const wg_schema *schemas, wg_reason *why) {
    if (!add_family(results, schemas, "",
                    wg_load_result_table(results->path, schemas, WG_MAY_BE_TORN, why), why)) {
        return false;
    }
    const char *slash = strrchr(results->path, '/');
    const char *name = slash ? slash + 1 : results->path;
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "%s%s", results->row_count > 0 ? results->rows->family : "",
             EXTENSION);
    if (strcmp(name, path) != 0) {
        return true;
    }
    snprintf(path, sizeof path, "%.*senvironment%s", (int)(name - results->path), results->path,
             EXTENSION);
    return load_environment(results, path, why);
}

bool wg_load_results(const char *path, const wg_schema *schemas, const char *family,
                     wg_results *results, wg_reason *why) {
    struct stat status;
    *results = (wg_results){.path = path,
                            .is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode)};
    return results->is_folder ? load_folder(results, schemas, family, why)
                              : load_file(results, schemas, why);
}

bool wg_load_side_table(wg_results *results, const char *name, wg_reason *why) {
    char path[PATH_SIZE];
    if (!results->is_folder || !find_table(results, name, path)) {
        return true;
    }
    wg_table *table = wg_load_result_table(path, NULL, WG_MAY_BE_TORN, why);
    if (!table || !keep_table(results, name, table, why)) {
        return false;
    }
    results->side_row_count += wg_table_rows(table);
    return true;
}

void wg_free_results(wg_results *results) {
    for (size_t i = 0; i < results->row_count; i++) {
        free(results->rows[i].axes);
    }
    for (size_t i = 0; i < results->tables.count; i++) {
        free(results->tables.items[i].name);
        wg_table_free(results->tables.items[i].table);
    }
    free(results->rows);
    free(results->tables.items);
    wg_environment_free(&results->environment);
    *results = (wg_results){0};
}

const wg_table *wg_results_table(const wg_results *results, const char *name) {
    for (size_t i = 0; i < results->tables.count; i++) {
        if (strcmp(results->tables.items[i].name, name) == 0) {
            return results->tables.items[i].table;
        }
    }
    return NULL;
}

bool wg_is_unfinished(const wg_results *results, const char *family) {
    const wg_table *table = wg_results_table(results, family);
    char finished[WG_TEXT_SIZE], rows[WG_TEXT_SIZE];
    snprintf(finished, sizeof finished, "%s.finished", family);
    snprintf(rows, sizeof rows, "%s.rows", family);
    return strcmp(wg_environment_get(&results->environment, finished), "0") == 0 ||
           wg_read_number(wg_environment_get(&results->environment, rows)) >
               (table ? (double)wg_table_rows(table) : 0);
}

bool wg_require_table(const wg_results *results, const char *name, wg_reason *why) {
    return wg_results_table(results, name) ||
           wg_refuse(why, "%s%s is missing or empty in the folder %s", name, EXTENSION,
                     results->path);
}

bool wg_require_times(const wg_results *results, wg_reason *why) {
    for (size_t i = 0; i < results->row_count; i++) {
        const wg_record *row = &results->rows[i];
        if (row->is_ok && !(row->time_us > 0)) {
            return wg_require_columns(row->table, (const char *[]){"time_us", NULL}, why) &&
                   wg_table_refuse(row->table, row->index, why,
                                   "an ok row needs a time_us above 0");
        }
        if (row->low_us > row->time_us || row->high_us < row->time_us) {
            return wg_table_refuse(row->table, row->index, why,
                                   "time_us is not between time_lo_us and time_hi_us");
        }
    }
    return true;
}
