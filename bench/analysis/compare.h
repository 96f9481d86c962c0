/* Judges one run against another: a pure function of their rows. */
#ifndef WG_COMPARE_H
#define WG_COMPARE_H

#include "bench/analysis/compare_rows.h"
#include "harness/measure/measure.h"

/* The gravest first. */
typedef enum {
    WG_PAIR_BROKEN,       /* was ok, and is wrong, skipped or failed */
    WG_PAIR_MISSING,      /* was ok, and is absent */
    WG_PAIR_SLOWER,       /* the change's whole interval lies above the threshold */
    WG_PAIR_INCONCLUSIVE, /* it straddles a threshold, or there is none */
    WG_PAIR_FASTER,
    WG_PAIR_FIXED,   /* was not ok, and is */
    WG_PAIR_ADDED,   /* only in the new run */
    WG_PAIR_UNTIMED, /* ok in neither run */
    WG_PAIR_SAME,    /* the whole interval lies within the threshold */
    WG_PAIR_VERDICTS
} wg_pair_verdict;

extern const char *const wg_pair_verdict_names[WG_PAIR_VERDICTS];

typedef struct {
    double threshold_pct;
    /* The standard deviation between processes, for rows that state none. NaN: what a row's kind
     * suggests, or more where the changes of a family's rows scatter more. */
    double spread_pct;
    bool across_modes; /* only for runs of one mode each */
} wg_compare_rules;

typedef struct {
    const wg_record *before, *after; /* one may be NULL */
    wg_pair_verdict verdict;
    double change_pct, low_pct, high_pct; /* of the time, with its 95% interval; NaN if unknown */
} wg_pair;

typedef struct {
    wg_pair *pairs; /* by key; the caller frees them */
    size_t count, matched;
    size_t tally[WG_PAIR_VERDICTS];
} wg_comparison;

/* Both runs must be settled, and outlive the comparison. Refuses only for lack of memory. */
bool wg_compare_runs(const wg_keyed_rows *before, const wg_keyed_rows *after,
                     const wg_compare_rules *rules, wg_comparison *out, wg_reason *why);

/* The standard deviation of the logarithm of an ok row's time, from one process to the next. */
double wg_noise_of_time(const wg_record *row, const wg_compare_rules *rules);
/* The later time over the earlier, with the 95% interval that the two rows alone give it. */
wg_estimate wg_ratio_of_times(const wg_record *before, const wg_record *after,
                              const wg_compare_rules *rules);

/* The new row, or the old one where there is no new. */
const wg_record *wg_pair_row(const wg_pair *pair);
bool wg_is_regression(wg_pair_verdict verdict);
size_t wg_count_regressions(const wg_comparison *comparison);
/* Some rows matched, and none regressed. */
bool wg_comparison_passes(const wg_comparison *comparison);

#endif
