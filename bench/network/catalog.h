/* The networks that a `model` axis can name: the built-in ones, and then the user's files. */
#ifndef WG_CATALOG_H
#define WG_CATALOG_H

#include "bench/network/network.h"

/* The axis's choices. They end with NULL. */
extern const char *wg_network_names[];

bool wg_is_builtin_network(const char *name);
/* Reads a table, and makes its path one of the names. */
bool wg_add_network(const char *path, wg_notes *notes, wg_reason *why);

/* These take a value of the axis. A built-in network is read when it is first needed. */
const wg_network *wg_catalog_network(int64_t index, wg_reason *why); /* NULL if it cannot be */
const char *wg_catalog_digest(int64_t index);

#endif
