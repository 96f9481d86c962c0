// A thread gathers one aligned 16-byte vector of the target. Its loads are narrow, since the rows
// have any alignment, but a warp's share whole cache lines.
#include "kernels/gemm/resize.h"

#include <cstring>

#include "kernels/common/launch.cuh"

namespace wg {
namespace {

constexpr int threads = 256;

// An element of the target.
struct Place {
    int64_t matrix, row, column;

    __device__ bool has_source(const wg_resize &params) const {
        return matrix < params.matrices && row < params.before.rows &&
               column < params.before.columns;
    }

    __device__ int64_t source(const wg_resize &params) const {
        return (matrix * params.before.rows + row) * params.before.columns + column;
    }

    __device__ void advance(const wg_resize &params) {
        if (++column == params.after.columns) {
            column = 0;
            if (++row == params.after.rows) {
                row = 0;
                matrix++;
            }
        }
    }
};

template <typename Element, int count>
__device__ __forceinline__ void gather(const wg_resize &params, Place at,
                                       Element (&values)[count]) {
    const auto *from = static_cast<const Element *>(params.from);
    if (at.row < params.before.rows && at.column + count <= params.before.columns &&
        at.column + count <= params.after.columns) {
        from += at.source(params);
#pragma unroll
        for (int i = 0; i < count; i++) {
            values[i] = from[i];
        }
        return;
    }
#pragma unroll
    for (int i = 0; i < count; i++) {
        values[i] = at.has_source(params) ? from[at.source(params)] : 0;
        at.advance(params);
    }
}

template <typename Element>
__global__ void __launch_bounds__(threads) resize(const wg_resize params) {
    constexpr int count = sizeof(uint4) / sizeof(Element);
    const int64_t first = (int64_t{blockIdx.x} * threads + threadIdx.x) * count;
    const int64_t total = params.matrices * params.after.rows * params.after.columns;
    if (first >= total) {
        return;
    }
    const int64_t line = first / params.after.columns;
    const int64_t matrix = params.matrices == 1 ? 0 : line / params.after.rows;
    Element values[count];
    gather(params, {matrix, line - matrix * params.after.rows, first - line * params.after.columns},
           values);
    Element *to = static_cast<Element *>(params.to) + first;
    if (first + count <= total) {
        uint4 vector;
        memcpy(&vector, values, sizeof vector);
        *reinterpret_cast<uint4 *>(to) = vector;
        return;
    }
#pragma unroll
    for (int i = 0; i < count; i++) {
        if (first + i < total) {
            to[i] = values[i];
        }
    }
}

template <typename Element>
bool launch_resize(const wg_resize &params, const wg_buffers *buffers, wg_reason *why) {
    constexpr int64_t per_block = threads * sizeof(uint4) / sizeof(Element);
    Launch shape;
    shape.grid = static_cast<unsigned>(
        ceil_div(params.matrices * params.after.rows * params.after.columns, per_block));
    shape.block = threads;
    return launch(resize<Element>, shape, buffers, why, params);
}

} // namespace
} // namespace wg

bool wg_launch_resize(const wg_resize *params, const wg_buffers *buffers, wg_reason *why) {
    switch (params->element_bytes) {
    case 1:
        return wg::launch_resize<uint8_t>(*params, buffers, why);
    case 2:
        return wg::launch_resize<uint16_t>(*params, buffers, why);
    case 4:
        return wg::launch_resize<uint32_t>(*params, buffers, why);
    default:
        return wg::launch_resize<uint64_t>(*params, buffers, why);
    }
}
