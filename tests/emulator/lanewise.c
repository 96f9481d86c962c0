/* Integer instructions, and the commonest floating-point ones, as one expression each. To add one,
 * add a line to INSTRUCTIONS. */
#include "tests/emulator/lanewise.h"

#include "tests/emulator/decode.h"
#include "tests/emulator/lexer.h"

#include <math.h>

static uint32_t permute(uint32_t low, uint32_t high, uint32_t selectors) {
    uint32_t result = 0;
    for (uint32_t i = 0; i < 4; i++) {
        const uint32_t selector = selectors >> 4 * i;
        const uint32_t byte = (selector & 4 ? high : low) >> 8 * (selector & 3) & 0xff;
        result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
}

static uint32_t look_up_bits(uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
    uint32_t result = 0;
    for (uint32_t row = 0; row < 8; row++) {
        const uint32_t matches = (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
        result |= table >> row & 1 ? matches : 0;
    }
    return result;
}

static uint64_t low_ones(uint32_t count) {
    return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

/* `value` has been extended to 64 bits. */
static uint64_t extract(uint64_t value, uint32_t start, uint32_t length, bool is_signed) {
    start &= 0xff;
    length &= 0xff;
    const uint64_t above = is_signed && value >> 63 ? UINT64_MAX : 0;
    const uint64_t shifted = start < 64 ? ((value ^ above) >> start) ^ above : above;
    const bool is_negative =
        is_signed && length > 0 && shifted >> (length < 64 ? length - 1 : 63) & 1;
    return is_negative ? shifted | ~low_ones(length) : shifted & low_ones(length);
}

static uint64_t insert(uint64_t field, uint64_t into, uint32_t start, uint32_t length) {
    start &= 0xff;
    return start < 64 ? into ^ ((into ^ field << start) & low_ones(length & 0xff) << start) : into;
}

static uint64_t reverse(uint64_t value) {
    uint64_t result = 0;
    for (int i = 0; i < 64; i++) {
        result |= (value >> i & 1) << (63 - i);
    }
    return result;
}

/* -1 for zero. */
static int top_bit(uint64_t value) {
    return value ? 63 - __builtin_clzll(value) : -1;
}

static uint32_t dot_bytes(uint32_t a, uint32_t b, bool a_signed, bool b_signed) {
    int32_t sum = 0;
    for (uint32_t i = 0; i < 32; i += 8) {
        const int32_t a_sign = a_signed ? 0x80 : 0;
        const int32_t b_sign = b_signed ? 0x80 : 0;
        sum += (((int32_t)(a >> i & 0xff) ^ a_sign) - a_sign) *
               (((int32_t)(b >> i & 0xff) ^ b_sign) - b_sign);
    }
    return (uint32_t)sum;
}

static uint32_t funnel_left(uint32_t low, uint32_t high, uint32_t count) {
    return (uint32_t)(((uint64_t)high << 32 | low) << count >> 32);
}

static uint32_t funnel_right(uint32_t low, uint32_t high, uint32_t count) {
    return (uint32_t)(((uint64_t)high << 32 | low) >> count);
}

static inline uint32_t e4m3_to_f16(uint32_t byte) {
    const uint32_t size = byte & 0x7f;
    const uint32_t wide = emu_float_bits((float)(int32_t)size * 0x1p-9F);
    const uint32_t small = size ? (wide >> 13) - (112U << 10) : 0;
    const uint32_t half = size < 8 ? small : (size + 64) << 7;
    return size == 0x7f ? 0x7fff : half | (byte & 0x80) << 8;
}

static uint32_t to_s8(int32_t value) {
    return (uint8_t)(value < INT8_MIN ? INT8_MIN : value > INT8_MAX ? INT8_MAX : value);
}

#define MIN_OF(x, y) ((x) < (y) ? (x) : (y))
#define MAX_OF(x, y) ((x) > (y) ? (x) : (y))
#define ONLY(type) (1U << EMU_##type)
#define SIGNED(bits) ONLY(S##bits)
#define UNSIGNED(bits) ONLY(U##bits)
#define ANY(bits) (ONLY(B##bits) | UNSIGNED(bits) | SIGNED(bits))

/* X(handler, opcode without its last type, such types, views of the result and of a, b and c,
 * value) A fourth source is d. Idle lanes are computed too, so nothing may trap. */
/* clang-format off */
#define OF_WIDTH(X, N, U, S)                                                                       \
    X(add_##U, "add", ANY(N), U, U, U, U, a + b)                                                   \
    X(sub_##U, "sub", ANY(N), U, U, U, U, a - b)                                                   \
    X(and_##U, "and", ANY(N), U, U, U, U, a & b)                                                   \
    X(or_##U, "or", ANY(N), U, U, U, U, a | b)                                                     \
    X(xor_##U, "xor", ANY(N), U, U, U, U, a ^ b)                                                   \
    X(not_##U, "not", ANY(N), U, U, U, U, ~a)                                                      \
    X(cnot_##U, "cnot", ANY(N), U, U, U, U, !a)                                                    \
    X(neg_##U, "neg", ANY(N), U, U, U, U, 0U - a)                                                  \
    X(mul_##U, "mul.lo", ANY(N), U, U, U, U, 1U * a * b)                                           \
    X(mad_##U, "mad.lo", ANY(N), U, U, U, U, 1U * a * b + c)                                       \
    X(shl_##U, "shl", ANY(N), U, U, u32, U, b < (N) ? 1U * a << b : 0)                             \
    X(shr_##S, "shr", SIGNED(N), S, S, u32, S, a >> MIN_OF(b, (N) - 1))                           \
    X(shr_##U, "shr", ANY(N), U, U, u32, U, b < (N) ? a >> b : 0)                                  \
    X(abs_##S, "abs", SIGNED(N), U, U, U, U, a >> ((N) - 1) ? 0U - a : a)                         \
    X(min_##S, "min", SIGNED(N), S, S, S, S, MIN_OF(a, b))                                        \
    X(min_##U, "min", UNSIGNED(N), U, U, U, U, MIN_OF(a, b))                                        \
    X(max_##S, "max", SIGNED(N), S, S, S, S, MAX_OF(a, b))                                       \
    X(max_##U, "max", UNSIGNED(N), U, U, U, U, MAX_OF(a, b))                                       \
    X(div_##U, "div", UNSIGNED(N), U, U, U, U, b ? a / b : ~b)                                      \
    X(rem_##U, "rem", UNSIGNED(N), U, U, U, U, b ? a % b : a)                                       \
    X(div_##S, "div", SIGNED(N), S, S, S, S,                                                      \
      b == -1 ? (emu_##S)(0U - (emu_##U)a) : b ? a / b : -1)                                       \
    X(rem_##S, "rem", SIGNED(N), S, S, S, S, b == -1 ? 0 : b ? a % b : a)                         \
    X(popc_##U, "popc", ANY(N), u32, U, U, U, __builtin_popcountll(a))                             \
    X(clz_##U, "clz", ANY(N), u32, U, U, U, (N) - 1 - top_bit(a))                                  \
    X(bfind_##U, "bfind", UNSIGNED(N), u32, U, U, U, top_bit(a))                                    \
    X(bfind_##S, "bfind", SIGNED(N), u32, S, S, S, top_bit((uint64_t)(a < 0 ? ~a : a)))           \
    X(shift_##U, "bfind.shiftamt", UNSIGNED(N), u32, U, U, U, a ? (N) - 1 - top_bit(a) : -1)        \
    X(brev_##U, "brev", ANY(N), U, U, U, U, reverse(a) >> (64 - (N)))                              \
    X(bfe_##U, "bfe", UNSIGNED(N), U, U, u32, u32, extract(a, b, c, false))                         \
    X(bfe_##S, "bfe", SIGNED(N), U, S, u32, u32, extract((uint64_t)(int64_t)a, b, c, true))       \
    X(bfi_##U, "bfi", ANY(N), U, U, U, u32, insert(a, b, c, d))

#define WIDENING(X, TYPE, N, T, W, UW)                                                             \
    X(wide_##T, "mul.wide", ONLY(TYPE), W, T, T, T, (emu_##W)a * b)                                \
    X(mad_wide_##T, "mad.wide", ONLY(TYPE), UW, T, T, UW, (emu_##UW)((emu_##W)a * b) + c)          \
    X(high_##T, "mul.hi", ONLY(TYPE), T, T, T, T, (emu_##W)a * b >> (N))                           \
    X(mad_high_##T, "mad.hi", ONLY(TYPE), T, T, T, T, ((emu_##W)a * b >> (N)) + c)

#define FLOATING(X, TYPE, T, FMA)                                                                  \
    X(add_##T, "add add.rn", ONLY(TYPE), T, T, T, T, a + b)                                        \
    X(sub_##T, "sub sub.rn", ONLY(TYPE), T, T, T, T, a - b)                                        \
    X(mul_##T, "mul mul.rn", ONLY(TYPE), T, T, T, T, a * b)                                        \
    X(div_##T, "div.rn div.full div.approx", ONLY(TYPE), T, T, T, T, a / b)                        \
    X(rcp_##T, "rcp.rn rcp.approx", ONLY(TYPE), T, T, T, T, 1 / a)                                 \
    X(fma_##T, "fma.rn mad.rn", ONLY(TYPE), T, T, T, T, FMA(a, b, c))                              \
    X(neg_##T, "neg", ONLY(TYPE), T, T, T, T, -a)                                                  \
    X(min_##T, "min", ONLY(TYPE), T, T, T, T, a < b || isnan(b) ? a : b)                           \
    X(max_##T, "max", ONLY(TYPE), T, T, T, T, a > b || isnan(b) ? a : b)

#define INSTRUCTIONS(X)                                                                            \
    OF_WIDTH(X, 32, u32, s32) OF_WIDTH(X, 64, u64, s64) OF_WIDTH(X, 16, u16, s16)                  \
    WIDENING(X, U16, 16, u16, u32, u32) WIDENING(X, S16, 16, s16, s32, u32)                        \
    WIDENING(X, U32, 32, u32, u64, u64) WIDENING(X, S32, 32, s32, s64, u64)                        \
    FLOATING(X, F32, f32, fmaf) FLOATING(X, F64, f64, fma)                                         \
    X(high_u64, "mul.hi", ONLY(U64), u64, u64, u64, u64, emu_high_product(a, b, false))            \
    X(high_s64, "mul.hi", ONLY(S64), u64, u64, u64, u64, emu_high_product(a, b, true))             \
    X(prmt, "prmt", ANY(32), u32, u32, u32, u32, permute(a, b, c))                                 \
    X(lop3, "lop3", ANY(32), u32, u32, u32, u32, look_up_bits(a, b, c, d))                         \
    X(left_wrap, "shf.l.wrap", ANY(32), u32, u32, u32, u32, funnel_left(a, b, c & 31))             \
    X(left_clamp, "shf.l.clamp", ANY(32), u32, u32, u32, u32, funnel_left(a, b, MIN_OF(c, 32)))    \
    X(right_wrap, "shf.r.wrap", ANY(32), u32, u32, u32, u32, funnel_right(a, b, c & 31))           \
    X(right_clamp, "shf.r.clamp", ANY(32), u32, u32, u32, u32, funnel_right(a, b, MIN_OF(c, 32)))  \
    X(dot_ss, "dp4a.s32", ONLY(S32), u32, u32, u32, u32, c + dot_bytes(a, b, true, true))          \
    X(dot_su, "dp4a.s32", ONLY(U32), u32, u32, u32, u32, c + dot_bytes(a, b, true, false))         \
    X(dot_us, "dp4a.u32", ONLY(S32), u32, u32, u32, u32, c + dot_bytes(a, b, false, true))         \
    X(dot_uu, "dp4a.u32", ONLY(U32), u32, u32, u32, u32, c + dot_bytes(a, b, false, false))        \
    X(abs_f32, "abs", ONLY(F32), f32, f32, f32, f32, fabsf(a))                                     \
    X(ex2, "ex2.approx", ONLY(F32), f32, f32, f32, f32, exp2f(a))                                  \
    X(ex2_ftz, "ex2.approx.ftz", ONLY(F32), f32, f32, f32, f32, a < -126 ? 0 : exp2f(a))           \
    X(from_e4m3x2, "cvt.rn.f16x2", ONLY(E4M3X2), u32, u32, u32, u32,                               \
      e4m3_to_f16(a >> 8) << 16 | e4m3_to_f16(a))                      \
    X(pack_s8, "cvt.pack.sat.s8.s32", ONLY(B32), u32, s32, s32, u32,                               \
      c << 16 | to_s8(a) << 8 | to_s8(b))                                                          \
    X(from_s32, "cvt.rn.f32", ONLY(S32), f32, s32, s32, s32, a)                                    \
    X(clamp, "cvt.sat.f32", ONLY(F32), f32, f32, f32, f32, a > 0 ? MIN_OF(a, 1) : 0)               \
    X(from_f16, "cvt.f32", ONLY(F16), f32, u32, u32, u32, emu_from_f16(a))                         \
    X(from_bf16, "cvt.f32", ONLY(BF16), u32, u32, u32, u32, a << 16)                               \
    X(to_f16, "cvt.rn.f16", ONLY(F32), u32, f32, f32, f32, emu_to_f16(a))                          \
    X(to_bf16, "cvt.rn.bf16", ONLY(F32), u32, f32, f32, f32, emu_to_bf16(a))                       \
    X(to_f16x2, "cvt.rn.f16x2", ONLY(F32), u32, f32, f32, f32, emu_to_f16(a) << 16 | emu_to_f16(b)) \
    X(to_bf16x2, "cvt.rn.bf16x2", ONLY(F32), u32, f32, f32, f32,                                   \
      emu_to_bf16(a) << 16 | emu_to_bf16(b))
/* clang-format on */

#define DEFINE(handler, opcodes, types, R, A, B, C, value)                                         \
    static void run_##handler(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {         \
        const uint32_t *as = emu_source(warp, &in->operands[1]);                                   \
        const uint32_t *bs = emu_source(warp, &in->operands[2]);                                   \
        const uint32_t *cs = emu_source(warp, &in->operands[3]);                                   \
        const uint32_t *ds = emu_source(warp, &in->operands[4]);                                   \
        uint32_t results[2 * EMU_LANES];                                                           \
        for (int i = 0; i < EMU_LANES; i++) {                                                      \
            const emu_##A a = emu_get_##A(as, i);                                                  \
            const emu_##B b = emu_get_##B(bs, i);                                                  \
            const emu_##C c = emu_get_##C(cs, i);                                                  \
            const uint32_t d = ds[i];                                                              \
            (void)b, (void)c, (void)d, (void)lanes;                                                \
            emu_put_##R(results, i, (emu_##R)(value));                                             \
        }                                                                                          \
        emu_copy_planes(emu_target(warp, in->operands), results, sizeof(emu_##R) > 4 ? 2 : 1);     \
    }

INSTRUCTIONS(DEFINE)

/* Addresses make this the commonest of all, and it is far quicker in halves. */
static void add_halves(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    (void)lanes;
    const uint32_t *a = emu_source(warp, &in->operands[1]);
    const uint32_t *b = emu_source(warp, &in->operands[2]);
    uint32_t results[2 * EMU_LANES];
    for (int i = 0; i < EMU_LANES; i++) {
        results[i] = a[i] + b[i];
        results[EMU_LANES + i] = a[EMU_LANES + i] + b[EMU_LANES + i] + (results[i] < a[i]);
    }
    emu_copy_planes(emu_target(warp, in->operands), results, 2);
}

#define ROW(handler, opcodes, types, R, A, B, C, value) {types, opcodes, run_##handler},

static const struct {
    uint32_t types;
    const char *opcodes;
    emu_handler *run;
} TABLE[] = {{ANY(64), "add", add_halves}, INSTRUCTIONS(ROW)};

emu_handler *emu_decode_lanewise(emu_opcode *opcode, emu_instruction *in) {
    if (opcode->count == 0 || emu_group_size(in, 0) != 1) {
        return NULL;
    }
    const wg_span last = opcode->words[opcode->count - 1];
    const wg_span stem = {opcode->whole.start, opcode->whole.length - last.length - 1};
    const uint32_t type = 1U << emu_type_named(last);
    for (size_t i = 0; i < WG_COUNT(TABLE); i++) {
        if (TABLE[i].types & type && TABLE[i].opcodes[0] == stem.start[0] &&
            emu_position(stem, TABLE[i].opcodes) >= 0) {
            opcode->count = 0;
            return TABLE[i].run;
        }
    }
    return NULL;
}
