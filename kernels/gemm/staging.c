#include "kernels/gemm/staging.h"

#include <stdio.h>
#include <string.h>

#include "kernels/gemm/split_k.h"

/* Long rows are padded to whole cache lines, which load faster than whole vectors. */
enum { LINE_BYTES = 128, LONG_ROW_BYTES = 1024 };
/* Interleaving writes and reads the output's accumulators eight times over, where a repack moves A
 * twice. It pays once k is so many times n, and needs a small output to stay in L2. */
enum { INTERLEAVED_DEPTH = 64, MOST_INTERLEAVED_RESULTS = 1 << 20 };

/* An operand as it is stored. `extent` runs along m or n, and `depth` along k. */
typedef struct {
    int64_t matrices, extent, depth;
    bool takes_mn_major; /* whether the engine can take rows that run along `extent` */
} shape;

/* Points the matrix at a copy. */
static void repack(wg_staging *staged, wg_matrix *matrix, shape stored, bool transpose,
                   void *workspace) {
    const bool k_major = matrix->k_major || transpose;
    const int64_t size = (int64_t)wg_dtype_size(staged->matmul.type);
    const int64_t row_bytes = (k_major ? stored.depth : stored.extent) * size;
    const int64_t unit = row_bytes >= LONG_ROW_BYTES ? LINE_BYTES : WG_VECTOR_BYTES;
    const wg_repack copy = {.from = matrix->data,
                            .to = workspace == NULL ? NULL : (char *)workspace + staged->bytes,
                            .element_bytes = (int)size,
                            .matrices = stored.matrices,
                            .rows = matrix->k_major ? stored.extent : stored.depth,
                            .columns = matrix->k_major ? stored.depth : stored.extent,
                            .from_pitch = matrix->pitch,
                            .from_stride = matrix->stride,
                            .to_pitch = wg_round_up(row_bytes, unit) / size,
                            .transpose = transpose};
    *matrix = (wg_matrix){.data = copy.to,
                          .pitch = copy.to_pitch,
                          .stride = (k_major ? stored.extent : stored.depth) * copy.to_pitch,
                          .k_major = k_major};
    staged->bytes += wg_round_up(copy.matrices * matrix->stride * size, WG_OPERAND_ALIGNMENT);
    staged->repacks[staged->count++] = copy;
}

void wg_stage_copy(wg_staging *staged, wg_matrix *matrix, int extent, void *workspace) {
    const shape stored = {staged->matmul.matrices, extent, staged->matmul.k, true};
    repack(staged, matrix, stored, false, workspace);
}

/* Points the matrix at a copy, if it needs one, and returns whether it does. */
static bool stage_matrix(const wg_engine *engine, wg_staging *staged, wg_matrix *matrix,
                         shape stored, void *workspace) {
    const wg_dtype type = staged->matmul.type;
    const bool transpose = !matrix->k_major && !stored.takes_mn_major;
    /* TMA stops at a row's end, where cp.async reads on to the vector's. */
    const int64_t length = matrix->k_major ? stored.depth : stored.extent;
    if (!transpose && (engine->has_tma || wg_is_vector_spaced(type, length, 0, 1)) &&
        wg_is_vector_spaced(type, matrix->pitch, matrix->stride, (int)stored.matrices)) {
        return false;
    }
    repack(staged, matrix, stored, transpose, workspace);
    return true;
}

static bool should_interleave(const wg_engine *engine, const wg_matmul *matmul) {
    const wg_matrix *a = &matmul->a;
    const wg_matrix *b = &matmul->b;
    return engine->has_tma && matmul->form == WG_MATRICES && matmul->matrices == 1 &&
           wg_can_split_k(matmul) && wg_dtype_size(matmul->type) == 2 && !a->k_major &&
           !b->k_major && !wg_is_vector_spaced(matmul->type, a->pitch, 0, 1) &&
           wg_is_vector_spaced(matmul->type, b->pitch, 0, 1) && a->pitch == matmul->out.rows &&
           matmul->k % WG_INTERLEAVE == 0 && matmul->k / INTERLEAVED_DEPTH >= matmul->out.columns &&
           (int64_t)matmul->out.rows * matmul->out.columns <= MOST_INTERLEAVED_RESULTS;
}

/* Every eighth row of A has the same alignment, so those make a matrix that TMA can follow. */
static void interleave(wg_matmul *matmul) {
    matmul->form = WG_INTERLEAVED;
    matmul->matrices = WG_INTERLEAVE;
    matmul->k /= WG_INTERLEAVE;
    matmul->a.stride = matmul->a.pitch;
    matmul->a.pitch *= WG_INTERLEAVE;
    matmul->b.stride = matmul->b.pitch;
    matmul->b.pitch *= WG_INTERLEAVE;
}

wg_staging wg_stage_matmul(const wg_engine *engine, const wg_matmul *matmul, void *workspace) {
    wg_staging staged = {.matmul = *matmul};
    if (should_interleave(engine, matmul)) {
        interleave(&staged.matmul);
        return staged;
    }
    /* Tensor cores transpose only 16-bit operands themselves. */
    const bool is_narrow = wg_dtype_size(matmul->type) == 2;
    const wg_im2col *window = &matmul->window;
    const int64_t pixels = (int64_t)window->images * window->h * window->w;
    shape a = {matmul->matrices, matmul->out.rows, matmul->k, is_narrow};
    shape b = {matmul->matrices, matmul->out.columns, matmul->k, is_narrow};
    if (matmul->experts > 0) {
        b.matrices = matmul->experts;
    } else if (matmul->form == WG_IM2COL_A) {
        a = (shape){1, pixels, window->channels, false};
        b = (shape){matmul->taps.count, b.extent, window->channels, is_narrow && engine->has_tma};
    } else if (matmul->form == WG_IM2COL_B) {
        a.takes_mn_major = true;
        b = (shape){1, window->channels, pixels, true};
    }
    staged.copies_a = stage_matrix(engine, &staged, &staged.matmul.a, a, workspace);
    staged.copies_b = stage_matrix(engine, &staged, &staged.matmul.b, b, workspace);
    return staged;
}

static void add_to_note(wg_plan *plan, const char *separator, const char *text) {
    const size_t used = strlen(plan->note);
    (void)snprintf(plan->note + used, sizeof plan->note - used, "%s%s", used > 0 ? separator : "",
                   text);
}

static void note_if_unaligned(wg_plan *plan, const char *size, int value, wg_dtype type) {
    const int unit = WG_VECTOR_BYTES / (int)wg_dtype_size(type);
    if (value % unit != 0) {
        char text[WG_NAME_SIZE];
        (void)snprintf(text, sizeof text, "%s = %d is no multiple of %d", size, value, unit);
        add_to_note(plan, ", ", text);
        plan->causes |= WG_CAUSE_UNALIGNED;
    }
}

/* Names the sizes that run along a stored row and leave it short of a whole vector. */
static void note_unaligned_sizes(wg_plan *plan, const wg_matmul *matmul,
                                 const wg_matmul_names *names) {
    const wg_output *out = &matmul->out;
    const int channels = matmul->window.channels;
    if (!matmul->a.k_major) {
        note_if_unaligned(plan, names->m, out->rows, matmul->type);
    }
    const bool is_column = matmul->form == WG_MATRICES && matmul->b.k_major && out->pitch == 1;
    if (!is_column) {
        note_if_unaligned(plan, names->n, matmul->form == WG_IM2COL_B ? channels : out->columns,
                          matmul->b.k_major ? out->type : matmul->type);
    }
    if (matmul->a.k_major || matmul->b.k_major) {
        note_if_unaligned(plan, names->k, matmul->form == WG_IM2COL_A ? channels : matmul->k,
                          matmul->type);
    }
}

void wg_explain_staging(const wg_matmul *matmul, const wg_staging *staged,
                        const wg_matmul_names *names, wg_plan *plan) {
    note_unaligned_sizes(plan, matmul, names);
    if (staged->count > 0) {
        plan->fallbacks |= WG_FALLBACK_REPACK;
        add_to_note(plan, "; ", "includes repacking");
        add_to_note(plan, " ", staged->copies_a ? names->a : names->b);
    }
    if (staged->count > 1) {
        add_to_note(plan, " and ", names->b);
    }
}
