/* The report's allocations. It has replaced no file while it still makes any, so it can simply end
 * when memory does. */
#ifndef WG_ANALYSIS_ALLOCATE_H
#define WG_ANALYSIS_ALLOCATE_H

#include <stddef.h>

/* Returns the pointer, or exits with a message if it is NULL. */
void *wg_or_exit(void *allocated);
/* Zeroed room for `count` items, which may be none. */
void *wg_new_array(size_t count, size_t item_size);

#endif
