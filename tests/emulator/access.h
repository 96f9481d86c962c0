/* From a kernel's addresses to the host's, with every check on the way. */
#ifndef WG_EMULATOR_ACCESS_H
#define WG_EMULATOR_ACCESS_H

#include "tests/emulator/heap.h"
#include "tests/emulator/races.h"

/* The high half of a generic address is this plus its space, unless that is global. */
#define EMU_WINDOWS 0xfffe0000U

/* A place in some block's shared memory. */
typedef struct {
    emu_block *block;
    uint32_t address;
} emu_shared_address;

static inline emu_space emu_space_of(uint64_t generic) {
    const uint32_t window = (uint32_t)(generic >> 32) - EMU_WINDOWS;
    return window > EMU_GLOBAL && window <= EMU_PARAM ? (emu_space)window : EMU_GLOBAL;
}

static inline uint64_t emu_address(const emu_warp *warp, const emu_operand *operand,
                                   uint32_t lane) {
    return emu_read(warp, operand, lane) + (uint64_t)operand->offset;
}

/* Each of these faults unless all the bytes are there, and aligned to this power of two. */

uint8_t *emu_find_global(const emu_warp *warp, uint64_t address, size_t bytes, uint32_t alignment,
                         bool writes);
/* In any space but shared memory. */
uint8_t *emu_find_unshared(const emu_warp *warp, emu_space space, uint64_t address, uint32_t lane,
                           uint32_t bytes, bool writes);
emu_shared_address emu_find_remote(const emu_warp *warp, uint32_t address, uint32_t bytes,
                                   uint32_t alignment);

static inline emu_shared_address emu_find_shared(const emu_warp *warp, uint32_t address,
                                                 uint32_t bytes, uint32_t alignment) {
    const uint32_t own = address - (warp->block->rank << EMU_RANK_SHIFT);
    if (own >= EMU_SHARED_BASE && (uint64_t)own + bytes <= warp->grid->shared_end &&
        (own & (alignment - 1)) == 0) {
        return (emu_shared_address){warp->block, own};
    }
    return emu_find_remote(warp, address, bytes, alignment);
}

static inline emu_shared_address emu_shared_operand(const emu_warp *warp,
                                                    const emu_operand *operand, uint32_t lane,
                                                    uint32_t bytes, uint32_t alignment) {
    return emu_find_shared(warp, emu_word(warp, operand, lane) + (uint32_t)operand->offset, bytes,
                           alignment);
}

/* The operations of atom, red, redux and bulk reductions. */
#define EMU_REDUCTIONS "add min max and or xor inc dec exch cas"
uint64_t emu_reduce(int operation, emu_type type, uint64_t old, uint64_t value, uint64_t swap);
void emu_reduce_into(int operation, emu_type type, uint8_t *to, const uint8_t *from, size_t bytes);

/* The mbarrier at a spot, which must have been initialised. */
emu_mbarrier *emu_find_mbarrier(const emu_warp *warp, emu_shared_address location);
/* Counts arrivals in, and changes the bytes that it waits for. */
void emu_advance_mbarrier(const emu_warp *warp, emu_mbarrier *barrier, int64_t arrivals,
                          int64_t bytes);

/* For a copy that ends in the mbarrier's current phase. */
static inline emu_stamp emu_mbarrier_stamp(const emu_warp *warp, const emu_mbarrier *barrier) {
    return emu_stamp_of(warp, barrier->actor, barrier->phases + 1, true);
}

#endif
