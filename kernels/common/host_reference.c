#include "kernels/common/host_reference.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

enum { CACHED_VALUES = 1 << 19 };

static const double FP16_LEAST_NORMAL = 0x1p-14;
static const double FP16_OVERFLOW = 65520; /* the least that rounds to infinity */
static const double LEAKY_SLOPE = 0.1;
static const double RELU6_CEILING = 6;
static const double GELU_CUBIC = 0.044715;

wg_sum wg_dot(const double *a, const double *b, int64_t count) {
    double value = 0;
    double squares = 0;
#pragma omp simd reduction(+ : value, squares)
    for (int64_t i = 0; i < count; i++) {
        const double term = a[i] * b[i];
        value += term;
        squares += term * term;
    }
    return (wg_sum){value, squares};
}

void wg_add_input(wg_sum *sum, const wg_inputs *inputs, int operand, int64_t index) {
    double term = 0;
    wg_read_input(inputs, operand, index, 1, 1, &term);
    sum->value += term;
    sum->squares += term * term;
}

double wg_exact_activation(wg_epilogue epilogue, double x) {
    switch (epilogue) {
    case WG_EPILOGUE_RELU:
        return fmax(x, 0);
    case WG_EPILOGUE_RELU6:
        return fmin(fmax(x, 0), RELU6_CEILING);
    case WG_EPILOGUE_LEAKY:
        return x < 0 ? LEAKY_SLOPE * x : x;
    case WG_EPILOGUE_SILU:
    case WG_EPILOGUE_SWIGLU:
        return x * (1 + tanh(x / 2)) / 2;
    case WG_EPILOGUE_GELU:
        return x * (1 + tanh(sqrt(M_2_PI) * (x + GELU_CUBIC * x * x * x))) / 2;
    default:
        return x;
    }
}

void wg_set_sample(wg_sample *sample, wg_sum sum, wg_dtype stored) {
    /* Below the least normal number, a type's rounding errors stop shrinking. */
    const double least = stored == WG_FP16 ? FP16_LEAST_NORMAL : (double)FLT_MIN;
    /* swiglu multiplies two large accumulators, which can pass fp16's range. */
    const bool overflows = stored == WG_FP16 && fabs(sum.value) >= FP16_OVERFLOW;
    sample->value = overflows ? copysign(HUGE_VAL, sum.value) : sum.value;
    sample->scale = fmax(sqrt(sum.squares), least);
}

bool wg_open_cache(wg_line_cache *cache, int64_t lines, int64_t length) {
    const int64_t affordable = length < CACHED_VALUES ? CACHED_VALUES / length : 1;
    cache->length = length;
    cache->slots = lines < affordable ? lines : affordable;
    cache->held = calloc((size_t)cache->slots, sizeof *cache->held);
    cache->values = malloc((size_t)(cache->slots * length) * sizeof *cache->values);
    return cache->held && cache->values;
}

void wg_close_cache(wg_line_cache *cache) {
    free(cache->held);
    free(cache->values);
}

bool wg_find_line(wg_line_cache *cache, int64_t line, double **values) {
    const int64_t slot = line % cache->slots;
    const bool found = cache->held[slot] == line + 1;
    cache->held[slot] = line + 1;
    *values = cache->values + slot * cache->length;
    return found;
}
