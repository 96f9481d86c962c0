/* The sizes of a network's arrays, from those of its inputs. */
#include "bench/network/network.h"

#include <inttypes.h>
#include <stdlib.h>

enum { QKV = 3, MAX_SIDE = 1 << 28 };

static const double MAX_ELEMENTS = 1e12; /* of an item's array, or a layer's weights */

int64_t wg_edge_width(const wg_network *network, wg_edge edge) {
    return edge.count > 0 ? edge.count : network->layers[edge.layer].out.c;
}

wg_extent wg_edge_extent(const wg_network *network, wg_edge edge) {
    wg_extent extent = network->layers[edge.layer].out;
    extent.c = wg_edge_width(network, edge);
    return extent;
}

int64_t wg_query_count(const wg_layer *layer) {
    return layer->cells.window > 0 ? layer->cells.window : wg_rows_of(layer->in);
}

int64_t wg_key_count(const wg_network *network, const wg_layer *layer) {
    return layer->cells.window > 0
               ? layer->cells.window
               : wg_rows_of(wg_edge_extent(network, layer->edges[layer->edge_count - 1]));
}

wg_extent wg_padded_input(const wg_layer *layer) {
    const wg_layer_cells *cells = &layer->cells;
    return (wg_extent){layer->in.h + llabs(cells->pad_h - cells->pad_bottom),
                       layer->in.w + llabs(cells->pad_w - cells->pad_right), layer->in.c};
}

/* It stops growing once no item is so large. */
int64_t wg_block_size(const wg_permute_spec *permutation) {
    double size = 1;
    for (int i = 0; i < permutation->rank; i++) {
        size *= (double)permutation->dims[i];
    }
    return (int64_t)(size > MAX_ELEMENTS ? 2 * MAX_ELEMENTS : size);
}

/* Keys need not be as many as queries, and a gate may be broadcast. */
bool wg_gather_edges(const wg_network *network, wg_layer *layer, wg_reason *why) {
    const wg_layer *first = &network->layers[layer->edges[0].layer];
    layer->gathered = (wg_extent){first->out.h, first->out.w, 0};
    for (const wg_edge *edge = layer->edges; edge < layer->edges + layer->edge_count; edge++) {
        const wg_layer *source = &network->layers[edge->layer];
        const bool stands_apart = edge == layer->edges + 1 &&
                                  (layer->op == WG_LAYER_ATTENTION || layer->op == WG_LAYER_MUL);
        first = stands_apart ? source : first;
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
        layer->gathered.c +=
            stands_apart && layer->op == WG_LAYER_MUL ? 0 : wg_edge_width(network, *edge);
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
        (cells->dil_h * cells->dil_w > 1 || cells->pad_h >= cells->r || cells->pad_w >= cells->s ||
         cells->pad_bottom >= cells->r || cells->pad_right >= cells->s)) {
        return wg_refuse(why, "a pool takes no dilation, and a window larger than its padding");
    }
    const int64_t down =
        layer->in.h + cells->pad_h + cells->pad_bottom - (cells->r - 1) * cells->dil_h - 1;
    const int64_t across =
        layer->in.w + cells->pad_w + cells->pad_right - (cells->s - 1) * cells->dil_w - 1;
    layer->out.h = down / cells->stride_h + 1;
    layer->out.w = across / cells->stride_w + 1;
    return (down >= 0 && across >= 0) ||
           wg_refuse(why, "its window is larger than its padded input of %" PRId64 " x %" PRId64,
                     layer->in.h, layer->in.w);
}

/* The size of the image that the convolution itself would have made into the input. */
static bool spread_window(wg_layer *layer, wg_reason *why) {
    const wg_layer_cells *cells = &layer->cells;
    layer->out.h = (layer->in.h - 1) * cells->stride_h + (cells->r - 1) * cells->dil_h + 1 -
                   2 * cells->pad_h + cells->out_pad_h;
    layer->out.w = (layer->in.w - 1) * cells->stride_w + (cells->s - 1) * cells->dil_w + 1 -
                   2 * cells->pad_w + cells->out_pad_w;
    return (layer->out.h > 0 && layer->out.w > 0) || wg_refuse(why, "its padding leaves no output");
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
    return layer->cells.transposed ? spread_window(layer, why) : slide_window(layer, why);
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
    if (layer->cells.causal && wg_key_count(network, layer) < wg_query_count(layer)) {
        return wg_refuse(why, "causal attention needs at least as many keys as queries");
    }
    const int64_t rows = wg_rows_of(layer->in), window = layer->cells.window;
    if (window > 0 &&
        (rows % window != 0 ||
         wg_rows_of(wg_edge_extent(network, layer->edges[layer->edge_count - 1])) != rows)) {
        return wg_refuse(
            why, "a window of %" PRId64 " must divide the %" PRId64 " queries, and as many keys",
            window, rows);
    }
    return suits || wg_refuse(why,
                              "attention reads %" PRId64 " channels of queries and %" PRId64
                              " each of keys and values, from three inputs or side by side in one",
                              queries, keys);
}

static bool check_gate(const wg_network *network, const wg_layer *layer, wg_reason *why) {
    if (layer->edge_count != 2) {
        return wg_refuse(why, "mul needs two names in 'input': the value, and its gate");
    }
    const wg_extent gate = wg_edge_extent(network, layer->edges[1]);
    return ((wg_rows_of(gate) == 1 || wg_rows_of(gate) == wg_rows_of(layer->in)) &&
            (gate.c == 1 || gate.c == layer->in.c)) ||
           wg_refuse(why,
                     "its gate has %" PRId64 " rows of %" PRId64
                     ", which do not broadcast to %" PRId64 " of %" PRId64,
                     wg_rows_of(gate), gate.c, wg_rows_of(layer->in), layer->in.c);
}

static bool shape_border(wg_layer *layer, wg_reason *why) {
    const int64_t sign = layer->op == WG_LAYER_PAD ? 1 : -1;
    layer->out.h += sign * (layer->cells.pad_h + layer->cells.pad_bottom);
    layer->out.w += sign * (layer->cells.pad_w + layer->cells.pad_right);
    return (layer->out.h > 0 && layer->out.w > 0) ||
           wg_refuse(why, "it crops all of its input of %" PRId64 " x %" PRId64, layer->in.h,
                     layer->in.w);
}

/* How many of `part` elements its input has; 0 with a reason unless they are whole. */
static int64_t count_parts(const wg_layer *layer, int64_t part, const char *what, wg_reason *why) {
    const int64_t elements = wg_rows_of(layer->in) * layer->in.c;
    if (part < 1 || elements % part != 0) {
        wg_refuse(why, "its %" PRId64 " elements are no multiple of %s", elements, what);
        return 0;
    }
    return elements / part;
}

static bool shape_view(wg_layer *layer, wg_reason *why) {
    const int64_t h = layer->cells.out_h, c = layer->outputs > 0 ? layer->outputs : layer->in.c;
    layer->out = (wg_extent){h, count_parts(layer, h * c, "'out_h' times 'out'", why), c};
    return layer->out.w > 0;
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
    case WG_LAYER_NORM:
        return layer->in.c % layer->cells.groups == 0 ||
               wg_refuse(why, "groups %" PRId64 " must divide its %" PRId64 " channels",
                         layer->cells.groups, layer->in.c);
    case WG_LAYER_MUL:
        return check_gate(network, layer, why);
    case WG_LAYER_PAD:
    case WG_LAYER_CROP:
        return shape_border(layer, why);
    case WG_LAYER_PERMUTE:
        return count_parts(layer, wg_block_size(&layer->permutation), "the product of 'dims'",
                           why) > 0;
    case WG_LAYER_RESHAPE:
        return shape_view(layer, why);
    default:
        return true;
    }
}

static bool check_residual(const wg_network *network, const wg_layer *layer, wg_reason *why) {
    const wg_layer *added = &network->layers[layer->added];
    return (added->out.c == layer->out.c &&
            (wg_rows_of(added->out) == wg_rows_of(layer->out) || wg_rows_of(added->out) == 1)) ||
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
                        (layer->norm != WG_NO_NORM && layer->norm != WG_RMSNORM);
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
