/* A running grid: its clusters, blocks and warps, and their registers. */
#ifndef WG_EMULATOR_MACHINE_H
#define WG_EMULATOR_MACHINE_H

#include "tests/emulator/heap.h"
#include "tests/emulator/launch.h"
#include "tests/emulator/support.h"

#include <setjmp.h>

enum {
    EMU_NAMED_BARRIERS = 16,
    EMU_MAX_MBARRIERS = 160, /* in a block */
    EMU_GROUP_HISTORY = 16,
    EMU_WARPGROUP = 4,
    EMU_REPORT_SIZE = 8192
};

/* A vector clock; races.h explains it. */
typedef uint32_t emu_clock;
typedef struct emu_cell emu_cell;
typedef struct emu_block emu_block;
typedef struct emu_cluster emu_cluster;
typedef struct emu_grid emu_grid;

/* Lanes of a warp that are at the same instruction. */
typedef struct {
    uint32_t pc, lanes;
    bool is_parked; /* it cannot go on in this turn */
} emu_path;

/* Asynchronous operations, which are committed in groups and awaited by age. Groups are numbered by
 * the warp, from 1, though each thread waits for its own. */
typedef struct {
    uint16_t actor;
    uint32_t commits;
    uint32_t last_used; /* the latest group that holds an operation */
    uint32_t own_commits[EMU_LANES];
    uint32_t history[EMU_LANES][EMU_GROUP_HISTORY];
} emu_queue;

struct emu_warp {
    uint32_t *banks[2]; /* by an operand's kind: its registers, and the constants */
    emu_grid *grid;
    emu_block *block;
    int index; /* in the block */
    uint32_t alive;
    emu_path paths[EMU_LANES];
    int path_count;
    const emu_instruction *current, *waits_at;

    /* A handler sets one of these to end the path's turn: before its instruction, or after. */
    bool stalls, yields;
    bool has_polled; /* in this turn, it has read something that a spinning loop would read */
    bool has_arrived, is_released; /* where it meets other warps */
    uint32_t barrier_votes, barrier_threads;
    uint32_t cluster_phase; /* that it has arrived for, or 0 */
    uint32_t carries;
    uint8_t *local;

    uint16_t actor;
    emu_clock *clock;
    emu_queue copies, bulk_copies;

    /* wgmma's groups, and by plane of the registers the one that is to write it. */
    uint32_t wgmma_commits, wgmmas_issued, wgmmas_done;
    uint32_t *wgmma_group_of;
    bool has_wgmma_fence;
    unsigned register_limit; /* from setmaxnreg, or 0 */
};

typedef struct {
    uint32_t arrived, waiting; /* warps, a bit each */
    uint32_t threads;          /* that are expected; 0 for all */
    uint32_t votes, voters;
    emu_clock *clock;
} emu_barrier;

typedef struct {
    uint32_t address;
    uint32_t phases; /* that have ended */
    int64_t expected, pending, bytes;
    uint16_t actor; /* for the copies that it tracks */
    emu_clock *gathered, *released;
} emu_mbarrier;

struct emu_block {
    emu_cluster *cluster;
    unsigned index[3], rank;
    emu_warp *warps;
    uint32_t running;   /* warps, a bit each */
    uint8_t *shared;    /* from address 0 */
    emu_cell *shadow;   /* likewise */
    emu_clock *atomics; /* what passes through shared atomics and volatiles, and from exits */
    emu_barrier barriers[EMU_NAMED_BARRIERS];
    emu_mbarrier mbarriers[EMU_MAX_MBARRIERS];
    int mbarrier_count;
    uint16_t first_warpgroup_actor;
};

struct emu_cluster {
    emu_grid *grid;
    unsigned index[3], serial;
    emu_block *blocks;
    unsigned running_warps;
    unsigned actors;
    unsigned arrivals, phases; /* of the cluster's barrier */
    emu_clock *gathered, *released;
    void **owned; /* memory to free with it */
    size_t owned_count;
};

struct emu_grid {
    const emu_launch *launch;
    const emu_kernel *kernel;
    uint64_t serial;
    unsigned threads, warps, cluster_size; /* of a block, of a block, and in blocks */
    uint32_t dynamic_start, shared_end;
    unsigned max_actors;
    int checks_races;
    emu_allocation *recent; /* the last one used */
    int64_t idle;           /* work since anything happened that could end a wait */
    emu_cluster **residents;
    size_t resident_count;
    jmp_buf escape;
    char report[EMU_REPORT_SIZE];
};

/* Ends the launch with a report that names the warp and its instruction. */
_Noreturn void emu_fault(const emu_warp *warp, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
_Noreturn void emu_report_deadlock(emu_grid *grid);

emu_cluster *emu_start_cluster(emu_grid *grid, uint64_t serial);
void emu_free_cluster(emu_cluster *cluster);
/* Zeroed memory that lasts as long as the cluster. */
void *emu_cluster_memory(emu_cluster *cluster, size_t count, size_t size);

/* Runs about this many of the warp's instructions, or until all its lanes wait. */
void emu_run_time_slice(emu_warp *warp, int budget);
/* Lets the barriers know that the warp has exited. */
void emu_retire(emu_warp *warp);
/* Faults on a read of what wgmma has yet to write. */
void emu_check_accumulators(emu_warp *warp, const emu_instruction *in);

#define EMU_EACH_LANE(lane, lanes)                                                                 \
    for (uint32_t rest_ = (lanes), lane; rest_ && ((lane) = (uint32_t)__builtin_ctz(rest_), true); \
         rest_ &= rest_ - 1)

static inline uint32_t emu_first_lane(uint32_t lanes) {
    return (uint32_t)__builtin_ctz(lanes);
}

static inline const uint32_t *emu_source(const emu_warp *warp, const emu_operand *operand) {
    return warp->banks[operand->kind & EMU_CONSTANT] + operand->at;
}

static inline uint32_t *emu_target(const emu_warp *warp, const emu_operand *operand) {
    return warp->banks[EMU_REGISTER] + operand->at;
}

static inline uint32_t emu_word(const emu_warp *warp, const emu_operand *operand, uint32_t lane) {
    return emu_source(warp, operand)[lane];
}

static inline uint64_t emu_read(const emu_warp *warp, const emu_operand *operand, uint32_t lane) {
    const uint32_t *planes = emu_source(warp, operand);
    return planes[lane] | (operand->planes == 2 ? (uint64_t)planes[EMU_LANES + lane] << 32 : 0);
}

static inline void emu_write(const emu_warp *warp, const emu_operand *operand, uint32_t lane,
                             uint64_t value) {
    uint32_t *planes = emu_target(warp, operand);
    planes[lane] = (uint32_t)value;
    if (operand->planes == 2) {
        planes[EMU_LANES + lane] = (uint32_t)(value >> 32);
    }
}

static inline uint32_t emu_predicate(const emu_warp *warp, const emu_operand *operand) {
    const uint32_t word = *emu_source(warp, operand);
    const uint32_t bits = operand->kind == EMU_CONSTANT && word ? UINT32_MAX : word;
    return operand->negated ? ~bits : bits;
}

static inline void emu_set_predicate(const emu_warp *warp, const emu_operand *operand,
                                     uint32_t bits, uint32_t lanes) {
    uint32_t *word = emu_target(warp, operand);
    *word = (*word & ~lanes) | (bits & lanes);
}

/* A table of 1 << lane, since compilers make vector code of that more readily than of a shift. */
extern const uint32_t emu_lane_bits[EMU_LANES];

/* memcpy would use narrower vectors than the ones that have just been computed. */
static inline void emu_copy_planes(uint32_t *restrict to, const uint32_t *restrict from,
                                   int planes) {
    typedef uint32_t eight __attribute__((vector_size(32), aligned(4), may_alias));
    for (int plane = 0; plane < planes; plane++, to += EMU_LANES, from += EMU_LANES) {
#pragma GCC unroll 4
        for (int i = 0; i < EMU_LANES / 8; i++) {
            ((eight *)to)[i] = ((const eight *)from)[i];
        }
    }
}

/* Writes some lanes of a plane. */
static inline void emu_merge(uint32_t *restrict to, const uint32_t *restrict from, uint32_t lanes) {
    for (int i = 0; i < EMU_LANES; i++) {
        const uint32_t taken = lanes & emu_lane_bits[i] ? UINT32_MAX : 0;
        to[i] = (from[i] & taken) | (to[i] & ~taken);
    }
}

static inline void emu_note_progress(const emu_warp *warp) {
    warp->grid->idle = 0;
}

#endif
