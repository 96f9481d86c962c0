#include "tests/emulator/support.h"

#include "harness/base/clock.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CACHE_LINE = 64 };

void emu_die(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("emulator: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

void *emu_new_filled(size_t bytes, int byte) {
    void *memory = aligned_alloc(CACHE_LINE, emu_round_up(bytes + 1, CACHE_LINE));
    if (!memory) {
        emu_die("the host is out of memory");
    }
    return memset(memory, byte, bytes);
}

void *emu_new(size_t count, size_t size) {
    return emu_new_filled(count * size, 0);
}

void *emu_grow(void *items, size_t count, size_t size) {
    const bool is_full = (count & (count - 1)) == 0;
    void *grown = is_full ? realloc(items, (count ? 2 * count : 1) * size) : items;
    if (!grown) {
        emu_die("the host is out of memory");
    }
    memset((char *)grown + count * size, 0, size);
    return grown;
}

int64_t emu_setting(const char *name, int64_t default_value, int64_t min, int64_t max) {
    const char *text = getenv(name);
    if (!text || !*text) {
        return default_value;
    }
    char *end = NULL;
    const int64_t value = strtoll(text, &end, 10);
    if (*end || value < min || value > max) {
        emu_die("%s is '%s', but must be a number from %" PRId64 " to %" PRId64, name, text, min,
                max);
    }
    return value;
}

uint64_t emu_nanoseconds(void) {
    return (uint64_t)(1e3 * wg_now_us());
}
