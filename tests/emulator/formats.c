#include "tests/emulator/formats.h"

#include <math.h>

const emu_format emu_formats[EMU_TYPE_COUNT] = {
    [EMU_NO_TYPE] = {"", 32, EMU_NO_TYPE, 0, 0},
    [EMU_PRED] = {"pred", 1, EMU_PRED, 0, 0},
    [EMU_B8] = {"b8", 8, EMU_B8, 0, 0},
    [EMU_B16] = {"b16", 16, EMU_B16, 0, 0},
    [EMU_B32] = {"b32", 32, EMU_B32, 0, 0},
    [EMU_B64] = {"b64", 64, EMU_B64, 0, 0},
    [EMU_U8] = {"u8", 8, EMU_U8, 0, 0},
    [EMU_U16] = {"u16", 16, EMU_U16, 0, 0},
    [EMU_U32] = {"u32", 32, EMU_U32, 0, 0},
    [EMU_U64] = {"u64", 64, EMU_U64, 0, 0},
    [EMU_S8] = {"s8", 8, EMU_S8, 0, 0},
    [EMU_S16] = {"s16", 16, EMU_S16, 0, 0},
    [EMU_S32] = {"s32", 32, EMU_S32, 0, 0},
    [EMU_S64] = {"s64", 64, EMU_S64, 0, 0},
    [EMU_E4M3] = {"e4m3", 8, EMU_E4M3, 4, 3},
    [EMU_E5M2] = {"e5m2", 8, EMU_E5M2, 5, 2},
    [EMU_F16] = {"f16", 16, EMU_F16, 5, 10},
    [EMU_BF16] = {"bf16", 16, EMU_BF16, 8, 7},
    [EMU_TF32] = {"tf32", 32, EMU_TF32, 8, 10},
    [EMU_F32] = {"f32", 32, EMU_F32, 8, 23},
    [EMU_F64] = {"f64", 64, EMU_F64, 11, 52},
    [EMU_E4M3X2] = {"e4m3x2", 16, EMU_E4M3, 0, 0},
    [EMU_E5M2X2] = {"e5m2x2", 16, EMU_E5M2, 0, 0},
    [EMU_F16X2] = {"f16x2", 32, EMU_F16, 0, 0},
    [EMU_BF16X2] = {"bf16x2", 32, EMU_BF16, 0, 0},
};

double emu_value_of(emu_type type, uint64_t bits) {
    const uint32_t word = (uint32_t)bits;
    switch (type) {
    case EMU_E4M3:
        return (double)emu_from_e4m3(word);
    case EMU_E5M2:
        return (double)emu_from_f16(word << 8);
    case EMU_F16:
        return (double)emu_from_f16(word);
    case EMU_BF16:
        return (double)emu_float(word << 16);
    case EMU_F64:
        return emu_double(bits);
    default:
        return (double)emu_float(word);
    }
}

double emu_round_to_integer(double value, emu_rounding rounding) {
    switch (rounding) {
    case EMU_TO_ZERO:
        return trunc(value);
    case EMU_DOWN:
        return floor(value);
    case EMU_UP:
        return ceil(value);
    case EMU_NEAREST_AWAY:
        return round(value);
    default:
        return nearbyint(value);
    }
}

/* Of the smallest normal value. */
static int min_exponent(const emu_format *format) {
    return 2 - (1 << (format->exponent_bits - 1));
}

static double power_of_two(int exponent) {
    return emu_double((uint64_t)(exponent + 1023) << 52);
}

double emu_flush(emu_type type, double value) {
    return fabs(value) < power_of_two(min_exponent(&emu_formats[type])) ? copysign(0, value)
                                                                        : value;
}

/* The bits below the sign, which may run past the format's largest value. */
static uint64_t rounded_size(const emu_format *format, double value, emu_rounding rounding) {
    const int min = min_exponent(format);
    const int own = (int)(emu_double_bits(value) >> 52 & 0x7ff) - 1023;
    const int exponent = own < min ? min : own;
    const double steps = value * power_of_two(format->fraction_bits - exponent);
    return ((uint64_t)(exponent - min) << format->fraction_bits) +
           (uint64_t)fabs(emu_round_to_integer(steps, rounding));
}

uint64_t emu_bits_of(emu_type type, double value, emu_rounding rounding, bool saturates) {
    const emu_format *format = &emu_formats[type];
    if (type == EMU_F64) {
        return emu_double_bits(value);
    }
    const int width = format->exponent_bits + format->fraction_bits;
    const int padding = format->bits - 1 - width;
    const uint64_t ones = (UINT64_C(1) << width) - 1;
    if (isnan(value)) {
        return ones << padding;
    }
    /* e4m3 has no infinity, and all but one of its top codes are numbers. */
    const uint64_t infinity =
        type == EMU_E4M3 ? ones : ones >> format->fraction_bits << format->fraction_bits;
    const bool is_negative = signbit(value);
    const bool stops_short =
        rounding == EMU_TO_ZERO || rounding == (is_negative ? EMU_UP : EMU_DOWN);
    uint64_t size = fabs(value) > 0x1p200 ? infinity : rounded_size(format, value, rounding);
    if (size >= infinity) {
        size = infinity - (saturates || (stops_short && isfinite(value)));
    }
    return ((uint64_t)is_negative << width | size) << padding;
}
