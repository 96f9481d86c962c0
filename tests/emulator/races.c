#include "tests/emulator/races.h"

emu_clock *emu_new_clock(emu_cluster *cluster) {
    return emu_cluster_memory(cluster, 2 * (size_t)cluster->grid->max_actors, sizeof(emu_clock));
}

void emu_join(const emu_cluster *cluster, emu_clock *into, const emu_clock *from) {
    const size_t entries = 2 * (size_t)cluster->actors;
    for (size_t i = 0; i < entries; i++) {
        into[i] = from[i] > into[i] ? from[i] : into[i];
    }
}

static void tick(emu_warp *warp) {
    emu_advance_clock(warp->clock, warp->actor, emu_clock_time(warp->clock, warp->actor) + 1);
}

void emu_publish(emu_warp *warp, emu_clock *into) {
    emu_join(warp->block->cluster, into, warp->clock);
    tick(warp);
    emu_note_progress(warp);
}

void emu_fence_proxies(emu_warp *warp) {
    for (size_t actor = 0; actor < warp->block->cluster->actors; actor++) {
        warp->clock[2 * actor + 1] = warp->clock[2 * actor];
    }
    tick(warp);
}

void emu_commit(emu_queue *queue, uint32_t lanes) {
    queue->commits++;
    EMU_EACH_LANE (lane, lanes) {
        queue->history[lane][queue->own_commits[lane]++ % EMU_GROUP_HISTORY] = queue->commits;
    }
}

void emu_await(emu_warp *warp, const emu_queue *queue, uint32_t lanes, uint32_t latest) {
    if (latest >= EMU_GROUP_HISTORY) {
        emu_fault(warp, "the emulator remembers only %d groups", EMU_GROUP_HISTORY);
    }
    EMU_EACH_LANE (lane, lanes) {
        const uint32_t own = queue->own_commits[lane];
        if (own > latest) {
            emu_advance_clock(warp->clock, queue->actor,
                              queue->history[lane][(own - latest - 1) % EMU_GROUP_HISTORY]);
        }
    }
}
