#include "harness/measure/inputs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    TF32_DIGITS = 11,
    NEWTON_STEPS = 6,
    INTEGER_PERIOD = 8 /* of this many integers, one is 1, one is -1, and the rest are 0 */
};

typedef struct {
    double values[WG_TABLE_SIZE];
    void *elements; /* the same, in the operand's type */
} value_table;

struct wg_inputs {
    uint64_t seed;
    value_table *of_type[WG_INT32 + 1];
    const value_table *of_operand[WG_MAX_OPERANDS];
    wg_relocation *relocate; /* of a view */
    const void *context;
};

/* Equally likely values of the standard normal distribution, each solved from its neighbour. */
static void normal_quantiles(double *values) {
    const double root_two_pi = sqrt(2 * M_PI);
    double x = 0;
    for (int i = WG_TABLE_SIZE / 2; i < WG_TABLE_SIZE; i++) {
        const double tail = 1 - (i + 0.5) / WG_TABLE_SIZE;
        for (int step = 0; step < NEWTON_STEPS; step++) {
            x += (erfc(x * M_SQRT1_2) / 2 - tail) * root_two_pi * exp(x * x / 2);
        }
        values[i] = x;
        values[WG_TABLE_SIZE - 1 - i] = -x;
    }
}

static void distribute(double *values, wg_dtype type, wg_data data) {
    if (data == WG_RANDOM && type != WG_INT8 && type != WG_INT32) {
        normal_quantiles(values);
        return;
    }
    for (int i = 0; i < WG_TABLE_SIZE; i++) {
        const int phase = i % INTEGER_PERIOD;
        const int sparse = (phase == 0) - (phase == 1);
        const int full_range = INT8_MIN + i % (UINT8_MAX + 1);
        values[i] = data == WG_RANDOM ? full_range : sparse * (data == WG_INTEGERS);
    }
}

/* Kernels differ in whether they round fp32 to tf32 or truncate it; on these values they agree. */
static double round_to_tf32(double value) {
    int exponent = 0;
    const double fraction = frexp(value, &exponent);
    return ldexp(rint(ldexp(fraction, TF32_DIGITS)), exponent - TF32_DIGITS);
}

static value_table *make_table(wg_dtype type, wg_data data, double gain) {
    value_table *table = malloc(sizeof *table + WG_TABLE_SIZE * wg_dtype_size(type));
    if (!table) {
        return NULL;
    }
    table->elements = table + 1;
    distribute(table->values, type, data);
    for (int i = 0; i < WG_TABLE_SIZE; i++) {
        const double value = table->values[i] * gain;
        wg_store(type, table->elements, i, type == WG_TF32 ? round_to_tf32(value) : value);
        table->values[i] = wg_load(type, table->elements, i);
    }
    return table;
}

wg_inputs *wg_inputs_create(const wg_work *work, wg_data data, double gain, uint64_t seed) {
    wg_inputs *inputs = calloc(1, sizeof *inputs);
    if (!inputs) {
        return NULL;
    }
    inputs->seed = seed;
    for (int i = 0; i < WG_MAX_OPERANDS; i++) {
        const wg_dtype type = work->operands[i].type;
        if (work->operands[i].role != WG_INPUT) {
            continue;
        }
        if (!inputs->of_type[type]) {
            inputs->of_type[type] = make_table(type, data, gain);
        }
        if (!inputs->of_type[type]) {
            wg_inputs_destroy(inputs);
            return NULL;
        }
        inputs->of_operand[i] = inputs->of_type[type];
    }
    return inputs;
}

wg_inputs *wg_inputs_view(const wg_inputs *inputs, wg_relocation *relocate, const void *context) {
    wg_inputs *view = malloc(sizeof *view);
    if (view) {
        *view = (wg_inputs){.seed = inputs->seed, .relocate = relocate, .context = context};
        memcpy(view->of_operand, inputs->of_operand, sizeof view->of_operand);
    }
    return view;
}

void wg_inputs_destroy(wg_inputs *inputs) {
    for (size_t i = 0; inputs && i < WG_COUNT(inputs->of_type); i++) {
        free(inputs->of_type[i]);
    }
    free(inputs);
}

const void *wg_input_table(const wg_inputs *inputs, int operand) {
    return inputs->of_operand[operand]->elements;
}

uint64_t wg_input_key(const wg_inputs *inputs, int operand) {
    return wg_hash(inputs->seed, (uint64_t)operand);
}

uint64_t wg_input_seed(const wg_inputs *inputs) {
    return inputs->seed;
}

void wg_read_input(const wg_inputs *inputs, int operand, int64_t first, int64_t step, int64_t count,
                   double *out) {
    if (inputs->relocate) {
        first = inputs->relocate(inputs->context, &operand, first);
    }
    const value_table *table = inputs->of_operand[operand];
    const uint64_t key = wg_input_key(inputs, operand);
    for (int64_t i = 0; i < count; i++) {
        /* Reading what is no WG_INPUT is a fault in the reference, and NaN never passes. */
        out[i] =
            table ? table->values[wg_table_slot(key, (uint64_t)(first + i * step))] : (double)NAN;
    }
}
