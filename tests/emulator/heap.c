#include "tests/emulator/heap.h"

#include "tests/emulator/support.h"

#include <stdlib.h>
#include <string.h>

/* A gap follows each allocation, so that an overrun does not land in the next. Poisoning all of a
 * huge one would take more time and host memory than the kernels that use part of it. */
enum { ALIGNMENT = 256, GAP = 4096, MAX_POISONED = 32 << 20 };

static emu_allocation *table; /* in order of address */
static size_t count, allocated;

static size_t count_starting_by(uint64_t address) {
    size_t low = 0;
    for (size_t high = count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (table[middle].start <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

emu_allocation *emu_allocation_near(uint64_t address) {
    static emu_allocation none;
    const size_t before = count_starting_by(address);
    return before > 0 ? &table[before - 1] : &none;
}

void *emu_allocate(size_t bytes, bool is_pinned) {
    void *memory = aligned_alloc(ALIGNMENT, emu_round_up(bytes + GAP, ALIGNMENT));
    if (!memory) {
        return NULL;
    }
    memset(memory, EMU_POISON, bytes < MAX_POISONED ? bytes : MAX_POISONED);
    const size_t index = count_starting_by((uintptr_t)memory);
    table = emu_grow(table, count, sizeof *table);
    memmove(&table[index + 1], &table[index], (count++ - index) * sizeof *table);
    table[index] = (emu_allocation){(uintptr_t)memory, bytes, is_pinned, 0};
    allocated += is_pinned ? 0 : bytes;
    return memory;
}

bool emu_release(void *memory) {
    const size_t after = count_starting_by((uintptr_t)memory);
    if (after == 0 || table[after - 1].start != (uintptr_t)memory) {
        return false;
    }
    allocated -= table[after - 1].is_pinned ? 0 : table[after - 1].bytes;
    memmove(&table[after - 1], &table[after], (count-- - after) * sizeof *table);
    free(memory);
    return true;
}

size_t emu_allocated_bytes(void) {
    return allocated;
}
