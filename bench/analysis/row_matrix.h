/* The rows of several runs, matched by key: what the gate, a history and a fleet all start from. */
#ifndef WG_ROW_MATRIX_H
#define WG_ROW_MATRIX_H

#include "bench/analysis/schemas.h"

/* One run's rows of one key, which are several if it repeats: the wrong and failed ones, the
 * skipped ones, and then the `ok` ones from the slowest. */
typedef struct {
    const wg_record *const *rows;
    size_t count, ok_count;
} wg_repeats;

/* A failed health check is a failed row of the family "doctor". */
typedef struct {
    const wg_results *runs;
    size_t run_count, key_count; /* keys are in order of family, then variant */

    WG_ARRAY(wg_repeats) cells;
    WG_ARRAY(wg_record) checks;
    const wg_record **sorted;
} wg_row_matrix;

/* The runs must outlive the matrix. Free it even if this fails, for lack of memory. */
bool wg_match_rows(const wg_results *runs, size_t count, bool across_modes, wg_row_matrix *matrix);
void wg_free_row_matrix(wg_row_matrix *matrix);

const wg_repeats *wg_repeats_at(const wg_row_matrix *matrix, size_t key, size_t run);
/* The worst of those, or NULL if the run lacks the key. */
const wg_record *wg_row_at(const wg_row_matrix *matrix, size_t key, size_t run);
/* That of the first run to have the key. */
const wg_record *wg_row_of_key(const wg_row_matrix *matrix, size_t key);
/* The key after the last of this one's family. */
size_t wg_end_of_family(const wg_row_matrix *matrix, size_t key);

bool wg_is_check(const wg_record *row);
/* Whether a sound run may lack the row, since it chooses such cases by its own results. */
bool wg_is_follow_up(const wg_record *row);

#endif
