/* How long each step takes within its pass, where it finds the caches as its predecessor left them.
 */
#ifndef WG_TIMELINE_H
#define WG_TIMELINE_H

#include "bench/network/pass.h"

/* Gives one run of each step. `timed` is the pass as it was timed, whose cache rule is kept. */
wg_status wg_time_steps(wg_session *session, const wg_pass *pass, const wg_candidate *timed,
                        double *times_us, wg_reason *why);

#endif
