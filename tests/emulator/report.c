/* Says what a kernel did wrong, and where. */
#include "tests/emulator/races.h"

#include <stdarg.h>
#include <stdio.h>

enum { LINE_SIZE = 512, MAX_BLOCKS_SHOWN = 4 };

__attribute__((format(printf, 2, 3))) static void add(emu_grid *grid, const char *format, ...) {
    const size_t used = strlen(grid->report);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(grid->report + used, sizeof grid->report - used, format, arguments);
    va_end(arguments);
}

static void add_instruction(emu_grid *grid, const emu_instruction *in) {
    char text[LINE_SIZE];
    emu_describe(grid->kernel, in, text, sizeof text);
    add(grid, "%s", text);
}

static _Noreturn void finish(emu_grid *grid) {
    const emu_launch *launch = grid->launch;
    add(grid, "\n  in %s, grid %ux%ux%u, %u threads, cluster of %u", grid->kernel->name,
        launch->grid[0], launch->grid[1], launch->grid[2], grid->threads, grid->cluster_size);
    longjmp(grid->escape, 1);
}

static void add_warp(const emu_warp *warp) {
    const unsigned *index = warp->block->index;
    add(warp->grid, "\n  by warp %d of block (%u, %u, %u): ", warp->index, index[0], index[1],
        index[2]);
    add_instruction(warp->grid, warp->current);
}

void emu_fault(const emu_warp *warp, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(warp->grid->report, sizeof warp->grid->report, format, arguments);
    va_end(arguments);
    add_warp(warp);
    finish(warp->grid);
}

static void add_actor(const emu_cluster *cluster, unsigned actor) {
    emu_grid *grid = cluster->grid;
    for (unsigned rank = 0; rank < grid->cluster_size; rank++) {
        const emu_block *block = &cluster->blocks[rank];
        for (unsigned i = 0; i < grid->warps; i++) {
            const emu_warp *warp = &block->warps[i];
            if (actor == warp->actor || actor == warp->copies.actor ||
                actor == warp->bulk_copies.actor) {
                add(grid, "warp %u of rank %u", i, rank);
            } else if (i % EMU_WARPGROUP == 0 &&
                       actor == block->first_warpgroup_actor + i / EMU_WARPGROUP) {
                add(grid, "warpgroup %u of rank %u", i / EMU_WARPGROUP, rank);
            }
        }
        for (int i = 0; i < block->mbarrier_count; i++) {
            if (actor == block->mbarriers[i].actor) {
                add(grid, "a copy on the mbarrier at %u of rank %u", block->mbarriers[i].address,
                    rank);
            }
        }
    }
}

void emu_report_race(const emu_warp *warp, const emu_block *block, uint32_t address, bool writes,
                     const emu_stamp *earlier, bool wrote) {
    emu_grid *grid = warp->grid;
    const bool is_ordered = earlier->time <= emu_clock_time(warp->clock, earlier->actor);
    add(grid, "%s: no %s lies between a %s of shared address %u and this %s",
        is_ordered ? "missing proxy fence" : "race",
        is_ordered ? "fence.proxy.async" : "barrier or wait", wrote ? "write" : "read", address,
        writes ? "write" : "read");
    add_warp(warp);
    add(grid, "\n  after ");
    add_actor(block->cluster, earlier->actor);
    add(grid, ": ");
    add_instruction(grid,
                    &grid->kernel->code[emu_is_async(earlier) ? ~earlier->site : earlier->site]);
    finish(grid);
}

static void add_waits(emu_grid *grid, const emu_block *block) {
    add(grid, "\n  block (%u, %u, %u):", block->index[0], block->index[1], block->index[2]);
    const emu_instruction *previous = NULL;
    EMU_EACH_LANE (index, block->running) {
        const emu_warp *warp = &block->warps[index];
        if (warp->path_count == 1 && warp->waits_at == previous) {
            add(grid, "; so is warp %u", index);
            continue;
        }
        add(grid, "\n    warp %u is at ", index);
        previous = warp->waits_at;
        add_instruction(grid, previous ? previous : warp->current);
        for (int i = 0; warp->path_count > 1 && i < warp->path_count; i++) {
            add(grid, "\n      lanes %08x: ", warp->paths[i].lanes);
            add_instruction(grid, &grid->kernel->code[warp->paths[i].pc]);
            previous = NULL;
        }
    }
    for (int i = 0; i < block->mbarrier_count; i++) {
        const emu_mbarrier *barrier = &block->mbarriers[i];
        if (barrier->pending != barrier->expected || barrier->bytes != 0) {
            add(grid, "\n    the mbarrier at %u, in phase %u, lacks %d of %d arrivals and %d bytes",
                barrier->address, barrier->phases, (int)barrier->pending, (int)barrier->expected,
                (int)barrier->bytes);
        }
    }
}

void emu_report_deadlock(emu_grid *grid) {
    add(grid, "deadlock: every warp that is resident waits");
    unsigned shown = 0;
    for (size_t i = 0; i < grid->resident_count; i++) {
        for (unsigned rank = 0; rank < grid->cluster_size && shown < MAX_BLOCKS_SHOWN; rank++) {
            add_waits(grid, &grid->residents[i]->blocks[rank]);
            shown++;
        }
    }
    finish(grid);
}
