/* The card's memory: host memory, with a table of what has been allocated. */
#ifndef WG_EMULATOR_HEAP_H
#define WG_EMULATOR_HEAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* New memory and registers hold this byte, which is a NaN in every floating-point type. */
enum { EMU_POISON = 0xff };

typedef struct {
    uint64_t start;
    size_t bytes;
    bool is_pinned;      /* it is the host's, and does not count against the card's */
    uint64_t written_by; /* the serial number of the last launch that wrote to it */
} emu_allocation;

/* NULL if there is no room. */
void *emu_allocate(size_t bytes, bool is_pinned);
/* False unless an allocation starts there. */
bool emu_release(void *memory);
size_t emu_allocated_bytes(void);

/* The last allocation to start at or before the address, or an empty one. It stays valid until the
 * next allocation or release. */
emu_allocation *emu_allocation_near(uint64_t address);

static inline bool emu_contains(const emu_allocation *allocation, uint64_t address, size_t bytes) {
    const uint64_t offset = address - allocation->start;
    return offset < allocation->bytes && bytes <= allocation->bytes - offset;
}

#endif
