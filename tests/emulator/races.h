/* Finds races in shared memory, whatever order the warps happen to run in.
 *
 * An actor is a warp, or a stream of asynchronous work: a warp's cp.async or bulk copies, a
 * warpgroup's wgmma, or the copies that one mbarrier tracks. Asynchronous work takes effect at once
 * here, but is stamped with its group or phase, and a warp learns of that time only by waiting for
 * it. A clock has two entries for each actor: the last of its times that is known to be past, and
 * the last that has also been through a proxy fence. Barriers pass clocks on. An access is a race
 * if its clock lacks the stamp of the last write to those bytes, or if it writes, of the last read.
 */
#ifndef WG_EMULATOR_RACES_H
#define WG_EMULATOR_RACES_H

#include "tests/emulator/machine.h"

/* The kernel before this one is an actor too, whose time 1 is its end. */
enum { EMU_PREDECESSOR, EMU_CELL_BYTES = 16 };

typedef struct {
    uint32_t time;
    uint16_t actor, bytes; /* of the cell, a bit each */
    int32_t site; /* the instruction, or its complement if it goes through the async proxy */
} emu_stamp;

struct emu_cell {
    emu_stamp write, read;
};

emu_clock *emu_new_clock(emu_cluster *cluster);
void emu_join(const emu_cluster *cluster, emu_clock *into, const emu_clock *from);
/* Releases the warp's clock into another. */
void emu_publish(emu_warp *warp, emu_clock *into);
void emu_fence_proxies(emu_warp *warp);

void emu_commit(emu_queue *queue, uint32_t lanes);
/* Waits for all but the lanes' latest groups. */
void emu_await(emu_warp *warp, const emu_queue *queue, uint32_t lanes, uint32_t latest);

_Noreturn void emu_report_race(const emu_warp *warp, const emu_block *block, uint32_t address,
                               bool writes, const emu_stamp *earlier, bool wrote);

static inline uint32_t emu_clock_time(const emu_clock *clock, size_t actor) {
    return clock[2 * actor];
}

static inline void emu_advance_clock(emu_clock *clock, size_t actor, uint32_t time) {
    clock[2 * actor] = time > clock[2 * actor] ? time : clock[2 * actor];
}

/* For the warp's current instruction. */
static inline emu_stamp emu_stamp_of(const emu_warp *warp, uint16_t actor, uint32_t time,
                                     bool is_async) {
    const int32_t pc = (int32_t)(warp->current - warp->grid->kernel->code);
    return (emu_stamp){.time = time, .actor = actor, .site = is_async ? ~pc : pc};
}

static inline bool emu_is_async(const emu_stamp *stamp) {
    return stamp->site < 0;
}

static inline emu_stamp emu_own_stamp(const emu_warp *warp) {
    return emu_stamp_of(warp, warp->actor, emu_clock_time(warp->clock, warp->actor), false);
}

static inline emu_stamp emu_queue_stamp(const emu_warp *warp, emu_queue *queue, bool is_async) {
    queue->last_used = queue->commits + 1;
    return emu_stamp_of(warp, queue->actor, queue->last_used, is_async);
}

/* The accesses below lie within one cell. */

static inline uint16_t emu_cell_bytes(uint32_t address, uint32_t bytes) {
    return (uint16_t)(((1U << bytes) - 1) << address % EMU_CELL_BYTES);
}

static inline void emu_record(emu_stamp *last, emu_stamp stamp, uint16_t bytes) {
    const bool continues = last->time == stamp.time && last->actor == stamp.actor;
    last->bytes = continues ? last->bytes | bytes : bytes;
    last->time = stamp.time;
    last->actor = stamp.actor;
    last->site = stamp.site;
}

static inline bool emu_is_visible(const emu_warp *warp, const emu_stamp *write, bool is_async) {
    const bool crosses_proxies = is_async && !emu_is_async(write);
    return write->time <= warp->clock[2 * write->actor + crosses_proxies];
}

static inline void emu_check_read(const emu_warp *warp, const emu_block *block, uint32_t address,
                                  uint32_t bytes, bool is_async) {
    const emu_stamp *write = &block->shadow[address / EMU_CELL_BYTES].write;
    if (!emu_is_visible(warp, write, is_async) && write->bytes & emu_cell_bytes(address, bytes) &&
        warp->grid->checks_races) {
        emu_report_race(warp, block, address, false, write, true);
    }
}

static inline void emu_note_read(const emu_warp *warp, const emu_block *block, uint32_t address,
                                 uint32_t bytes, emu_stamp stamp) {
    emu_check_read(warp, block, address, bytes, emu_is_async(&stamp));
    emu_record(&block->shadow[address / EMU_CELL_BYTES].read, stamp,
               emu_cell_bytes(address, bytes));
}

/* Writes too. A write that changes nothing races with no other write. */
static inline void emu_write_shared(const emu_warp *warp, const emu_block *block, uint32_t address,
                                    const void *from, uint32_t bytes, emu_stamp stamp) {
    emu_cell *cell = &block->shadow[address / EMU_CELL_BYTES];
    const uint16_t touched = emu_cell_bytes(address, bytes);
    if (cell->read.time > emu_clock_time(warp->clock, cell->read.actor) &&
        cell->read.bytes & touched && warp->grid->checks_races) {
        emu_report_race(warp, block, address, true, &cell->read, false);
    }
    if (cell->write.time > emu_clock_time(warp->clock, cell->write.actor) &&
        cell->write.bytes & touched && warp->grid->checks_races &&
        memcmp(block->shared + address, from, bytes) != 0) {
        emu_report_race(warp, block, address, true, &cell->write, true);
    }
    emu_record(&cell->write, stamp, touched);
    memcpy(block->shared + address, from, bytes);
}

#endif
