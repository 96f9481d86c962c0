/* Every pattern as a plain OpenMP loop, for machines without a GPU. */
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

static void checksum_chunks(arrays on) {
    const uint32_t *in = on.in;
    uint32_t *out = on.out;
    const int64_t length = on.problem->chunk / WG_MEMORY_ELEMENT;
#pragma omp parallel for
    for (int64_t visit = 0; visit < on.problem->outputs; visit++) {
        const int64_t first = visit % on.problem->chunks * length;
        const int64_t end = wg_min(first + length, on.problem->inputs);
        uint32_t sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t i = first; i < end; i++) {
            sum += in[i];
        }
        out[visit] = sum & WG_MEMORY_CHECKSUM_MASK;
    }
}

static void fill(arrays on) {
    char *out = on.out;
#pragma omp parallel for
    for (int64_t first = 0; first < on.problem->bytes; first += PIECE) {
        memset(out + first, WG_MEMORY_FILL_BYTE, (size_t)wg_min(PIECE, on.problem->bytes - first));
    }
}

static void copy(arrays on) {
    const float *in = (const float *)on.in + on.problem->offset;
    float *out = on.out;
#pragma omp parallel for simd
    for (int64_t i = 0; i < on.problem->outputs; i++) {
        out[i] = in[i];
    }
}

static void copy_strided(arrays on) {
    const float *in = on.in;
    float *out = on.out;
#pragma omp parallel for
    for (int64_t i = 0; i < on.problem->outputs; i++) {
        out[i] = in[i * on.problem->stride];
    }
}

static void triad(arrays on) {
    const float *in = on.in, *addend = on.aux;
    float *out = on.out;
#pragma omp parallel for simd
    for (int64_t i = 0; i < on.problem->outputs; i++) {
        out[i] = in[i] + (float)WG_MEMORY_TRIAD_FACTOR * addend[i];
    }
}

static void gather(arrays on) {
    const float *in = on.in;
    const int32_t *moves = on.aux;
    float *out = on.out;
#pragma omp parallel for
    for (int64_t i = 0; i < on.problem->outputs; i++) {
        out[i] = in[i + moves[i]];
    }
}

static void scatter(arrays on) {
    const float *in = on.in;
    const int32_t *moves = on.aux;
    float *out = on.out;
#pragma omp parallel for
    for (int64_t i = 0; i < on.problem->outputs; i++) {
        out[i + moves[i]] = in[i];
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
static void chirp(arrays on) {
    const int64_t count = on.problem->image_scalars;
#pragma omp parallel
    for (int64_t first = 0; first < on.problem->outputs; first += count) {
        if (on.problem->type == WG_FP64) {
            chirp_double((const double *)on.in + first, on.aux, (double *)on.out + first, count);
        } else {
            chirp_float((const float *)on.in + first, on.aux, (float *)on.out + first, count);
        }
    }
}

static void double_numbers(arrays on) {
    if (on.problem->type == WG_FP64) {
        double_double(on.in, on.out, on.problem->outputs);
    } else {
        double_float(on.in, on.out, on.problem->outputs);
    }
}

static void chase(arrays on) {
    const int32_t *links = on.in, *starts = on.aux;
    int32_t *ends = on.out;
#pragma omp parallel for
    for (int64_t walker = 0; walker < on.problem->outputs; walker++) {
        int32_t node = starts[walker];
        for (int64_t hop = 0; hop < on.problem->hops; hop++) {
            node = links[(int64_t)node * (WG_MEMORY_NODE / WG_MEMORY_ELEMENT)];
        }
        ends[walker] = node;
    }
}

static void read_table(arrays on) {
    const uint32_t *table = on.in;
    uint32_t *out = on.out;
#pragma omp parallel for
    for (int64_t warp = 0; warp < on.problem->outputs; warp++) {
        const int64_t reads =
            wg_min(WG_MEMORY_BANK_READS, on.problem->warp_reads - warp * WG_MEMORY_BANK_READS);
        uint32_t sum = 0;
        for (int64_t read = 0; read < reads; read++) {
            const int64_t shift = warp % WG_MEMORY_BANK_SPAN + read % WG_MEMORY_BANK_SPAN;
            for (int64_t lane = 0; lane < WG_MEMORY_WARP; lane++) {
                sum += table[lane * on.problem->stride + shift];
            }
        }
        out[warp] = sum & WG_MEMORY_CHECKSUM_MASK;
    }
}

static void (*const loops[])(arrays on) = {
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
};

static bool configs(const wg_task *task, wg_configs *list, wg_reason *why) {
    const wg_memory *problem = task->problem;
    if (problem->word || problem->loads || problem->threads || problem->form != WG_FORM_ANY) {
        return wg_refuse(why, "word, loads, threads and form apply to GPU kernels only");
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
