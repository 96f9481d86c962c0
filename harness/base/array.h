/* The one growing array: any structure with the members of WG_ARRAY. Start it from zeros, and free
 * its `items`. The macros evaluate `array`, a pointer, more than once. They return false, leaving
 * the array as it was, if memory runs out. */
#ifndef WG_ARRAY_H
#define WG_ARRAY_H

#include <stdbool.h>
#include <stddef.h>

#define WG_ARRAY(type)                                                                             \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Makes room for `needed` items in all. The capacity doubles, so appending takes linear time. */
#define WG_RESERVE(array, needed)                                                                  \
    wg_reserve((void *)&(array)->items, &(array)->capacity, needed, sizeof *(array)->items)

/* Appends a value, such as a compound literal. It must not point into the array, which may move. */
#define WG_PUSH(array, ...)                                                                        \
    (WG_RESERVE(array, (array)->count + 1) &&                                                      \
     ((array)->items[(array)->count] = (__VA_ARGS__), ++(array)->count))

/* `items` is the address of the pointer to them. */
bool wg_reserve(void *items, size_t *capacity, size_t needed, size_t item_size);

#endif
