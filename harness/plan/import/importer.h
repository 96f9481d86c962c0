/* An importer turns each line of another tool's log into rows of named columns. It knows no family:
 * a log suits whichever one has those columns as axes. */
#ifndef WG_IMPORTER_H
#define WG_IMPORTER_H

#include "harness/base/words.h"

typedef struct wg_log wg_log;

typedef struct {
    const char *title;   /* "a cuBLASLt log" */
    const char *columns; /* separated by commas */
    const char *hint;    /* for a log without a shape */
    bool counts_calls;   /* whether a line stands for one run of its shape */
    bool (*recognises)(wg_span line);
    /* Returns false, having added nothing, if a line that it recognised is malformed. */
    bool (*read)(wg_span line, wg_log *log);
} wg_importer;

extern const wg_importer wg_lt_importer, wg_tunableop_importer, wg_miopen_importer;

/* `cells` are separated by commas, and the last begins the row's name. */
void wg_log_row(wg_log *log, const char *cells, size_t calls);
void wg_log_note(wg_log *log, const char *text);

/* A word of a log, and ours for it. */
typedef struct {
    const char *theirs, *ours;
    const char *note; /* where ours is not the same thing */
} wg_log_term;

/* Looks a word up in a list that ends with zeros, and makes its note. Returns NULL if absent. */
const char *wg_translate(wg_log *log, const wg_log_term *terms, wg_span word);
/* Reads a whole number of at least 0. */
bool wg_read_size(wg_span text, int64_t *size);

#endif
