/* What the families of memory-bound layers share on the host. Each defines its outputs one element
 * at a time, in fp64. That definition is the reference for its kernel, and on real arrays it is
 * also the `cpu` variant. */
#ifndef WG_DEFINITION_H
#define WG_DEFINITION_H

#include "kernels/common/host_family.h"
#include "kernels/common/host_reference.h"
#include "kernels/layers/layers.h"

enum { WG_MEMO_VALUES = 2 };

/* One thread's view of the inputs. */
struct wg_reader {
    const wg_elementwise_reference *layer;
    const wg_inputs *inputs; /* NULL where there are arrays */
    void *const *arrays;
    /* What a definition knows of the last row that it worked on. */
    int64_t memo_row;
    wg_sum memo[WG_MEMO_VALUES];
};

double wg_read(const wg_reader *from, int operand, int64_t index);

static inline wg_sum wg_term(double value) {
    return (wg_sum){value, value * value};
}

static inline wg_sum wg_plus(wg_sum a, wg_sum b) {
    return (wg_sum){a.value + b.value, a.squares + b.squares};
}

static inline wg_sum wg_times(wg_sum sum, double factor) {
    return (wg_sum){sum.value * factor, sum.squares * factor * factor};
}

/* The mean (`which` 0) or the reciprocal standard deviation (1) of `count` values, from their sum.
 */
wg_sum wg_moment(wg_sum sum, int64_t count, bool centred, int64_t which);

wg_operand wg_reads(const char *name, wg_dtype type, int64_t rows, int64_t columns);
/* An output whose elements are sums of `terms` terms; 0 for one that is copied exactly. */
wg_operand wg_writes(const char *name, wg_dtype type, int64_t rows, int64_t columns, int64_t terms);

/* Refuses all but fp32, tf32, fp16, bf16 and, where it is taken, int8. */
bool wg_check_layer_type(wg_dtype type, bool takes_int8, wg_reason *why);

/* Ends a `describe` that has listed its operands. */
bool wg_define(wg_elementwise_reference *layer, wg_definition *define, wg_work *work,
               wg_reason *why);

bool wg_defined_reference(const void *problem, const wg_inputs *inputs, int operand,
                          wg_sample *samples, size_t count);
extern const wg_variant wg_defined_cpu;

#define WG_SIZE_AXIS .min = 1, .max = INT32_MAX, .initial = 1
#define WG_TYPE_AXIS .choices = wg_dtype_choices, .initial = WG_FP16

/* Defines wg_NAME_family from the file's AXES and `describe`, and the kernel's wg_NAME_auto. */
#define WG_LAYER_FAMILY(NAME, PROBLEM, SUMMARY)                                                    \
    static const wg_variant *const VARIANTS[] = {&wg_##NAME##_auto, &wg_defined_cpu};              \
    const wg_family wg_##NAME##_family = {.name = #NAME,                                           \
                                          .summary = (SUMMARY),                                    \
                                          .axes = AXES,                                            \
                                          .axis_count = WG_COUNT(AXES),                            \
                                          .problem_size = sizeof(PROBLEM),                         \
                                          .describe = describe,                                    \
                                          .reference = wg_defined_reference,                       \
                                          .variants = VARIANTS,                                    \
                                          .variant_count = WG_COUNT(VARIANTS)}

#endif
