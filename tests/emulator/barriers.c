/* Named barriers, the cluster's barrier, fences, and exits. */
#include "tests/emulator/decode.h"
#include "tests/emulator/races.h"

enum { SYNC, ARRIVE, REDUCE };
enum { COUNT, AND, OR };

/* ---- Named barriers ---- */

static void release_if_complete(emu_block *block, emu_barrier *barrier) {
    const uint32_t arrived = EMU_LANES * (uint32_t)__builtin_popcount(barrier->arrived);
    if (!arrived || (barrier->threads ? arrived < barrier->threads
                                      : (block->running & ~barrier->arrived) != 0)) {
        return;
    }
    if (!barrier->threads) {
        emu_join(block->cluster, barrier->clock, block->atomics);
    }
    EMU_EACH_LANE (index, barrier->waiting) {
        emu_warp *warp = &block->warps[index];
        emu_join(block->cluster, warp->clock, barrier->clock);
        warp->is_released = true;
        warp->barrier_votes = barrier->votes;
        warp->barrier_threads = barrier->voters;
    }
    /* Other warps may use it next, and learn nothing of these. */
    memset(barrier->clock, 0, 2 * sizeof(emu_clock) * block->cluster->actors);
    *barrier = (emu_barrier){.clock = barrier->clock};
}

static void arrive(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    const bool reduces = in->mode == REDUCE;
    const emu_operand *operands = in->operands + reduces;
    const bool has_count = emu_operand_count(in) > (reduces ? 3 : 1);
    const uint32_t name = emu_word(warp, operands, emu_first_lane(lanes));
    const uint32_t threads = has_count ? emu_word(warp, operands + 1, emu_first_lane(lanes)) : 0;
    if (name >= EMU_NAMED_BARRIERS || threads % EMU_LANES || (has_count && !threads)) {
        emu_fault(warp, "there is no barrier %u of %u threads", name, threads);
    }
    emu_barrier *barrier = &warp->block->barriers[name];
    const uint32_t all = warp->grid->warps * EMU_LANES;
    if (barrier->arrived &&
        (barrier->threads ? barrier->threads : all) != (threads ? threads : all)) {
        emu_fault(warp, "barrier %u expects %u threads here, and %u in another warp (0 is all)",
                  name, threads, barrier->threads);
    }
    if (barrier->arrived >> warp->index & 1) {
        emu_fault(warp, "the warp arrives at barrier %u twice before the others have", name);
    }
    barrier->clock = barrier->clock ? barrier->clock : emu_new_clock(warp->block->cluster);
    barrier->threads = threads;
    barrier->arrived |= 1U << warp->index;
    barrier->waiting |= (uint32_t)(in->mode != ARRIVE) << warp->index;
    if (reduces) {
        const uint32_t votes = emu_predicate(warp, operands + 1 + has_count);
        barrier->votes += (uint32_t)__builtin_popcount(votes & lanes);
        barrier->voters += (uint32_t)__builtin_popcount(lanes);
    }
    emu_publish(warp, barrier->clock);
    release_if_complete(warp->block, barrier);
}

static void give_votes(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    if (in->flags == COUNT) {
        EMU_EACH_LANE (lane, lanes) {
            emu_write(warp, in->operands, lane, warp->barrier_votes);
        }
        return;
    }
    const bool is_true = warp->barrier_votes >= (in->flags == AND ? warp->barrier_threads : 1);
    emu_set_predicate(warp, in->operands, is_true ? UINT32_MAX : 0, lanes);
}

static void run_named(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    if (!warp->has_arrived) {
        arrive(warp, in, lanes);
    }
    warp->has_arrived = warp->stalls = in->mode != ARRIVE && !warp->is_released;
    if (warp->is_released && in->mode == REDUCE) {
        give_votes(warp, in, lanes);
    }
    warp->is_released = false;
}

/* ---- The cluster's barrier ---- */

static void release_cluster_if_complete(emu_cluster *cluster) {
    if (cluster->arrivals > 0 && cluster->arrivals >= cluster->running_warps) {
        emu_join(cluster, cluster->released, cluster->gathered);
        cluster->arrivals = 0;
        cluster->phases++;
    }
}

static void arrive_in_cluster(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    (void)in, (void)lanes;
    emu_cluster *cluster = warp->block->cluster;
    if (warp->cluster_phase) {
        emu_fault(warp, "the warp arrives at the cluster's barrier twice without waiting");
    }
    if (!cluster->gathered) {
        cluster->gathered = emu_new_clock(cluster);
        cluster->released = emu_new_clock(cluster);
    }
    emu_publish(warp, cluster->gathered);
    warp->cluster_phase = cluster->phases + 1;
    cluster->arrivals++;
    release_cluster_if_complete(cluster);
}

static void wait_in_cluster(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    (void)in, (void)lanes;
    const emu_cluster *cluster = warp->block->cluster;
    warp->stalls = !warp->cluster_phase || cluster->phases < warp->cluster_phase;
    if (!warp->stalls) {
        emu_join(cluster, warp->clock, cluster->released);
        warp->cluster_phase = 0;
    }
}

emu_handler *emu_decode_barrier(emu_opcode *opcode, emu_instruction *in) {
    in->flow = EMU_COLLECTIVE;
    emu_drop(opcode, "cta aligned release acquire relaxed u32 pred");
    const int mode = emu_take_one(opcode, "sync arrive red wait");
    in->mode = (uint8_t)mode;
    in->writes = mode == REDUCE;
    in->flags = (uint16_t)emu_take_one(opcode, "popc and or");
    if (emu_take(opcode, "warp")) {
        in->flow = EMU_MEMBERS;
        return emu_do_nothing;
    }
    if (emu_take(opcode, "cluster")) {
        return mode == ARRIVE ? arrive_in_cluster : wait_in_cluster;
    }
    return run_named;
}

/* ---- Fences and exits ---- */

static void run_proxy_fence(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    (void)in, (void)lanes;
    emu_fence_proxies(warp);
}

/* Memory is sequentially consistent here, so only the fence between proxies does anything. */
emu_handler *emu_decode_fence(emu_opcode *opcode, emu_instruction *in) {
    in->flow = EMU_MASKED;
    in->writes = false;
    const bool orders_shared = emu_take(opcode, "async") && !emu_take(opcode, "global");
    opcode->count = 0;
    return orders_shared ? run_proxy_fence : emu_do_nothing;
}

void emu_retire(emu_warp *warp) {
    emu_block *block = warp->block;
    emu_cluster *cluster = block->cluster;
    const emu_queue *stores = &warp->bulk_copies;
    if (stores->last_used > emu_clock_time(warp->clock, stores->actor) &&
        warp->grid->checks_races) {
        emu_fault(warp, "race: the warp exits while its bulk copies may still read shared memory");
    }
    emu_publish(warp, block->atomics);
    block->running &= ~(1U << warp->index);
    cluster->running_warps--;
    cluster->arrivals -= warp->cluster_phase > cluster->phases;
    for (int i = 0; i < EMU_NAMED_BARRIERS; i++) {
        release_if_complete(block, &block->barriers[i]);
    }
    release_cluster_if_complete(cluster);
}
