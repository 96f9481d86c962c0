/* Finds the ends of records and cells in CSV of our own, without parsing it. */
#ifndef WG_RECORDS_H
#define WG_RECORDS_H

#include "harness/base/words.h"

/* Where the first `records` records end, or the last one to reach its line end if that is sooner.
 * Blank lines do not count, since readers skip them. */
size_t wg_end_of_records(wg_span text, size_t records);
/* Just past the comma after the first `cells` cells, or the record's length if it has no more. */
size_t wg_end_of_cells(wg_span record, size_t cells);

#endif
