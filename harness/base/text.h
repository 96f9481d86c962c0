/* A whole file as UTF-8 text, whatever it was saved as. */
#ifndef WG_TEXT_H
#define WG_TEXT_H

#include "warpgauge.h"

enum { WG_MAX_TABLE_MIB = 256 };

typedef struct {
    char source[WG_NAME_SIZE]; /* for messages */
    char *bytes;               /* followed by a NUL; the caller frees them, after a refusal too */
    size_t size;
} wg_text;

/* Both drop a byte-order mark and convert UTF-16. The path "-" is standard input. */
bool wg_text_load(const char *path, wg_text *text, wg_reason *why);
bool wg_text_copy(const char *source, const char *bytes, size_t size, wg_text *text,
                  wg_reason *why);

#endif
