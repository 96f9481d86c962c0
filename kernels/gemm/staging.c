#include "kernels/gemm/staging.h"

#include <stdio.h>
#include <string.h>

#include "kernels/gemm/split_k.h"

/* Long rows are padded to whole cache lines, which load faster than whole vectors. */
enum { LINE_BYTES = 128, LONG_ROW_BYTES = 1024 };
/* Interleaving writes and reads the output's sums eight times over, where a repack moves A twice.
 * It pays once k is so many times n, and needs a small output to stay in L2. */
enum { INTERLEAVED_DEPTH = 64, MOST_INTERLEAVED_RESULTS = 1 << 20 };

/* An operand as it is stored. `extent` runs along m or n, and `depth` along k. */
typedef struct {
    int64_t matrices, extent, depth;
    bool loads_across; /* whether the engine can take rows that run along `extent` */
} shape;

/* Points the matrix at a copy, if it needs one, and returns whether it does. */
static bool stage_matrix(const wg_engine *engine, wg_staging *staged, wg_matrix *matrix,
                         shape stored, void *workspace) {
    const wg_dtype type = staged->product.type;
    const bool transpose = !matrix->k_major && !stored.loads_across;
    /* TMA stops at a row's end, where cp.async reads on to the vector's. */
    const int64_t length = matrix->k_major ? stored.depth : stored.extent;
    if (!transpose && (engine->has_tma || wg_is_vector_spaced(type, length, 0, 1)) &&
        wg_is_vector_spaced(type, matrix->pitch, matrix->stride, (int)stored.matrices)) {
        return false;
    }
    const bool k_major = matrix->k_major || transpose;
    const int64_t size = (int64_t)wg_dtype_size(type);
    const int64_t row_bytes = (k_major ? stored.depth : stored.extent) * size;
    const int64_t unit = row_bytes >= LONG_ROW_BYTES ? LINE_BYTES : WG_VECTOR_BYTES;
    const wg_repack copy = {.from = matrix->data,
                            .to = workspace == NULL ? NULL : (char *)workspace + staged->bytes,
                            .element_bytes = (int)size,
                            .matrices = stored.matrices,
                            .rows = matrix->k_major ? stored.extent : stored.depth,
                            .columns = length,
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
    return true;
}

static bool should_interleave(const wg_engine *engine, const wg_product *product) {
    const wg_matrix *a = &product->a;
    const wg_matrix *b = &product->b;
    return engine->has_tma && product->form == WG_MATRICES && wg_can_slice(product) &&
           wg_dtype_size(product->type) == 2 && !a->k_major && !b->k_major &&
           !wg_is_vector_spaced(product->type, a->pitch, 0, 1) &&
           wg_is_vector_spaced(product->type, b->pitch, 0, 1) && a->pitch == product->out.rows &&
           product->k % WG_INTERLEAVE == 0 &&
           product->k / INTERLEAVED_DEPTH >= product->out.columns &&
           (int64_t)product->out.rows * product->out.columns <= MOST_INTERLEAVED_RESULTS;
}

/* Every eighth row of A has the same alignment, so those make a matrix that TMA can follow. */
static void interleave(wg_product *product) {
    product->form = WG_INTERLEAVED;
    product->matrices = WG_INTERLEAVE;
    product->k /= WG_INTERLEAVE;
    product->a.stride = product->a.pitch;
    product->a.pitch *= WG_INTERLEAVE;
    product->b.stride = product->b.pitch;
    product->b.pitch *= WG_INTERLEAVE;
}

wg_staging wg_stage_product(const wg_engine *engine, const wg_product *product, void *workspace) {
    wg_staging staged = {.product = *product};
    if (should_interleave(engine, product)) {
        interleave(&staged.product);
        return staged;
    }
    /* Tensor cores transpose only 16-bit operands themselves. */
    const bool is_narrow = wg_dtype_size(product->type) == 2;
    const wg_window *window = &product->window;
    const int64_t pixels = (int64_t)window->images * window->h * window->w;
    shape a = {product->matrices, product->out.rows, product->k, is_narrow};
    shape b = {product->matrices, product->out.columns, product->k, is_narrow};
    if (product->form == WG_PATCHES_IN_A) {
        a = (shape){1, pixels, window->channels, false};
        b = (shape){product->taps.count, b.extent, window->channels, is_narrow && engine->has_tma};
    } else if (product->form == WG_PATCHES_IN_B) {
        a.loads_across = true;
        b = (shape){1, window->channels, pixels, true};
    }
    staged.copies_a = stage_matrix(engine, &staged, &staged.product.a, a, workspace);
    staged.copies_b = stage_matrix(engine, &staged, &staged.product.b, b, workspace);
    return staged;
}

static void add_to_note(wg_plan *plan, const char *separator, const char *text) {
    const size_t used = strlen(plan->note);
    (void)snprintf(plan->note + used, sizeof plan->note - used, "%s%s", used > 0 ? separator : "",
                   text);
}

static void note_if_ragged(wg_plan *plan, const char *size, int value, wg_dtype type) {
    const int unit = WG_VECTOR_BYTES / (int)wg_dtype_size(type);
    if (value % unit != 0) {
        char text[WG_NAME_SIZE];
        (void)snprintf(text, sizeof text, "%s = %d is no multiple of %d", size, value, unit);
        add_to_note(plan, ", ", text);
    }
}

/* Names the sizes that run along a stored row and leave it short of a whole vector. */
static void note_ragged_sizes(wg_plan *plan, const wg_product *product,
                              const wg_product_names *names) {
    const wg_output *out = &product->out;
    const int channels = product->window.channels;
    if (!product->a.k_major) {
        note_if_ragged(plan, names->m, out->rows, product->type);
    }
    note_if_ragged(plan, names->n, product->form == WG_PATCHES_IN_B ? channels : out->columns,
                   product->b.k_major ? out->type : product->type);
    if (product->a.k_major || product->b.k_major) {
        note_if_ragged(plan, names->k, product->form == WG_PATCHES_IN_A ? channels : product->k,
                       product->type);
    }
}

void wg_explain_staging(const wg_engine *engine, const wg_product *product,
                        const wg_product_names *names, wg_plan *plan) {
    const wg_staging staged = wg_stage_product(engine, product, NULL);
    note_ragged_sizes(plan, product, names);
    if (staged.count > 0) {
        add_to_note(plan, "; ", "includes repacking");
        add_to_note(plan, " ", staged.copies_a ? names->a : names->b);
    }
    if (staged.count > 1) {
        add_to_note(plan, " and ", names->b);
    }
}
