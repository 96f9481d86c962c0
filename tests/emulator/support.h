/* What every part of the emulator needs of the host. */
#ifndef WG_EMULATOR_SUPPORT_H
#define WG_EMULATOR_SUPPORT_H

#include "warpgauge.h"

/* For faults of the emulator or its host, rather than of a kernel. */
_Noreturn void emu_die(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Zeroed, and aligned to a cache line. */
void *emu_new(size_t count, size_t size);
void *emu_new_filled(size_t bytes, int byte);

/* Makes room for one more item in an array that only this function has allocated. */
void *emu_grow(void *items, size_t count, size_t size);
#define EMU_APPEND(items, count, type)                                                             \
    ((items) = emu_grow(items, count, sizeof(type)), &(items)[(count)++])

/* An environment variable that holds a whole number. */
int64_t emu_setting(const char *name, int64_t default_value, int64_t min, int64_t max);

uint64_t emu_nanoseconds(void);

static inline size_t emu_round_up(size_t value, size_t unit) {
    return (value + unit - 1) / unit * unit;
}

#endif
