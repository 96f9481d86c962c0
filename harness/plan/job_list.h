/* Everything that a command line asks to have measured, checked before anything runs. */
#ifndef WG_PLAN_JOB_LIST_H
#define WG_PLAN_JOB_LIST_H

#include "harness/plan/options.h"
#include "harness/plan/shapes.h"

enum { WG_MAX_VARIANTS = 64 };

/* Which of a set's variants run on one of its cases. */
typedef struct {
    size_t first_job;  /* counted from the set's */
    uint64_t variants; /* a bit each */
} wg_selection;

/* Cases with the same variants and settings: a sweep of a suite, or all the user's own. */
typedef struct {
    const char *sweep; /* "" for the user's own */
    const char *label; /* names every case; may be NULL */
    wg_cases cases;
    wg_case_names names;
    const wg_variant *variants[WG_MAX_VARIANTS];
    size_t variant_count;
    wg_selection *selections; /* one a case; NULL where every case has every variant */
    size_t tune;
    wg_settings settings;
    size_t first_job, end_job;
} wg_job_set;

/* Jobs are numbered from 0 in the order of their rows: by set, then case, then variant. */
struct wg_job_list {
    const wg_family *family;
    const wg_benchmark *benchmark;
    const wg_options *options;
    wg_job_set *sets;
    size_t set_count;
    size_t job_count;
    wg_shapes shapes;       /* holds the names */
    wg_axis_set overridden; /* the axes whose flags a column of the shapes file overrides */
};

/* The job list points to both. Free it afterwards, even if this refuses. */
bool wg_make_job_list(const wg_benchmark *benchmark, const wg_options *options,
                      wg_job_list *job_list, wg_reason *why);
void wg_job_list_free(wg_job_list *job_list);

typedef struct {
    const wg_job_set *set;
    size_t case_index; /* within the set */
    size_t case_start; /* the first job of this case */
    size_t case_end;   /* the job after its last */
    wg_job job;
} wg_job_slot;

wg_job_slot wg_find_job(const wg_job_list *job_list, size_t job);

/* NULL for an axis that takes no files. */
const wg_file_axis *wg_find_file_axis(const wg_benchmark *benchmark, size_t axis);

/* The name that the file or the sweep gives a case, or NULL. */
const char *wg_given_name(const wg_job_set *set, size_t case_index);
/* The `name` column: the given name, or one made from the axes. */
const char *wg_case_name(const wg_family *family, const wg_job_set *set, size_t case_index,
                         char buffer[WG_CASE_NAME_SIZE]);

#endif
