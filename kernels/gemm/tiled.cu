// The second rung, on the CUDA cores: a block stages k tiles of A and B in shared memory, and each
// thread keeps a patch of C in registers, so one value loaded feeds up to 16 FMAs.
//
// Three things overlap: the k tile after next is on its way from global memory, the next step's
// factors are on their way from shared memory, and this step's are being multiplied. Two stages
// take at most 35 KB. It takes fp64, fp32, fp16, bf16 and tf32 (as fp32), in any layout.
#include <algorithm>
#include <array>

#include "kernels/common/launch.cuh"
#include "kernels/gemm/gemm.h"
#include "kernels/gemm/tiled_kernel.cuh"

namespace wg::tiled {
namespace {

enum TileId { large, medium, small, deep, tile_count };

struct Large {
    static constexpr Geometry geometry = {.rows = 128,
                                          .columns = 256,
                                          .depth = 8,
                                          .thread_rows = 16,
                                          .thread_columns = 8,
                                          .blocks_per_sm = 1};
};
struct Medium {
    static constexpr Geometry geometry = {.rows = 128,
                                          .columns = 128,
                                          .depth = 8,
                                          .thread_rows = 16,
                                          .thread_columns = 8,
                                          .blocks_per_sm = 2};
};
struct Small {
    static constexpr Geometry geometry = {.rows = 64,
                                          .columns = 64,
                                          .depth = 8,
                                          .thread_rows = 4,
                                          .thread_columns = 8,
                                          .blocks_per_sm = 3};
};
// For a GEMM with too few blocks an SM to hide the loads of shallow k tiles.
struct Deep {
    static constexpr Geometry geometry = {.rows = 64,
                                          .columns = 64,
                                          .depth = 32,
                                          .thread_rows = 4,
                                          .thread_columns = 8,
                                          .blocks_per_sm = 3};
};

constexpr std::array<Geometry, tile_count> geometries = {Large::geometry, Medium::geometry,
                                                         Small::geometry, Deep::geometry};
// Only for ranking: a smaller tile spends more instructions on loads for each FMA.
constexpr std::array<double, tile_count> cost_an_element = {1.0, 1.02, 1.3, 1.2};

// Coordinates are ints, and those of a tile's overhang must not overflow.
constexpr int64_t longest_side = INT32_MAX - Large::geometry.columns;

const wg_gemm &problem_of(const wg_task *task) {
    return *static_cast<const wg_gemm *>(task->problem);
}

bool in_quads(const wg_spacing &spacing) {
    return spacing.pitch % vec_size == 0 && spacing.stride % vec_size == 0;
}

bool a_is_aligned(const wg_gemm &gemm) {
    return in_quads(gemm.a) && (!gemm.a_transposed || gemm.m % vec_size == 0);
}

bool b_is_aligned(const wg_gemm &gemm) {
    return in_quads(gemm.b) && (gemm.b_transposed || gemm.n % vec_size == 0);
}

// fp32 is this rung's real job, so it alone has kernels without guards, and the large and deep
// tiles.
bool runs_unguarded(const wg_gemm &gemm, const Geometry &tile) {
    return (gemm.type == WG_FP32 || gemm.type == WG_TF32) && a_is_aligned(gemm) &&
           b_is_aligned(gemm) && gemm.k % tile.depth == 0;
}

int64_t count_tiles(const wg_gemm &gemm, const Geometry &tile) {
    return gemm.matrices * ceil_div<int64_t>(gemm.m, tile.rows) *
           ceil_div<int64_t>(gemm.n, tile.columns);
}

bool is_offered(const wg_gemm &gemm, int id) {
    const Geometry &tile = geometries[id];
    const bool has_kernel = id == large || id == deep ? runs_unguarded(gemm, tile)
                                                      : id == small || gemm.type != WG_FP64;
    return has_kernel && count_tiles(gemm, tile) <= INT32_MAX;
}

// Calls `use` with the kernel for a configuration that is offered.
template <typename Use>
bool with_kernel(const wg_gemm &gemm, int64_t id, wg_reason *why, const Use &use) {
    if (gemm.type == WG_FP64) {
        return use(gemm_tiled<Element<double, double>, Small, true>);
    }
    if (id == large) {
        return use(gemm_tiled<Element<float>, Large, false>);
    }
    if (id == deep) {
        return use(gemm_tiled<Element<float>, Deep, false>);
    }
    if (id == medium && runs_unguarded(gemm, Medium::geometry)) {
        return use(gemm_tiled<Element<float>, Medium, false>);
    }
    return with_float_element(gemm.type, why, [&](auto element) {
        using E = decltype(element);
        return use(id == medium ? gemm_tiled<E, Medium, true> : gemm_tiled<E, Small, true>);
    });
}

template <typename T>
Operand<T> operand(const void *data, const wg_spacing &spacing, int64_t lines, bool k_major,
                   bool aligned, int depth) {
    return {.data = static_cast<const T *>(data),
            .pitch = spacing.pitch,
            .stride = spacing.stride,
            .k_tile_stride = k_major ? depth : depth * spacing.pitch,
            .lines = static_cast<int>(lines),
            .k_major = k_major,
            .aligned = aligned};
}

template <typename E>
bool enqueue_kernel(void (*kernel)(Arguments<E>), const wg_gemm &gemm, const Geometry &tile,
                    const wg_buffers *buffers, wg_reason *why) {
    using In = typename E::In;
    void *const *operands = buffers->operands;
    const Arguments<E> arguments = {
        .a = operand<In>(operands[WG_GEMM_A], gemm.a, gemm.m, !gemm.a_transposed,
                         a_is_aligned(gemm), tile.depth),
        .b = operand<In>(operands[WG_GEMM_B], gemm.b, gemm.n, gemm.b_transposed, b_is_aligned(gemm),
                         tile.depth),
        .k = static_cast<int>(gemm.k),
        .tiles_down = static_cast<unsigned>(ceil_div<int64_t>(gemm.m, tile.rows)),
        .tiles_across = static_cast<unsigned>(ceil_div<int64_t>(gemm.n, tile.columns)),
        .c = ElementWriter<E>(operands[WG_GEMM_C], operands[WG_GEMM_BIAS],
                              operands[WG_GEMM_RESIDUAL], gemm.epilogue, gemm.residual),
        .c_pitch = gemm.c.pitch,
        .c_stride = gemm.c.stride,
        .plain = gemm.epilogue == WG_EPILOGUE_NONE && gemm.residual == WG_RESIDUAL_NONE &&
                 in_quads(gemm.c) && gemm.n % vec_size == 0};
    const Launch shape = {dim3(static_cast<unsigned>(count_tiles(gemm, tile))),
                          dim3(tile.threads())};
    return launch(kernel, shape, buffers, why, arguments);
}

bool list_configs(const wg_task *task, wg_configs *list, wg_reason *why) {
    const wg_gemm &gemm = problem_of(task);
    if (gemm.type == WG_FP8 || gemm.type == WG_INT8) {
        return wg_refuse(why, "has no kernel for %s", wg_dtype_name(gemm.type));
    }
    if (std::max(gemm.m, gemm.n) > longest_side) {
        return wg_refuse(why, "takes m and n up to %d", static_cast<int>(longest_side));
    }
    // The work of the busiest SM.
    const auto cost = [&](int id) {
        const Geometry &tile = geometries[id];
        const int64_t tiles = ceil_div<int64_t>(count_tiles(gemm, tile), task->device->sm_count);
        return static_cast<double>(tiles) * tile.rows * tile.columns * cost_an_element[id];
    };
    std::array<int, tile_count> order = {large, medium, small, deep};
    std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return cost(a) < cost(b); });
    for (const int id : order) {
        if (is_offered(gemm, id)) {
            const Geometry &tile = geometries[id];
            wg_add_config(list, id, "%dx%dx%d", tile.rows, tile.columns, tile.depth);
        }
    }
    return list->count > 0 || wg_refuse(why, "has more tiles than a grid can hold");
}

bool make_plan(const wg_task *task, wg_plan *plan, wg_reason *why) {
    const wg_gemm &gemm = problem_of(task);
    const Geometry &tile = geometries[task->config->id];
    int resident = 0;
    if (!with_kernel(gemm, task->config->id, why, [&](auto kernel) {
            return succeeded(
                cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel, tile.threads(), 0),
                why);
        })) {
        return false;
    }
    plan->tiles = count_tiles(gemm, tile);
    plan->waves =
        static_cast<double>(plan->tiles) / (std::max(resident, 1) * task->device->sm_count);
    return true;
}

bool enqueue(const wg_task *task, const wg_plan *, const wg_buffers *buffers, wg_reason *why) {
    const wg_gemm &gemm = problem_of(task);
    return with_kernel(gemm, task->config->id, why, [&](auto kernel) {
        return enqueue_kernel(kernel, gemm, geometries[task->config->id], buffers, why);
    });
}

} // namespace
} // namespace wg::tiled

constexpr wg_variant wg_gemm_tiled = [] {
    wg_variant variant = {};
    variant.name = "tiled";
    variant.summary = "tiles in shared memory and patches in registers, on the CUDA cores";
    variant.origin = WG_OURS;
    variant.configs = wg::tiled::list_configs;
    variant.plan = wg::tiled::make_plan;
    variant.launch = wg::tiled::enqueue;
    return variant;
}();
