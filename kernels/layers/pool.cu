// The `pool` family's kernels. Both directions gather, so a thread writes each result once.
#include "kernels/layers/vectorized.cuh"

namespace wg {
namespace {

struct Pixel {
    int item, y, x;

    __device__ Pixel(int row, int height, int width)
        : item(row / width / height), y(row / width % height), x(row % width) {}
};

template <typename T, int N>
__global__ void __launch_bounds__(layer_threads)
    forward(Operands operands, wg_pool_shape pool, GridStride loop) {
    pdl_wait();
    const int column = loop.vector() * N;
    const bool adds = pool.kind >= WG_POOL_MEAN;
    const T *image = operands.as<const T>(WG_POOL_IMAGE);
    int8_t *taps = operands.as<int8_t>(WG_POOL_ARGMAX);
    loop.for_rows([&](int row) {
        const Pixel window(row, pool.p, pool.q);
        const int top = window.y * pool.stride_h - pool.pad_h;
        const int left = window.x * pool.stride_w - pool.pad_w;
        Floats<N> result = splat<N>(adds ? 0 : -INFINITY);
        Floats<N> winner = splat<N>(0);
        for (int y = max(top, 0); y < min(top + pool.r, pool.h); y++) {
            const int64_t line = (int64_t{window.item} * pool.h + y) * pool.w;
#pragma unroll 3
            for (int x = max(left, 0); x < min(left + pool.s, pool.w); x++) {
                const Floats<N> value = load_floats<N>(image, (line + x) * pool.c + column);
                const int byte = ((y - top) * pool.s + x - left) & 0xff;
                const auto tap = static_cast<float>((byte ^ 0x80) - 0x80);
#pragma unroll
                for (int i = 0; i < N; i++) {
                    winner.at[i] = value.at[i] > result.at[i] ? tap : winner.at[i];
                    result.at[i] = adds ? fmaf(value.at[i], pool.factor, result.at[i])
                                        : fmaxf(result.at[i], value.at[i]);
                }
            }
        }
        const int64_t index = int64_t{row} * pool.c + column;
        store_floats(operands.as<T>(WG_POOL_POOLED), index, result);
        if (taps != nullptr) {
            store_floats(taps, index, winner);
        }
    });
}

// Converting int8 to fp32 would take longer than loading it. Instead each byte is shifted to the
// top of a word, where it decides an integer comparison.
__global__ void __launch_bounds__(layer_threads)
    max_int8(Operands operands, wg_pool_shape pool, GridStride loop) {
    constexpr int words = sizeof(uint4) / sizeof(int);
    pdl_wait();
    const uint4 *image = operands.as<const uint4>(WG_POOL_IMAGE) + loop.vector();
    loop.for_rows([&](int row) {
        const Pixel window(row, pool.p, pool.q);
        const int top = window.y * pool.stride_h - pool.pad_h;
        const int left = window.x * pool.stride_w - pool.pad_w;
        int most[words][4];
#pragma unroll
        for (int i = 0; i < 4 * words; i++) {
            most[i / 4][i % 4] = INT32_MIN;
        }
        for (int y = max(top, 0); y < min(top + pool.r, pool.h); y++) {
            const int64_t line = (int64_t{window.item} * pool.h + y) * pool.w;
#pragma unroll 3
            for (int x = max(left, 0); x < min(left + pool.s, pool.w); x++) {
                const uint4 loaded = image[(line + x) * loop.vectors];
                const uint32_t bytes[words] = {loaded.x, loaded.y, loaded.z, loaded.w};
#pragma unroll
                for (int i = 0; i < 4 * words; i++) {
                    most[i / 4][i % 4] =
                        max(most[i / 4][i % 4], static_cast<int>(bytes[i / 4] << (24 - i % 4 * 8)));
                }
            }
        }
        const auto top_bytes = [](const int(&of)[4]) {
            return __byte_perm(__byte_perm(of[0], of[1], 0x73), __byte_perm(of[2], of[3], 0x73),
                               0x5410);
        };
        operands.as<uint4>(WG_POOL_POOLED)[int64_t{row} * loop.vectors + loop.vector()] = {
            top_bytes(most[0]), top_bytes(most[1]), top_bytes(most[2]), top_bytes(most[3])};
    });
}

// The windows, along one direction, that cover a place in the padded image.
struct Cover {
    int first, last;

    __device__ Cover(int place, int taps, int stride, int windows)
        : first(place < taps ? 0 : (place - taps) / stride + 1),
          last(min(place / stride, windows - 1)) {}
};

template <typename T, int N>
__global__ void __launch_bounds__(layer_threads)
    backward(Operands operands, wg_pool_shape pool, GridStride loop) {
    pdl_wait();
    const int column = loop.vector() * N;
    const int8_t *taps = operands.as<const int8_t>(WG_POOL_ARGMAX);
    loop.for_rows([&](int row) {
        const Pixel pixel(row, pool.h, pool.w);
        const int y = pixel.y + pool.pad_h, x = pixel.x + pool.pad_w;
        const Cover down(y, pool.r, pool.stride_h, pool.p);
        const Cover across(x, pool.s, pool.stride_w, pool.q);
        Floats<N> sum = splat<N>(0);
        for (int p = down.first; p <= down.last; p++) {
            for (int q = across.first; q <= across.last; q++) {
                const int64_t index =
                    ((int64_t{pixel.item} * pool.p + p) * pool.q + q) * pool.c + column;
                const int byte = ((y - p * pool.stride_h) * pool.s + x - q * pool.stride_w) & 0xff;
                const auto tap = static_cast<float>((byte ^ 0x80) - 0x80);
                const Floats<N> dy = load_floats<N>(operands.as<const T>(WG_POOL_POOLED), index);
                const Floats<N> winner = load_or<N>(taps, index, tap);
#pragma unroll
                for (int i = 0; i < N; i++) {
                    sum.at[i] += winner.at[i] == tap ? dy.at[i] * pool.factor : 0;
                }
            }
        }
        store_floats(operands.as<T>(WG_POOL_IMAGE), int64_t{row} * pool.c + column, sum);
    });
}

bool launch_pool(const wg_task *task, const wg_plan *, const wg_buffers *buffers, wg_reason *why) {
    const auto &pool = *static_cast<const wg_pool *>(task->problem);
    const wg_pool_shape &shape = pool.shape;
    const int rows = shape.batch * (pool.backward ? shape.h * shape.w : shape.p * shape.q);
    if (pool.type == WG_INT8 && shape.kind == WG_POOL_MAX && !pool.backward &&
        shape.c % int{sizeof(uint4)} == 0) {
        const GridStride loop(task->device, rows, shape.c / int{sizeof(uint4)});
        return launch(max_int8, loop.shape(), buffers, why, Operands(buffers), shape, loop);
    }
    return with_any_vector(pool.type, shape.c, [&](auto vector_type) {
        using T = typename decltype(vector_type)::T;
        constexpr int width = decltype(vector_type)::width;
        const GridStride loop(task->device, rows, shape.c / width);
        return launch(pool.backward ? backward<T, width> : forward<T, width>, loop.shape(), buffers,
                      why, Operands(buffers), shape, loop);
    });
}

} // namespace
} // namespace wg

constexpr wg_variant wg_pool_auto = wg::layer_variant(wg::launch_pool);
