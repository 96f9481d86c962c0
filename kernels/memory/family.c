/* The memory family's axes, and what each pattern holds, moves and counts. */
#include <float.h>
#include <inttypes.h>

#include "kernels/common/host_family.h"
#include "kernels/common/integers.h"
#include "kernels/memory/memory.h"
#include "kernels/memory/reference.h"

#define KIB INT64_C(1024)
#define MIB (KIB * KIB)
#define GIB (KIB * MIB)

#define MAX_BYTES (256 * GIB) /* node numbers must fit an int32 */
#define MAX_WINDOW (2 * GIB)  /* and so must the offsets within a window */
#define DEFAULT_FACTOR_BYTES (4 * MIB)
#define DEFAULT_REREAD_BYTES (2 * GIB)

/* Roundings of two products and a sum, in the kernel and in the reference. */
#define ROUNDINGS 4.0

enum {
    SECTOR = 32, /* the fewest bytes of one DRAM access */
    MAX_BANK_STRIDE = 256,
    /* Primes: a walk of whole laps would end where it began, as would no walk at all. */
    SMALL_CHASE_HOPS = 32749,
    LARGE_CHASE_HOPS = 8191
};

enum {
    PATTERN,
    BYTES,
    WORD,
    LOADS,
    THREADS,
    OFFSET,
    STRIDE,
    WINDOW,
    FORM,
    DTYPE,
    ROW_LENGTH,
    ROWS,
    REPEATS,
    WALKERS,
    AXIS_COUNT
};

static const char *const pattern_names[] = {"read",   "write",  "copy",    "triad", "offset",
                                            "stride", "gather", "scatter", "chirp", "double",
                                            "reread", "chase",  "banks",   NULL};
static const char *const dtype_names[] = {[WG_FP64] = "fp64", [WG_FP32] = "fp32", NULL};
const char *const wg_memory_forms[] = {"any", "word", "scalars", "shuffle", "half", NULL};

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
              .help = "chirp, double: how threads hold a complex number",
              .choices = wg_memory_forms},
    [DTYPE] = {.name = "dtype",
               .help = "chirp, double: the type of a scalar",
               .choices = dtype_names,
               .initial = WG_FP32},
    [ROW_LENGTH] = {.name = "row_length",
                    .help = "chirp: complex numbers in a row of an image",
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
};

static wg_operand array(const char *name, wg_role role, wg_dtype type, int64_t count) {
    return (wg_operand){
        .name = name, .role = role, .type = type, .planes = 1, .rows = 1, .columns = count};
}

static void set_input(wg_memory *problem, wg_work *work, int64_t count) {
    problem->inputs = count;
    work->operands[WG_MEMORY_IN] = array("in", WG_INPUT, problem->type, count);
}

/* The output must be exact, unless the caller then sets a tolerance. */
static void set_output(wg_memory *problem, wg_work *work, wg_dtype type, int64_t count) {
    problem->outputs = count;
    work->operands[WG_MEMORY_OUT] = array("out", WG_OUTPUT, type, count);
}

static void allow_rounding(const wg_memory *problem, wg_work *work) {
    const double epsilon = problem->type == WG_FP64 ? DBL_EPSILON : (double)FLT_EPSILON;
    work->operands[WG_MEMORY_OUT].tolerance = ROUNDINGS * epsilon;
}

static int64_t elements(const wg_memory *problem) {
    return problem->bytes / (int64_t)wg_dtype_size(problem->type);
}

static bool check_whole(const wg_memory *problem, int64_t unit, const char *what, wg_reason *why) {
    return problem->bytes % unit == 0 ||
           wg_refuse(why, "bytes %" PRId64 " is not a multiple of %" PRId64 ", the size of %s",
                     problem->bytes, unit, what);
}

/* ---- The patterns ---- */

static void set_one_to_one(wg_memory *problem, wg_work *work) {
    set_input(problem, work, elements(problem));
    set_output(problem, work, problem->type, elements(problem));
    work->bytes = 2.0 * (double)problem->bytes;
}

static bool describe_checksums(const wg_case *point, wg_memory *problem, wg_work *work,
                               wg_reason *why) {
    int64_t passes = 1;
    problem->chunk = WG_MEMORY_READ_CHUNK;
    if (problem->pattern == WG_MEMORY_REREAD) {
        problem->chunk = WG_MEMORY_REREAD_CHUNK;
        passes = point->value[REPEATS];
    }
    problem->chunks = wg_ceil_div(problem->bytes, problem->chunk);
    if (passes == 0) {
        passes = wg_ceil_div(DEFAULT_REREAD_BYTES, problem->chunks * problem->chunk);
    }
    if (passes * problem->chunks > INT32_MAX) {
        return wg_refuse(
            why, "repeats %" PRId64 " is too many for bytes %" PRId64 ": the most is %" PRId64,
            passes, problem->bytes, INT32_MAX / problem->chunks);
    }
    set_input(problem, work, elements(problem));
    set_output(problem, work, WG_INT32, passes * problem->chunks);
    work->bytes = (double)passes * (double)problem->bytes;
    work->floor_bytes = (double)problem->bytes;
    return true;
}

static bool describe_write(const wg_case *point, wg_memory *problem, wg_work *work,
                           wg_reason *why) {
    (void)point, (void)why;
    set_output(problem, work, problem->type, elements(problem));
    work->bytes = (double)problem->bytes;
    return true;
}

/* A copy is the case of no offset and a stride of 1. */
static bool describe_copy(const wg_case *point, wg_memory *problem, wg_work *work, wg_reason *why) {
    (void)point, (void)why;
    const int64_t count = wg_ceil_div(elements(problem), problem->stride);
    const int64_t fetched = wg_min(problem->stride * WG_MEMORY_ELEMENT, SECTOR);
    set_input(problem, work, problem->offset + elements(problem));
    set_output(problem, work, problem->type, count);
    work->bytes = 2.0 * WG_MEMORY_ELEMENT * (double)count;
    work->floor_bytes = (double)(count * (fetched + WG_MEMORY_ELEMENT));
    return true;
}

static bool describe_triad(const wg_case *point, wg_memory *problem, wg_work *work,
                           wg_reason *why) {
    (void)point;
    if (problem->word != 0 && problem->word < WG_MEMORY_ELEMENT) {
        return wg_refuse(why, "word %d is smaller than the fp32 numbers that triad adds",
                         problem->word);
    }
    set_one_to_one(problem, work);
    allow_rounding(problem, work);
    work->operands[WG_MEMORY_AUX] = array("addend", WG_INPUT, problem->type, problem->inputs);
    work->bytes += (double)problem->bytes;
    work->flops = 2.0 * (double)problem->outputs;
    return true;
}

static bool describe_shuffled(const wg_case *point, wg_memory *problem, wg_work *work,
                              wg_reason *why) {
    (void)why;
    set_one_to_one(problem, work);
    problem->window = point->value[WINDOW] != 0 ? point->value[WINDOW] : MAX_WINDOW;
    work->operands[WG_MEMORY_AUX] = array("offsets", WG_PREPARED, WG_INT32, problem->inputs);
    work->bytes += (double)problem->bytes;
    return true;
}

static int64_t complex_bytes(const wg_memory *problem) {
    return 2 * (int64_t)wg_dtype_size(problem->type);
}

static bool describe_chirp(const wg_case *point, wg_memory *problem, wg_work *work,
                           wg_reason *why) {
    const double flops_per_scalar = 3.0;
    const int64_t row_bytes = point->value[ROW_LENGTH] * complex_bytes(problem);
    const int64_t rows =
        point->value[ROWS] != 0 ? point->value[ROWS] : wg_ceil_div(DEFAULT_FACTOR_BYTES, row_bytes);
    const int64_t image_bytes = rows * row_bytes;
    if (problem->form == WG_FORM_HALF) {
        return wg_refuse(why, "form half does not apply to pattern chirp: use shuffle");
    }
    if (!check_whole(problem, image_bytes, "an image of row_length x rows complex numbers", why)) {
        return false;
    }
    problem->images = problem->bytes / image_bytes;
    problem->image_scalars = elements(problem) / problem->images;
    set_one_to_one(problem, work);
    allow_rounding(problem, work);
    work->operands[WG_MEMORY_AUX] =
        array("factors", WG_INPUT, problem->type, problem->image_scalars);
    work->floor_bytes = work->bytes + (double)image_bytes;
    work->flops = flops_per_scalar * (double)problem->outputs;
    work->items = problem->images;
    return true;
}

static bool describe_double(const wg_case *point, wg_memory *problem, wg_work *work,
                            wg_reason *why) {
    (void)point;
    if (problem->form == WG_FORM_SHUFFLE) {
        return wg_refuse(why, "form shuffle does not apply to pattern double: use half");
    }
    set_one_to_one(problem, work);
    work->flops = (double)problem->outputs;
    return check_whole(problem, complex_bytes(problem), "a complex number", why);
}

static bool describe_chase(const wg_case *point, wg_memory *problem, wg_work *work,
                           wg_reason *why) {
    const int64_t walkers = point->value[WALKERS];
    problem->nodes = problem->bytes / WG_MEMORY_NODE;
    problem->hops = point->value[REPEATS];
    if (problem->hops == 0) {
        problem->hops =
            problem->bytes <= WG_MEMORY_SMALL_CHASE ? SMALL_CHASE_HOPS : LARGE_CHASE_HOPS;
    }
    problem->inputs = elements(problem);
    work->operands[WG_MEMORY_IN] = array("links", WG_PREPARED, WG_INT32, problem->inputs);
    work->operands[WG_MEMORY_AUX] = array("starts", WG_PREPARED, WG_INT32, walkers);
    set_output(problem, work, WG_INT32, walkers);
    work->bytes = (double)(walkers * problem->hops * WG_MEMORY_ELEMENT);
    work->floor_bytes = (double)(wg_min(walkers * problem->hops, problem->nodes) * SECTOR);
    work->items = problem->hops;
    return check_whole(problem, WG_MEMORY_NODE, "a node of the chase", why);
}

static bool describe_banks(const wg_case *point, wg_memory *problem, wg_work *work,
                           wg_reason *why) {
    (void)point;
    const int64_t read_bytes = (int64_t)WG_MEMORY_WARP * WG_MEMORY_ELEMENT;
    const int64_t last_lane = (WG_MEMORY_WARP - 1) * problem->stride;
    if (problem->stride > MAX_BANK_STRIDE) {
        return wg_refuse(why, "stride %" PRId64 " is more than %d, the most for pattern banks",
                         problem->stride, MAX_BANK_STRIDE);
    }
    problem->warp_reads = problem->bytes / read_bytes;
    set_input(problem, work, last_lane + INT64_C(2) * WG_MEMORY_BANK_SPAN - 1);
    set_output(problem, work, WG_INT32, wg_ceil_div(problem->warp_reads, WG_MEMORY_BANK_READS));
    work->bytes = (double)problem->bytes;
    work->floor_bytes = (double)((problem->inputs + problem->outputs) * WG_MEMORY_ELEMENT);
    return check_whole(problem, read_bytes, "one read by a warp", why);
}

#define AXIS(index) (1U << (index))
#define STREAM_AXES (AXIS(WORD) | AXIS(LOADS) | AXIS(THREADS))
#define COMPLEX_AXES (AXIS(LOADS) | AXIS(FORM) | AXIS(DTYPE))

static const struct {
    unsigned axes; /* besides `pattern` and `bytes` */
    bool (*describe)(const wg_case *point, wg_memory *problem, wg_work *work, wg_reason *why);
} patterns[] = {
    [WG_MEMORY_READ] = {STREAM_AXES, describe_checksums},
    [WG_MEMORY_WRITE] = {STREAM_AXES, describe_write},
    [WG_MEMORY_COPY] = {STREAM_AXES, describe_copy},
    [WG_MEMORY_TRIAD] = {STREAM_AXES, describe_triad},
    [WG_MEMORY_OFFSET] = {AXIS(LOADS) | AXIS(OFFSET), describe_copy},
    [WG_MEMORY_STRIDE] = {AXIS(LOADS) | AXIS(STRIDE), describe_copy},
    [WG_MEMORY_GATHER] = {AXIS(LOADS) | AXIS(WINDOW), describe_shuffled},
    [WG_MEMORY_SCATTER] = {AXIS(LOADS) | AXIS(WINDOW), describe_shuffled},
    [WG_MEMORY_CHIRP] = {COMPLEX_AXES | AXIS(ROW_LENGTH) | AXIS(ROWS), describe_chirp},
    [WG_MEMORY_DOUBLE] = {COMPLEX_AXES, describe_double},
    [WG_MEMORY_REREAD] = {AXIS(REPEATS), describe_checksums},
    [WG_MEMORY_CHASE] = {AXIS(REPEATS) | AXIS(WALKERS), describe_chase},
    [WG_MEMORY_BANKS] = {AXIS(STRIDE), describe_banks},
};

/* ---- The family ---- */

/* An ignored axis would give one measurement two keys, and a chart a flat line. */
static bool check_axes_apply(const wg_case *point, wg_reason *why) {
    const int64_t pattern = point->value[PATTERN];
    for (unsigned axis = BYTES + 1; axis < AXIS_COUNT; axis++) {
        if (!(patterns[pattern].axes & AXIS(axis)) && point->value[axis] != axes[axis].initial) {
            return wg_refuse(why, "%s does not apply to pattern %s", axes[axis].name,
                             pattern_names[pattern]);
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
        .type = (wg_dtype)point->value[DTYPE],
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
           patterns[problem->pattern].describe(point, problem, work, why) &&
           check_whole(problem, WG_MEMORY_ELEMENT, "an element", why);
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
};
