/* Every pattern as a plain OpenMP loop, for machines without a GPU. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "kernels/common/integers.h"
#include "kernels/memory/memory.h"

enum { PIECE = 64 * 1024 }; /* bytes for one call of memset */

typedef struct {
    const wg_memory *problem;
    const void *in, *aux;
    void *out;
} arrays;

static void checksum_chunks(arrays args) {
    const uint32_t *in = args.in;
    uint32_t *out = args.out;
    const int64_t length = args.problem->chunk / WG_MEMORY_ELEMENT;
#pragma omp parallel for
    for (int64_t visit = 0; visit < args.problem->outputs; visit++) {
        const int64_t first = visit % args.problem->chunks * length;
        const int64_t end = wg_min(first + length, args.problem->inputs);
        uint32_t sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t i = first; i < end; i++) {
            sum += in[i];
        }
        out[visit] = sum & WG_MEMORY_CHECKSUM_MASK;
    }
}

static void fill(arrays args) {
    char *out = args.out;
#pragma omp parallel for
    for (int64_t first = 0; first < args.problem->bytes; first += PIECE) {
        memset(out + first, WG_MEMORY_FILL_BYTE,
               (size_t)wg_min(PIECE, args.problem->bytes - first));
    }
}

static void copy(arrays args) {
    const float *in = (const float *)args.in + args.problem->offset;
    float *out = args.out;
#pragma omp parallel for simd
    for (int64_t i = 0; i < args.problem->outputs; i++) {
        out[i] = in[i];
    }
}

static void copy_strided(arrays args) {
    const float *in = args.in;
    float *out = args.out;
#pragma omp parallel for
    for (int64_t i = 0; i < args.problem->outputs; i++) {
        out[i] = in[i * args.problem->stride];
    }
}

static void triad(arrays args) {
    const float *in = args.in, *addend = args.aux;
    float *out = args.out;
#pragma omp parallel for simd
    for (int64_t i = 0; i < args.problem->outputs; i++) {
        out[i] = in[i] + (float)WG_MEMORY_TRIAD_FACTOR * addend[i];
    }
}

static void gather(arrays args) {
    const float *in = args.in;
    const int32_t *offsets = args.aux;
    float *out = args.out;
#pragma omp parallel for
    for (int64_t i = 0; i < args.problem->outputs; i++) {
        out[i] = in[i + offsets[i]];
    }
}

static void scatter(arrays args) {
    const float *in = args.in;
    const int32_t *offsets = args.aux;
    float *out = args.out;
#pragma omp parallel for
    for (int64_t i = 0; i < args.problem->outputs; i++) {
        out[i + offsets[i]] = in[i];
    }
}

/* Defines chirp_TYPE and double_TYPE, on `count` scalars. */
#define DEFINE_COMPLEX_LOOPS(type)                                                                 \
    static void chirp_##type(const type in[], const type factors[], type out[], int64_t count) {   \
        _Pragma("omp for simd nowait") for (int64_t i = 0; i < count; i += 2) {                    \
            out[i] = in[i] * factors[i] - in[i + 1] * factors[i + 1];                              \
            out[i + 1] = in[i] * factors[i + 1] + in[i + 1] * factors[i];                          \
        }                                                                                          \
    }                                                                                              \
    static void double_##type(const type in[], type out[], int64_t count) {                        \
        _Pragma("omp parallel for simd") for (int64_t i = 0; i < count; i++) {                     \
            out[i] = 2 * in[i];                                                                    \
        }                                                                                          \
    }

DEFINE_COMPLEX_LOOPS(float)
DEFINE_COMPLEX_LOOPS(double)

/* The threads share each image, so each keeps to its own part of the factors. */
static void chirp(arrays args) {
    const int64_t count = args.problem->image_scalars;
#pragma omp parallel
    for (int64_t first = 0; first < args.problem->outputs; first += count) {
        if (args.problem->type == WG_FP64) {
            chirp_double((const double *)args.in + first, args.aux, (double *)args.out + first,
                         count);
        } else {
            chirp_float((const float *)args.in + first, args.aux, (float *)args.out + first, count);
        }
    }
}

static void double_numbers(arrays args) {
    if (args.problem->type == WG_FP64) {
        double_double(args.in, args.out, args.problem->outputs);
    } else {
        double_float(args.in, args.out, args.problem->outputs);
    }
}

static void chase(arrays args) {
    const int32_t *links = args.in, *starts = args.aux;
    int32_t *ends = args.out;
#pragma omp parallel for
    for (int64_t walker = 0; walker < args.problem->outputs; walker++) {
        int32_t node = starts[walker];
        for (int64_t hop = 0; hop < args.problem->hops; hop++) {
            node = links[(int64_t)node * (WG_MEMORY_NODE / WG_MEMORY_ELEMENT)];
        }
        ends[walker] = node;
    }
}

static void read_table(arrays args) {
    const uint32_t *table = args.in;
    uint32_t *out = args.out;
#pragma omp parallel for
    for (int64_t warp = 0; warp < args.problem->outputs; warp++) {
        const int64_t reads =
            wg_min(WG_MEMORY_BANK_READS, args.problem->warp_reads - warp * WG_MEMORY_BANK_READS);
        uint32_t sum = 0;
        for (int64_t read = 0; read < reads; read++) {
            const int64_t shift = warp % WG_MEMORY_BANK_SPAN + read % WG_MEMORY_BANK_SPAN;
            for (int64_t lane = 0; lane < WG_MEMORY_WARP; lane++) {
                sum += table[lane * args.problem->stride + shift];
            }
        }
        out[warp] = sum & WG_MEMORY_CHECKSUM_MASK;
    }
}

static void transpose(arrays args) {
    enum { TILE = 32 };
    const float *in = args.in;
    float *out = args.out;
    const int64_t rows = args.problem->rows, columns = args.problem->row_length;
#pragma omp parallel for collapse(2)
    for (int64_t left = 0; left < columns; left += TILE) {
        for (int64_t top = 0; top < rows; top += TILE) {
            for (int64_t column = left; column < wg_min(left + TILE, columns); column++) {
                for (int64_t row = top; row < wg_min(top + TILE, rows); row++) {
                    out[column * rows + row] = in[row * columns + column];
                }
            }
        }
    }
}

static void update_fields(arrays args) {
    const wg_memory *problem = args.problem;
    const float *in = args.in;
    float *out = args.out;
    const int used = problem->used_fields;
#pragma omp parallel for
    for (int64_t structure = 0; structure < problem->structures; structure++) {
        for (int field = 0; field < used; field++) {
            const int next = field + 1 < used ? field + 1 : 0;
            out[wg_memory_field_index(problem, used, structure, field)] =
                in[wg_memory_field_index(problem, problem->fields, structure, field)] +
                in[wg_memory_field_index(problem, problem->fields, structure, next)];
        }
    }
}

static void histogram(arrays args) {
    const int32_t *keys = args.in;
    int32_t counts[WG_MEMORY_BINS] = {0};
#pragma omp parallel for reduction(+ : counts)
    for (int64_t i = 0; i < args.problem->inputs; i++) {
        counts[keys[i]]++;
    }
    memcpy(args.out, counts, sizeof counts);
}

static void rmsnorm(arrays args) {
    const wg_dtype type = args.problem->type;
    const int64_t length = args.problem->row_length;
#pragma omp parallel for
    for (int64_t first = 0; first < args.problem->inputs; first += length) {
        double squares = 0;
        for (int64_t i = first; i < first + length; i++) {
            const double x = wg_load(type, args.in, i);
            squares += x * x;
        }
        const double scale = 1 / sqrt(squares / (double)length + (double)WG_MEMORY_RMS_EPSILON);
        for (int64_t i = first; i < first + length; i++) {
            wg_store(type, args.out, i,
                     wg_load(type, args.in, i) * scale * wg_load(type, args.aux, i - first));
        }
    }
}

static double log_sum_exp(arrays args, int64_t first) {
    const wg_dtype type = args.problem->type;
    const int64_t end = first + args.problem->row_length;
    double largest = -HUGE_VAL, sum = 0;
    for (int64_t i = first; i < end; i++) {
        const double x = wg_load(type, args.in, i);
        largest = x > largest ? x : largest;
    }
    for (int64_t i = first; i < end; i++) {
        sum += (double)expf((float)(wg_load(type, args.in, i) - largest));
    }
    return largest + log(sum);
}

static void softmax(arrays args) {
    const wg_dtype type = args.problem->type;
    const int64_t length = args.problem->row_length;
#pragma omp parallel for
    for (int64_t first = 0; first < args.problem->inputs; first += length) {
        const double shift = log_sum_exp(args, first);
        for (int64_t i = first; i < first + length; i++) {
            wg_store(type, args.out, i, (double)expf((float)(wg_load(type, args.in, i) - shift)));
        }
    }
}

static void cross_entropy(arrays args) {
    const int32_t *labels = args.aux;
    float *losses = args.out;
#pragma omp parallel for
    for (int64_t row = 0; row < args.problem->rows; row++) {
        const int64_t first = row * args.problem->row_length;
        losses[row] = (float)(log_sum_exp(args, first) -
                              wg_load(args.problem->type, args.in, first + labels[row]));
    }
}

static void (*const loops[])(arrays args) = {
    [WG_MEMORY_READ] = checksum_chunks,
    [WG_MEMORY_WRITE] = fill,
    [WG_MEMORY_COPY] = copy,
    [WG_MEMORY_TRIAD] = triad,
    [WG_MEMORY_OFFSET] = copy,
    [WG_MEMORY_STRIDE] = copy_strided,
    [WG_MEMORY_GATHER] = gather,
    [WG_MEMORY_SCATTER] = scatter,
    [WG_MEMORY_CHIRP] = chirp,
    [WG_MEMORY_DOUBLE] = double_numbers,
    [WG_MEMORY_REREAD] = checksum_chunks,
    [WG_MEMORY_CHASE] = chase,
    [WG_MEMORY_BANKS] = read_table,
    [WG_MEMORY_TRANSPOSE] = transpose,
    [WG_MEMORY_FIELDS] = update_fields,
    [WG_MEMORY_HISTOGRAM] = histogram,
    [WG_MEMORY_SOFTMAX] = softmax,
    [WG_MEMORY_RMSNORM] = rmsnorm,
    [WG_MEMORY_CROSS_ENTROPY] = cross_entropy,
};

static bool configs(const wg_task *task, wg_configs *list, wg_reason *why) {
    const wg_memory *problem = task->problem;
    const bool is_layout = problem->form == WG_FORM_AOS || problem->form == WG_FORM_SOA;
    if (problem->word || problem->loads || problem->threads ||
        (problem->form != WG_FORM_ANY && !is_layout)) {
        return wg_refuse(
            why, "word, loads, threads and forms other than aos and soa apply to GPU kernels only");
    }
    wg_add_config(list, 0, "openmp");
    return true;
}

static bool plan(const wg_task *task, wg_plan *result, wg_reason *why) {
    (void)why;
    const wg_memory *problem = task->problem;
    if (problem->pattern == WG_MEMORY_CHASE && problem->outputs > task->device->sm_count) {
        snprintf(result->note, sizeof result->note,
                 "the walkers take turns, so item_us is no latency: use --walkers %d or fewer",
                 task->device->sm_count);
    }
    return true;
}

static bool launch(const wg_task *task, const wg_plan *planned, const wg_buffers *buffers,
                   wg_reason *why) {
    (void)planned, (void)why;
    const wg_memory *problem = task->problem;
    loops[problem->pattern]((arrays){.problem = problem,
                                     .in = buffers->operands[WG_MEMORY_IN],
                                     .aux = buffers->operands[WG_MEMORY_AUX],
                                     .out = buffers->operands[WG_MEMORY_OUT]});
    return true;
}

const wg_variant wg_memory_cpu = {
    .name = "cpu",
    .summary = "OpenMP loops on the host",
    .origin = WG_HOST,
    .is_default = true,
    .configs = configs,
    .plan = plan,
    .launch = launch,
};
