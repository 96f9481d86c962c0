/* A claim, and what a run's rows say of it. Every effect is a ratio that is held against a
 * threshold; docs/report.md states the rules. */
#ifndef WG_ANALYSIS_FINDING_H
#define WG_ANALYSIS_FINDING_H

#include "bench/analysis/groups.h"
#include "harness/measure/stats.h"

enum { WG_MAX_TESTS = 4, WG_MAX_FALLBACKS = 6 };

typedef enum {
    WG_HOLDS,
    WG_DOES_NOT_HOLD,
    WG_DEPENDS,
    WG_INCONCLUSIVE,
    WG_NOT_RUN,        /* a command would make the rows, or the suite skipped them */
    WG_NOT_MEASURABLE, /* none would, on this machine */
    WG_VERDICTS
} wg_finding_verdict;

extern const char *const wg_verdict_names[WG_VERDICTS];

typedef enum {
    WG_REQUIRED,         /* the claim neither holds nor falls without this part */
    WG_REQUIRED_TO_HOLD, /* it can fall without it */
    WG_OPTIONAL,         /* it has a say where the run has its rows */
    WG_CONTEXT           /* it is in the answer, but has no threshold and no verdict */
} wg_part_role;

/* One part of a claim. */
typedef struct {
    const char *ratio;        /* of what to what; NULL for a part that the claim lacks */
    const char *answer;       /* '#' is the effect. One that starts with ',' continues the last */
    double at_least, at_most; /* one of them is the threshold, and the other 0 */
    double quoted[2];         /* the range of the figure that people quote, or zeros */
    /* What its cases differ in, where a claim that holds in only some `depends` on that. */
    const char *varies;
    /* Each case's interval is its own scatter, so more cases narrow the mean's. */
    bool has_independent_errors;
    const char *statement;     /* a few words that name this part, in tables and charts */
    const char *beyond_quoted; /* what an effect that is far from the quoted one `depends` on */
    const char
        *advice_if_false; /* where it fails and other parts hold; NULL for the claim's advice */
    const char *unit;     /* of an effect that is no ratio */
    bool is_count;        /* of that unit */
    wg_part_role role;
} wg_claim_test;

typedef struct {
    wg_label label;
    wg_estimate ratio;
    bool counts; /* otherwise it is only shown */
} wg_evidence;

typedef struct {
    wg_evidence *items;
    size_t count, capacity;
    wg_estimate effect;
    wg_finding_verdict verdict;
    size_t counted;          /* cases in the effect */
    size_t holding, failing; /* those that alone clear the threshold, and that alone miss it */
    wg_evidence least, most; /* of those cases */
    const char *depends_on;
    bool is_far; /* it does because its size is not the quoted one */
    /* A claim's `gather` may set these. */
    bool is_split;           /* it does because its cases disagree */
    const char *other_cause; /* the rows show that the effect has this, and not the quoted one */
    wg_label detail;         /* follows the clause, in brackets */
} wg_test_outcome;

typedef struct wg_claim wg_claim;

typedef struct {
    const wg_claim *claim;
    wg_finding_verdict verdict;
    wg_test_outcome tests[WG_MAX_TESTS];
    char remark[4 * WG_TEXT_SIZE]; /* what else the rows say */
    wg_label why_unmeasured;       /* why it was not measured, where a row tells */
    wg_label why_skipped;          /* or why this card's suite lacks the rows, which is `not run` */
    wg_label failure; /* the first of its rows that failed or was wrong, whatever the verdict */
    wg_label fallbacks[WG_MAX_FALLBACKS]; /* the first such rows behind it, with their notes */
    size_t fallback_count;
    bool lacks_rows; /* `gather` sets it where the parts that have rows cannot settle the claim */
} wg_finding;

struct wg_claim {
    const char *id, *statement, *quoted;
    wg_claim_test tests[WG_MAX_TESTS];
    bool falls_with_any_part; /* its parts make one statement, so it cannot hold in part */
    /* Adds the evidence. */
    void (*gather)(const wg_reported_run *run, wg_finding *finding);
    const char *needs;    /* the rows */
    const char *commands; /* a line each */
    const char *chart;    /* its name */

    const char *question;  /* as users ask it; "yes" means that the claim holds */
    const char *mechanism; /* true whatever the verdict */
    const char *advice, *advice_if_false;
    const char *concept;         /* a heading of docs/concepts.md, or NULL */
    const char *parts_differ_in; /* what the claim `depends` on if its parts disagree */
    const char *lead;            /* begins the answer, whose clauses are then a list */
    const char *yes, *no;        /* in place of those words, for a question that they do not fit */
};

wg_finding wg_judge_claim(const wg_claim *claim, const wg_reported_run *run);
void wg_free_finding(wg_finding *finding);
size_t wg_count_parts(const wg_claim *claim);
bool wg_is_judged(wg_finding_verdict verdict);
/* Whether it was not run, though nothing shows that this card could not run it. */
bool wg_needs_only_commands(const wg_finding *finding);
/* "1.23×", or the figure in the part's unit. */
wg_label wg_effect_text(const wg_claim_test *test, double effect);
/* 0 for a part that has none. */
double wg_threshold_of(const wg_claim_test *test);

/* ---- For gathering ---- */

void wg_add_evidence(wg_finding *finding, size_t test, wg_label label, wg_estimate ratio,
                     bool counts);
void wg_add_remark(wg_finding *finding, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Has the finding quote the row's note, if some of the row fell back to other types or kernels. */
void wg_cite_fallback(wg_finding *finding, const wg_record *row);
wg_label wg_fallback_label(const wg_record *row);
/* Takes the note of the first row that fits and was skipped as the reason. */
void wg_explain_unmeasured(wg_finding *finding, const wg_reported_run *run, const char *family,
                           wg_condition where);

/* The time of one row over that of another, with a 95% interval. */
wg_estimate wg_time_over(const wg_record *row, const wg_record *other);
/* The same for the time that one of a column's units takes, such as "batch" or "flops". */
wg_estimate wg_cost_over(const wg_record *row, const wg_record *other, const char *work);
/* A column's figure, between those of COLUMN_lo and COLUMN_hi. */
wg_estimate wg_stated_ratio(const wg_record *row, const char *column);
wg_estimate wg_scaled(wg_estimate ratio, double factor);
wg_estimate wg_inverted(wg_estimate ratio);

#endif
