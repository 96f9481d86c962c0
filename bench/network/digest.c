/* A network's identity: a hash of what its layers compute and of how they are connected. */
#include "bench/network/network.h"

#include "harness/base/hash.h"

#include <inttypes.h>
#include <stdio.h>

static uint64_t hash_values(uint64_t hash, const int64_t *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        hash = wg_hash(hash, (uint64_t)values[i]);
    }
    return hash;
}

#define HASH(hash, ...)                                                                            \
    hash_values(hash, (const int64_t[]){__VA_ARGS__}, WG_COUNT(((const int64_t[]){__VA_ARGS__})))

/* It takes the sizes as they were worked out, since a table may state them or leave them out. */
static uint64_t hash_layer(uint64_t hash, const wg_network *network, const wg_layer *layer) {
    const wg_layer_cells *cells = &layer->cells;
    hash = HASH(hash, layer->op, layer->out.h, layer->out.w, layer->out.c, layer->norm, layer->act,
                layer->residual, layer->added, layer->has_bias, layer->has_tokens, layer->reshape,
                layer->edge_count, cells->classes, cells->anchors, layer->is_gelu_unfused,
                layer->op == WG_LAYER_INPUT ? cells->embeddings : 0);
    for (const wg_edge *edge = layer->edges; edge < layer->edges + layer->edge_count; edge++) {
        hash = HASH(hash, edge->layer, edge->first, wg_edge_width(network, *edge));
    }
    /* These count only where they are used, since stored digests predate them. */
    if (cells->pad_bottom != cells->pad_h || cells->pad_right != cells->pad_w ||
        cells->transposed + cells->window + cells->gate + cells->unfused > 0) {
        hash = HASH(hash, cells->pad_bottom, cells->pad_right, cells->transposed, cells->window,
                    cells->gate, cells->unfused);
    }
    hash = hash_values(hash, layer->permutation.dims, (size_t)layer->permutation.rank);
    hash = hash_values(hash, layer->permutation.order, (size_t)layer->permutation.rank);
    if (layer->op == WG_LAYER_ATTENTION) {
        return HASH(hash, cells->heads, cells->kv_heads, cells->head_dim, cells->causal);
    }
    return layer->is_global
               ? hash
               : HASH(hash, cells->r, cells->s, cells->stride_h, cells->stride_w, cells->pad_h,
                      cells->pad_w, cells->dil_h, cells->dil_w, cells->groups);
}

wg_digest wg_network_digest(const wg_network *network) {
    uint64_t hash = 0;
    for (int i = 0; i < network->count; i++) {
        hash = hash_layer(hash, network, &network->layers[i]);
    }
    /* It begins with a letter, so that no spreadsheet takes it for a number. */
    wg_digest digest;
    snprintf(digest.text, sizeof digest.text, "%" PRIx64, hash | UINT64_C(0xa) << 60);
    return digest;
}
