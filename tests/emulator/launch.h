/* What the emulated runtime asks of the interpreter. */
#ifndef WG_EMULATOR_LAUNCH_H
#define WG_EMULATOR_LAUNCH_H

#include "tests/emulator/program.h"

typedef struct {
    int capability, sm_count;
    int threads_per_sm, blocks_per_sm;
    size_t shared_per_block, memory_bytes;
    uint64_t seed;
    int checks_races; /* 0 for none, and 2 to allow wgmma no spare rows */
} emu_card;

/* Read from the environment on first use. */
const emu_card *emu_get_card(void);

typedef struct {
    emu_kernel *kernel;
    unsigned grid[3], block[3], cluster[3];
    size_t dynamic_shared;
    uint8_t *parameters;
    bool uses_pdl; /* it may overlap the kernel before it */
} emu_launch;

/* How many blocks an SM holds. PTX does not say how many registers a thread needs, so a kernel's
 * launch bounds stand in for that. */
int emu_resident_blocks(const emu_kernel *kernel, unsigned threads, size_t dynamic_shared);

/* Runs a kernel to its end. Returns NULL, or a report of what it did wrong. */
const char *emu_run(const emu_launch *launch);

static inline unsigned emu_volume(const unsigned size[3]) {
    return size[0] * size[1] * size[2];
}

#endif
