/* The columns of results, as docs/results.md describes them. */
#ifndef WG_ROWS_H
#define WG_ROWS_H

#include "harness/plan/job_list.h"
#include "harness/table/csv.h"
#include "harness/table/writer.h"

/* In the order of wg_origin, wg_status and wg_bound. */
extern const char *const wg_origin_names[];
extern const char *const wg_status_names[];
extern const char *const wg_bound_names[];

/* Adds a cell for each axis. */
void wg_put_axes(wg_cells *row, const wg_family *family, const wg_case *point);

/* A row, and the text that it borrows. */
typedef struct {
    wg_cells row;
    char name[WG_CASE_NAME_SIZE], fallbacks[WG_NAME_SIZE], causes[WG_NAME_SIZE];
} wg_named_row;

/* A case as --list prints it and --shapes reads it. */
void wg_case_row(const wg_family *family, const wg_job_set *set, size_t case_index,
                 wg_named_row *out);
/* The row also borrows from `result`. */
void wg_result_row(const wg_job_list *job_list, size_t job, const wg_result *result,
                   wg_named_row *out);
/* A row with the columns of a benchmark's results, and placeholder values. */
void wg_result_header(const wg_benchmark *benchmark, wg_named_row *out);
/* The result that wg_result_row wrote as this row. */
wg_result wg_read_result(const wg_table *table, size_t row);

#endif
