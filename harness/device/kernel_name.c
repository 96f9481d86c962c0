#include "harness/device/kernel_name.h"

#include "harness/base/words.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Reads an identifier of the C++ ABI, which is its length and then its characters. */
static bool read_identifier(const char **cursor, wg_span *name) {
    const char *start = *cursor + (**cursor == 'L'); /* marks internal linkage */
    if (!isdigit((unsigned char)*start)) {
        return false;
    }
    char *letters = NULL;
    const size_t length = strtoul(start, &letters, 10);
    if (length > strlen(letters)) {
        return false;
    }
    *name = (wg_span){letters, length};
    *cursor = letters + length;
    return true;
}

static wg_span bare_name(const char *symbol) {
    wg_span name = wg_span_of(symbol);
    if (strncmp(symbol, "_Z", 2) != 0) {
        return name;
    }
    const bool is_nested = symbol[2] == 'N';
    const char *cursor = symbol + 2 + is_nested;
    while (read_identifier(&cursor, &name) && is_nested) {
    }
    /* CUTLASS calls every kernel Kernel<T> or Kernel2<T>, and the informative name is T's. */
    if (strncmp(name.start, "Kernel", strlen("Kernel")) == 0 && *cursor == 'I') {
        cursor++;
        (void)read_identifier(&cursor, &name);
    }
    return name;
}

void wg_append_kernel_name(char list[WG_TEXT_SIZE], const char *symbol) {
    const wg_span name = bare_name(symbol);
    wg_append_item(list, WG_TEXT_SIZE, "+", "%.*s", (int)name.length, name.start);
}
