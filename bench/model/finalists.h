/* What to measure after a sweep, so that its advice rests on rows: the finalists in sustained mode,
 * and the network with its misaligned widths padded. */
#ifndef WG_FINALISTS_H
#define WG_FINALISTS_H

#include "bench/model/request.h"
#include "harness/plan/job_list.h"

/* `rows` has a row for each of the first job list's jobs. `more` may come out without jobs; free it
 * with wg_job_list_free either way. False if memory ran out. */
bool wg_list_finalists(const wg_job_list *first, const wg_table *rows,
                       const wg_model_request *request, wg_job_list *more);

#endif
