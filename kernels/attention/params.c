#include "kernels/attention/params.h"

#include <math.h>

enum {
    HOPPER = 90,
    STORE_ROWS = 16,
    SWIZZLE_ROWS = 8,
    SECTOR_BYTES = 32,
    LONGEST = INT32_MAX - 4096,
    WIDEST = 1 << 24
};

static int64_t origin_bytes(const wg_attention *problem, int operand) {
    return wg_origin_of(problem, operand) * (int64_t)wg_dtype_size(problem->type);
}

wg_attention_params wg_make_attention_params(const wg_attention *problem,
                                             const wg_buffers *buffers) {
    wg_attention_params params = {.scale = (float)(1 / sqrt(problem->head_dim)),
                                  .scale_log2 = (float)(M_LOG2E / sqrt(problem->head_dim)),
                                  .mask = wg_mask_of(problem),
                                  .paging = wg_paging_of(problem, buffers->operands),
                                  .varlen = wg_varlen_of(problem, buffers->operands),
                                  .problem = *problem};
    for (int i = 0; i < WG_ATTENTION_TENSORS; i++) {
        char *data = buffers->operands[i];
        params.operands[i] = data && i != WG_ATTENTION_LSE ? data - origin_bytes(problem, i) : data;
    }
    for (int i = 0; i < WG_ATTENTION_LSE; i++) {
        params.layouts[i] = wg_layout_of(problem, i);
    }
    if (problem->pass == WG_ATTENTION_FWD && !problem->saves_lse) {
        params.operands[WG_ATTENTION_LSE] = NULL;
    }
    return params;
}

bool wg_has_aligned_rows(const wg_attention *problem) {
    int64_t bits = problem->head_dim;
    for (int i = 0; i < WG_ATTENTION_LSE; i++) {
        bits |= problem->strides[i].row | problem->strides[i].head | problem->strides[i].batch;
    }
    return bits * (int64_t)wg_dtype_size(problem->type) % WG_VECTOR_BYTES == 0;
}

bool wg_tensor_cores_support(const wg_attention *problem, wg_reason *why) {
    for (int i = 0; i < WG_ATTENTION_LSE; i++) {
        if (problem->strides[i].row > WIDEST) {
            return wg_refuse(why, "the tensor cores' kernels take rows up to %d apart", WIDEST);
        }
    }
    return (int64_t)problem->seq + problem->kv_seq <= LONGEST ||
           wg_refuse(why, "seq and kv_seq together end at %d", LONGEST);
}

bool wg_hopper_supports(const wg_attention *problem, const wg_device *device, wg_reason *why) {
    if (device->capability != HOPPER) {
        return wg_refuse(why, "wgmma needs compute capability 9.0");
    }
    if (problem->page % SWIZZLE_ROWS != 0) {
        return wg_refuse(why, "needs pages of a multiple of %d tokens, not %d", SWIZZLE_ROWS,
                         problem->page);
    }
    if (problem->page > 0 && problem->window > 0 && problem->min_seq > 0 &&
        problem->seq != problem->kv_seq) {
        return wg_refuse(why, "a paged window with min_seq needs seq equal to kv_seq");
    }
    for (int i = 0; i < WG_ATTENTION_LSE; i++) {
        const wg_head_layout layout = wg_layout_of(problem, i);
        const wg_attention_strides *strides = &layout.strides;
        const int64_t planes = strides->head > 0 ? strides->batch / strides->head : 0;
        if (planes < layout.heads.value || planes > INT32_MAX / problem->batch ||
            planes * strides->head != strides->batch) {
            return wg_refuse(why, "TMA needs sequences a whole number of heads apart");
        }
    }
    return true;
}

static wg_head_planes planes_of(const wg_attention *problem, int operand) {
    const wg_head_layout layout = wg_layout_of(problem, operand);
    if (wg_is_packed(problem, operand)) {
        return (wg_head_planes){layout.heads, -layout.heads.value, 1, -layout.rows};
    }
    const int planes = (int)(layout.strides.batch / layout.strides.head);
    return (wg_head_planes){layout.heads, .gap = planes - layout.heads.value};
}

static wg_tma_tensor tensor_of(const wg_attention_params *params, int operand) {
    const wg_attention *problem = &params->problem;
    const wg_head_layout *layout = &params->layouts[wg_primal_of(operand)];
    const wg_head_planes planes = planes_of(problem, operand);
    /* Rows that start within a sector load faster with the smaller promotion. */
    const bool splits_sectors =
        layout->strides.row * (int64_t)wg_dtype_size(problem->type) % SECTOR_BYTES != 0;
    wg_tma_tensor tensor = {
        .data = (char *)params->operands[operand] + origin_bytes(problem, operand),
        .type = problem->type,
        .columns = problem->head_dim,
        .rows = wg_is_packed(problem, operand)
                    ? wg_tokens_before(problem, wg_holds_keys(operand), problem->batch)
                    : layout->rows,
        .planes = wg_plane_of(&planes, problem->batch * planes.heads.value - 1).plane + 1,
        .pitch = layout->strides.row,
        .stride = layout->strides.head,
        .promote_128b = splits_sectors};
    if (problem->page > 0 && wg_holds_keys(operand)) {
        tensor.rows = problem->page;
        tensor.planes = (int64_t)problem->batch * params->paging.pages * problem->kv_heads;
        tensor.stride = tensor.rows * tensor.pitch;
    }
    return tensor;
}

int wg_key_box_rows(const wg_attention *problem, int queries, int keys) {
    const int all = problem->page | queries | keys;
    return problem->page > 0 ? all & -all : keys;
}

bool wg_encode_attention_maps(const wg_attention_params *params, int queries, int keys,
                              wg_tensor_map *maps, wg_head_planes *planes, wg_reason *why) {
    const int key_rows = wg_key_box_rows(&params->problem, queries, keys);
    const int box_rows[][WG_ATTENTION_TENSORS] = {
        [WG_ATTENTION_FWD] = {queries, key_rows, key_rows, [WG_ATTENTION_O] = STORE_ROWS},
        [WG_ATTENTION_BWD] = {queries, keys, keys, [WG_ATTENTION_DO] = queries, STORE_ROWS,
                              STORE_ROWS, STORE_ROWS}};
    for (int i = 0; i < WG_ATTENTION_TENSORS; i++) {
        const int rows = box_rows[params->problem.pass][i];
        if (rows == 0) {
            continue;
        }
        const wg_tma_tensor tensor = tensor_of(params, i);
        planes[wg_primal_of(i)] = planes_of(&params->problem, i);
        if (!wg_encode_tensor_map(&maps[i], &tensor, rows, why)) {
            return false;
        }
    }
    return true;
}
