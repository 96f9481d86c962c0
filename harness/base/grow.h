/* Room in arrays whose final length is not known. */
#ifndef WG_GROW_H
#define WG_GROW_H

#include <stddef.h>

/* Returns `items`, moved if need be, with room for `needed` items; the capacity doubles, so that
 * appending takes linear time. Returns NULL, leaving `items` as it was, if memory runs out. */
void *wg_grow(void *items, size_t *capacity, size_t needed, size_t item_size);

#endif
