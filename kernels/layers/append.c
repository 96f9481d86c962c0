/* The `append` family: its cases, and the definition of what it writes. */
#include "kernels/layers/definition.h"

enum { BATCH, HEADS, KV_HEADS, HEAD_DIM, TOKENS, FUSED, DTYPE };

static const wg_axis AXES[] = {
    [BATCH] = {"batch", "sequences", WG_SIZE_AXIS},
    [HEADS] = {"heads", "query heads", WG_SIZE_AXIS},
    [KV_HEADS] = {"kv_heads", "key and value heads", WG_SIZE_AXIS},
    [HEAD_DIM] = {"head_dim", "the head size", WG_SIZE_AXIS},
    [TOKENS] = {"tokens", "in each cache, with the new one", WG_SIZE_AXIS},
    [FUSED] = {"fused", "1 has queries, keys and values in one row", .max = 1},
    [DTYPE] = {"dtype", "the type of every array", WG_TYPE_AXIS},
};

static int64_t width_of(const wg_kv_append *layer, int part) {
    return (int64_t)(part == 0 ? layer->heads : layer->kv_heads) * layer->head_dim;
}

/* Element `index` of the new token's queries, keys or values. */
static double fresh(const wg_kv_append *layer, const wg_reader *from, int part, int64_t index) {
    if (!layer->fused) {
        return wg_read(from, WG_APPEND_ROWS + part, index);
    }
    const int64_t start = part == 0 ? 0 : width_of(layer, 0) + (part - 1) * width_of(layer, 1);
    const int64_t pitch = layer->defined.operands[WG_APPEND_ROWS].columns;
    const int64_t width = width_of(layer, part);
    return wg_read(from, WG_APPEND_ROWS, index / width * pitch + start + index % width);
}

static wg_sum define(const void *problem, wg_reader *from, int operand, int64_t index) {
    (void)operand;
    return wg_term(fresh(problem, from, 0, index));
}

static void append_to_caches(const void *problem, void *const *arrays) {
    const wg_kv_append *layer = problem;
    const wg_reader from = {&layer->defined, .arrays = arrays};
    const int64_t kept = (int64_t)(layer->tokens - 1) * layer->head_dim;
    for (int part = 1; part < WG_APPEND_PARTS; part++) {
        for (int64_t i = 0; i < layer->batch * width_of(layer, part); i++) {
            wg_store(layer->type, arrays[WG_APPEND_HEADS + part],
                     i + (i / layer->head_dim + 1) * kept, fresh(layer, &from, part, i));
        }
    }
}

/* An output must be written whole, so the caches are listed among the inputs. */
static void list_operands(const wg_kv_append *layer, wg_operand *operands) {
    const int64_t cached = (int64_t)layer->batch * layer->kv_heads * layer->tokens;
    for (int part = 0; part < WG_APPEND_PARTS; part++) {
        operands[WG_APPEND_HEADS + part] =
            part == 0 ? wg_writes("Q", layer->type, layer->batch, width_of(layer, 0), 0)
                      : wg_reads("a cache", layer->type, cached, layer->head_dim);
        if (part == 0 || !layer->fused) {
            operands[WG_APPEND_ROWS + part] =
                wg_reads("the token", layer->type, layer->batch, width_of(layer, part));
        } else {
            operands[WG_APPEND_ROWS].columns += width_of(layer, part);
        }
    }
}

static bool describe(const wg_case *point, void *problem, wg_work *work, wg_reason *why) {
    const int64_t *value = point->value;
    const int64_t all_heads = value[HEADS] + 2 * value[KV_HEADS];
    wg_kv_append *layer = problem;
    *layer = (wg_kv_append){.defined.finish_on_host = append_to_caches,
                            .batch = (int)value[BATCH],
                            .heads = (int)value[HEADS],
                            .kv_heads = (int)value[KV_HEADS],
                            .head_dim = (int)value[HEAD_DIM],
                            .tokens = (int)value[TOKENS],
                            .fused = value[FUSED] != 0,
                            .type = (wg_dtype)value[DTYPE]};
    if (!wg_check_layer_type(layer->type, false, why) ||
        !wg_fits_index("batch * the heads * head_dim", layer->batch, all_heads, layer->head_dim,
                       why) ||
        !wg_fits_index("batch * kv_heads * tokens", layer->batch, layer->kv_heads, layer->tokens,
                       why)) {
        return false;
    }
    list_operands(layer, work->operands);
    if (!wg_define(&layer->defined, define, work, why)) {
        return false;
    }
    work->bytes = 2.0 * (double)(layer->batch * all_heads * layer->head_dim) *
                  (double)wg_dtype_size(layer->type);
    return true;
}

#if !WG_CUDA
const wg_variant wg_append_auto = {WG_STAND_IN("auto", WG_OURS, WG_WITHOUT_CUDA)};
#endif

WG_LAYER_FAMILY(append, wg_kv_append, "a decoded token's keys and values join their caches");
