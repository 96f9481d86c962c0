/* A network with another size, length, number of classes or padding than its table's. */
#include "bench/network/network.h"

#include "kernels/common/integers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Whether it reads other tokens only through a KV cache. */
static bool can_decode(const wg_network *network, const wg_layer *layer) {
    switch (layer->op) {
    case WG_LAYER_ATTENTION:
        return layer->cells.causal && layer->cells.window == 0 &&
               wg_key_count(network, layer) == wg_query_count(layer);
    case WG_LAYER_CONV:
    case WG_LAYER_PAD:
    case WG_LAYER_CROP:
    case WG_LAYER_PERMUTE:
        return false;
    default:
        return layer->reshape == WG_NO_RESHAPE && layer->norm != WG_GROUPNORM;
    }
}

static bool check_decoding(const wg_network *network, wg_reason *why) {
    bool attends = false;
    bool is_causal = network->layers[0].has_tokens;
    for (const wg_layer *layer = network->layers; layer < network->layers + network->count;
         layer++) {
        attends |= layer->op == WG_LAYER_ATTENTION;
        is_causal &= can_decode(network, layer);
    }
    return (attends && is_causal) ||
           wg_refuse(why, "pass decode is for language models, whose attention is causal");
}

static int64_t first_given(int64_t wanted, int64_t otherwise) {
    return wanted > 0 ? wanted : otherwise;
}

/* Further inputs of the first one's kind keep their proportion to it, as do the heights of
 * reshaped images. A vector, or the text that goes with an image, keeps its size. */
static bool resize_inputs(wg_network *network, const wg_adaptation *wanted, wg_reason *why) {
    const wg_extent first = network->layers[0].out;
    const bool is_sequence = first.h == 1;
    if (is_sequence ? wanted->size + wanted->width > 0 : wanted->seq > 0) {
        return wg_refuse(why, is_sequence
                                  ? "it reads a sequence, so it takes --seq, not --size or --width"
                                  : "it reads images, so it takes --size, not --seq");
    }
    int64_t width =
        first_given(is_sequence ? wanted->seq : first_given(wanted->width, wanted->size), first.w);
    network->context = wanted->decodes ? width : 0;
    width = wanted->decodes ? 1 : width;
    const int64_t height = first_given(wanted->size, first.h);
    for (wg_layer *layer = network->layers; layer < network->layers + network->count; layer++) {
        const bool is_alike =
            (layer->out.h == 1) == is_sequence && (layer->out.w > 1 || first.w == 1);
        if (layer->op == WG_LAYER_INPUT && is_alike) {
            layer->out.h = wg_ceil_div(layer->out.h * height, first.h);
            layer->out.w = wg_ceil_div(layer->out.w * width, first.w);
        } else if (layer->cells.out_h > 1) {
            layer->cells.out_h = wg_ceil_div(layer->cells.out_h * height, first.h);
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

/* Their numbers suit one width. With another, they might still divide it, and mean something else.
 */
static bool check_rearrangement(const wg_layer *layer, wg_extent before, wg_reason *why) {
    const bool is_fixed =
        layer->op == WG_LAYER_PERMUTE || (layer->op == WG_LAYER_RESHAPE && layer->outputs > 0);
    return !is_fixed || layer->in.c == before.c ||
           wg_refuse(why, "it rearranges %" PRId64 " channels, not %" PRId64, before.c,
                     layer->in.c);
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
        const wg_extent before = layer->in;
        if (!wg_shape_layer(adapted, layer, why) || !check_rearrangement(layer, before, why)) {
            return wg_refuse(why, "layer '%.48s': %s", layer->name, why->text);
        }
    }
    return true;
}
