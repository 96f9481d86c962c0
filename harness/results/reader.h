/* The one reader of stored runs. A run's tables are the files that are named after their family, so
 * a stray copy of one does not count. */
#ifndef WG_RESULTS_READER_H
#define WG_RESULTS_READER_H

#include "harness/base/array.h"
#include "harness/results/environment.h"
#include "harness/results/record.h"

typedef struct {
    char *name; /* of the file, without .csv */
    wg_table *table;
} wg_named_table;

typedef struct {
    const char *path;
    bool is_folder;
    wg_environment environment; /* empty where there is no record */
    WG_ARRAY(wg_named_table) tables;
    wg_record *rows; /* the families', and after them the side tables' */
    size_t row_count, side_row_count, row_capacity;
    char ignored[WG_TEXT_SIZE]; /* the folder's other files that hold result rows */
} wg_results;

/* Reads a run folder, or one CSV file; "-" is standard input. `family` is the only one to read of a
 * folder, or NULL for all. Free the results whether or not this succeeds. */
bool wg_load_results(const char *path, const wg_schema *schemas, const char *family,
                     wg_results *results, wg_reason *why);
/* Adds NAME.csv, if the run is a folder that has it. This moves the rows. */
bool wg_load_side_table(wg_results *results, const char *name, wg_reason *why);
void wg_free_results(wg_results *results);

/* Whether the run began to measure the family, and stopped short. The first release did not say. */
bool wg_is_unfinished(const wg_results *results, const char *family);

/* NAME.csv, or NULL if it was not read. */
const wg_table *wg_results_table(const wg_results *results, const char *name);
bool wg_require_table(const wg_results *results, const char *name, wg_reason *why);
/* Refuses a table that lacks one of the columns, a list that ends with NULL. */
bool wg_require_columns(const wg_table *table, const char *const *columns, wg_reason *why);
/* Refuses an `ok` row without a time, or whose time is outside its interval. */
bool wg_require_times(const wg_results *results, wg_reason *why);

#endif
