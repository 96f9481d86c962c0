/* A folder of runs, with their rows matched by key: what --history and --fleet both start from. */
#ifndef WG_COMPARE_SURVEY_H
#define WG_COMPARE_SURVEY_H

#include "bench/tools/compare/request.h"

typedef struct {
    char *path;
    const char *name; /* within `path` */
    wg_side side;     /* without rows where the run left none */
} wg_surveyed_run;

typedef struct {
    wg_surveyed_run *runs;
    size_t run_count;
    /* cells[key * run_count + run] is NULL where the run lacks the key. Keys are in order. */
    const wg_record **cells;
    size_t key_count;
} wg_survey;

typedef enum { WG_BY_NAME, WG_BY_DATE } wg_run_order;

/* Each folder and CSV file in the request's folder is a run. They are ordered by date only if all
 * have one. Free the survey afterwards, even if it refuses. */
bool wg_load_survey(const wg_compare_request *request, wg_run_order order, wg_survey *survey,
                    wg_reason *why);
void wg_free_survey(wg_survey *survey);

/* The first run's row for a key, of those that have one. */
const wg_record *wg_row_of_key(const wg_survey *survey, size_t key);
/* The key after the last of this one's family. */
size_t wg_end_of_family(const wg_survey *survey, size_t key);
/* The logarithm of each run's time for a key, or NaN. */
void wg_log_times(const wg_survey *survey, size_t key, double *values);
/* The standard deviation of those that the rows' own intervals imply. `scratch` holds a value a
 * run. */
double wg_stated_noise(const wg_survey *survey, size_t key, double spread_pct, double *scratch);
/* "driver 580, was 570; ...", with `contrast` for "was". A card's UUID is left out unless asked
 * for. */
wg_phrase wg_phrase_differences(const wg_side *other, const wg_side *side, const char *contrast,
                                bool with_uuid);

/* Both print their findings, and return the exit code; with WG_EXIT_USAGE, they give a reason. */
wg_exit wg_survey_history(const wg_compare_request *request, const wg_survey *survey,
                          wg_reason *why);
wg_exit wg_survey_fleet(const wg_compare_request *request, const wg_survey *survey, wg_reason *why);

#endif
