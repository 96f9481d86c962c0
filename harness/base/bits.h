/* A set of bits as the text of one cell: their names, joined by '+'. `names` ends with NULL, and
 * names[i] is that of bit i. */
#ifndef WG_BITS_H
#define WG_BITS_H

#include "warpgauge.h"

/* Returns `text`, which is empty for no bits. */
const char *wg_name_bits(const char *const *names, uint64_t bits, char text[WG_NAME_SIZE]);
/* Ignores names that it does not know, which a later release may have written. */
unsigned wg_parse_bits(const char *const *names, const char *text);

#endif
