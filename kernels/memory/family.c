/* The memory family's axes and variants. */
#include <stdio.h>

#include "kernels/common/host_family.h"
#include "kernels/memory/patterns.h"
#include "kernels/memory/reference.h"
#include "kernels/memory/sectors.h"

static const char *const pattern_names[] = {
    "read",    "write",     "copy",    "triad",   "offset",        "stride", "gather",
    "scatter", "chirp",     "double",  "reread",  "chase",         "banks",  "transpose",
    "fields",  "histogram", "softmax", "rmsnorm", "cross-entropy", NULL};
static const char *const dtype_names[] = {"fp64", "fp32", "fp16", "bf16", NULL};
static const wg_dtype dtypes[] = {WG_FP64, WG_FP32, WG_FP16, WG_BF16};
const char *const wg_memory_forms[] = {"any",       "word",   "scalars", "shuffle", "half",
                                       "cp-async",  "tma",    "direct",  "shared",  "padded",
                                       "aos",       "soa",    "staged",  "global",  "aggregated",
                                       "multipass", "online", "on-chip", NULL};

static const wg_axis axes[AXIS_COUNT] = {
    [PATTERN] = {.name = "pattern",
                 .help = "how memory is accessed",
                 .choices = pattern_names,
                 .initial = WG_MEMORY_COPY},
    [BYTES] = {.name = "bytes",
               .help = "the size of one array",
               .min = WG_MEMORY_ELEMENT,
               .max = MAX_BYTES,
               .initial = GIB},
    [WORD] = {.name = "word",
              .help = "bytes per access: 1, 2, 4, 8, 16, or 0 for the fastest",
              .max = WG_MEMORY_MAX_WORD},
    [LOADS] = {.name = "loads",
               .help = "accesses in flight per thread: 1, 2, 4, 8, or 0 for the fastest",
               .max = WG_MEMORY_MAX_LOADS},
    [THREADS] = {.name = "threads",
                 .help = "resident threads per SM, or 0 for all that fit",
                 .max = 4 * KIB},
    [OFFSET] = {.name = "offset",
                .help = "offset: elements by which reads are shifted",
                .max = GIB},
    [STRIDE] = {.name = "stride",
                .help = "stride, banks: elements between neighbouring reads",
                .min = 1,
                .max = GIB,
                .initial = 1},
    [WINDOW] = {.name = "window",
                .help = "gather, scatter: elements shuffled together, or 0 for all",
                .max = MAX_WINDOW},
    [FORM] = {.name = "form",
              .help = "which of a pattern's kernels runs, or any for the fastest",
              .choices = wg_memory_forms},
    [DTYPE] = {.name = "dtype",
               .help = "chirp, double, softmax, rmsnorm, cross-entropy: the type of a scalar",
               .choices = dtype_names,
               .initial = WG_FP32},
    [ROW_LENGTH] = {.name = "row_length",
                    .help = "chirp, transpose, softmax, rmsnorm, cross-entropy: numbers in a row",
                    .min = 1,
                    .max = 256 * MIB,
                    .initial = KIB},
    [ROWS] = {.name = "rows",
              .help = "chirp: rows in an image, or 0 for 4 MiB of them",
              .max = 256 * MIB},
    [REPEATS] = {.name = "repeats",
                 .help = "reread: passes; chase: hops per walker; 0 for enough to time well",
                 .max = GIB},
    [WALKERS] = {.name = "walkers",
                 .help = "chase: threads that walk the cycle at once",
                 .min = 1,
                 .max = 64 * KIB,
                 .initial = 256},
    [FIELDS] = {.name = "fields",
                .help = "fields: fp32 fields in a structure",
                .min = 1,
                .max = WG_MEMORY_MAX_FIELDS,
                .initial = 4},
    [USED_FIELDS] = {.name = "used_fields",
                     .help = "fields: how many of them are updated, or 0 for all",
                     .max = WG_MEMORY_MAX_FIELDS},
    [SKEW] = {.name = "skew",
              .help = "histogram: the percentage of keys that are sent to one bin",
              .max = 100},
};

/* Whether a pattern takes a choice of `form` or `dtype`. */
static bool takes_choice(int64_t pattern, unsigned axis, int64_t choice) {
    return axis == FORM ? wg_memory_patterns[pattern].forms & BIT(choice)
                        : wg_memory_patterns[pattern].types & BIT(dtypes[choice]);
}

/* An ignored axis would give one measurement two keys, and a chart a flat line. */
static bool check_axis_applies(const wg_case *point, unsigned axis, wg_reason *why) {
    const int64_t pattern = point->value[PATTERN], value = point->value[axis];
    const char *const *choices = axes[axis].choices;
    if (value == axes[axis].initial || wg_memory_patterns[pattern].axes & BIT(axis) ||
        (choices && takes_choice(pattern, axis, value))) {
        return true;
    }
    char taken[WG_TEXT_SIZE] = "";
    for (int choice = 0, length = 0; choices && choices[choice]; choice++) {
        if (takes_choice(pattern, axis, choice)) {
            length += snprintf(taken + length, sizeof taken - (size_t)length, "%s%s",
                               length ? ", " : "", choices[choice]);
        }
    }
    if (*taken) {
        return wg_refuse(why, "%s %s does not apply to pattern %s, which takes %s", axes[axis].name,
                         choices[value], pattern_names[pattern], taken);
    }
    return wg_refuse(why, "%s does not apply to pattern %s", axes[axis].name,
                     pattern_names[pattern]);
}

static bool check_axes_apply(const wg_case *point, wg_reason *why) {
    for (unsigned axis = BYTES + 1; axis < AXIS_COUNT; axis++) {
        if (!check_axis_applies(point, axis, why)) {
            return false;
        }
    }
    return true;
}

static bool check_kernel_axes(const wg_memory *problem, wg_reason *why) {
    if (problem->word & (problem->word - 1)) {
        return wg_refuse(why, "word %d is not 1, 2, 4, 8 or 16", problem->word);
    }
    if (problem->loads & (problem->loads - 1)) {
        return wg_refuse(why, "loads %d is not 1, 2, 4 or 8", problem->loads);
    }
    if (problem->threads % WG_MEMORY_WARP != 0) {
        return wg_refuse(why, "threads %d is not a multiple of %d, the size of a warp",
                         problem->threads, WG_MEMORY_WARP);
    }
    return true;
}

static bool describe(const wg_case *point, void *out, wg_work *work, wg_reason *why) {
    wg_memory *problem = out;
    *problem = (wg_memory){
        .pattern = (wg_memory_pattern)point->value[PATTERN],
        .type = dtypes[point->value[DTYPE]],
        .bytes = point->value[BYTES],
        .word = (int)point->value[WORD],
        .loads = (int)point->value[LOADS],
        .threads = (int)point->value[THREADS],
        .form = (wg_memory_form)point->value[FORM],
        .offset = point->value[OFFSET],
        .stride = point->value[STRIDE],
    };
    work->math = problem->type;
    return check_axes_apply(point, why) && check_kernel_axes(problem, why) &&
           wg_memory_patterns[problem->pattern].describe(point, problem, work, why) &&
           (wg_memory_reduces_rows(problem) ||
            wg_check_whole_units(problem, WG_MEMORY_ELEMENT, "an element", why));
}

#if !WG_CUDA
const wg_variant wg_memory_cudamemcpy = {
    .name = "cudamemcpy",
    .summary = "the CUDA runtime's own copy and fill",
    .origin = WG_VENDOR,
    .is_default = true,
    .is_baseline = true,
    .absent = WG_WITHOUT_CUDA,
};
#endif

static const wg_variant *const variants[] = {&wg_memory_auto, &wg_memory_cudamemcpy,
                                             &wg_memory_cpu};

const wg_family wg_memory_family = {
    .name = "memory",
    .summary = "Bandwidth and latency of device memory, its caches and shared memory",
    .axes = axes,
    .axis_count = AXIS_COUNT,
    .problem_size = sizeof(wg_memory),
    .describe = describe,
    .prepare = wg_memory_prepare,
    .reference = wg_memory_reference,
    .variants = variants,
    .variant_count = WG_COUNT(variants),
    .columns = wg_memory_columns,
    .column_count = WG_COUNT(wg_memory_columns),
};
