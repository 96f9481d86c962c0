/* Attention layers as steps. Over whole sequences, the kernels read the projections where they lie.
 * A decoded token first joins its caches. */
#include "kernels/attention/attention.h"
#include "bench/network/lowering.h"
#include "bench/network/token_major.h"

#include <inttypes.h>

/* Attention has no tf32. Its arrays are fp32's all the same. */
static wg_dtype attention_type(const wg_lowering *work) {
    return work->floats == WG_TF32 ? WG_FP32 : work->floats;
}

/* Each window is a sequence of its own. */
static wg_step step_for(const wg_lowering *work, const wg_family *family, const char *op) {
    const wg_layer_cells *cells = &work->layer->cells;
    const int64_t sequences = wg_all_rows(work, work->layer->in) / wg_query_count(work->layer);
    return wg_new_step(family, op, attention_type(work),
                       "--batch %" PRId64 " --heads %" PRId64 " --kv-heads %" PRId64
                       " --head-dim %" PRId64,
                       sequences, cells->heads, cells->kv_heads, cells->head_dim);
}

static wg_step prefill_step(const wg_lowering *work, const char *op, const char *pass) {
    const wg_layer *layer = work->layer;
    wg_step step = step_for(work, wg_token_major_family(), op);
    wg_append(step.flags, sizeof step.flags,
              " --seq %" PRId64 " --kv-seq %" PRId64 " --causal %" PRId64 " --fused %d --pass %s",
              wg_query_count(layer), wg_key_count(work->pass->network, layer), layer->cells.causal,
              layer->edge_count == 1, pass);
    for (int part = 0; part < WG_QKV; part++) {
        step.tensors[WG_ATTENTION_Q + part] = work->entry->inputs[part];
    }
    step.tensors[WG_ATTENTION_O] = work->entry->raw;
    step.tensors[WG_ATTENTION_LSE] = work->entry->saved;
    return step;
}

/* Every pass decodes the token that fills the caches, and so sees all of them. */
static void decode(wg_lowering *work) {
    const wg_layer *layer = work->layer;
    const int64_t context = work->pass->network->context;
    wg_step append = step_for(work, &wg_append_family, "cache-append");
    wg_step attend = step_for(work, &wg_attention_family, "attention");
    wg_append(append.flags, sizeof append.flags, " --tokens %" PRId64 " --fused %d", context,
              layer->edge_count == 1);
    wg_append(attend.flags, sizeof attend.flags, " --seq 1 --kv-seq %" PRId64, context);
    const double cached = (double)(work->pass->spec.batch * context) *
                          (double)(layer->cells.kv_heads * layer->cells.head_dim);
    for (int part = 0; part < WG_QKV; part++) {
        const wg_tensor cache = {work->floats, cached < 0x1p62 ? (int64_t)cached : INT64_MAX,
                                 WG_KV_CACHE, .deviation = 1,
                                 .key = wg_hash((uint64_t)work->index, (uint64_t)part)};
        append.tensors[WG_APPEND_ROWS + part] = work->entry->inputs[part];
        append.tensors[WG_APPEND_HEADS + part] = attend.tensors[WG_ATTENTION_Q + part] =
            part == 0
                ? wg_new_scratch(work, work->floats,
                                 (wg_extent){1, 1, layer->cells.heads * layer->cells.head_dim})
                : wg_add_tensor(work, cache);
    }
    attend.tensors[WG_ATTENTION_O] = work->entry->raw;
    wg_emit(work, &append);
    wg_emit(work, &attend);
}

void wg_attention_forward(wg_lowering *work) {
    const wg_layer *layer = work->layer;
    wg_tape_entry *entry = work->entry;
    const bool trains = work->pass->spec.trains;
    wg_extent extent = layer->in;
    for (int part = 0; part < layer->edge_count; part++) {
        entry->inputs[part] = wg_read_edge(work, layer->edges[part], work->floats);
    }
    extent.c = layer->cells.heads * layer->cells.head_dim;
    entry->raw = wg_new_scratch(work, work->floats, extent);
    extent.c = layer->cells.heads;
    entry->saved = trains ? wg_new_scratch(work, WG_FP32, extent) : WG_NO_TENSOR;
    if (attention_type(work) != work->pass->spec.type) {
        wg_note_layer(work, WG_FALLBACK_DTYPE, "attention fell back to %s",
                      wg_dtype_name(attention_type(work)));
    }
    if (work->pass->network->context > 0) {
        decode(work);
    } else {
        wg_step step = prefill_step(work, "attention", trains ? "keep" : "fwd");
        wg_emit(work, &step);
    }
    wg_epilogue_forward(work, WG_UNFUSED, work->floats);
}

void wg_attention_backward(wg_lowering *work, int gradient) {
    const wg_layer *layer = work->layer;
    wg_step step = prefill_step(work, "attention-grad", "bwd");
    step.tensors[WG_ATTENTION_DO] = gradient;
    for (int part = 0; part < layer->edge_count; part++) {
        const wg_extent extent = wg_edge_extent(work->pass->network, layer->edges[part]);
        step.tensors[WG_ATTENTION_DQ + part] = wg_new_scratch(work, work->floats, extent);
    }
    wg_emit(work, &step);
    for (int part = 0; part < layer->edge_count; part++) {
        wg_edge_backward(work, layer->edges[part], step.tensors[WG_ATTENTION_DQ + part]);
    }
}
