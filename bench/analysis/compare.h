/* The regression gate: judges one run against another, as a pure function of their rows. */
#ifndef WG_COMPARE_H
#define WG_COMPARE_H

#include "bench/analysis/change.h"

/* The most severe first. */
typedef enum {
    WG_PAIR_BROKEN,       /* is wrong or failed; or was ok, and is skipped */
    WG_PAIR_MISSING,      /* was ok, and is absent */
    WG_PAIR_SLOWER,       /* some metric is worse beyond the threshold and the noise */
    WG_PAIR_INCONCLUSIVE, /* the time moved beyond the threshold, but noise may be why */
    WG_PAIR_FASTER,
    WG_PAIR_FIXED,   /* was not ok, and is */
    WG_PAIR_ADDED,   /* only in the new run */
    WG_PAIR_UNTIMED, /* nothing to compare, and nothing wrong */
    WG_PAIR_SAME,    /* the time moved by no more than the threshold */
    WG_PAIR_VERDICTS
} wg_pair_verdict;

extern const char *const wg_pair_verdict_names[WG_PAIR_VERDICTS];

/* The runs of the matrix. Any after these two are repeats of one build, which give the spreads. */
enum { WG_OLD_RUN, WG_NEW_RUN, WG_FIRST_REPEAT };

typedef struct {
    double threshold_pct;
    double spread_pct; /* of a time between processes, for rows that state none; NaN: assumed */
} wg_compare_rules;

/* Rows whose median loss is a regression, though each alone might be noise. */
typedef struct {
    size_t count; /* 0 for no group */
    double loss;
    const char *column; /* in which they agree, or NULL */
} wg_slower_group;

typedef struct {
    const wg_record *before, *after; /* one may be NULL */
    wg_pair_verdict verdict;
    double change_pct, low_pct, high_pct; /* of the time, with its 95% interval; NaN if unknown */
    double limit_pct;                     /* the change from which the row fails alone, or NaN */
    wg_metric_change cause;               /* of WG_PAIR_SLOWER */
    wg_slower_group group;
} wg_pair;

/* The largest losses that would have passed. NaN where no row was judged. */
typedef struct {
    double median_pct, most_pct; /* in time */
    double other_pct;            /* in any other metric but a count */
    const char *other_column;
} wg_sensitivity;

typedef struct {
    wg_pair *pairs; /* by key; the caller frees them */
    size_t count, matched;
    size_t tally[WG_PAIR_VERDICTS];
    bool has_measured_spread;
    wg_sensitivity unseen;
} wg_comparison;

/* The matrix must outlive the comparison. Fails only for lack of memory. */
bool wg_compare_runs(const wg_row_matrix *matrix, const wg_compare_rules *rules,
                     wg_comparison *out);

/* The new row, or the old one where there is no new. */
const wg_record *wg_pair_row(const wg_pair *pair);
bool wg_is_regression(wg_pair_verdict verdict);
size_t wg_count_regressions(const wg_comparison *comparison);
/* Some rows matched, and none regressed. */
bool wg_comparison_passes(const wg_comparison *comparison);

#endif
