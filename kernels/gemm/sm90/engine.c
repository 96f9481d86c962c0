/* Numbers and names the configurations of the sm_90 kernels, and launches them. */
#include <stdio.h>
#include <string.h>

#include "kernels/gemm/cost.h"
#include "kernels/gemm/engine.h"
#include "kernels/gemm/sm90/instances.h"
#include "kernels/gemm/sm90/layout.h"
#include "kernels/gemm/split_k.h"

enum { HOPPER = 90, STORE_ROWS = 16 };

static const int SPLITS[] = {
    WG_WHOLE_TILES, WG_STREAM_K, WG_PARALLEL_SPLIT_K, 2, 3, 4, 5, 6, 7, 8, 12, 16};
static const int CLUSTER_SPLITS[] = {2, 3, 4, 5, 6, 7, 8};
static const int CLUSTERS[][2] = {{1, 1}, {2, 1}, {1, 2}, {2, 2}, {4, 1}, {1, 4}};

enum {
    ALL_SPLITS = WG_COUNT(SPLITS) + WG_COUNT(CLUSTER_SPLITS),
    CHOICES_PER_KERNEL = ALL_SPLITS * WG_COUNT(CLUSTERS) * WG_PAIR_LAYOUTS * 2 * 2 * 2
};

static const wg_hopper_kernel *const *lists_for(wg_dtype type) {
    static const wg_hopper_kernel *const floats[] = {
        wg_hopper_int4, wg_hopper_wide,   wg_hopper_middle,        wg_hopper_large,
        wg_hopper_tall, wg_hopper_narrow, wg_hopper_grouped_float, NULL};
    static const wg_hopper_kernel *const fp8[] = {wg_hopper_fp8, wg_hopper_grouped_fp8, NULL};
    static const wg_hopper_kernel *const int8[] = {wg_hopper_int8, NULL};
    static const wg_hopper_kernel *const none[] = {NULL};
    switch (type) {
    case WG_FP16:
    case WG_BF16:
        return floats;
    case WG_TF32:
        return floats + 1; /* without 4-bit weights */
    case WG_FP8:
        return fp8;
    case WG_INT8:
        return int8;
    default:
        return none;
    }
}

/* Returns NULL past the last. */
static const wg_hopper_kernel *kernel_at(wg_dtype type, int64_t index) {
    for (const wg_hopper_kernel *const *list = lists_for(type); *list != NULL; list++) {
        for (const wg_hopper_kernel *kernel = *list; kernel->atoms > 0; kernel++) {
            if (index-- == 0) {
                return kernel;
            }
        }
    }
    return NULL;
}

static int64_t count(wg_dtype type) {
    int64_t kernels = 0;
    while (kernel_at(type, kernels) != NULL) {
        kernels++;
    }
    return kernels * CHOICES_PER_KERNEL;
}

/* Takes the lowest digit off an id. */
static int take(int64_t *id, int base) {
    const int digit = (int)(*id % base);
    *id /= base;
    return digit;
}

static const wg_hopper_kernel *decode(wg_dtype type, int64_t id, wg_hopper_choice *choice) {
    const size_t split = (size_t)take(&id, ALL_SPLITS);
    choice->in_cluster = split >= WG_COUNT(SPLITS);
    choice->split = choice->in_cluster ? CLUSTER_SPLITS[split - WG_COUNT(SPLITS)] : SPLITS[split];
    memcpy(choice->blocks, CLUSTERS[take(&id, WG_COUNT(CLUSTERS))], sizeof choice->blocks);
    choice->consumers = (wg_pair_layout)take(&id, WG_PAIR_LAYOUTS);
    choice->swapped = take(&id, 2) != 0;
    choice->narrow_boxes = take(&id, 2) != 0;
    const int trim = take(&id, 2) * WG_HOPPER_TRIM;
    const wg_hopper_kernel *kernel = kernel_at(type, id);
    choice->atoms = kernel->atoms;
    choice->width = kernel->width - trim;
    return kernel;
}

/* The tile and the cluster are named m by n, whether or not they are swapped. */
static void add_config(wg_configs *list, wg_dtype type, int64_t id) {
    static const char *const consumers[WG_PAIR_LAYOUTS] = {"-turns", "", "-abreast"};
    wg_hopper_choice choice;
    decode(type, id, &choice);
    char cluster[WG_NAME_SIZE] = "";
    if (choice.blocks[0] * choice.blocks[1] > 1) {
        (void)snprintf(cluster, sizeof cluster, "-%dx%d", choice.blocks[choice.swapped],
                       choice.blocks[!choice.swapped]);
    }
    char split[WG_NAME_SIZE] = "";
    if (choice.in_cluster) {
        (void)snprintf(split, sizeof split, "-dsmem%d", choice.split);
    } else {
        wg_name_split(split, choice.split);
    }
    const int sides[] = {wg_tile_rows(&choice), wg_tile_columns(&choice)};
    wg_add_config(list, id, "%dx%d%s%s%s%s%s", sides[choice.swapped], sides[!choice.swapped],
                  cluster, choice.swapped ? "-swapped" : "", consumers[choice.consumers],
                  choice.narrow_boxes ? "-box32" : "", split);
}

static bool accepts(const wg_matmul *matmul, const wg_device *device, wg_reason *why) {
    if (matmul->experts > 0 && matmul->type == WG_INT8) {
        return wg_refuse(why, "takes no experts in int8");
    }
    if (device->capability != HOPPER) {
        return wg_refuse(why, "wgmma needs compute capability 9.0");
    }
    if (lists_for(matmul->type)[0] == NULL) {
        return wg_refuse(why, "wgmma has no %s", wg_dtype_name(matmul->type));
    }
    if (!wg_has_im2col(matmul)) {
        return true;
    }
    const size_t size = wg_dtype_size(matmul->type);
    if (matmul->form == WG_IM2COL_B && size != 2) {
        return wg_refuse(why, "wgmma transposes only 16-bit operands");
    }
    if ((size_t)matmul->window.channels * size < WG_BOX_ROW_BYTES / 2) {
        return wg_refuse(why, "so few channels would leave most of each stage empty");
    }
    return wg_can_encode_im2col(&matmul->window, why);
}

/* Tiles of one area, with or without ping-pong and split-K. The cost model errs
 * alike on all of a convolution's splits within a cluster, so those are one kind. So are all
 * splits of one area where both operands are MN-major. */
static int64_t kind_of(const wg_matmul *matmul, const wg_hopper_choice *choice) {
    if (choice->in_cluster && matmul->form == WG_IM2COL_A) {
        return 0;
    }
    const int64_t area = (int64_t)wg_tile_rows(choice) * wg_tile_columns(choice);
    if (choice->split != WG_WHOLE_TILES && matmul->form == WG_MATRICES && !matmul->a.k_major &&
        !matmul->b.k_major) {
        return -area;
    }
    return (area * 2 + (choice->consumers == WG_UNSPLIT)) * 3 +
           (choice->in_cluster ? 2 : choice->split != WG_WHOLE_TILES);
}

static bool lay_out(const wg_matmul *matmul, const wg_device *device,
                    const wg_hopper_kernel *kernel, const wg_hopper_choice *choice,
                    wg_hopper_layout *layout) {
    return matmul->experts > 0
               ? kernel->launch_grouped != NULL &&
                     wg_hopper_lay_out_grouped(matmul, device, choice, layout)
               : kernel->launch != NULL && wg_hopper_lay_out(matmul, device, choice, layout);
}

static bool estimate(const wg_matmul *matmul, const wg_device *device, int64_t id,
                     wg_config_estimate *estimated) {
    wg_hopper_choice choice;
    wg_hopper_layout layout;
    const wg_hopper_kernel *kernel = decode(matmul->type, id, &choice);
    if (kernel->weights != matmul->weights || !lay_out(matmul, device, kernel, &choice, &layout)) {
        return false;
    }
    if (matmul->experts > 0) { /* whose tiles and waves only the device knows */
        *estimated =
            (wg_config_estimate){.cost = wg_hopper_grouped_cost(matmul, device, &choice, &layout),
                                 .workspace_bytes = layout.counter_bytes,
                                 .kind = kind_of(matmul, &choice)};
        return true;
    }
    *estimated =
        (wg_config_estimate){.cost = wg_hopper_cost(matmul, device, &choice, &layout),
                             .workspace_bytes = layout.counter_bytes + layout.partial_bytes,
                             .tiles = (int64_t)layout.params.schedule.tiles * layout.params.cluster,
                             .waves = layout.waves,
                             .kind = kind_of(matmul, &choice)};
    return true;
}

/* L2 promotion of 256 bytes suits DRAM, and so an operand that few tiles read. It hurts where L2 is
 * the limit, or where rows straddle lines. With DRAM as fast as an H200's, it also costs a GEMM
 * that only streams the operand 3%. */
static bool promotes_128b(const wg_matmul *matmul, const wg_device *device,
                          const wg_matrix *matrix) {
    enum { MOST_DRAM_USES = 512, MOST_STREAMING_USES = 96, FAST_MEMORY_RATE = 16 };
    const int uses = matrix == &matmul->a ? matmul->out.columns
                                          : matmul->out.rows / (int)wg_max(matmul->experts, 1);
    /* Under uneven routing, most tiles belong to experts with more than the mean. */
    enum { MOST_MEAN_DRAM_USES = 384 };
    return uses > (matmul->experts > 0 ? MOST_MEAN_DRAM_USES : MOST_DRAM_USES) ||
           (matmul->form == WG_MATRICES && matrix->k_major && uses <= MOST_STREAMING_USES &&
            wg_memory_rate(device) > FAST_MEMORY_RATE) ||
           matrix->pitch * (int64_t)wg_dtype_size(matmul->type) % WG_BOX_ROW_BYTES != 0;
}

static wg_tma_tensor tensor_of(const wg_matmul *matmul, const wg_device *device,
                               const wg_matrix *matrix) {
    const bool is_a = matrix == &matmul->a;
    const bool filters = matmul->form == WG_IM2COL_A;
    const int extent = is_a ? matmul->out.rows : matmul->out.columns;
    const int depth = filters ? matmul->window.channels : matmul->k;
    wg_tma_tensor tensor = {.data = matrix->data,
                            .type = matmul->type,
                            .columns = matrix->k_major ? depth : extent,
                            .rows = matrix->k_major ? extent : depth,
                            .planes = filters ? matmul->taps.count : matmul->matrices,
                            .pitch = matrix->pitch,
                            .stride = matrix->stride,
                            .promote_128b = promotes_128b(matmul, device, matrix)};
    if (matmul->form == WG_INTERLEAVED && is_a) { /* its matrices lie side by side */
        tensor.columns = matrix->pitch;
        tensor.planes = 1;
    }
    if (matmul->experts > 0 && !is_a) {
        tensor.planes = matmul->experts;
    }
    return tensor;
}

/* `bytes` is what the tile takes in a stage. */
static bool map_tile(wg_tensor_map *map, const wg_matmul *matmul, const wg_device *device,
                     const wg_matrix *matrix, const wg_tma_operand *operand, int bytes,
                     wg_reason *why) {
    wg_box box = {bytes / WG_BOX_ROW_BYTES, WG_BOX_ROW_BYTES};
    if (!operand->k_major) {
        box = (wg_box){WG_HOPPER_BOX_DEPTH, operand->box_width * (int)sizeof(uint16_t)};
    }
    box.rows /= operand->multicast != 0 ? __builtin_popcount(operand->multicast) : 1;
    if (operand->im2col) {
        return wg_encode_im2col_map(map, matmul, box, why);
    }
    const wg_tma_tensor tensor = tensor_of(matmul, device, matrix);
    return wg_encode_box_map(map, &tensor, box, why);
}

/* Marks one of the maps as used, and returns it. */
static wg_tensor_map *use_map(wg_hopper_params *params, wg_hopper_maps *maps, int index) {
    params->used_maps |= (uint8_t)(1U << index);
    return &maps->at[index];
}

static bool map_operand(wg_hopper_params *params, wg_hopper_maps *maps, const wg_matmul *matmul,
                        const wg_device *device, int index, wg_reason *why) {
    const wg_tma_operand *operand = &params->operands[index];
    const wg_matrix *matrix = wg_source_of(matmul, params, index);
    if (index == 0 && wg_has_int4(params)) {
        return true; /* bulk copies need no map */
    }
    return (!wg_has_whole_tiles(operand) ||
            map_tile(use_map(params, maps, WG_TILE_MAPS + index), matmul, device, matrix, operand,
                     operand->bytes, why)) &&
           (operand->edge_bytes == 0 ||
            map_tile(use_map(params, maps, WG_EDGE_MAPS + index), matmul, device, matrix, operand,
                     operand->edge_bytes, why));
}

static bool map_box(const wg_matmul *matmul, wg_hopper_layout *layout, wg_hopper_maps *maps,
                    int index, wg_box box, wg_reason *why) {
    wg_hopper_params *params = &layout->params;
    const wg_output *out = &params->out;
    const int halves = (params->epilogue_flags & WG_EPI_SWIGLU) != 0 ? 2 : 1;
    wg_tma_tensor tensor = {.data = index < WG_RESIDUAL_MAPS ? out->data : matmul->out.residual,
                            .type = out->type == WG_TF32 ? WG_FP32 : out->type,
                            .columns = out->transposed ? out->rows : out->columns / halves,
                            .rows = out->transposed ? out->columns : out->rows,
                            .planes = layout->output_matrices,
                            .pitch = out->pitch,
                            .stride = out->stride,
                            .promote_128b = true};
    if (index >= WG_RESIDUAL_MAPS && matmul->experts > 0) {
        tensor.rows = matmul->out.rows;
        tensor.planes = 1;
    }
    return wg_encode_box_map(use_map(params, maps, index), &tensor, box, why);
}

/* Maps the output and any residual, for a warp's subtiles of so many columns. */
static bool map_subtiles(const wg_matmul *matmul, wg_hopper_layout *layout, wg_hopper_maps *maps,
                         int index, int columns, wg_reason *why) {
    const int flags = layout->params.epilogue_flags;
    const int halves = (flags & WG_EPI_SWIGLU) != 0 ? 2 : 1;
    const int size = (int)wg_dtype_size(layout->params.out.type);
    const wg_box box = layout->params.out.transposed
                           ? (wg_box){columns, STORE_ROWS * size}
                           : (wg_box){STORE_ROWS, columns / halves * size};
    return ((flags & WG_EPI_BY_WARPGROUP) != 0 ||
            map_box(matmul, layout, maps, WG_OUT_MAPS + index, box, why)) &&
           ((flags & (WG_EPI_RESIDUAL | WG_EPI_RESIDUAL_IN_LOOP)) == 0 ||
            map_box(matmul, layout, maps, WG_RESIDUAL_MAPS + index, box, why));
}

static bool map_lines(const wg_matmul *matmul, wg_hopper_layout *layout, wg_hopper_maps *maps,
                      wg_reason *why) {
    return map_box(matmul, layout, maps, WG_OUT_MAPS, (wg_box){STORE_ROWS, WG_BOX_ROW_BYTES},
                   why) &&
           ((layout->params.epilogue_flags & WG_EPI_TRIMMED) == 0 ||
            map_box(matmul, layout, maps, WG_OUT_MAPS + 1,
                    (wg_box){STORE_ROWS - WG_HOPPER_TRIM, WG_BOX_ROW_BYTES}, why));
}

static bool map_output(const wg_matmul *matmul, wg_hopper_layout *layout, wg_hopper_maps *maps,
                       int width, wg_reason *why) {
    const wg_hopper_params *params = &layout->params;
    if ((params->epilogue_flags & WG_EPI_BY_TMA) == 0) {
        return !wg_stores_raw(params) || map_subtiles(matmul, layout, maps, 0, WG_RAW_COLUMNS, why);
    }
    const int rest = width % WG_PACKED_COLUMNS;
    return ((params->epilogue_flags & WG_EPI_BY_WARPGROUP) == 0 ||
            map_lines(matmul, layout, maps, why)) &&
           (rest == width || map_subtiles(matmul, layout, maps, 0, WG_PACKED_COLUMNS, why)) &&
           (rest == 0 || map_subtiles(matmul, layout, maps, 1, rest, why));
}

static bool launch_grouped(const wg_matmul *matmul, const wg_task *task, const wg_buffers *buffers,
                           wg_reason *why) {
    wg_hopper_choice choice;
    wg_hopper_layout layout;
    const wg_hopper_kernel *kernel = decode(matmul->type, task->config->id, &choice);
    wg_hopper_lay_out_grouped(matmul, task->device, &choice, &layout);
    wg_hopper_params *params = &layout.params;
    const wg_tma_operand *a = &params->operands[choice.swapped];
    wg_hopper_grouped grouped = {.schedule = layout.grouped,
                                 .row_map_count = (int)wg_ceil_div(
                                     wg_min(a->tile_rows, matmul->out.rows), WG_HOPPER_ROW_UNIT)};
    grouped.schedule.claims = buffers->workspace;
    for (int i = 0; i < grouped.row_map_count; i++) {
        if (!map_tile(&grouped.row_maps[i], matmul, task->device, &matmul->a, a,
                      (i + 1) * WG_HOPPER_ROW_UNIT * WG_BOX_ROW_BYTES, why)) {
            return false;
        }
    }
    wg_hopper_maps maps = {0};
    return map_operand(params, &maps, matmul, task->device, !choice.swapped, why) &&
           map_output(matmul, &layout, &maps, choice.width, why) &&
           kernel->launch_grouped(params, &maps, &grouped, buffers, why);
}

/* The kind of specialized.cuh that serves a launch, or NULL. */
static const wg_hopper_specialized *specialization_for(const wg_hopper_params *params) {
    const int flags = params->epilogue_flags;
    const bool is_plain = !wg_is_fused(&params->out);
    if (params->schedule.sk_tiles > 0 && !params->reduces_in_cluster) {
        return NULL;
    }
    if (params->type == WG_TF32) {
        return is_plain && (flags & (WG_EPI_RAW | WG_EPI_FROM_REGISTERS)) != 0 ? &wg_hopper_tf32
                                                                               : NULL;
    }
    if (wg_dtype_size(params->type) != sizeof(uint16_t) || params->out.type != params->type ||
        wg_has_int4(params) || (flags & (WG_EPI_BY_TMA | WG_EPI_SWIGLU)) != WG_EPI_BY_TMA) {
        return NULL;
    }
    if (params->operands[0].k_major && params->operands[1].k_major) {
        return params->type == WG_BF16 ? &wg_hopper_bf16 : &wg_hopper_fp16;
    }
    return is_plain ? &wg_hopper_mn_major : NULL;
}

static const wg_hopper_kernel *specialize(const wg_hopper_kernel *general,
                                          const wg_hopper_params *params) {
    const wg_hopper_specialized *kernels = specialization_for(params);
    for (size_t i = 0; kernels != NULL && i < WG_COUNT(kernels->at); i++) {
        if (kernels->at[i].atoms == general->atoms && kernels->at[i].width == general->width) {
            return &kernels->at[i];
        }
    }
    return general;
}

static bool launch(const wg_matmul *matmul, const wg_task *task, const wg_buffers *buffers,
                   wg_reason *why) {
    if (matmul->experts > 0) {
        return launch_grouped(matmul, task, buffers, why);
    }
    wg_hopper_choice choice;
    wg_hopper_layout layout;
    const wg_hopper_kernel *kernel = decode(matmul->type, task->config->id, &choice);
    wg_hopper_lay_out(matmul, task->device, &choice, &layout);
    wg_hopper_params *params = &layout.params;
    const bool split_k = layout.partial_count > 0;
    if (split_k) {
        params->out.data = buffers->workspace;
    } else if (layout.counter_bytes > 0) {
        params->counters = buffers->workspace;
        params->partials = (char *)buffers->workspace + layout.counter_bytes;
    }
    wg_hopper_maps maps = {0};
    return map_operand(params, &maps, matmul, task->device, 0, why) &&
           map_operand(params, &maps, matmul, task->device, 1, why) &&
           map_output(matmul, &layout, &maps, choice.width, why) &&
           specialize(kernel, params)->launch(params, &maps, buffers, why) &&
           (!split_k ||
            wg_launch_split_k_reduce(matmul, &params->out, layout.partial_count, buffers, why));
}

const wg_engine wg_hopper_engine = {.accepts = accepts,
                                    .count = count,
                                    .add_config = add_config,
                                    .estimate = estimate,
                                    .launch = launch,
                                    .configs_per_kernel = CHOICES_PER_KERNEL,
                                    .has_tma = true};
