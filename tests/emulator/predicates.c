/* Comparisons, and what uses their results. */
#include "tests/emulator/decode.h"
#include "tests/emulator/lanewise.h"
#include "tests/emulator/lexer.h"

#include <math.h>

/* A relation is the set of outcomes that make it true. */
enum { LESS = 1, EQUAL = 2, MORE = 4, UNORDERED = 8 };
enum { AND, OR, XOR, NOT, ALONE };

static uint32_t combine(int operation, uint32_t a, uint32_t b) {
    const uint32_t results[] = {a & b, a | b, a ^ b, ~a, a};
    return results[operation];
}

static void deliver(emu_warp *warp, const emu_instruction *in, uint32_t is_true, uint32_t lanes) {
    const uint32_t other = emu_predicate(warp, emu_group(in, 3));
    emu_set_predicate(warp, in->operands, combine(in->mode, is_true, other), lanes);
    if (emu_group_size(in, 0) == 2) {
        emu_set_predicate(warp, &in->operands[1], combine(in->mode, ~is_true, other), lanes);
    }
}

#define DEFINE_COMPARE(T)                                                                          \
    static void compare_##T(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {           \
        const uint32_t *as = emu_source(warp, emu_group(in, 1));                                   \
        const uint32_t *bs = emu_source(warp, emu_group(in, 2));                                   \
        const uint32_t relation = in->flags;                                                       \
        uint32_t is_true = 0;                                                                      \
        for (int i = 0; i < EMU_LANES; i++) {                                                      \
            const emu_##T a = emu_get_##T(as, i);                                                  \
            const emu_##T b = emu_get_##T(bs, i);                                                  \
            const uint32_t order =                                                                 \
                (a < b ? LESS : 0U) | (a == b ? EQUAL : 0U) | (a > b ? MORE : 0U);                 \
            is_true |= (order ? order : UNORDERED) & relation ? emu_lane_bits[i] : 0;              \
        }                                                                                          \
        deliver(warp, in, is_true, lanes);                                                         \
    }

DEFINE_COMPARE(u16)
DEFINE_COMPARE(s16)
DEFINE_COMPARE(u32)
DEFINE_COMPARE(s32)
DEFINE_COMPARE(u64)
DEFINE_COMPARE(s64)
DEFINE_COMPARE(f32)
DEFINE_COMPARE(f64)

/* For any type, on the element that starts at bit `at`. */
static uint32_t compare(const emu_warp *warp, const emu_instruction *in, int at) {
    const emu_type type = emu_formats[in->source_type].element;
    uint32_t is_true = 0;
    for (uint32_t lane = 0; lane < EMU_LANES; lane++) {
        long double values[2];
        for (int i = 0; i < 2; i++) {
            const uint64_t bits =
                emu_extend(type, emu_read(warp, emu_group(in, 1 + i), lane) >> at);
            values[i] = emu_is_float(type)    ? (long double)emu_value_of(type, bits)
                        : emu_is_signed(type) ? (long double)(int64_t)bits
                                              : (long double)bits;
        }
        const int order = (values[0] < values[1] ? LESS : 0) |
                          (values[0] == values[1] ? EQUAL : 0) | (values[0] > values[1] ? MORE : 0);
        is_true |= (order ? order : UNORDERED) & in->flags ? 1U << lane : 0;
    }
    return is_true;
}

static void compare_halves(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    if (emu_bytes(in->source_type) == 2) {
        deliver(warp, in, compare(warp, in, 0), lanes);
        return;
    }
    const uint32_t other = emu_predicate(warp, emu_group(in, 3));
    for (int half = 0; half < emu_group_size(in, 0); half++) {
        emu_set_predicate(warp, &in->operands[half],
                          combine(in->mode, compare(warp, in, 16 * half), other), lanes);
    }
}

static void run_set(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    const bool is_pair = emu_formats[in->source_type].element != in->source_type;
    const uint32_t other = emu_predicate(warp, emu_group(in, 3));
    const uint32_t low = combine(in->mode, compare(warp, in, 0), other);
    const uint32_t high = is_pair ? combine(in->mode, compare(warp, in, 16), other) : 0;
    const uint64_t truth = emu_is_float(in->type)
                               ? emu_bits_of(emu_formats[in->type].element, 1, EMU_NEAREST, false)
                               : UINT32_MAX >> 16 * is_pair;
    EMU_EACH_LANE (lane, lanes) {
        emu_write(warp, in->operands, lane,
                  (low >> lane & 1) * truth | (high >> lane & 1) * truth << 16);
    }
}

static void run_test(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    uint32_t is_true = 0;
    EMU_EACH_LANE (lane, lanes) {
        const double value = emu_value_of(in->type, emu_read(warp, &in->operands[1], lane));
        const bool is_small = value != 0 && emu_flush(in->type, value) == 0;
        const bool answers[] = {isfinite(value),
                                isinf(value),
                                !isnan(value),
                                isnan(value),
                                isfinite(value) && !is_small,
                                is_small};
        is_true |= (uint32_t)answers[in->mode] << lane;
    }
    emu_set_predicate(warp, in->operands, is_true, lanes);
}

emu_handler *emu_decode_compare(emu_opcode *opcode, emu_instruction *in) {
    static emu_handler *const BY_TYPE[EMU_TYPE_COUNT] = {
        [EMU_B16] = compare_u16,     [EMU_U16] = compare_u16,      [EMU_S16] = compare_s16,
        [EMU_B32] = compare_u32,     [EMU_U32] = compare_u32,      [EMU_S32] = compare_s32,
        [EMU_B64] = compare_u64,     [EMU_U64] = compare_u64,      [EMU_S64] = compare_s64,
        [EMU_F32] = compare_f32,     [EMU_F64] = compare_f64,      [EMU_F16] = compare_halves,
        [EMU_BF16] = compare_halves, [EMU_F16X2] = compare_halves, [EMU_BF16X2] = compare_halves};
    in->flow = EMU_MASKED;
    in->type = emu_take_type(opcode);
    if (emu_is(opcode->name, "testp")) {
        in->mode =
            (uint8_t)emu_take_one(opcode, "finite infinite number notanumber normal subnormal");
        return run_test;
    }
    /* Each stands at the position of its set of outcomes. */
    int relation = emu_take_one(opcode, "- lt eq le gt ne ge num nan ltu equ leu gtu neu geu");
    relation = relation < 0 ? emu_take_one(opcode, "- lo - ls hi - hs") : relation;
    const int operation = emu_take_one(opcode, "and or xor");
    in->flags = (uint16_t)relation;
    in->mode = (uint8_t)(operation < 0 ? ALONE : operation);
    in->source_type = emu_is(opcode->name, "set") ? emu_take_type(opcode) : in->type;
    return relation < 0 ? NULL : emu_is(opcode->name, "set") ? run_set : BY_TYPE[in->type];
}

static void run_logic(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    const uint32_t a = emu_predicate(warp, &in->operands[1]);
    const uint32_t b = emu_predicate(warp, &in->operands[2]);
    emu_set_predicate(warp, in->operands, combine(in->mode, a, b), lanes);
}

emu_handler *emu_decode_logic(emu_opcode *opcode, emu_instruction *in) {
    in->flow = EMU_MASKED;
    in->mode = (uint8_t)emu_position(opcode->name, "and or xor not mov");
    return emu_take(opcode, "pred") ? run_logic : NULL;
}

static void run_select(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    (void)lanes;
    const uint32_t is_true = emu_predicate(warp, &in->operands[3]);
    for (size_t at = 0; at < (size_t)in->operands->planes * EMU_LANES; at += EMU_LANES) {
        uint32_t results[EMU_LANES];
        emu_copy_planes(results, emu_source(warp, &in->operands[2]) + at, 1);
        emu_merge(results, emu_source(warp, &in->operands[1]) + at, is_true);
        emu_copy_planes(emu_target(warp, in->operands) + at, results, 1);
    }
}

emu_handler *emu_decode_select(emu_opcode *opcode, emu_instruction *in) {
    in->type = emu_take_type(opcode);
    return run_select;
}
