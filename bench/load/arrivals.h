/* When requests are meant to arrive, and how large they are. Nothing here looks at a clock. */
#ifndef WG_LOAD_ARRIVALS_H
#define WG_LOAD_ARRIVALS_H

#include "harness/table/csv.h"

enum { WG_MAX_ITEMS = 256 }; /* in a request, and in a batch */

typedef struct {
    double due_us;
    int items;
} wg_arrival;

typedef struct {
    wg_arrival *arrivals; /* in order of time, and the first at 0; the caller frees them */
    size_t count;
    int max_items;
} wg_recording;

/* From a column of times and, optionally, `items`. It may take the text's bytes. */
bool wg_read_recording(wg_text *text, wg_recording *recording, wg_notes *notes, wg_reason *why);

/* A recording, or else a Poisson stream of single items with a share of extreme requests. */
typedef struct {
    const wg_recording *recording;
    double per_s, extreme_share;
    int extreme_items;
    uint64_t seed;

    uint64_t drawn;
    double last_us;
} wg_arrivals;

/* After a recording's last, one that is never due. */
wg_arrival wg_next_arrival(wg_arrivals *source);

#endif
