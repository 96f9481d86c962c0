/* What each pattern holds, moves and counts. */
#include "kernels/memory/patterns.h"

#include <float.h>
#include <inttypes.h>

#include "kernels/common/integers.h"

#define DEFAULT_FACTOR_BYTES (4 * MIB)
#define DEFAULT_REREAD_BYTES (2 * GIB)

/* Roundings of two products and a sum, in the kernel and in the reference. */
#define ROUNDINGS 4.0

enum {
    MAX_BANK_STRIDE = 256,
    /* Primes: a walk of whole laps would end where it began, as would no walk at all. */
    SMALL_CHASE_HOPS = 32749,
    LARGE_CHASE_HOPS = 8191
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

bool wg_check_whole_units(const wg_memory *problem, int64_t unit, const char *what,
                          wg_reason *why) {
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
    (void)point;
    if (problem->form != WG_FORM_ANY && (problem->word || problem->loads || problem->threads)) {
        return wg_refuse(why, "word, loads and threads do not apply to form %s",
                         wg_memory_forms[problem->form]);
    }
    const int64_t count = wg_ceil_div(elements(problem), problem->stride);
    const int64_t fetched = wg_min(problem->stride * WG_MEMORY_ELEMENT, WG_MEMORY_SECTOR);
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
    if (!wg_check_whole_units(problem, image_bytes, "an image of row_length x rows complex numbers",
                              why)) {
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
    set_one_to_one(problem, work);
    work->flops = (double)problem->outputs;
    return wg_check_whole_units(problem, complex_bytes(problem), "a complex number", why);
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
    work->floor_bytes =
        (double)(wg_min(walkers * problem->hops, problem->nodes) * WG_MEMORY_SECTOR);
    work->items = problem->hops;
    return wg_check_whole_units(problem, WG_MEMORY_NODE, "a node of the chase", why);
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
    return wg_check_whole_units(problem, read_bytes, "one read by a warp", why);
}

/* Rounds `bytes` down to whole units, and returns how many: 0, with a reason, if there is none. */
static int64_t round_down(wg_memory *problem, int64_t unit, const char *what, wg_reason *why) {
    if (problem->bytes < unit) {
        wg_refuse(why, "bytes %" PRId64 " is less than %" PRId64 ", the size of %s", problem->bytes,
                  unit, what);
    }
    problem->bytes -= problem->bytes % unit;
    return problem->bytes / unit;
}

static bool check_count(int64_t count, const char *what, wg_reason *why) {
    return count <= INT32_MAX ||
           wg_refuse(why, "bytes holds %" PRId64 " %s: the most is %d", count, what, INT32_MAX);
}

static bool set_rows(const wg_case *point, wg_memory *problem, wg_reason *why) {
    problem->row_length = point->value[ROW_LENGTH];
    problem->rows = round_down(problem, problem->row_length * (int64_t)wg_dtype_size(problem->type),
                               "one row", why);
    return problem->rows > 0 && check_count(problem->rows, "rows", why);
}

static void shape_output(wg_work *work, int64_t rows, int64_t columns) {
    work->operands[WG_MEMORY_OUT].rows = rows;
    work->operands[WG_MEMORY_OUT].columns = columns;
}

static bool describe_transpose(const wg_case *point, wg_memory *problem, wg_work *work,
                               wg_reason *why) {
    if (!set_rows(point, problem, why)) {
        return false;
    }
    set_one_to_one(problem, work);
    shape_output(work, problem->row_length, problem->rows);
    return true;
}

/* Whole warps of structures keep each array of form soa aligned, as separate allocations would. */
static bool describe_fields(const wg_case *point, wg_memory *problem, wg_work *work,
                            wg_reason *why) {
    const int fields = problem->fields = (int)point->value[FIELDS];
    const int used = problem->used_fields =
        point->value[USED_FIELDS] != 0 ? (int)point->value[USED_FIELDS] : fields;
    if (used > fields) {
        return wg_refuse(why, "used_fields %d is more than fields %d", used, fields);
    }
    problem->structures =
        WG_MEMORY_WARP * round_down(problem, (int64_t)WG_MEMORY_WARP * WG_MEMORY_ELEMENT * fields,
                                    "32 structures", why);
    set_input(problem, work, elements(problem));
    set_output(problem, work, problem->type, problem->structures * used);
    allow_rounding(problem, work);
    /* In an array of structures, some unused fields share a sector with used ones. */
    const int64_t fetched = problem->form == WG_FORM_SOA
                                ? used
                                : wg_min(fields, wg_round_up(used, WG_MEMORY_SECTOR_ELEMENTS));
    work->bytes = 2.0 * WG_MEMORY_ELEMENT * (double)problem->outputs;
    work->floor_bytes = (double)(problem->structures * (fetched + used) * WG_MEMORY_ELEMENT);
    work->flops = (double)problem->outputs;
    return problem->structures > 0;
}

static bool describe_histogram(const wg_case *point, wg_memory *problem, wg_work *work,
                               wg_reason *why) {
    problem->skew = (int)point->value[SKEW];
    problem->inputs = elements(problem);
    work->operands[WG_MEMORY_IN] = array("keys", WG_PREPARED, WG_INT32, problem->inputs);
    set_output(problem, work, WG_INT32, WG_MEMORY_BINS);
    work->bytes = (double)problem->bytes;
    return check_count(problem->inputs, "keys", why);
}

static bool describe_row_reduction(const wg_case *point, wg_memory *problem, wg_work *work,
                                   wg_reason *why) {
    const double flops_per_element = 4, fast_math_error = 0x1p-16;
    if (!set_rows(point, problem, why)) {
        return false;
    }
    if (problem->pattern == WG_MEMORY_CROSS_ENTROPY) {
        set_input(problem, work, elements(problem));
        set_output(problem, work, WG_FP32, problem->rows);
        work->operands[WG_MEMORY_AUX] = array("labels", WG_PREPARED, WG_INT32, problem->rows);
        work->bytes = (double)(problem->bytes + 2 * problem->rows * WG_MEMORY_ELEMENT);
    } else {
        set_one_to_one(problem, work);
    }
    if (problem->pattern == WG_MEMORY_RMSNORM) {
        work->operands[WG_MEMORY_AUX] =
            array("gains", WG_INPUT, problem->type, problem->row_length);
        work->bytes += (double)problem->bytes / (double)problem->rows;
    }
    shape_output(work, problem->rows, problem->outputs / problem->rows);
    /* Threads add their own elements in turn, and then each other's sums in a tree. */
    const int64_t longest_chain = 256 + problem->row_length / 256;
    wg_operand *out = &work->operands[WG_MEMORY_OUT];
    out->tolerance = fast_math_error + wg_tolerance(out->type, WG_FP32, longest_chain);
    work->flops = flops_per_element * (double)problem->inputs;
    work->math = WG_FP32;
    return true;
}

#define STREAM_AXES (BIT(WORD) | BIT(LOADS) | BIT(THREADS))
#define COMPLEX_FORMS (BIT(WG_FORM_WORD) | BIT(WG_FORM_SCALARS))
#define COMPLEX_TYPES (BIT(WG_FP64) | BIT(WG_FP32))
#define ROW_FORMS (BIT(WG_FORM_MULTIPASS) | BIT(WG_FORM_ONLINE) | BIT(WG_FORM_ON_CHIP))
#define ROW_TYPES (BIT(WG_FP32) | BIT(WG_FP16) | BIT(WG_BF16))

const wg_pattern_definition wg_memory_patterns[] = {
    [WG_MEMORY_READ] = {describe_checksums, .axes = STREAM_AXES},
    [WG_MEMORY_WRITE] = {describe_write, .axes = STREAM_AXES},
    [WG_MEMORY_COPY] = {describe_copy, .axes = STREAM_AXES,
                        .forms = BIT(WG_FORM_CP_ASYNC) | BIT(WG_FORM_TMA)},
    [WG_MEMORY_TRIAD] = {describe_triad, .axes = STREAM_AXES},
    [WG_MEMORY_OFFSET] = {describe_copy, .axes = BIT(LOADS) | BIT(OFFSET)},
    [WG_MEMORY_STRIDE] = {describe_copy, .axes = BIT(LOADS) | BIT(STRIDE)},
    [WG_MEMORY_GATHER] = {describe_shuffled, .axes = BIT(LOADS) | BIT(WINDOW)},
    [WG_MEMORY_SCATTER] = {describe_shuffled, .axes = BIT(LOADS) | BIT(WINDOW)},
    [WG_MEMORY_CHIRP] = {describe_chirp, .axes = BIT(LOADS) | BIT(ROW_LENGTH) | BIT(ROWS),
                         .forms = COMPLEX_FORMS | BIT(WG_FORM_SHUFFLE), .types = COMPLEX_TYPES},
    [WG_MEMORY_DOUBLE] = {describe_double, .axes = BIT(LOADS),
                          .forms = COMPLEX_FORMS | BIT(WG_FORM_HALF), .types = COMPLEX_TYPES},
    [WG_MEMORY_REREAD] = {describe_checksums, .axes = BIT(REPEATS)},
    [WG_MEMORY_CHASE] = {describe_chase, .axes = BIT(REPEATS) | BIT(WALKERS)},
    [WG_MEMORY_BANKS] = {describe_banks, .axes = BIT(STRIDE)},
    [WG_MEMORY_TRANSPOSE] = {describe_transpose, .axes = BIT(ROW_LENGTH),
                             .forms =
                                 BIT(WG_FORM_DIRECT) | BIT(WG_FORM_SHARED) | BIT(WG_FORM_PADDED)},
    [WG_MEMORY_FIELDS] = {describe_fields, .axes = BIT(FIELDS) | BIT(USED_FIELDS),
                          .forms = BIT(WG_FORM_AOS) | BIT(WG_FORM_SOA) | BIT(WG_FORM_STAGED)},
    [WG_MEMORY_HISTOGRAM] = {describe_histogram, .axes = BIT(SKEW),
                             .forms = BIT(WG_FORM_GLOBAL) | BIT(WG_FORM_SHARED) |
                                      BIT(WG_FORM_AGGREGATED)},
    [WG_MEMORY_SOFTMAX] = {describe_row_reduction, BIT(ROW_LENGTH), ROW_FORMS, ROW_TYPES},
    [WG_MEMORY_RMSNORM] = {describe_row_reduction, BIT(ROW_LENGTH), ROW_FORMS, ROW_TYPES},
    [WG_MEMORY_CROSS_ENTROPY] = {describe_row_reduction, BIT(ROW_LENGTH), ROW_FORMS, ROW_TYPES},
};
