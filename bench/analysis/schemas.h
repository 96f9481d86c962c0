/* What the built-in families declare to the readers of their tables. docs/compare.md lists the
 * metrics and their noise. */
#ifndef WG_ANALYSIS_SCHEMAS_H
#define WG_ANALYSIS_SCHEMAS_H

#include "harness/results/reader.h"

extern const wg_schema wg_schemas[];

/* Two `ok` rows of one case. */
typedef struct {
    const wg_record *before, *after;
    bool is_other_card;
    bool is_other_cpu; /* the hosts are of different kinds */
    double l2_bytes;   /* NaN if neither run says */
} wg_row_pair;

/* Standard deviations of a metric from run to run, in percent: the part that is each row's own, and
 * the part that like rows share, which does not average out. */
typedef struct {
    double own_pct, shared_pct;
} wg_spread;

typedef struct {
    wg_spread same_card, other_card;
    double most_pct; /* of a change that is put down to noise, however wide the rows' intervals */
} wg_noise_model;

/* The first rule that applies decides. A list ends with a rule that has no test. */
typedef struct {
    bool (*applies)(const wg_row_pair *pair);
    const wg_noise_model *noise; /* NULL if the two rows do not compare in this metric */
} wg_noise_rule;

/* A column that the gate judges. A list begins with time_us, and ends with no column. */
typedef struct wg_metric {
    const char *column;
    const wg_noise_rule *rules;
    bool is_better_high;
    bool is_count; /* of rare events, so it varies as a Poisson count does */
    double offset; /* added to both values, so that a change from 0 has a size */
    bool (*is_zero_if_empty)(const wg_record *row); /* may be NULL */
} wg_metric;

const wg_metric *wg_metrics_of(const wg_record *row);

#endif
