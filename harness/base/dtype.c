/* Element types on the host: exact loads, correctly rounded stores, and tolerances. */
#include "warpgauge.h"

#include <math.h>
#include <string.h>

const char *const wg_dtype_choices[] = {"fp64", "fp32", "tf32", "fp16",
                                        "bf16", "fp8",  "int8", NULL};

typedef struct {
    int size;
    int fraction_bits; /* as stored */
    int bias;
    unsigned overflow; /* of the narrow floats: what too large a magnitude becomes */
    unsigned nan;
} format;

static const format FORMATS[] = {
    [WG_FP64] = {.size = 8, .fraction_bits = 52},
    [WG_FP32] = {.size = 4, .fraction_bits = 23},
    [WG_TF32] = {.size = 4, .fraction_bits = 23},
    [WG_FP16] = {.size = 2, .fraction_bits = 10, .bias = 15, .overflow = 0x7c00, .nan = 0x7fff},
    [WG_BF16] = {.size = 2, .fraction_bits = 7, .bias = 127, .overflow = 0x7f80, .nan = 0x7fff},
    [WG_FP8] = {.size = 1, .fraction_bits = 3, .bias = 7, .overflow = 0x7e, .nan = 0x7f},
    [WG_INT8] = {.size = 1, .fraction_bits = 6},
    [WG_INT32] = {.size = 4},
};

enum { DOUBLE_FRACTION_BITS = 52, DOUBLE_BIAS = 1023 };

const char *wg_dtype_name(wg_dtype type) {
    return type == WG_INT32 ? "int32" : wg_dtype_choices[type];
}

size_t wg_dtype_size(wg_dtype type) {
    return (size_t)FORMATS[type].size;
}

/* ldexp(1, exponent) without the call, since host kernels convert every element. */
static double power_of_two(int exponent) {
    const uint64_t bits = (uint64_t)(exponent + DOUBLE_BIAS) << DOUBLE_FRACTION_BITS;
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static unsigned sign_bit(const format *narrow) {
    return 1U << (8 * narrow->size - 1);
}

static double widen(const format *narrow, unsigned bits) {
    const unsigned magnitude = bits & ~sign_bit(narrow);
    const unsigned one = 1U << narrow->fraction_bits;
    const int exponent = (int)(magnitude / one);
    const unsigned significand = magnitude % one + (exponent ? one : 0);
    double value = significand *
                   power_of_two((exponent ? exponent : 1) - narrow->bias - narrow->fraction_bits);
    if (magnitude > narrow->overflow) {
        value = (double)NAN;
    } else if (magnitude == narrow->overflow && magnitude % one == 0) {
        value = HUGE_VAL;
    }
    return bits & sign_bit(narrow) ? -value : value;
}

/* Rounds once, straight from the double: going through float would round twice. */
static unsigned narrow_to(const format *narrow, double value) {
    if (isnan(value)) {
        return narrow->nan;
    }
    const unsigned sign = signbit(value) ? sign_bit(narrow) : 0;
    const double magnitude = fabs(value);
    if (magnitude >= power_of_two(narrow->bias + 2)) {
        return sign | narrow->overflow;
    }
    const int lowest = 1 - narrow->bias;
    const int exponent = magnitude < power_of_two(lowest) ? lowest : ilogb(magnitude);
    const double steps = rint(magnitude * power_of_two(narrow->fraction_bits - exponent));
    /* The leading one, and any carry from rounding, spill into the exponent field. */
    const unsigned bits =
        ((unsigned)(exponent - lowest) << narrow->fraction_bits) + (unsigned)steps;
    return sign | (bits < narrow->overflow ? bits : narrow->overflow);
}

static int32_t saturate(double value, double low, double high) {
    return isnan(value) ? 0 : (int32_t)fmin(fmax(rint(value), low), high);
}

double wg_load(wg_dtype type, const void *array, int64_t index) {
    switch (type) {
    case WG_FP64:
        return ((const double *)array)[index];
    case WG_FP32:
    case WG_TF32:
        return (double)((const float *)array)[index];
    case WG_FP16:
        return widen(&FORMATS[WG_FP16], ((const uint16_t *)array)[index]);
    case WG_BF16:
        return widen(&FORMATS[WG_BF16], ((const uint16_t *)array)[index]);
    case WG_FP8:
        return widen(&FORMATS[WG_FP8], ((const uint8_t *)array)[index]);
    case WG_INT8:
        return ((const int8_t *)array)[index];
    case WG_INT32:
        return ((const int32_t *)array)[index];
    }
    return (double)NAN;
}

void wg_store(wg_dtype type, void *array, int64_t index, double value) {
    switch (type) {
    case WG_FP64:
        ((double *)array)[index] = value;
        break;
    case WG_FP32:
    case WG_TF32:
        ((float *)array)[index] = (float)value;
        break;
    case WG_FP16:
    case WG_BF16:
        ((uint16_t *)array)[index] = (uint16_t)narrow_to(&FORMATS[type], value);
        break;
    case WG_FP8:
        ((uint8_t *)array)[index] = (uint8_t)narrow_to(&FORMATS[type], value);
        break;
    case WG_INT8:
        ((int8_t *)array)[index] = (int8_t)saturate(value, INT8_MIN, INT8_MAX);
        break;
    case WG_INT32:
        ((int32_t *)array)[index] = saturate(value, INT32_MIN, INT32_MAX);
        break;
    }
}

static double epsilon(wg_dtype type) {
    return type == WG_INT32 ? 0 : power_of_two(-FORMATS[type].fraction_bits);
}

double wg_tolerance(wg_dtype stored, wg_dtype sum_type, int64_t terms) {
    /* Rounding errors add up as a random walk. Tensor cores truncate instead, about once in eight
     * terms, and those errors all lean the same way. */
    const double random_walk = 4 * sqrt((double)terms);
    const double truncation = (double)terms / 8;
    return epsilon(stored) + epsilon(sum_type) * (random_walk + truncation);
}
