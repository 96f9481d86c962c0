/* Moves between registers, conversions of addresses, and control. */
#include "tests/emulator/access.h"
#include "tests/emulator/decode.h"
#include "tests/emulator/lexer.h"

static void run_move(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    (void)lanes;
    const uint32_t *from = emu_source(warp, &in->operands[1]);
    uint32_t *to = emu_target(warp, in->operands);
    if (to != from) {
        emu_copy_planes(to, from, 1);
        if (in->operands->planes == 2) {
            emu_copy_planes(to + EMU_LANES, from + EMU_LANES, 1);
        }
    }
}

static void run_pack(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    (void)lanes;
    const int bits = emu_formats[in->type].bits / in->count;
    uint32_t results[2 * EMU_LANES] = {0};
    for (int part = 0; part < in->count; part++) {
        const uint32_t *from = emu_source(warp, &in->operands[1 + part]);
        uint32_t *plane = &results[part * bits >= 32 ? EMU_LANES : 0];
        for (int i = 0; i < EMU_LANES; i++) {
            plane[i] |= (from[i] & UINT32_MAX >> (32 - bits)) << part * bits % 32;
        }
    }
    emu_copy_planes(emu_target(warp, in->operands), results, in->operands->planes);
}

static void run_unpack(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    const int bits = emu_formats[in->type].bits / in->count;
    const uint32_t *from = emu_source(warp, &in->operands[in->count]);
    for (int part = 0; part < in->count; part++) {
        const uint32_t *plane = &from[part * bits >= 32 ? EMU_LANES : 0];
        uint32_t results[EMU_LANES];
        for (int i = 0; i < EMU_LANES; i++) {
            results[i] = plane[i] >> part * bits % 32;
        }
        emu_merge(emu_target(warp, &in->operands[part]), results, lanes);
    }
}

/* Every clock is the host's, in nanoseconds. */
static void run_clock(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    const uint64_t now = emu_nanoseconds();
    EMU_EACH_LANE (lane, lanes) {
        emu_write(warp, in->operands, lane, now);
    }
    emu_note_progress(warp);
}

emu_handler *emu_decode_move(emu_opcode *opcode, emu_instruction *in) {
    if (in->operands->planes == 0) {
        return emu_decode_logic(opcode, in);
    }
    in->type = emu_take_type(opcode);
    in->count = (uint8_t)(emu_operand_count(in) - 1);
    if (emu_group_size(in, 0) > 1) {
        in->flow = EMU_MASKED;
        return run_unpack;
    }
    in->is_move = in->count == 1;
    return !in->is_move ? run_pack : in->operands[1].kind == EMU_CLOCK ? run_clock : run_move;
}

/* ---- Addresses ---- */

/* Changes only the high plane. */
static void run_cvta(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    run_move(warp, in, lanes);
    for (int i = 0; in->operands->planes == 2 && i < EMU_LANES; i++) {
        emu_target(warp, in->operands)[EMU_LANES + i] = in->mode ? 0 : EMU_WINDOWS + in->space;
    }
}

static void run_is_in_space(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    uint32_t is_true = 0;
    EMU_EACH_LANE (lane, lanes) {
        is_true |= (uint32_t)(emu_space_of(emu_read(warp, &in->operands[1], lane)) == in->space)
                   << lane;
    }
    emu_set_predicate(warp, in->operands, is_true, lanes);
}

static void run_map(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    EMU_EACH_LANE (lane, lanes) {
        const uint64_t address = emu_read(warp, &in->operands[1], lane);
        const uint64_t rank = emu_word(warp, &in->operands[2], lane) & 0xff;
        const uint64_t rank_bits = UINT64_C(0xff) << EMU_RANK_SHIFT;
        emu_write(warp, in->operands, lane,
                  in->mode ? (address & ~rank_bits) | rank << EMU_RANK_SHIFT
                           : (address & rank_bits) >> EMU_RANK_SHIFT);
    }
}

emu_handler *emu_decode_address(emu_opcode *opcode, emu_instruction *in) {
    in->space = emu_take_space(opcode);
    in->type = emu_take_type(opcode);
    if (emu_is(opcode->name, "cvta")) {
        in->mode = emu_take(opcode, "to");
        return in->space == EMU_GLOBAL ? run_move : run_cvta;
    }
    in->flow = EMU_MASKED;
    in->mode = emu_is(opcode->name, "mapa");
    return emu_is(opcode->name, "isspacep") ? run_is_in_space : run_map;
}

/* ---- Control ---- */

static void run_trap(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    (void)in;
    emu_fault(warp, "lanes %08x trap", lanes);
}

static void run_sleep(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    (void)in, (void)lanes;
    warp->yields = true;
}

static void run_griddepcontrol_wait(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    (void)in, (void)lanes;
    emu_advance_clock(warp->clock, EMU_PREDECESSOR, 1);
}

/* A warp that asks for more registers waits until the block's other warps have given them up. */
static void set_register_limit(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    enum { REGISTERS_PER_LANE = 2048, STEP = 8, MAX_REGISTERS = 256 };
    const emu_grid *grid = warp->grid;
    const unsigned blocks = grid->kernel->min_blocks ? grid->kernel->min_blocks : 1;
    const unsigned share = REGISTERS_PER_LANE / (blocks * grid->warps) / STEP * STEP;
    const unsigned at_start = share < MAX_REGISTERS ? share : MAX_REGISTERS;
    const unsigned wanted = emu_word(warp, in->operands, emu_first_lane(lanes));
    unsigned taken = wanted;
    EMU_EACH_LANE (index, warp->block->running & ~(1U << warp->index)) {
        const unsigned limit = warp->block->warps[index].register_limit;
        taken += limit ? limit : at_start;
    }
    warp->stalls = in->mode && taken > at_start * grid->warps;
    if (!warp->stalls) {
        warp->register_limit = wanted;
        emu_note_progress(warp);
    }
}

emu_handler *emu_decode_control(emu_opcode *opcode, emu_instruction *in) {
    static const uint8_t FLOWS[] = {EMU_MASKED, EMU_BRANCH, EMU_SWITCH,
                                    EMU_EXIT,   EMU_EXIT,   EMU_COLLECTIVE};
    in->flow = FLOWS[1 + emu_position(opcode->name, "bra brx ret exit setmaxnreg")];
    in->writes = false;
    in->mode = emu_take(opcode, "inc wait");
    opcode->count = 0;
    if (emu_is(opcode->name, "griddepcontrol")) {
        return in->mode ? run_griddepcontrol_wait : emu_do_nothing;
    }
    static emu_handler *const HANDLERS[] = {emu_do_nothing, run_trap, run_sleep,
                                            set_register_limit};
    return HANDLERS[1 + emu_position(opcode->name, "trap nanosleep setmaxnreg")];
}
