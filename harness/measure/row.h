/* The state of a job while it is measured. */
#ifndef WG_ROW_H
#define WG_ROW_H

#include "harness/measure/session.h"

typedef struct {
    size_t index; /* of the job */
    const wg_job *job;
    wg_result *result;
    wg_operand_sets *operands; /* its case's, or else `restated` */
    wg_operand_sets restated;  /* for a variant that restates the case */
    wg_candidate *candidate;   /* the verified winner; NULL once the row has any status but WG_OK */
    double *times_us;          /* one a round, in the rounds' order */
    double *clocks_mhz;
    double *scratch; /* as long as those */
    size_t samples, capacity;
    double spent_us;
    bool is_done;
    int64_t throttle; /* NVML's mask; -1 where unknown */
} wg_row;

void wg_row_note(wg_row *row, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Gives the row a final status other than WG_OK. After a wrong result it also repairs the operand
 * sets. */
void wg_row_drop(wg_row *row, wg_status status, const char *why);

/* Drops the row unless `status` is WG_OK, and returns whether it was kept. */
bool wg_row_keep_if_ok(wg_row *row, wg_status status, const wg_reason *why);

/* Launches the row's candidate once for ncu or nsys, in place of timing it. */
void wg_row_profile(wg_session *session, wg_row *row);

/* Records which configuration the row stands for. */
void wg_row_describe(wg_row *row, const wg_candidate *candidate);

/* Drops the row if memory ran out. */
void wg_row_add_sample(wg_row *row, const wg_timing *timing);

wg_estimate wg_row_time(wg_row *row);

/* Fills in times, rates and conditions. `baseline` is NULL where the case has none. */
void wg_row_report(wg_row *row, const wg_row *baseline, wg_cache cache);

void wg_row_free(wg_row *row);

#endif
