/* The sizes of a network's arrays, as its table has them or adapted. */
#include "bench/network/network.h"

#include "kernels/common/integers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { QKV = 3, MAX_SIDE = 1 << 28 };

static const double MAX_ELEMENTS = 1e12; /* of an item's array, or a layer's weights */

int64_t wg_edge_width(const wg_network *network, wg_edge edge) {
    return edge.count > 0 ? edge.count : network->layers[edge.layer].out.c;
}

bool wg_gather_edges(const wg_network *network, wg_layer *layer, wg_reason *why) {
    const wg_layer *first = &network->layers[layer->edges[0].layer];
    layer->gathered = (wg_extent){first->out.h, first->out.w, 0};
    for (const wg_edge *edge = layer->edges; edge < layer->edges + layer->edge_count; edge++) {
        const wg_layer *source = &network->layers[edge->layer];
        if (wg_rows_of(source->out) != wg_rows_of(first->out)) {
            return wg_refuse(why,
                             "it joins '%.48s', of %" PRId64 " x %" PRId64
                             ", to '%.48s', of %" PRId64 " x %" PRId64,
                             first->name, first->out.h, first->out.w, source->name, source->out.h,
                             source->out.w);
        }
        if (edge->first + edge->count > source->out.c) {
            return wg_refuse(why, "its slice passes the %" PRId64 " channels of '%.48s'",
                             source->out.c, source->name);
        }
        layer->gathered.c += wg_edge_width(network, *edge);
    }
    return true;
}

static bool check_size(wg_extent extent, wg_reason *why) {
    const double rows = (double)extent.h * (double)extent.w;
    return (rows <= MAX_SIDE && extent.c <= MAX_SIDE && rows * (double)extent.c <= MAX_ELEMENTS) ||
           wg_refuse(why,
                     "%" PRId64 " channels of %" PRId64 " x %" PRId64 " are too many for an item",
                     extent.c, extent.h, extent.w);
}

static wg_extent reshaped(const wg_layer *layer) {
    const wg_extent given = layer->gathered;
    switch (layer->reshape) {
    case WG_FLATTENED:
        return (wg_extent){1, 1, wg_rows_of(given) * given.c};
    case WG_FIRST_ROW:
        return (wg_extent){1, 1, given.c};
    case WG_APPENDED_ROWS:
        return (wg_extent){1, wg_rows_of(given) + layer->extra_rows, given.c};
    default:
        return given;
    }
}

static bool slide_window(wg_layer *layer, wg_reason *why) {
    wg_layer_cells *cells = &layer->cells;
    const bool pools = layer->op != WG_LAYER_CONV;
    if (layer->is_global) {
        cells->r = layer->in.h;
        cells->s = layer->in.w;
    }
    if (pools &&
        (cells->dil_h * cells->dil_w > 1 || cells->pad_h >= cells->r || cells->pad_w >= cells->s)) {
        return wg_refuse(why, "a pool takes no dilation, and a window larger than its padding");
    }
    const int64_t down = layer->in.h + 2 * cells->pad_h - (cells->r - 1) * cells->dil_h - 1;
    const int64_t across = layer->in.w + 2 * cells->pad_w - (cells->s - 1) * cells->dil_w - 1;
    layer->out.h = down / cells->stride_h + 1;
    layer->out.w = across / cells->stride_w + 1;
    return (down >= 0 && across >= 0) ||
           wg_refuse(why, "its window is larger than its padded input of %" PRId64 " x %" PRId64,
                     layer->in.h, layer->in.w);
}

static double matrix_weights(const wg_layer *layer) {
    const wg_layer_cells *cells = &layer->cells;
    const double all = (double)layer->outputs * (double)layer->in.c;
    if (layer->op == WG_LAYER_CONV) {
        return all * (double)cells->r * (double)cells->s / (double)cells->groups;
    }
    return layer->op == WG_LAYER_LINEAR ? all : 0;
}

static bool shape_conv(wg_layer *layer, wg_reason *why) {
    if (layer->is_depthwise) {
        layer->cells.groups = layer->outputs = layer->in.c;
    }
    layer->out.c = layer->outputs;
    const int64_t groups = layer->cells.groups;
    if (groups < 1 || layer->in.c % groups != 0 || layer->outputs % groups != 0) {
        return wg_refuse(why, "groups %" PRId64 " must divide both c %" PRId64 " and k %" PRId64,
                         groups, layer->in.c, layer->outputs);
    }
    return slide_window(layer, why);
}

static bool shape_attention(const wg_network *network, wg_layer *layer, wg_reason *why) {
    const int64_t queries = layer->cells.heads * layer->cells.head_dim;
    const int64_t keys = layer->cells.kv_heads * layer->cells.head_dim;
    bool suits =
        layer->in.c == queries + 2 * keys && (layer->edge_count == 1 || layer->edge_count == QKV);
    for (int i = 0; suits && i < layer->edge_count; i++) {
        suits = layer->edge_count == 1 ||
                wg_edge_width(network, layer->edges[i]) == (i == 0 ? queries : keys);
    }
    layer->out.c = queries;
    return suits || wg_refuse(why,
                              "attention reads %" PRId64 " channels of queries and %" PRId64
                              " each of keys and values, from three inputs or side by side in one",
                              queries, keys);
}

static bool shape_operation(const wg_network *network, wg_layer *layer, wg_reason *why) {
    layer->out = layer->in;
    switch (layer->op) {
    case WG_LAYER_CONV:
        return shape_conv(layer, why);
    case WG_LAYER_LINEAR:
        layer->out.c = layer->outputs;
        return true;
    case WG_LAYER_ATTENTION:
        return shape_attention(network, layer, why);
    case WG_LAYER_MAXPOOL:
    case WG_LAYER_AVGPOOL:
        return slide_window(layer, why);
    case WG_LAYER_UPSAMPLE:
        layer->out.h *= layer->cells.stride_h;
        layer->out.w *= layer->cells.stride_w;
        return true;
    default:
        return true;
    }
}

static bool check_residual(const wg_network *network, const wg_layer *layer, wg_reason *why) {
    const wg_layer *added = &network->layers[layer->added];
    return (added->out.c == layer->out.c && wg_rows_of(added->out) == wg_rows_of(layer->out)) ||
           wg_refuse(why,
                     "it gives %" PRId64 " rows of %" PRId64 ", but adds '%.48s', with %" PRId64
                     " of %" PRId64,
                     wg_rows_of(layer->out), layer->out.c, added->name, wg_rows_of(added->out),
                     added->out.c);
}

bool wg_shape_layer(const wg_network *network, wg_layer *layer, wg_reason *why) {
    if (layer->op == WG_LAYER_INPUT) {
        return check_size(layer->out, why);
    }
    if (!wg_gather_edges(network, layer, why) || !check_size(layer->gathered, why)) {
        return false;
    }
    layer->in = reshaped(layer);
    if (!check_size(layer->in, why) || !shape_operation(network, layer, why) ||
        !check_size(layer->out, why)) {
        return false;
    }
    if (matrix_weights(layer) > MAX_ELEMENTS) {
        return wg_refuse(why, "%.3g weights are too many for a layer", matrix_weights(layer));
    }
    if (layer->act == WG_EPILOGUE_SWIGLU) {
        if (layer->out.c % 2 != 0) {
            return wg_refuse(why, "swiglu pairs channels, so it needs an even number of them");
        }
        layer->out.c /= 2;
    }
    return layer->added == WG_NO_LAYER || check_residual(network, layer, why);
}

double wg_layer_weights(const wg_layer *layer) {
    const int vectors = layer->has_bias + (layer->norm != WG_NO_NORM) +
                        (layer->norm == WG_BATCHNORM || layer->norm == WG_LAYERNORM);
    const int64_t width = layer->out.c * (layer->act == WG_EPILOGUE_SWIGLU ? 2 : 1);
    return matrix_weights(layer) + (double)(vectors * width);
}

double wg_count_weights(const wg_network *network) {
    double count = 0;
    for (int i = 0; i < network->count; i++) {
        count += wg_layer_weights(&network->layers[i]);
    }
    return count;
}

/* ---- Adapting ---- */

static bool check_decoding(const wg_network *network, wg_reason *why) {
    bool attends = false;
    bool is_causal = network->layers[0].has_tokens;
    for (const wg_layer *layer = network->layers; layer < network->layers + network->count;
         layer++) {
        attends |= layer->op == WG_LAYER_ATTENTION;
        is_causal &= layer->op == WG_LAYER_ATTENTION
                         ? layer->cells.causal != 0
                         : layer->op != WG_LAYER_CONV && layer->reshape == WG_NO_RESHAPE;
    }
    return (attends && is_causal) ||
           wg_refuse(why, "pass decode is for language models, whose attention is causal");
}

/* Any further inputs keep their proportion to the first. */
static bool resize_inputs(wg_network *network, const wg_adaptation *wanted, wg_reason *why) {
    const wg_extent first = network->layers[0].out;
    const bool is_sequence = first.h == 1;
    if (is_sequence ? wanted->size > 0 : wanted->seq > 0) {
        return wg_refuse(why, is_sequence ? "it reads a sequence, so it takes --seq, not --size"
                                          : "it reads images, so it takes --size, not --seq");
    }
    int64_t width = is_sequence ? wanted->seq : wanted->size;
    width = width > 0 ? width : first.w;
    network->context = wanted->decodes ? width : 0;
    width = wanted->decodes ? 1 : width;
    const int64_t height = wanted->size > 0 ? wanted->size : first.h;
    for (wg_layer *layer = network->layers; layer < network->layers + network->count; layer++) {
        if (layer->op == WG_LAYER_INPUT) {
            layer->out.h = wg_ceil_div(layer->out.h * height, first.h);
            layer->out.w = wg_ceil_div(layer->out.w * width, first.w);
        }
    }
    return true;
}

/* Where no row has `classes`, a GEMM or convolution at the very end is taken for a classifier. */
static bool set_classes(wg_network *network, int64_t classes, wg_reason *why) {
    wg_layer *last = &network->layers[network->count - 1];
    bool is_marked = false;
    for (wg_layer *layer = network->layers; layer <= last; layer++) {
        if (layer->cells.classes > 0) {
            layer->outputs += layer->cells.anchors * (classes - layer->cells.classes);
            is_marked = true;
        }
    }
    if (!is_marked && (last->op > WG_LAYER_LINEAR || last->residual != WG_RESIDUAL_NONE)) {
        return wg_refuse(why, "it has no classifier for --classes to change");
    }
    last->outputs = is_marked ? last->outputs : classes;
    return true;
}

bool wg_adapt_network(const wg_network *original, const wg_adaptation *wanted, wg_network *adapted,
                      wg_reason *why) {
    const size_t bytes = (size_t)original->count * sizeof(wg_layer);
    *adapted = (wg_network){.layers = malloc(bytes), .count = original->count};
    if (!adapted->layers) {
        return wg_refuse(why, "out of memory");
    }
    memcpy(adapted->layers, original->layers, bytes);
    if ((wanted->decodes && !check_decoding(original, why)) ||
        !resize_inputs(adapted, wanted, why) ||
        (wanted->classes > 0 && !set_classes(adapted, wanted->classes, why))) {
        return false;
    }
    for (wg_layer *layer = adapted->layers; layer < adapted->layers + adapted->count; layer++) {
        if (wanted->multiple > 0 && layer->op <= WG_LAYER_LINEAR && layer->cells.groups == 1) {
            const int64_t pairs = layer->act == WG_EPILOGUE_SWIGLU ? 2 : 1;
            layer->outputs = wg_round_up(layer->outputs, wanted->multiple * pairs);
        }
        if (!wg_shape_layer(adapted, layer, why)) {
            return wg_refuse(why, "layer '%.48s': %s", layer->name, why->text);
        }
    }
    return true;
}
