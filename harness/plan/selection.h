/* Which cases a part keeps, and which of its variants run on each. */
#ifndef WG_PLAN_SELECTION_H
#define WG_PLAN_SELECTION_H

#include "harness/plan/job_list.h"

bool wg_part_has_variant(const wg_part *part, const wg_variant *variant);

/* Removes the cases for which one of the parts from `first` up to this one has all its rows. */
void wg_drop_repeated_cases(const wg_part *first, wg_part *part);

/* Whether the case has the fault that this variant remedies. False for one that remedies none. */
bool wg_find_fault(const wg_family *family, const wg_case *point, const wg_variant *variant,
                   wg_reason *fault);

/* A variant has rows for the cases to which the benchmark applies it. A workaround has rows only
 * for cases with its fault, unless it `is_named` by --variant or a sweep. */
void wg_drop_unused_variants(const wg_job_list *job_list, wg_part *part, bool is_named);
/* Numbers the jobs from the part's `first_job`, and sets its `end_job`. */
bool wg_select_variants(const wg_job_list *job_list, wg_part *part, bool is_named, wg_reason *why);

/* A job's case and variant. Its configuration and `tune` are left out. */
wg_slot wg_place_job(const wg_part *part, size_t job);

#endif
