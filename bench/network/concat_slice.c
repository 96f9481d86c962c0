/* Edges as steps. An input that is one whole output costs nothing; slices, concatenations and
 * changes in the number of rows are `join` steps, and so are their gradients. */
#include "bench/network/lowering.h"

#include <inttypes.h>

typedef struct {
    int tensor;
    int64_t width;
} piece;

typedef struct {
    piece pieces[WG_JOIN_PIECES];
    int count;
    int64_t rows;
    int64_t offset;
    wg_extent out;
    int64_t first_row;
} concat_slice;

/* Gives the one piece itself where nothing would change. */
static int join(wg_lowering *work, const concat_slice *wanted) {
    const piece *first = wanted->pieces;
    if (wanted->count == 1 && wanted->out.c == first->width && wanted->offset == 0 &&
        wanted->first_row == 0 && wanted->rows == wg_rows_of(wanted->out)) {
        return first->tensor;
    }
    const wg_dtype type = wg_type_of(work, first->tensor);
    const bool grows = wg_rows_of(wanted->out) * wanted->out.c > wanted->rows * first->width;
    const char *alone = grows ? "pad" : "slice";
    wg_step step = wg_new_step(&wg_join_family, wanted->count > 1 ? "concat" : alone, type,
                               "--batch %" PRId64 " --rows %" PRId64 " --out-rows %" PRId64
                               " --offset %" PRId64 " --columns %" PRId64,
                               work->pass->spec.batch, wanted->rows, wg_rows_of(wanted->out),
                               wanted->offset, wanted->out.c);
    if (wanted->first_row != 0) {
        wg_append(step.flags, sizeof step.flags, " --first-row %" PRId64, wanted->first_row);
    }
    for (int i = 0; i < wanted->count; i++) {
        wg_append(step.flags, sizeof step.flags, " --c%d %" PRId64, i, wanted->pieces[i].width);
        step.tensors[i] = wanted->pieces[i].tensor;
    }
    step.tensors[WG_JOIN_OUT] = wg_new_scratch(work, type, wanted->out);
    wg_emit(work, &step);
    return step.tensors[WG_JOIN_OUT];
}

static int window(wg_lowering *work, int tensor, wg_extent from, int64_t offset, wg_extent to) {
    return join(work, &(concat_slice){{{tensor, from.c}}, 1, wg_rows_of(from), offset, to, 0});
}

int wg_pad_image(wg_lowering *work, int tensor, wg_extent from, int64_t top, int64_t left,
                 wg_extent to) {
    return join(
        work,
        &(concat_slice){
            {{tensor, from.w * from.c}}, 1, from.h, -left * from.c, {1, to.h, to.w * to.c}, -top});
}

static wg_extent edge_extent(const wg_lowering *work, wg_edge edge) {
    return wg_edge_extent(work->pass->network, edge);
}

/* The input as the edges see it, since flattening moves nothing. */
static wg_extent unflattened(const wg_layer *layer) {
    return layer->reshape == WG_FLATTENED ? layer->gathered : layer->in;
}

int wg_read_edge(wg_lowering *work, wg_edge edge, wg_dtype type) {
    return window(work, wg_value_as(work, edge.layer, type),
                  work->pass->network->layers[edge.layer].out, edge.first, edge_extent(work, edge));
}

int wg_gather_input(wg_lowering *work, wg_dtype type) {
    const wg_layer *layer = work->layer;
    concat_slice all = {.rows = wg_rows_of(layer->gathered), .out = layer->gathered};
    all.out.c = 0;
    for (const wg_edge *edge = layer->edges; edge < layer->edges + layer->edge_count; edge++) {
        if (all.count == WG_JOIN_PIECES) {
            all.pieces[0] = (piece){join(work, &all), all.out.c};
            all.count = 1;
        }
        all.pieces[all.count++] =
            (piece){wg_read_edge(work, *edge, type), edge_extent(work, *edge).c};
        all.out.c += edge_extent(work, *edge).c;
    }
    all.out = unflattened(layer);
    return join(work, &all);
}

static bool is_bare_copy(const wg_layer *layer) {
    return layer->op >= WG_LAYER_PAD && layer->edge_count == 1 && layer->norm == WG_NO_NORM &&
           layer->added == WG_NO_LAYER;
}

/* Tokens come from embeddings, which would need their gradient. Images need none, even after they
 * have been padded or rearranged. */
bool wg_wants_input_gradient(const wg_lowering *work) {
    const wg_layer *layers = work->pass->network->layers;
    const wg_layer *source = &layers[work->layer->edges[0].layer];
    while (is_bare_copy(source)) {
        source = &layers[source->edges[0].layer];
    }
    return work->layer->edge_count > 1 || source->op != WG_LAYER_INPUT || source->has_tokens;
}

int wg_take_input_gradient(wg_lowering *work) {
    const wg_layer *layer = work->layer;
    if (work->pass->spec.is_eager || layer->edge_count > 1 || layer->edges[0].count > 0 ||
        layer->reshape > WG_FLATTENED) {
        return WG_NO_TENSOR;
    }
    int *sum = &work->tape[layer->edges[0].layer].gradient;
    const int taken = *sum;
    *sum = WG_NO_TENSOR;
    return taken;
}

void wg_edge_backward(wg_lowering *work, wg_edge edge, int gradient) {
    wg_accumulate_gradient(work, edge.layer,
                           window(work, gradient, edge_extent(work, edge), -edge.first,
                                  work->pass->network->layers[edge.layer].out));
}

void wg_scatter_gradient(wg_lowering *work, int gradient) {
    const wg_layer *layer = work->layer;
    int64_t offset = 0;
    for (const wg_edge *edge = layer->edges; edge < layer->edges + layer->edge_count; edge++) {
        const wg_extent extent = edge_extent(work, *edge);
        wg_edge_backward(work, *edge, window(work, gradient, unflattened(layer), offset, extent));
        offset += extent.c;
    }
}
