/* What the emulator keeps in a CUtensorMap, and the walk over the rows of a box. */
#ifndef WG_EMULATOR_TMA_H
#define WG_EMULATOR_TMA_H

#include "tests/emulator/machine.h"

enum { EMU_MAX_RANK = 5, EMU_MAP_BYTES = 128, EMU_MAP_ALIGNMENT = 64, EMU_MAP_MARK = 0x7e50a9 };

typedef struct {
    uint64_t address;
    uint64_t strides[EMU_MAX_RANK - 1]; /* in bytes, from the second dimension on */
    uint32_t last[EMU_MAX_RANK];        /* the extents, less one */
    uint32_t mark;
    uint16_t box[EMU_MAX_RANK]; /* for im2col, the channels and then the pixels */
    int16_t lower[3], upper[3];
    uint8_t steps[EMU_MAX_RANK];
    uint8_t rank, type;
    uint8_t swizzle; /* bytes, or 0 */
    bool is_im2col, fills_nan;
} emu_tensor_map;

_Static_assert(sizeof(emu_tensor_map) <= EMU_MAP_BYTES, "it must fit in a CUtensorMap");

/* A swizzle works on the bits of a shared address, wherever the tile starts. */
static inline uint32_t emu_swizzle(uint32_t address, uint32_t swizzle_bytes) {
    return swizzle_bytes ? address ^ (address >> 3 & (swizzle_bytes - 16)) : address;
}

/* cp.async.bulk.tensor and cp.reduce.async.bulk.tensor. `count` is the rank. */
emu_handler emu_load_tensor, emu_store_tensor;

/* An instruction's flags; its mode is the reduction. */
enum { EMU_IM2COL = 1, EMU_MULTICAST = 2, EMU_REDUCES = 4 };

/* Puts a bulk load's data in the block that operand 0 names, or in each that `ranks` does, and
 * counts it on the mbarrier there. */
typedef struct {
    const uint8_t *data;
    uint32_t bytes, swizzle, alignment;
    const emu_operand *barrier, *ranks;
} emu_bulk_load;

void emu_complete_bulk_load(emu_warp *warp, const emu_instruction *in, uint32_t lane,
                            const emu_bulk_load *load);

#endif
