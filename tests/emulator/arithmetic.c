/* The rarer arithmetic, a lane at a time: any float with any modifier, conversions, and carries. */
#include "tests/emulator/decode.h"
#include "tests/emulator/lanewise.h"
#include "tests/emulator/lexer.h"

#include <fenv.h>
#include <math.h>

enum { FTZ = 1, CLAMPS = 2, RELU = 4, KEEPS_NAN = 8, SATFINITE = 16, TO_INTEGER = 32 };

static const char OPERATIONS[] =
    "add sub mul fma mad div min max abs neg rcp sqrt rsqrt ex2 lg2 sin cos tanh copysign";
/* clang-format off */
enum { ADD, SUB, MUL, FMA, MAD, DIV, MIN, MAX, ABS, NEG, RCP, SQRT, RSQRT, EX2, LG2, SIN, COS, TANH };
/* clang-format on */

static double evaluate(const emu_instruction *in, double a, double b, double c) {
    static double (*const UNARY[])(double) = {
        [ABS] = fabs, [SQRT] = sqrt, [EX2] = exp2, [LG2] = log2,
        [SIN] = sin,  [COS] = cos,   [TANH] = tanh};
    switch (in->mode) {
    case ADD:
        return a + b;
    case SUB:
        return a - b;
    case MUL:
        return a * b;
    case FMA:
    case MAD:
        return fma(a, b, c);
    case DIV:
        return a / b;
    case MIN:
    case MAX:
        return in->flags & KEEPS_NAN && isunordered(a, b) ? (double)NAN
                                                          : (in->mode == MIN ? fmin : fmax)(a, b);
    case NEG:
        return -a;
    case RCP:
        return 1 / a;
    case RSQRT:
        return 1 / sqrt(a);
    default:
        return in->mode <= TANH ? UNARY[in->mode](a) : copysign(b, a);
    }
}

static double input(const emu_instruction *in, emu_type type, uint64_t bits) {
    const double value = emu_value_of(type, bits);
    return in->flags & FTZ ? emu_flush(type, value) : value;
}

static uint64_t output(const emu_instruction *in, emu_type type, double value) {
    value = in->flags & CLAMPS ? fmin(fmax(value, 0), 1) : value;
    value = in->flags & RELU && value < 0 ? 0 : value;
    value = in->flags & FTZ ? emu_flush(type, value) : value;
    return emu_bits_of(type, value, in->rounding, in->flags & SATFINITE);
}

/* A double rounded towards one side can be rounded that way again without harm. */
static void run_float(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    static const int HOST_MODES[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    const emu_type element = emu_formats[in->type].element;
    if (in->rounding != EMU_NEAREST) {
        fesetround(HOST_MODES[in->rounding]);
    }
    EMU_EACH_LANE (lane, lanes) {
        uint64_t result = 0;
        for (int at = 0; at < emu_formats[in->type].bits; at += emu_formats[element].bits) {
            double values[3];
            for (int i = 0; i < 3; i++) {
                values[i] = input(in, element, emu_read(warp, &in->operands[1 + i], lane) >> at);
            }
            result |= output(in, element, evaluate(in, values[0], values[1], values[2])) << at;
        }
        emu_write(warp, in->operands, lane, result);
    }
    if (in->rounding != EMU_NEAREST) {
        fesetround(FE_TONEAREST);
    }
}

static void take_modifiers(emu_opcode *opcode, emu_instruction *in, const char *roundings) {
    const int rounding = emu_take_one(opcode, roundings);
    in->rounding = (uint8_t)(rounding < 0 ? EMU_NEAREST : rounding % (EMU_NEAREST_AWAY + 1));
    in->flags = rounding > EMU_NEAREST_AWAY ? TO_INTEGER : 0;
    for (int bit = 0; (bit = emu_take_one(opcode, "ftz sat relu NaN satfinite")) >= 0;) {
        in->flags |= (uint16_t)(1 << bit);
    }
}

emu_handler *emu_decode_float(emu_opcode *opcode, emu_instruction *in) {
    in->mode = (uint8_t)emu_position(opcode->name, OPERATIONS);
    in->type = emu_take_type(opcode);
    take_modifiers(opcode, in, "rn rz rm rp");
    emu_drop(opcode, "approx full");
    return emu_is_float(in->type) ? run_float : NULL;
}

/* ---- Conversions ---- */

static uint64_t largest(emu_type type) {
    return UINT64_MAX >> (64 - emu_formats[type].bits + emu_is_signed(type));
}

static uint64_t float_to_integer(emu_type type, double value) {
    const double limit = ldexp(1, emu_formats[type].bits - emu_is_signed(type));
    if (isnan(value) || value >= limit) {
        return isnan(value) ? 0 : largest(type);
    }
    return emu_is_signed(type) ? (uint64_t)(int64_t)fmax(value, -limit) : (uint64_t)fmax(value, 0);
}

static uint64_t clamp_integer(emu_type type, uint64_t value, bool is_negative) {
    if (!is_negative) {
        return value < largest(type) ? value : largest(type);
    }
    return !emu_is_signed(type) ? 0 : value > ~largest(type) ? value : ~largest(type);
}

static uint64_t convert(const emu_instruction *in, emu_type to, emu_type from, uint64_t bits) {
    if (emu_is_float(from)) {
        const double exact = input(in, from, bits);
        const double value =
            in->flags & TO_INTEGER ? emu_round_to_integer(exact, in->rounding) : exact;
        return emu_is_float(to) ? output(in, to, value) : float_to_integer(to, value);
    }
    const uint64_t value = emu_extend(from, bits);
    const bool is_negative = emu_is_signed(from) && value >> 63;
    if (emu_is_float(to)) {
        return output(in, to, is_negative ? (double)(int64_t)value : (double)value);
    }
    return emu_extend(to, in->flags & CLAMPS ? clamp_integer(to, value, is_negative) : value);
}

/* A pair comes from another pair, or from two operands, of which the first is the high half. */
static void run_convert(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    const emu_type to = emu_formats[in->type].element;
    const emu_type from = emu_formats[in->source_type].element;
    EMU_EACH_LANE (lane, lanes) {
        const uint64_t a = emu_read(warp, &in->operands[1], lane);
        const bool is_pair = from != in->source_type;
        uint64_t result = convert(in, to, from, is_pair ? a >> emu_formats[from].bits : a);
        if (to != in->type) {
            const uint64_t b = is_pair ? a : emu_read(warp, &in->operands[2], lane);
            result = result << emu_formats[to].bits | convert(in, to, from, b);
        }
        emu_write(warp, in->operands, lane, result);
    }
}

/* Between integers, unless both have 64 bits: the narrower type says how the rest is filled. */
static void run_resize(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    (void)lanes;
    const uint32_t *from = emu_source(warp, &in->operands[1]);
    const int spare = 32 - emu_formats[in->second_type].bits;
    const uint32_t sign = emu_is_signed(in->second_type) ? 1U << (31 - spare) : 0;
    const uint32_t fills =
        sign && (emu_bytes(in->type) == 8 || emu_is_signed(in->type)) ? UINT32_MAX : 0;
    uint32_t results[2 * EMU_LANES];
    for (int i = 0; i < EMU_LANES; i++) {
        results[i] = ((from[i] & UINT32_MAX >> spare) ^ sign) - sign;
        results[EMU_LANES + i] = (uint32_t)((int32_t)results[i] >> 31) & fills;
    }
    uint32_t *to = emu_target(warp, in->operands);
    emu_copy_planes(to, results, 1);
    if (in->operands->planes == 2) {
        emu_copy_planes(to + EMU_LANES, results + EMU_LANES, 1);
    }
}

emu_handler *emu_decode_convert(emu_opcode *opcode, emu_instruction *in) {
    in->type = emu_take_type(opcode);
    in->source_type = emu_take_type(opcode);
    take_modifiers(opcode, in, "rn rz rm rp rna rni rzi rmi rpi");
    in->second_type = emu_bytes(in->source_type) < emu_bytes(in->type) ? in->source_type : in->type;
    const bool is_plain = !emu_is_float(in->type) && !emu_is_float(in->source_type) && !in->flags;
    return is_plain && emu_bytes(in->second_type) < 8 ? run_resize : run_convert;
}

/* ---- Carries ---- */

enum { TAKES_CARRY = 1, GIVES_CARRY = 2, HIGH_HALF = 4 };

static void run_carry(emu_warp *warp, const emu_instruction *in, uint32_t lanes) {
    const uint64_t ones = UINT64_MAX >> (64 - emu_formats[in->type].bits);
    const bool subtracts = in->mode == SUB;
    EMU_EACH_LANE (lane, lanes) {
        uint64_t a = emu_extend(in->type, emu_read(warp, &in->operands[1], lane));
        uint64_t b = emu_extend(in->type, emu_read(warp, &in->operands[2], lane));
        if (in->mode == MAD) {
            const uint64_t high =
                ones >> 32 ? emu_high_product(a, b, emu_is_signed(in->type)) : a * b >> 32;
            a = in->flags & HIGH_HALF ? high : a * b;
            b = emu_read(warp, &in->operands[3], lane);
        }
        const bool carry = in->flags & TAKES_CARRY && warp->carries >> lane & 1;
        const uint64_t sum = (subtracts ? a - b - carry : a + b + carry) & ones;
        const uint64_t first = a & ones;
        const bool wraps = sum == first ? carry : subtracts == (sum > first);
        if (in->flags & GIVES_CARRY) {
            warp->carries = (warp->carries & ~(1U << lane)) | (uint32_t)wraps << lane;
        }
        emu_write(warp, in->operands, lane, sum);
    }
}

emu_handler *emu_decode_carry(emu_opcode *opcode, emu_instruction *in) {
    in->mode = (uint8_t)emu_position((wg_span){opcode->name.start, 3}, OPERATIONS);
    in->type = emu_take_type(opcode);
    in->flags = opcode->name.length > 3 ? TAKES_CARRY : 0;
    in->flags |= emu_take(opcode, "cc") ? GIVES_CARRY : 0;
    in->flags |= emu_take_one(opcode, "lo hi") == 1 ? HIGH_HALF : 0;
    return emu_is_float(in->type) ? NULL : run_carry;
}
