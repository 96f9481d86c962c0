/* The output of --history or --fleet, in any format: a line of outcome, a table of runs and a table
 * of rows. */
#ifndef WG_COMPARE_LISTING_H
#define WG_COMPARE_LISTING_H

#include "bench/tools/compare/request.h"
#include "harness/table/writer.h"

typedef struct wg_lister wg_lister;

typedef struct {
    const char *outcome;
    bool passes;
    /* Each calls wg_list with the lines of its table, which all have the same columns. */
    void (*list_runs)(wg_lister *, const void *subject);
    void (*list_rows)(wg_lister *, const void *subject);
    const void *subject;
} wg_listing;

void wg_list(wg_lister *lister, const wg_cells *line);
void wg_write_listing(FILE *stream, wg_compare_format format, const wg_listing *listing);

/* Adds a row's family, case and variant to a line. The case's text is kept in `name`. */
void wg_put_key(wg_cells *line, const wg_record *row, wg_phrase *name);
/* Adds the change that a difference of logarithms stands for. */
void wg_put_change(wg_cells *line, double difference);

#endif
