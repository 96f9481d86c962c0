/* Times the rows of a group that have a candidate. The rows of a case are adjacent. */
#ifndef WG_ROUNDS_H
#define WG_ROUNDS_H

#include "harness/measure/row.h"

/* Short samples, in rounds that all rows share. Returns false if memory ran out. */
bool wg_time_bursts(wg_session *session, wg_row *rows, size_t count);

/* Back-to-back samples of one row, once the clock has settled under its load. */
void wg_time_sustained(wg_session *session, wg_row *row);

#endif
