/* One stored row, with its key and its time. */
#ifndef WG_RESULTS_RECORD_H
#define WG_RESULTS_RECORD_H

#include "harness/results/schema.h"
#include "harness/table/csv.h"

/* What a missing column of conditions means. */
#define WG_DEFAULT_CACHE "cold"
#define WG_DEFAULT_MODE "burst"
#define WG_DEFAULT_DATA "random"

enum { WG_AXES_TEXT_SIZE = 2048 };

/* A row of a side table has only the first three, and its table's name as its family. */
typedef struct {
    const wg_table *table;
    size_t index;
    const char *family;
    const wg_schema *schema; /* NULL for a user's own family */

    /* The rest of the key. `axes` is "m=5 n=8 ...", alike for equal cases whatever the columns. */
    const char *variant, *cache, *data, *mode;
    char *axes;

    const char *name, *status, *note, *config;
    bool is_ok, is_fault;                        /* a fault is `wrong` or `failed` */
    double time_us, low_us, high_us, spread_pct; /* NaN where unknown */
} wg_record;

/* Reads a row, or refuses it with its line. `family` serves where the row names none. The caller
 * frees `axes`. */
bool wg_read_record(const wg_schema *schemas, const char *family, wg_record *row, wg_reason *why);

/* A cell; or else its axis's default, or "". */
const char *wg_record_text(const wg_record *row, const char *column);
/* NaN unless the text is a number. */
double wg_record_number(const wg_record *row, const char *column);
/* The same, but refuses a cell that is neither empty nor a number of 0 or more. */
bool wg_read_figure(const wg_record *row, const char *column, double *figure, wg_reason *why);
bool wg_record_is(const wg_record *row, const char *column, const char *text);

/* As `axes`, without the axes in `omitted`, a list that ends with NULL. */
void wg_spell_axes(const wg_record *row, const char *const *omitted, char text[WG_AXES_TEXT_SIZE]);

/* As strcmp, but a longer number comes later, so that a sweep keeps its order. */
int wg_order_naturally(const char *a, const char *b);

#endif
