#include "kernels/layers/definition.h"

#include <math.h>
#include <string.h>

enum {
    /* Kernels add in trees, so no chain of additions is longer than this. */
    LONGEST_CHAIN = 4096,
    PARALLEL_BYTES = 1 << 16 /* fewer are not worth waking the threads for */
};

/* For a handful of fp32 operations, with fast exponentials and reciprocals among them. */
static const double ARITHMETIC = 0x1p-16;

double wg_read(const wg_reader *from, int operand, int64_t index) {
    if (!from->inputs) {
        return wg_load(from->layer->operands[operand].type, from->arrays[operand], index);
    }
    double value = 0;
    wg_read_input(from->inputs, operand, index, 1, 1, &value);
    return value;
}

wg_sum wg_moment(wg_sum sum, int64_t count, bool centred, int64_t which) {
    const double mean = centred ? sum.value / (double)count : 0;
    const double square = sum.squares / (double)count;
    if (which == 0) {
        return (wg_sum){mean, square};
    }
    const double variance = fmax(square - mean * mean, 0) + (double)WG_NORM_EPSILON;
    /* Subtracting the mean's square magnifies rounding errors by this much. */
    const double cancellation = fmax(square / variance, 1);
    return (wg_sum){1 / sqrt(variance), cancellation * cancellation / variance};
}

wg_operand wg_reads(const char *name, wg_dtype type, int64_t rows, int64_t columns) {
    return (wg_operand){name, WG_INPUT, type, .planes = 1, .rows = rows, .columns = columns};
}

wg_operand wg_writes(const char *name, wg_dtype type, int64_t rows, int64_t columns,
                     int64_t terms) {
    wg_operand output = wg_reads(name, type, rows, columns);
    output.role = WG_OUTPUT;
    if (terms > 0 && type == WG_INT8) {
        output.tolerance = ARITHMETIC + 0.5 / INT8_MAX;
    } else if (terms > 0) {
        output.tolerance =
            ARITHMETIC + wg_tolerance(type, WG_FP32, terms < LONGEST_CHAIN ? terms : LONGEST_CHAIN);
    }
    return output;
}

bool wg_check_layer_type(wg_dtype type, bool takes_int8, wg_reason *why) {
    return (type != WG_FP64 && type != WG_FP8 && (type != WG_INT8 || takes_int8)) ||
           wg_refuse(why, "this layer has no kernel for %s", wg_dtype_name(type));
}

bool wg_define(wg_elementwise_reference *layer, wg_definition *define, wg_work *work,
               wg_reason *why) {
    layer->define = define;
    memcpy(layer->operands, work->operands, sizeof layer->operands);
    work->math = WG_FP32;
    if (!wg_count_bytes(work, why)) {
        return false;
    }
    layer->bytes = work->bytes;
    return true;
}

bool wg_defined_reference(const void *problem, const wg_inputs *inputs, int operand,
                          wg_sample *samples, size_t count) {
    const wg_elementwise_reference *layer = problem;
    const wg_dtype type = layer->operands[operand].type;
    wg_reader from = {layer, inputs, .memo_row = -1};
    for (wg_sample *sample = samples; sample < samples + count; sample++) {
        wg_set_sample(sample, layer->define(problem, &from, operand, sample->index), type);
        if (type == WG_INT8) {
            sample->value = fmin(fmax(sample->value, INT8_MIN), INT8_MAX);
            sample->scale = INT8_MAX;
        }
    }
    return true;
}

static void evaluate(const wg_elementwise_reference *layer, int operand, void *const *arrays) {
    const wg_operand *output = &layer->operands[operand];
    const int64_t count = output->rows * output->columns;
#pragma omp parallel if (layer->bytes > PARALLEL_BYTES)
    {
        wg_reader from = {layer, .arrays = arrays, .memo_row = -1};
#pragma omp for schedule(static)
        for (int64_t i = 0; i < count; i++) {
            wg_store(output->type, arrays[operand], i,
                     layer->define(layer, &from, operand, i).value);
        }
    }
}

/* Outputs are written in the operands' order, which a layer that works in place relies on. */
static bool launch_on_host(const wg_task *task, const wg_plan *plan, const wg_buffers *buffers,
                           wg_reason *why) {
    (void)plan;
    (void)why;
    const wg_elementwise_reference *layer = task->problem;
    for (int i = 0; i < WG_MAX_OPERANDS; i++) {
        if (layer->operands[i].role == WG_OUTPUT) {
            evaluate(layer, i, buffers->operands);
        }
    }
    if (layer->finish_on_host) {
        layer->finish_on_host(layer, buffers->operands);
    }
    return true;
}

const wg_variant wg_defined_cpu = {.name = "cpu",
                                   .summary = "the definition, an element at a time",
                                   .origin = WG_HOST,
                                   .launch = launch_on_host};
