/* Warp-level primitives: shuffles, votes, matches, reductions and elections. */
#include "tests/emulator/access.h"
#include "tests/emulator/decode.h"

enum { UP, DOWN, BUTTERFLY, INDEX };
enum { ALL, ANY, UNIFORM, BALLOT };

static uint32_t members_of(const emu_warp *warp, const emu_instruction *in, uint32_t lane) {
    return emu_word(warp, &in->operands[emu_operand_count(in) - 1], lane);
}

static void set_second_result(const emu_warp *warp, const emu_instruction *in, uint32_t is_true,
                              uint32_t lanes) {
    if (emu_group_size(in, 0) == 2) {
        emu_set_predicate(warp, &in->operands[1], is_true, lanes);
    }
}

/* A lane that takes no part gives poison. */
static void run_shuffle(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    const uint32_t *values = emu_source(warp, emu_group(in, 1));
    const uint32_t *distances = emu_source(warp, emu_group(in, 2));
    const uint32_t *limits = emu_source(warp, emu_group(in, 3));
    uint32_t results[EMU_LANES];
    uint32_t in_range = 0;
    for (int lane = 0; lane < EMU_LANES; lane++) {
        const int b = (int)(distances[lane] & 31);
        const int segment = (int)(limits[lane] >> 8 & 31);
        const int bound = (lane & segment) | ((int)(limits[lane] & 31) & ~segment);
        const int sources[] = {lane - b, lane + b, lane ^ b, (lane & segment) | (b & ~segment)};
        const bool is_inside = in->mode == UP ? sources[UP] >= bound : sources[in->mode] <= bound;
        const int source = is_inside ? sources[in->mode] : lane;
        results[lane] = lanes >> source & 1 ? values[source] : UINT32_MAX;
        in_range |= (uint32_t)is_inside << lane;
    }
    emu_merge(emu_target(warp, in->operands), results, lanes);
    set_second_result(warp, in, in_range, lanes);
}

static void run_vote(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    const uint32_t votes = emu_predicate(warp, &in->operands[1]);
    uint32_t is_true = 0;
    EMU_EACH_LANE (lane, lanes) {
        const uint32_t voters = members_of(warp, in, lane) & lanes;
        const bool all = (votes & voters) == voters;
        const bool any = votes & voters;
        if (in->mode == BALLOT) {
            emu_write(warp, in->operands, lane, votes & voters);
        }
        is_true |= (uint32_t)(in->mode == ALL ? all : in->mode == ANY ? any : all || !any) << lane;
    }
    if (in->mode != BALLOT) {
        emu_set_predicate(warp, in->operands, is_true, lanes);
    }
}

static void run_match(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    const emu_operand *values = emu_group(in, 1);
    uint32_t results[EMU_LANES] = {0};
    uint32_t unanimous = 0;
    EMU_EACH_LANE (lane, lanes) {
        const uint32_t members = members_of(warp, in, lane) & lanes;
        uint32_t alike = 0;
        for (uint32_t other = 0; other < EMU_LANES; other++) {
            alike |= (uint32_t)(emu_read(warp, values, other) == emu_read(warp, values, lane))
                     << other;
        }
        alike &= members;
        results[lane] = in->mode == ANY || alike == members ? alike : 0;
        unanimous |= (uint32_t)(alike == members) << lane;
    }
    emu_merge(emu_target(warp, in->operands), results, lanes);
    set_second_result(warp, in, unanimous, lanes);
}

static void run_reduction(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    const uint32_t *values = emu_source(warp, &in->operands[1]);
    uint32_t results[EMU_LANES] = {0};
    for (uint32_t left = lanes; left;) {
        const uint32_t members = members_of(warp, in, emu_first_lane(left)) & lanes;
        uint64_t total = values[emu_first_lane(members)];
        EMU_EACH_LANE (lane, members & (members - 1)) {
            total = emu_reduce(in->mode, in->type, total, values[lane], 0);
        }
        EMU_EACH_LANE (lane, members) {
            results[lane] = (uint32_t)total;
        }
        left &= ~members;
    }
    emu_merge(emu_target(warp, in->operands), results, lanes);
}

static void run_election(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    uint32_t elected = 0;
    EMU_EACH_LANE (lane, lanes) {
        const uint32_t leader = emu_first_lane(members_of(warp, in, lane) & lanes);
        emu_write(warp, in->operands, lane, leader);
        elected |= 1U << leader;
    }
    set_second_result(warp, in, elected, lanes);
}

static void run_active_mask(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    EMU_EACH_LANE (lane, lanes) {
        emu_write(warp, in->operands, lane, lanes);
    }
}

emu_handler *emu_decode_exchange(emu_opcode *opcode, emu_instruction *in) {
    static const struct {
        emu_handler *run;
        const char *modes;
    } KINDS[] = {{run_shuffle, "up down bfly idx"},
                 {run_vote, "all any uni ballot"},
                 {run_match, "all any"},
                 {run_reduction, EMU_REDUCTIONS},
                 {run_election, ""},
                 {run_active_mask, ""}};
    const int kind = emu_position(opcode->name, "shfl vote match redux elect activemask");
    in->flow = emu_take(opcode, "sync") ? EMU_MEMBERS : EMU_MASKED;
    in->type = emu_take_type(opcode);
    in->mode = (uint8_t)emu_take_one(opcode, KINDS[kind].modes);
    return KINDS[kind].run;
}
