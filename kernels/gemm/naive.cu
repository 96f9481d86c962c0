// The first rung: a thread computes one element of C, straight from global memory. Each FMA costs
// two loads, so cache bandwidth is the limit. It uses no shared memory, and refuses nothing.
#include "kernels/common/element.cuh"
#include "kernels/common/element_grid.cuh"
#include "kernels/gemm/gemm.h"

namespace wg {
namespace {

template <typename E>
__device__ typename E::Acc dot(const wg_gemm &gemm, const typename E::In *a,
                               const typename E::In *b, int64_t row, int64_t column) {
    using Acc = typename E::Acc;
    const int64_t a_step = gemm.a_transposed ? gemm.a.pitch : 1;
    const int64_t b_step = gemm.b_transposed ? 1 : gemm.b.pitch;
    a += gemm.a_transposed ? row : row * gemm.a.pitch;
    b += gemm.b_transposed ? column * gemm.b.pitch : column;
    Acc sum = 0;
    for (int64_t i = 0; i < gemm.k; i++) {
        sum += static_cast<Acc>(a[i * a_step]) * static_cast<Acc>(b[i * b_step]);
    }
    return sum;
}

// The grid's rows are those of every matrix, one after another.
template <typename E>
__global__ void __launch_bounds__(ElementGrid::threads)
    gemm_naive(const wg_gemm gemm, const ElementGrid grid, const typename E::In *all_a,
               const typename E::In *all_b, const ElementWriter<E> c) {
    grid.for_each([&](int64_t stacked_row, int64_t column) {
        const int64_t matrix = stacked_row / gemm.m;
        const int64_t row = stacked_row % gemm.m;
        const auto *a = all_a + matrix * gemm.a.stride;
        const auto *b = all_b + matrix * gemm.b.stride;
        const int64_t index = matrix * gemm.c.stride + row * gemm.c.pitch + column;
        if (gemm.epilogue == WG_EPILOGUE_SWIGLU) {
            c.write_swiglu(index, column, dot<E>(gemm, a, b, row, 2 * column),
                           dot<E>(gemm, a, b, row, 2 * column + 1));
        } else {
            c.write(index, column, dot<E>(gemm, a, b, row, column));
        }
    });
}

bool enqueue(const wg_task *task, const wg_plan *, const wg_buffers *buffers, wg_reason *why) {
    const auto &gemm = *static_cast<const wg_gemm *>(task->problem);
    const ElementGrid grid = {gemm.matrices * gemm.m,
                              gemm.epilogue == WG_EPILOGUE_SWIGLU ? gemm.n / 2 : gemm.n};
    void *const *operands = buffers->operands;
    return with_any_element(gemm.type, why, [&](auto element) {
        using E = decltype(element);
        using In = typename E::In;
        const ElementWriter<E> c(operands[WG_GEMM_C], operands[WG_GEMM_BIAS],
                                 operands[WG_GEMM_RESIDUAL], gemm.epilogue, gemm.residual);
        return launch(gemm_naive<E>, grid.shape(), buffers, why, gemm, grid,
                      static_cast<const In *>(operands[WG_GEMM_A]),
                      static_cast<const In *>(operands[WG_GEMM_B]), c);
    });
}

bool list_configs(const wg_task *, wg_configs *list, wg_reason *) {
    wg_add_config(list, 0, "direct");
    return true;
}

} // namespace
} // namespace wg

constexpr wg_variant wg_gemm_naive = [] {
    wg_variant variant = {};
    variant.name = "naive";
    variant.summary = "a thread for each element, straight from global memory";
    variant.origin = WG_OURS;
    variant.configs = wg::list_configs;
    variant.launch = wg::enqueue;
    return variant;
}();
