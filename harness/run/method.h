/* For a family whose cases are not one operation on operands. It measures them its own way, and
 * keeps the flags, suites, supervisor, run folder and columns of every other. */
#ifndef WG_METHOD_H
#define WG_METHOD_H

#include "harness/plan/job_list.h"
#include "harness/results/side_table.h"

/* Only `measure` is required. */
struct wg_method {
    /* Takes the place of wg_measure_group, in the worker. */
    wg_outcome (*measure)(wg_backend *backend, const wg_family *family, const wg_settings *settings,
                          const wg_job *jobs, size_t count, const wg_observer *observer,
                          wg_result *results);
    /* The columns of an `ok` result's `figures`, ending with NULL. */
    const char *const *figures;
    /* Adjusts the job list before it is listed or measured, or refuses a flag that does not apply.
     */
    bool (*arrange)(wg_job_list *job_list, const wg_flags *flags, wg_reason *why);
    /* For the table on standard output: what follows the time, or its headings if `result` is
     * NULL. Such a table has no cliffs. */
    void (*display)(FILE *stream, const wg_result *result);
    /* Its other tables, ending with NULL. They are open from the start of a run until wg_main_by
     * returns. */
    wg_side_table *const *side_tables;
    /* Sees each row as it is written, in the supervisor. */
    void (*keep)(const wg_cells *row);
    /* Once the job list is done: more cases for the same outputs, chosen from its rows; or NULL. */
    const wg_job_list *(*follow_up)(void);
    /* Comes last, with the exit status so far, and returns the final one. */
    wg_exit (*conclude)(wg_exit status);
    /* For a program that takes flags of its own out of the command line: the arguments as they
     * were typed, which the run folder records. */
    char *const *typed;
    size_t typed_count;
};

/* As wg_main. */
int wg_main_by(const wg_program *program, const wg_method *method, int argc, char **argv);

/* Hands the job list to the method of the wg_main_by that is running, if one is. */
bool wg_apply_method(wg_job_list *job_list, const wg_flags *flags, wg_reason *why);

/* Puts the method's figures ahead of a row's last cell, its note. `method` may be NULL, and so may
 * `result`, for a pattern. */
void wg_add_figures(const wg_method *method, const wg_result *result, wg_cells *row);

/* The method's side tables, ending with NULL. `method` may be NULL. */
wg_side_table *const *wg_side_tables_of(const wg_method *method);

#endif
