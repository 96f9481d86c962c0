#include "harness/measure/expected.h"

#include <inttypes.h>
#include <math.h>
#include <omp.h>
#include <stdlib.h>

enum {
    FLOAT_POISON = 0xff,   /* as bytes, NaN in every floating type */
    INTEGER_POISON = 0x80, /* as an int32, far beyond any sum of int8 products that fits */
    CHUNKS_PER_THREAD = 2  /* few, since a reference caches per-row work within a call */
};

/* Every NaN, or int32's poison. Any int8 value can be correct, so that type is checked only at the
 * sampled elements. */
static const wg_bad_values BAD_VALUES[] = {
    [WG_FP64] = {INT64_MAX, 0x7ff0000000000001, INT64_MAX},
    [WG_FP32] = {INT32_MAX, 0x7f800001, INT32_MAX},
    [WG_TF32] = {INT32_MAX, 0x7f800001, INT32_MAX},
    [WG_FP16] = {INT16_MAX, 0x7c01, INT16_MAX},
    [WG_BF16] = {INT16_MAX, 0x7f81, INT16_MAX},
    [WG_FP8] = {INT8_MAX, INT8_MAX, INT8_MAX},
    [WG_INT8] = {0, 1, 0},
    [WG_INT32] = {UINT32_MAX, 0x80808080, 0x80808080},
};

static bool run_reference(const wg_reference_args *args, int operand, wg_expected *expected) {
    const size_t count = expected->count;
    const size_t chunks = (size_t)omp_get_max_threads() * CHUNKS_PER_THREAD;
    int failures = 0;
#pragma omp parallel for schedule(dynamic) reduction(+ : failures)
    for (size_t chunk = 0; chunk < chunks; chunk++) {
        const size_t first = count * chunk / chunks;
        const size_t end = count * (chunk + 1) / chunks;
        if (first < end) {
            failures += !args->family->reference(args->problem, args->inputs, operand,
                                                 expected->samples + first, end - first);
        }
    }
    return failures == 0;
}

static void default_scales(wg_expected *expected) {
    double squares = 0;
    for (size_t i = 0; i < expected->count; i++) {
        squares += expected->samples[i].value * expected->samples[i].value;
    }
    const double rms = sqrt(squares / (double)expected->count);
    for (size_t i = 0; i < expected->count; i++) {
        if (expected->samples[i].scale == 0) {
            expected->samples[i].scale = rms;
        }
    }
}

static void require_exact(wg_expected *expected) {
    const wg_dtype type = expected->output.type;
    expected->output.tolerance = 0;
    for (size_t i = 0; i < expected->count; i++) {
        wg_store(type, expected->gathered, 0, expected->samples[i].value);
        expected->samples[i].value = wg_load(type, expected->gathered, 0);
    }
}

bool wg_compute_expected(const wg_reference_args *args, int operand, wg_sample_budget budget,
                         wg_expected *expected) {
    const wg_work *work = args->work;
    /* Generating an input value costs the reference about as much as an operation does. */
    const double operations = work->flops + work->bytes / sizeof(float);
    const uint64_t seed = wg_hash(~wg_input_seed(args->inputs), (uint64_t)operand);
    *expected = (wg_expected){.output = work->operands[operand]};
    expected->indices =
        wg_sample_elements(&expected->output, operations, budget, seed, &expected->count);
    if (!expected->indices) {
        return false;
    }
    expected->samples = calloc(expected->count, sizeof *expected->samples);
    expected->gathered = calloc(expected->count, wg_dtype_size(expected->output.type));
    if (!expected->samples || !expected->gathered) {
        return false;
    }
    for (size_t i = 0; i < expected->count; i++) {
        expected->samples[i].index = expected->indices[i];
    }
    if (!run_reference(args, operand, expected)) {
        return false;
    }
    default_scales(expected);
    if (args->is_exact) {
        require_exact(expected);
    }
    return true;
}

void wg_expected_free(wg_expected *expected) {
    free(expected->indices);
    free(expected->samples);
    free(expected->gathered);
    *expected = (wg_expected){0};
}

void wg_poison(wg_backend *backend, const wg_expected *expected, wg_array array) {
    const bool is_integer = expected->output.type == WG_INT8 || expected->output.type == WG_INT32;
    backend->ops->set(backend, array.data, is_integer ? INTEGER_POISON : FLOAT_POISON,
                      (size_t)array.count * array.element_size);
}

static wg_reason format_position(const wg_operand *output, int64_t index) {
    wg_reason position;
    wg_refuse(&position, "%s[plane %" PRId64 ", row %" PRId64 ", column %" PRId64 "]", output->name,
              index / output->columns / output->rows, index / output->columns % output->rows,
              index % output->columns);
    return position;
}

/* Infinite where either side is NaN, so that no tolerance lets it through. */
static double relative_error(double got, const wg_sample *sample) {
    if (got == sample->value) {
        return 0;
    }
    const double error = fabs(got - sample->value) / fmax(fabs(sample->value), sample->scale);
    return isnan(error) ? HUGE_VAL : error;
}

static bool compare_sample(const wg_expected *expected, wg_verify_totals *totals, wg_reason *why) {
    const wg_operand *output = &expected->output;
    size_t mismatches = 0;
    size_t first = 0;
    for (size_t i = 0; i < expected->count; i++) {
        const double error = relative_error(wg_load(output->type, expected->gathered, (int64_t)i),
                                            &expected->samples[i]);
        totals->error = error > totals->error ? error : totals->error;
        if (!(error <= output->tolerance) && mismatches++ == 0) {
            first = i;
        }
    }
    return mismatches == 0 ||
           wg_refuse(why,
                     "%s is %.9g, expected %.9g; %zu of %zu checked differ; largest error %.3g, "
                     "tolerance %.3g",
                     format_position(output, expected->indices[first]).text,
                     wg_load(output->type, expected->gathered, (int64_t)first),
                     expected->samples[first].value, mismatches, expected->count, totals->error,
                     output->tolerance);
}

bool wg_compare_output(wg_backend *backend, const wg_expected *expected, wg_array array,
                       wg_verify_totals *totals, wg_reason *why) {
    const wg_scan scan = backend->ops->scan(backend, array, BAD_VALUES[expected->output.type]);
    totals->checksum = wg_hash(totals->checksum, scan.checksum);
    if (scan.bad_values > 0) {
        totals->error = HUGE_VAL;
        return wg_refuse(why, "%s is unwritten or NaN, as are %" PRIu64 " of %" PRId64 " elements",
                         format_position(&expected->output, (int64_t)scan.first).text,
                         scan.bad_values, array.count);
    }
    backend->ops->gather(backend, array, expected->indices, expected->count, expected->gathered);
    return compare_sample(expected, totals, why);
}
