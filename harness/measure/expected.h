/* Reference values for a sample of an output, and the comparison with them. */
#ifndef WG_EXPECTED_H
#define WG_EXPECTED_H

#include "harness/device/ops.h"
#include "harness/measure/output_sample.h"

typedef struct {
    const wg_family *family;
    const void *problem;
    const wg_work *work;
    const wg_inputs *inputs;
    bool is_exact; /* the result must equal the reference, rounded to the output's type */
} wg_reference_args;

typedef struct {
    wg_operand output;
    size_t count;
    int64_t *indices;
    wg_sample *samples;
    void *gathered; /* room for `count` elements */
} wg_expected;

/* Accumulated over comparisons. Start from zeros. */
typedef struct {
    double error; /* the largest |got - value| / max(|value|, scale) */
    uint64_t checksum;
} wg_verify_totals;

/* Samples an output and runs the reference. False if memory ran out; free it either way. */
bool wg_compute_expected(const wg_reference_args *args, int operand, wg_sample_budget budget,
                         wg_expected *expected);
void wg_expected_free(wg_expected *expected);

void wg_poison(wg_backend *backend, const wg_expected *expected, wg_array array);

/* Looks for poison and NaN everywhere, and compares the sample. A mismatch names its position. */
bool wg_compare_output(wg_backend *backend, const wg_expected *expected, wg_array array,
                       wg_verify_totals *totals, wg_reason *why);

#endif
