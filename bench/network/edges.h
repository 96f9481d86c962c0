/* Connects a table's rows, by the names that it gives or else by their sizes. */
#ifndef WG_EDGES_H
#define WG_EDGES_H

#include "bench/network/network.h"

typedef struct {
    const char *input, *add; /* the cells */
    bool may_guess;          /* the table has no `input` column */
    wg_notes *notes;
    size_t line;
} wg_edge_cells;

/* Appends a layer that has its cells, after an input of its own if it needs one. The network has
 * room for both. */
bool wg_connect_layer(wg_network *network, wg_layer *layer, const wg_edge_cells *named,
                      wg_reason *why);

#endif
