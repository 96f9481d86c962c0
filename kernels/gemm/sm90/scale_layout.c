#include "kernels/gemm/sm90/scale_layout.h"

#include "kernels/gemm/split_k.h"

static wg_operand_scales source_of(const wg_matmul *matmul, const wg_scale_array *array,
                                   int extent) {
    return (wg_operand_scales){
        .data = array->data,
        .pitch = array->pitch,
        .stride = matmul->experts > 0 && array == &matmul->b_scales ? array->stride : 0,
        .extent = extent,
        .groups = (int)wg_ceil_div(matmul->k, WG_SCALE_GROUP)};
}

static int vector_bytes(int scales) {
    return (int)wg_round_up(scales * (int64_t)sizeof(float), WG_VECTOR_BYTES);
}

static int64_t tail_atoms(int tile_columns) {
    return wg_ceil_div(tile_columns, WG_WGMMA_ROWS);
}

/* A tail must save a wave, and no consumer takes more than one of its atoms. */
int wg_tail_rows(const wg_matmul *matmul, const wg_device *device, const wg_hopper_choice *choice) {
    if (matmul->scales != WG_SCALES_BLOCK || matmul->experts > 0 || choice->swapped ||
        choice->consumers == WG_UNSPLIT || choice->split != WG_WHOLE_TILES ||
        wg_is_trimmed(choice)) {
        return 0;
    }
    const int height = wg_tile_rows(choice) * choice->blocks[0];
    const int64_t rows = matmul->out.rows / height;
    const int rest = matmul->out.rows % height;
    const int64_t columns =
        wg_ceil_div(matmul->out.columns, (int64_t)wg_tile_columns(choice) * choice->blocks[1]);
    const int64_t workers = wg_resident_clusters(device, choice->blocks[0] * choice->blocks[1]);
    const bool fits =
        rest <= WG_MOST_TAIL_ROWS(choice->atoms, choice->width) && rest < wg_tile_rows(choice) &&
        tail_atoms(wg_tile_columns(choice)) <= WG_HOPPER_CONSUMERS * rows * choice->blocks[0];
    return fits && workers > 0 &&
                   wg_ceil_div(rows * columns, workers) < wg_ceil_div((rows + 1) * columns, workers)
               ? rest
               : 0;
}

/* Its rows of A end a stage, and their scales follow the tile's. */
static void add_tail(int rows, const wg_hopper_choice *choice, wg_hopper_params *params) {
    const wg_tma_operand *a = &params->operands[0];
    int width = WG_LEAST_TAIL_ROWS;
    while (width < rows) {
        width *= 2;
    }
    params->tail =
        (wg_tail){.first = a->extent - rows,
                  .rows = (int)wg_min(width, WG_MOST_TAIL_ROWS(choice->atoms, choice->width)),
                  .row_tiles = a->extent / a->tile_rows,
                  .offset = params->stage_bytes};
    params->stage_bytes += a->edge_bytes;
}

/* In cycles, fitted on an H100. */
static const double TAIL_ATOM = 60;
static const double TAIL_ROW = 3;        /* of an atom */
static const double TAIL_ROW_STORE = 30; /* once a tile */

double wg_tail_cycles(const wg_hopper_params *params) {
    const wg_tail *tail = &params->tail;
    if (tail->rows == 0) {
        return 0;
    }
    const int64_t atoms = wg_ceil_div(tail_atoms(params->operands[1].tile_rows), tail->row_tiles);
    return (double)atoms * (TAIL_ATOM + TAIL_ROW * tail->rows) +
           TAIL_ROW_STORE * tail->rows / params->schedule.steps;
}

void wg_size_scales(const wg_matmul *matmul, const wg_device *device,
                    const wg_hopper_choice *choice, wg_hopper_params *params) {
    if (matmul->scales == WG_SCALES_TENSOR) {
        return;
    }
    wg_operand_scales *a = &params->scales[choice->swapped];
    wg_operand_scales *b = &params->scales[!choice->swapped];
    *a = source_of(matmul, &matmul->a_scales, matmul->out.rows);
    *b = source_of(matmul, &matmul->b_scales, matmul->out.columns);
    if (matmul->scales == WG_SCALES_ROW) {
        params->epilogue_flags |= WG_EPI_ROW_SCALES;
        return;
    }
    params->epilogue_flags |= WG_EPI_BLOCK_SCALES;
    const int tail_rows = wg_tail_rows(matmul, device, choice);
    if (tail_rows > 0) {
        add_tail(tail_rows, choice, params);
    }
    a->bytes = vector_bytes(params->operands[choice->swapped].tile_rows + params->tail.rows);
    b->span = choice->swapped ? WG_WGMMA_ROWS : WG_SCALE_SPAN(choice->width);
    b->bytes = WG_HOPPER_CONSUMERS *
               vector_bytes(choice->swapped ? choice->atoms : choice->width / b->span);
    /* B's few bytes would cost the largest tiles a stage, or half of their store buffers. */
    if (device->shared_bytes / params->stage_bytes * b->bytes <= WG_HOPPER_SPARE_BYTES) {
        b->offset = WG_HOPPER_SPARE_OFFSET;
    }
    /* An expert's rows start anywhere, so every lane copies some of A's scales. */
    enum { LANES = 32 };
    params->scale_arrivals =
        matmul->experts > 0 ? LANES : 1 + b->bytes / WG_HOPPER_CONSUMERS / (int)sizeof(float);
    params->scale_arrivals += tail_rows > 0 ? 1 : 0;
    params->scale_bytes = a->bytes + (b->offset == 0 ? b->bytes : 0);
}

void wg_place_scales(wg_hopper_params *params) {
    int end = wg_hopper_shared_bytes(params, params->stages.value);
    for (size_t i = 0; i < WG_COUNT(params->scales); i++) {
        wg_operand_scales *scales = &params->scales[i];
        if (scales->offset == 0) {
            end -= params->stages.value * scales->bytes;
            scales->offset = end;
        }
    }
}
