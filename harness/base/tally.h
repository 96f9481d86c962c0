/* Totals by key, in order of first appearance and in linear time. */
#ifndef WG_TALLY_H
#define WG_TALLY_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    char *key;
    size_t first_line, total;
} wg_tally_entry;

/* Start from zeros. */
typedef struct {
    wg_tally_entry *items;
    size_t count, capacity;
    size_t *slots; /* a hash table of entries' indices plus one, at most half full */
    size_t slot_count;
} wg_tally;

/* Copies a new key. Returns its entry, valid until the next call, or NULL if memory ran out. */
const wg_tally_entry *wg_tally_add(wg_tally *tally, const char *key, size_t line, size_t amount);
void wg_tally_free(wg_tally *tally);

#endif
