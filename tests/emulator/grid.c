/* Runs a grid: clusters start in order as room allows, and warps take turns in a seeded order. */
#include "tests/emulator/machine.h"

#include "harness/base/hash.h"

#include <malloc.h>
#include <stdlib.h>

enum {
    MIN_TIME_SLICE = 128,
    MAX_ROUNDS_PER_VISIT = 64, /* rounds of one cluster's warps */
    DEFAULT_RESIDENTS = 3,     /* more start only if these wait, to spare the host's cache */
    IDLE_BEFORE_NEXT_CLUSTER = 200000,
    IDLE_BEFORE_DEADLOCK = 40000000,
    RESERVED_SHARED = 1024,
    KEPT_BYTES = 32 << 20
};

const emu_card *emu_get_card(void) {
    static emu_card card;
    if (card.capability == 0) {
        /* Blocks come and go quickly, and memory that went back to the system is slow to reuse. */
        mallopt(M_MMAP_THRESHOLD, KEPT_BYTES);
        mallopt(M_TRIM_THRESHOLD, 4 * KEPT_BYTES);
        const int capability = (int)emu_setting("WG_EMULATOR_CAPABILITY", 90, 80, 90);
        const bool is_small = capability != 80 && capability != 90;
        const size_t shared_kib = is_small ? 99 : capability == 80 ? 163 : 227;
        card = (emu_card){
            .capability = capability,
            .sm_count = (int)emu_setting("WG_EMULATOR_SMS", 6, 1, 1024),
            .threads_per_sm = is_small ? 1536 : 2048,
            .blocks_per_sm = is_small ? 16 : 32,
            .shared_per_block = shared_kib << 10,
            .memory_bytes = (size_t)emu_setting("WG_EMULATOR_MIB", 2048, 1, 1 << 20) << 20,
            .seed = (uint64_t)emu_setting("WG_EMULATOR_SEED", 1, 0, INT64_MAX),
            .checks_races = (int)emu_setting("WG_EMULATOR_RACES", 1, 0, 2),
        };
    }
    return &card;
}

static size_t smaller(size_t one, size_t other) {
    return one < other ? one : other;
}

int emu_resident_blocks(const emu_kernel *kernel, unsigned threads, size_t dynamic_shared) {
    const emu_card *card = emu_get_card();
    const size_t shared = kernel->static_shared + dynamic_shared + RESERVED_SHARED;
    const size_t bounded = (size_t)kernel->min_blocks * kernel->max_threads;
    const size_t room = smaller(bounded ? bounded : SIZE_MAX, (size_t)card->threads_per_sm);
    return (int)smaller(
        smaller(room / emu_round_up(threads, EMU_LANES), (size_t)card->blocks_per_sm),
        (card->shared_per_block + RESERVED_SHARED) / shared);
}

static size_t draw(size_t below) {
    static uint64_t draws;
    return (size_t)((wg_hash(emu_get_card()->seed, draws++) >> 32) * below >> 32);
}

static void run_round(const emu_cluster *cluster) {
    const emu_grid *grid = cluster->grid;
    const size_t count = (size_t)grid->cluster_size * grid->warps;
    const size_t first = draw(count);
    const bool backwards = draw(2);
    const int budget = MIN_TIME_SLICE << draw(7);
    for (size_t i = 0; i < count; i++) {
        const size_t index = (first + (backwards ? count - i : i)) % count;
        emu_warp *warp = &cluster->blocks[index / grid->warps].warps[index % grid->warps];
        if (warp->alive) {
            emu_run_time_slice(warp, budget);
        }
    }
}

static void visit(emu_grid *grid, size_t index) {
    emu_cluster *cluster = grid->residents[index];
    for (size_t rounds = 1 + draw(MAX_ROUNDS_PER_VISIT); rounds > 0 && cluster->running_warps;
         rounds--) {
        run_round(cluster);
    }
    if (cluster->running_warps == 0) {
        emu_free_cluster(cluster);
        grid->residents[index] = grid->residents[--grid->resident_count];
    }
}

static void run_clusters(emu_grid *grid) {
    const emu_launch *launch = grid->launch;
    const uint64_t total =
        (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2] / grid->cluster_size;
    const size_t room =
        (size_t)emu_get_card()->sm_count *
        (size_t)emu_resident_blocks(grid->kernel, grid->threads, launch->dynamic_shared) /
        grid->cluster_size;
    for (uint64_t started = 0; started < total || grid->resident_count > 0;) {
        const bool is_wanted =
            grid->resident_count < DEFAULT_RESIDENTS || grid->idle > IDLE_BEFORE_NEXT_CLUSTER;
        if (started < total && is_wanted &&
            (grid->resident_count < room || !grid->resident_count)) {
            emu_cluster *cluster = emu_start_cluster(grid, started++);
            *EMU_APPEND(grid->residents, grid->resident_count, emu_cluster *) = cluster;
            grid->idle = 0;
        } else if (grid->idle > IDLE_BEFORE_DEADLOCK) {
            emu_report_deadlock(grid);
        } else {
            visit(grid, draw(grid->resident_count));
        }
    }
}

const char *emu_run(const emu_launch *launch) {
    static emu_grid grid;
    const emu_kernel *kernel = launch->kernel;
    const unsigned threads = emu_volume(launch->block);
    grid = (emu_grid){
        .launch = launch,
        .kernel = kernel,
        .serial = grid.serial + 1,
        .threads = threads,
        .warps = (threads + EMU_LANES - 1) / EMU_LANES,
        .cluster_size = emu_volume(launch->cluster),
        .dynamic_start = (uint32_t)emu_round_up(EMU_SHARED_BASE + kernel->static_shared,
                                                kernel->dynamic_alignment),
        .checks_races = emu_get_card()->checks_races,
        .recent = emu_allocation_near(0),
    };
    grid.shared_end =
        (uint32_t)(launch->dynamic_shared ? grid.dynamic_start + launch->dynamic_shared
                                          : EMU_SHARED_BASE + kernel->static_shared);
    grid.max_actors = 1 + grid.cluster_size * (4 * grid.warps + EMU_MAX_MBARRIERS);
    if (setjmp(grid.escape) == 0) {
        run_clusters(&grid);
    }
    while (grid.resident_count > 0) {
        emu_free_cluster(grid.residents[--grid.resident_count]);
    }
    free(grid.residents);
    return grid.report[0] ? grid.report : NULL;
}
