#include "bench/network/edges.h"

#include "harness/plan/values.h"

#include <inttypes.h>
#include <string.h>

enum { QKV = 3 };

static bool takes_rows(const wg_layer *layer) {
    return layer->op == WG_LAYER_LINEAR || layer->op == WG_LAYER_ATTENTION ||
           (layer->op == WG_LAYER_NORM && (layer->norm != WG_GROUPNORM || layer->cells.in > 0)) ||
           (layer->op >= WG_LAYER_POINTWISE && layer->cells.in > 0);
}

/* What the row says of its input; 0 where it says nothing. */
static wg_extent stated_input(const wg_layer *layer) {
    const wg_layer_cells *cells = &layer->cells;
    if (layer->op == WG_LAYER_ATTENTION) {
        return (wg_extent){1, cells->rows, (cells->heads + 2 * cells->kv_heads) * cells->head_dim};
    }
    return takes_rows(layer) ? (wg_extent){1, cells->rows, cells->in}
                             : (wg_extent){cells->h, cells->w, cells->c};
}

static bool agrees(int64_t stated, int64_t size) {
    return stated == 0 || stated == size;
}

static bool is_exact_fit(const wg_layer *layer, wg_extent given) {
    const wg_extent stated = stated_input(layer);
    return agrees(stated.c, given.c) &&
           (takes_rows(layer) ? agrees(stated.w, wg_rows_of(given))
                              : agrees(stated.h, given.h) && agrees(stated.w, given.w));
}

static bool find_reshape(wg_layer *layer, wg_extent given) {
    const wg_extent stated = stated_input(layer);
    const int64_t rows = wg_rows_of(given);
    layer->reshape = WG_NO_RESHAPE;
    if (is_exact_fit(layer, given)) {
        return true;
    }
    if (!takes_rows(layer) || layer->op == WG_LAYER_ATTENTION || layer->op == WG_LAYER_MUL) {
        return false;
    }
    if (agrees(stated.w, 1) && stated.c == rows * given.c) {
        layer->reshape = WG_FLATTENED;
    } else if (agrees(stated.c, given.c) && (stated.w == 1 || stated.w > rows)) {
        layer->reshape = stated.w == 1 ? WG_FIRST_ROW : WG_APPENDED_ROWS;
        layer->extra_rows = stated.w - rows;
    }
    return layer->reshape != WG_NO_RESHAPE;
}

static void read_whole(wg_layer *layer, int first, int count) {
    for (layer->edge_count = 0; layer->edge_count < count; layer->edge_count++) {
        layer->edges[layer->edge_count] = (wg_edge){.layer = first + layer->edge_count};
    }
}

/* ---- Edges that the table names ---- */

/* The latest of that name. */
static bool find_layer(const wg_network *network, wg_span name, int *index, wg_reason *why) {
    for (*index = network->count - 1; *index >= 0; --*index) {
        if (wg_span_is(name, network->layers[*index].name)) {
            return true;
        }
    }
    return wg_refuse(why, "no earlier layer is named '%.*s'", WG_QUOTE(name));
}

/* "name", or "name[first:end]". */
static bool read_edge(const wg_network *network, wg_span word, wg_edge *edge, wg_reason *why) {
    *edge = (wg_edge){0};
    wg_span rest = word, name, first_text;
    if (find_layer(network, word, &edge->layer, why)) {
        return true;
    }
    if (word.start[word.length - 1] != ']' || !wg_span_contains(word, ":")) {
        return false;
    }
    rest.length--;
    wg_next_item(&rest, '[', &name);
    int64_t first = 0, end = 0;
    if (!wg_next_item(&rest, ':', &first_text) || !rest.start ||
        !wg_parse_integer(first_text, 0, INT32_MAX - 1, &first, why) ||
        !wg_parse_integer(rest, first + 1, INT32_MAX, &end, why)) {
        return wg_refuse(why, "'%.*s' is no slice such as name[32:64]", WG_QUOTE(word));
    }
    edge->first = (int)first;
    edge->count = (int)(end - first);
    return find_layer(network, name, &edge->layer, why);
}

static bool read_edges(const wg_network *network, const char *cell, wg_layer *layer,
                       wg_reason *why) {
    wg_span rest = wg_span_of(cell);
    if (find_layer(network, rest, &layer->edges[0].layer, why)) { /* a name may hold spaces */
        layer->edge_count = 1;
        return true;
    }
    for (wg_span word; wg_next_word(&rest, " \t", &word); layer->edge_count++) {
        if (layer->edge_count == WG_MAX_EDGES) {
            return wg_refuse(why, "a layer has at most %d inputs", WG_MAX_EDGES);
        }
        if (!read_edge(network, word, &layer->edges[layer->edge_count], why)) {
            return false;
        }
    }
    return layer->edge_count > 0;
}

/* ---- Edges that it leaves out ---- */

static bool add_input(wg_network *network, wg_layer *layer, wg_reason *why) {
    wg_extent extent = stated_input(layer);
    extent.w = takes_rows(layer) && extent.w == 0 ? 1 : extent.w;
    if (extent.c == 0 || extent.h == 0) {
        return wg_refuse(why, "the first layer, and any input, must give its size: %s",
                         takes_rows(layer) ? "rows and in" : "c, h and w");
    }
    wg_layer *input = &network->layers[network->count];
    *input = (wg_layer){.name = "input",
                        .op = WG_LAYER_INPUT,
                        .cells.embeddings = layer->cells.embeddings,
                        .has_tokens = takes_rows(layer),
                        .added = WG_NO_LAYER,
                        .last_reader = WG_NO_LAYER,
                        .out = extent};
    read_whole(layer, network->count++, 1);
    return wg_shape_layer(network, input, why);
}

static bool fits_latest(const wg_network *network, wg_layer *layer, int count) {
    if (network->count < count) {
        return false;
    }
    read_whole(layer, network->count - count, count);
    return wg_gather_edges(network, layer, &(wg_reason){{0}}) &&
           find_reshape(layer, layer->gathered);
}

static bool choose_edges(wg_network *network, wg_layer *layer, const wg_edge_cells *named,
                         wg_reason *why) {
    if (network->count == 0) {
        return add_input(network, layer, why);
    }
    if (fits_latest(network, layer, 1) ||
        (layer->op == WG_LAYER_ATTENTION && fits_latest(network, layer, QKV))) {
        return true;
    }
    read_whole(layer, network->count - 1, 1);
    if (!named->may_guess) {
        return true;
    }
    for (int earlier = network->count - 1; earlier >= 0; earlier--) {
        if (is_exact_fit(layer, network->layers[earlier].out)) {
            wg_add_note(named->notes, named->line,
                        "no 'input' column, so it reads the latest output of the right size");
            read_whole(layer, earlier, 1);
            return true;
        }
    }
    if (stated_input(layer).c == 0 || stated_input(layer).h == 0) {
        return true;
    }
    wg_add_note(named->notes, named->line,
                "no 'input' column, and no output of the right size, so it reads random values");
    return add_input(network, layer, why);
}

/* The latest output of the right size; one that is not the layer's own input, if there is one. */
static int guess_residual(const wg_network *network, const wg_layer *layer) {
    int found = WG_NO_LAYER;
    for (int i = 0; i < network->count; i++) {
        const wg_extent out = network->layers[i].out;
        if (out.c == layer->out.c && wg_rows_of(out) == wg_rows_of(layer->out) &&
            (found == WG_NO_LAYER || i != layer->edges[0].layer)) {
            found = i;
        }
    }
    return found;
}

static bool connect_residual(const wg_network *network, wg_layer *layer, const wg_edge_cells *named,
                             wg_reason *why) {
    if (*named->add) {
        return find_layer(network, wg_span_of(named->add), &layer->added, why);
    }
    if (layer->residual == WG_RESIDUAL_NONE) {
        return true;
    }
    layer->added = guess_residual(network, layer);
    wg_add_note(named->notes, named->line,
                "no 'add', so the residual is the latest output of the right size");
    return layer->added != WG_NO_LAYER ||
           wg_refuse(why, "no earlier output has the size of this residual; name it in 'add'");
}

static bool fit(const wg_network *network, wg_layer *layer, wg_reason *why) {
    if (!wg_gather_edges(network, layer, why)) {
        return false;
    }
    const wg_extent given = layer->gathered;
    if (!find_reshape(layer, given)) {
        return wg_refuse(why,
                         "its sizes are not those of its input '%.48s'%s: %" PRId64
                         " channels of %" PRId64 " x %" PRId64,
                         network->layers[layer->edges[0].layer].name,
                         layer->edge_count > 1 ? " and the rest" : "", given.c, given.h, given.w);
    }
    const wg_layer_cells *cells = &layer->cells;
    layer->is_depthwise = layer->op == WG_LAYER_CONV && cells->groups > 1 &&
                          cells->groups == given.c && layer->outputs == given.c;
    layer->is_global = (layer->op == WG_LAYER_MAXPOOL || layer->op == WG_LAYER_AVGPOOL) &&
                       agrees(cells->r, given.h) && agrees(cells->s, given.w) &&
                       cells->pad_h + cells->pad_w + cells->pad_bottom + cells->pad_right == 0;
    return wg_shape_layer(network, layer, why) &&
           (cells->kv_seq == 0 || cells->kv_seq == wg_key_count(network, layer) ||
            wg_refuse(why, "'kv_seq' is %" PRId64 ", but its inputs give %" PRId64 " keys",
                      cells->kv_seq, wg_key_count(network, layer)));
}

bool wg_connect_layer(wg_network *network, wg_layer *layer, const wg_edge_cells *named,
                      wg_reason *why) {
    if (layer->op == WG_LAYER_INPUT) {
        const bool is_added = add_input(network, layer, why);
        if (is_added) {
            memcpy(network->layers[network->count - 1].name, layer->name, sizeof layer->name);
        }
        return is_added;
    }
    if (layer->cells.embeddings > 0 && network->count > 0) {
        return wg_refuse(why, "'embeddings' goes with the first row, or with op input");
    }
    layer->added = layer->last_reader = WG_NO_LAYER;
    const bool is_named =
        *named->input && (network->count > 0 || strcmp(named->input, "input") != 0);
    const bool has_edges = is_named ? read_edges(network, named->input, layer, why)
                                    : choose_edges(network, layer, named, why);
    if (!has_edges || !fit(network, layer, why) || !connect_residual(network, layer, named, why) ||
        !wg_shape_layer(network, layer, why)) {
        return false;
    }
    for (int i = 0; i < layer->edge_count; i++) {
        network->layers[layer->edges[i].layer].last_reader = network->count;
    }
    if (layer->added != WG_NO_LAYER) {
        network->layers[layer->added].last_reader = network->count;
    }
    network->layers[network->count++] = *layer;
    return true;
}
