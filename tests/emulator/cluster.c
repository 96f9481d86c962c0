/* Sets up a cluster's blocks and warps, and their special registers. */
#include "tests/emulator/decode.h"
#include "tests/emulator/heap.h"
#include "tests/emulator/races.h"

#include <stdlib.h>

/* In the order of the two tables below. Each takes three numbers, for x, y and z. */
static const char SPECIALS[] =
    "%tid %laneid %lanemask_eq %lanemask_lt %lanemask_le %lanemask_gt %lanemask_ge "
    "%ntid %ctaid %nctaid %clusterid %nclusterid %cluster_ctaid %cluster_nctaid %warpid %smid "
    "%nsmid %cluster_ctarank %cluster_nctarank %dynamic_smem_size";
enum { LANE_SPECIALS = 7 };

int emu_find_special(wg_span name) {
    const bool has_axis = name.length > 2 && name.start[name.length - 2] == '.';
    const int axis = has_axis ? name.start[name.length - 1] - 'x' : 0;
    const int position =
        emu_position((wg_span){name.start, name.length - (has_axis ? 2 : 0)}, SPECIALS);
    return position < 0 || axis < 0 || axis > 2 ? -1 : 3 * position + axis;
}

static unsigned coordinate(uint64_t serial, const unsigned size[3], int axis) {
    for (int i = 0; i < axis; i++) {
        serial /= size[i];
    }
    return (unsigned)(serial < size[axis] ? serial : serial % size[axis]);
}

static uint32_t lane_value(const emu_warp *warp, int special, uint32_t lane) {
    const uint32_t bit = 1U << lane;
    const uint32_t values[] = {lane, bit, bit - 1, 2 * bit - 1, ~(2 * bit - 1), ~(bit - 1)};
    return special < 3 ? coordinate((unsigned)warp->index * EMU_LANES + lane,
                                    warp->grid->launch->block, special)
                       : values[special / 3 - 1];
}

static uint32_t warp_value(const emu_warp *warp, int special) {
    const emu_launch *launch = warp->grid->launch;
    const emu_block *block = warp->block;
    const int axis = special % 3;
    const uint32_t sms = (uint32_t)emu_get_card()->sm_count;
    const uint32_t values[] = {
        launch->block[axis],
        block->index[axis],
        launch->grid[axis],
        block->cluster->index[axis],
        launch->grid[axis] / launch->cluster[axis],
        block->index[axis] % launch->cluster[axis],
        launch->cluster[axis],
        (uint32_t)warp->index,
        (block->cluster->serial * warp->grid->cluster_size + block->rank) % sms,
        sms,
        block->rank,
        warp->grid->cluster_size,
        (uint32_t)launch->dynamic_shared,
    };
    return values[special / 3 - LANE_SPECIALS];
}

void *emu_cluster_memory(emu_cluster *cluster, size_t count, size_t size) {
    return *EMU_APPEND(cluster->owned, cluster->owned_count, void *) = emu_new(count, size);
}

static void *poisoned(emu_cluster *cluster, size_t bytes) {
    return *EMU_APPEND(cluster->owned, cluster->owned_count, void *) =
               emu_new_filled(bytes, EMU_POISON);
}

static void fill_preset(const emu_warp *warp, const emu_preset *preset) {
    const uint32_t start =
        preset->special == EMU_STATIC_SHARED ? EMU_SHARED_BASE : warp->grid->dynamic_start;
    const uint32_t address = warp->block->rank << EMU_RANK_SHIFT | (start + preset->offset);
    const bool is_uniform = preset->special < 0 || preset->special >= 3 * LANE_SPECIALS;
    const uint32_t value =
        preset->special < 0 || !is_uniform ? address : warp_value(warp, preset->special);
    uint32_t *planes = emu_target(warp, &preset->operand);
    for (uint32_t lane = 0; lane < EMU_LANES; lane++) {
        planes[lane] = is_uniform ? value : lane_value(warp, preset->special, lane);
        planes[EMU_LANES + lane] = 0;
    }
}

static uint16_t new_actor(emu_cluster *cluster) {
    return (uint16_t)cluster->actors++;
}

static void start_warp(emu_block *block, unsigned index) {
    emu_cluster *cluster = block->cluster;
    emu_grid *grid = cluster->grid;
    const emu_kernel *kernel = grid->kernel;
    emu_warp *warp = &block->warps[index];
    const unsigned threads = grid->threads - index * EMU_LANES;
    warp->banks[EMU_REGISTER] = poisoned(cluster, kernel->register_words * sizeof(uint32_t));
    warp->banks[EMU_CONSTANT] = emu_constants;
    warp->grid = grid;
    warp->block = block;
    warp->index = (int)index;
    warp->alive = threads >= EMU_LANES ? UINT32_MAX : (1U << threads) - 1;
    warp->paths[warp->path_count++].lanes = warp->alive;
    warp->current = kernel->code;
    warp->local = kernel->local_bytes ? poisoned(cluster, EMU_LANES * kernel->local_bytes) : NULL;
    warp->actor = new_actor(cluster);
    warp->copies.actor = new_actor(cluster);
    warp->bulk_copies.actor = new_actor(cluster);
    warp->clock = emu_new_clock(cluster);
    emu_advance_clock(warp->clock, warp->actor, 1);
    emu_advance_clock(warp->clock, EMU_PREDECESSOR, !grid->launch->uses_pdl);
    if (kernel->has_wgmma) {
        warp->wgmma_group_of =
            emu_cluster_memory(cluster, kernel->register_words / EMU_LANES, sizeof(uint32_t));
    }
    for (size_t i = 0; i < kernel->preset_count; i++) {
        fill_preset(warp, &kernel->presets[i]);
    }
    block->running |= 1U << index;
    cluster->running_warps++;
}

static void start_block(emu_cluster *cluster, unsigned rank) {
    const emu_grid *grid = cluster->grid;
    const unsigned *shape = grid->launch->cluster;
    emu_block *block = &cluster->blocks[rank];
    block->cluster = cluster;
    block->rank = rank;
    for (int axis = 0; axis < 3; axis++) {
        block->index[axis] = cluster->index[axis] * shape[axis] + coordinate(rank, shape, axis);
    }
    block->shared = poisoned(cluster, grid->shared_end);
    block->shadow =
        emu_cluster_memory(cluster, grid->shared_end / EMU_CELL_BYTES + 1, sizeof(emu_cell));
    block->atomics = emu_new_clock(cluster);
    block->first_warpgroup_actor = (uint16_t)cluster->actors;
    cluster->actors += (grid->warps + EMU_WARPGROUP - 1) / EMU_WARPGROUP;
    block->warps = emu_cluster_memory(cluster, grid->warps, sizeof(emu_warp));
    for (unsigned i = 0; i < grid->warps; i++) {
        start_warp(block, i);
    }
}

emu_cluster *emu_start_cluster(emu_grid *grid, uint64_t serial) {
    const emu_launch *launch = grid->launch;
    emu_cluster *cluster = emu_new(1, sizeof *cluster);
    cluster->grid = grid;
    cluster->serial = (unsigned)serial;
    cluster->actors = EMU_PREDECESSOR + 1;
    unsigned clusters[3];
    for (int axis = 0; axis < 3; axis++) {
        clusters[axis] = launch->grid[axis] / launch->cluster[axis];
        cluster->index[axis] = coordinate(serial, clusters, axis);
    }
    cluster->blocks = emu_cluster_memory(cluster, grid->cluster_size, sizeof(emu_block));
    for (unsigned rank = 0; rank < grid->cluster_size; rank++) {
        start_block(cluster, rank);
    }
    return cluster;
}

void emu_free_cluster(emu_cluster *cluster) {
    for (size_t i = 0; i < cluster->owned_count; i++) {
        free(cluster->owned[i]);
    }
    free(cluster->owned);
    free(cluster);
}
