/* Runs a warp. Lanes that diverge become separate paths. The one that is furthest behind in the
 * code goes first, and paths reconverge when they meet. */
#include "tests/emulator/machine.h"

/* What a turn that ends in a wait counts for, in instructions, on the way to a deadlock. */
enum { COST_OF_WAITING = 500 };

#define FOUR_BITS(first) 1U << (first), 2U << (first), 4U << (first), 8U << (first)
const uint32_t emu_lane_bits[EMU_LANES] = {FOUR_BITS(0),  FOUR_BITS(4),  FOUR_BITS(8),
                                           FOUR_BITS(12), FOUR_BITS(16), FOUR_BITS(20),
                                           FOUR_BITS(24), FOUR_BITS(28)};

static void add_path(emu_warp *warp, emu_path added) {
    if (added.lanes == 0) {
        return;
    }
    for (int i = 0; i < warp->path_count; i++) {
        if (warp->paths[i].pc == added.pc) {
            warp->paths[i].lanes |= added.lanes;
            warp->paths[i].is_parked = false;
            return;
        }
    }
    warp->paths[warp->path_count++] = added;
}

/* Takes it off the list, and says where it would reconverge with another. */
static bool take_path(emu_warp *warp, emu_path *taken, uint32_t *reconvergence_pc) {
    int chosen = -1;
    for (int i = 0; i < warp->path_count; i++) {
        if (!warp->paths[i].is_parked &&
            (chosen < 0 || warp->paths[i].pc < warp->paths[chosen].pc)) {
            chosen = i;
        }
    }
    if (chosen < 0) {
        return false;
    }
    *taken = warp->paths[chosen];
    warp->paths[chosen] = warp->paths[--warp->path_count];
    *reconvergence_pc = UINT32_MAX;
    for (int i = 0; i < warp->path_count; i++) {
        const uint32_t pc = warp->paths[i].pc;
        *reconvergence_pc = pc > taken->pc && pc < *reconvergence_pc ? pc : *reconvergence_pc;
    }
    return true;
}

static void run_on_some_lanes(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    uint32_t before[2 * EMU_LANES];
    uint32_t *target = emu_target(warp, in->operands);
    memcpy(before, target, sizeof before);
    in->run(warp, in, lanes);
    emu_merge(target, before, ~lanes);
    if (in->operands->planes == 2) {
        emu_merge(target + EMU_LANES, before + EMU_LANES, ~lanes);
    }
}

static bool has_converged(emu_warp *warp, const emu_instruction *in, uint32_t here,
                          uint32_t lanes) {
    if (in->flow == EMU_COLLECTIVE) {
        return here == warp->alive;
    }
    const uint32_t *members = emu_source(warp, &in->operands[emu_operand_count(in) - 1]);
    uint32_t wanted = 0;
    uint32_t non_members = 0;
    for (int i = 0; i < EMU_LANES; i++) {
        wanted |= lanes & emu_lane_bits[i] ? members[i] : 0;
        non_members |= lanes & emu_lane_bits[i] & ~members[i];
    }
    if (non_members) {
        emu_fault(warp, "lanes %08x are not in their own member mask", non_members);
    }
    return (wanted & warp->alive & ~here) == 0;
}

static void switch_lanes(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    EMU_EACH_LANE (lane, lanes) {
        const uint32_t choice = emu_word(warp, in->operands, lane);
        if (choice >= (uint32_t)emu_group_size(in, 1)) {
            emu_fault(warp, "there is no branch target %u", choice);
        }
        add_path(warp, (emu_path){emu_group(in, 1)[choice].at, 1U << lane, false});
    }
}

/* For all but the plainest instructions. False if the path must stop. */
static bool step(emu_warp *warp, const emu_instruction *in, emu_path *path, uint32_t lanes) {
    if (in->flow >= EMU_BRANCH) {
        if (in->flow == EMU_BRANCH) {
            add_path(warp, (emu_path){in->operands->at, lanes, false});
        } else if (in->flow == EMU_SWITCH) {
            switch_lanes(warp, in, lanes);
        } else {
            warp->alive &= ~lanes;
        }
        path->lanes &= ~lanes;
        return false;
    }
    if (in->flow == EMU_MASKED || has_converged(warp, in, path->lanes, lanes)) {
        in->run(warp, in, lanes);
    } else {
        warp->stalls = true;
    }
    if (!warp->stalls && !warp->yields) {
        return true;
    }
    path->pc -= warp->stalls;
    path->is_parked = true;
    warp->stalls = warp->yields = false;
    warp->waits_at = in;
    warp->grid->idle += COST_OF_WAITING;
    return false;
}

/* Returns what is left of the budget. */
static int run_path(emu_warp *warp, emu_path path, uint32_t reconvergence_pc, int budget) {
    const emu_instruction *const code = warp->grid->kernel->code;
    for (; budget > 0 && path.pc < reconvergence_pc; budget--) {
        const emu_instruction *in = warp->current = &code[path.pc++];
        const uint32_t lanes =
            in->is_guarded ? path.lanes & emu_predicate(warp, &in->guard) : path.lanes;
        if (lanes == 0) {
            continue;
        }
        if (warp->wgmmas_issued > warp->wgmmas_done) {
            emu_check_accumulators(warp, in);
        }
        if (in->flow == EMU_PURE) {
            (lanes == warp->alive ? in->run : run_on_some_lanes)(warp, in, lanes);
        } else if (in->flow == EMU_BRANCH && lanes == path.lanes) {
            path.pc = in->operands->at;
        } else if (!step(warp, in, &path, lanes)) {
            break;
        }
    }
    add_path(warp, path);
    return budget;
}

void emu_run_time_slice(emu_warp *warp, int budget) {
    for (int i = 0; i < warp->path_count; i++) {
        warp->paths[i].is_parked = false;
    }
    emu_path path;
    uint32_t reconvergence_pc = 0;
    warp->has_polled = false;
    for (int left = budget; take_path(warp, &path, &reconvergence_pc);) {
        left = run_path(warp, path, reconvergence_pc, left);
        if (left > 0) {
            continue;
        }
        if (!warp->has_polled) {
            emu_note_progress(warp);
            return;
        }
        /* It may be spinning, and on one of the warp's own lanes. */
        warp->grid->idle += budget;
        warp->waits_at = warp->current;
        warp->paths[warp->path_count - 1].is_parked = true;
        left = budget;
    }
    if (warp->alive == 0) {
        emu_retire(warp);
    }
}
