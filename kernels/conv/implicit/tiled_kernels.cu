// The second rung: implicit GEMM on the CUDA cores, through the `tiled` GEMM's main loop.
//
//     pass    rows       columns            steps
//     fwd     windows    filters            taps x channels
//     dgrad   pixels     channels           taps x filters, of one phase
//     wgrad   filters    taps x channels    windows, of one part
//
// Each group is a product of its own. It takes fp32, and tf32, fp16 and bf16 as fp32.
#include "kernels/common/launch.cuh"
#include "kernels/conv/implicit/tiled_gather.cuh"
#include "kernels/conv/packs.cuh"
#include "kernels/gemm/tiled_kernel.cuh"

namespace wg::tiled {
namespace {

template <wg_conv_pass Pass, int Long, int Short, int ThreadRows, int Blocks> struct Shape {
    static constexpr int sides[2] = {Long, Short};
    static constexpr Geometry geometry = {.rows = sides[Pass == WG_CONV_WGRAD],
                                          .columns = sides[Pass != WG_CONV_WGRAD],
                                          .depth = WG_TILED_DEPTH,
                                          .thread_rows = ThreadRows,
                                          .thread_columns = 2 * vec_size,
                                          .blocks_per_sm = Blocks};
};

template <typename T, wg_conv_pass Pass> struct Arrays {
    using Out = Element<std::conditional_t<Pass == WG_CONV_WGRAD, float, T>>;

    const T *source, *second; // `second` is W, or for wgrad Y
    ElementWriter<Out> writer;
};

// A block's tile of a product.
template <typename Tile, bool InQuads> class Block {
    static constexpr int rows = Tile::geometry.rows;
    static constexpr int columns = Tile::geometry.columns;
    static constexpr int threads = Tile::geometry.threads();

    const Layer &layer_;
    ThreadCoord corner_ = thread_coord<Tile>();
    int top_, left_;
    Accumulators<Element<float>, Tile> acc_;

  public:
    int group, level; // `level` is the phase or the part

    __device__ explicit Block(const Layer &layer) : layer_(layer) {
        const wg_division across = wg_divide(static_cast<int>(blockIdx.x), layer.tiles_across);
        const wg_division groups = wg_divide(across.quotient, layer.groups);
        const wg_division down = wg_divide(groups.quotient, layer.tiles_down);
        left_ = across.remainder * columns;
        top_ = down.remainder * rows;
        group = groups.remainder;
        level = down.quotient;
    }

    template <typename A, typename B>
    __device__ void add(const A &a, const B &b, int first_step, int steps) {
        Gatherer<A, rows, WG_TILED_DEPTH, threads, InQuads> a_loader(
            a, {top_, layer_.rows, first_step});
        Gatherer<B, columns, WG_TILED_DEPTH, threads, InQuads> b_loader(
            b, {left_, layer_.columns, first_step});
        if (steps > 0) {
            main_loop(acc_, a_loader, b_loader, steps, corner_);
        }
    }

    // start(row) is the index of a row's first column, or negative if the row has no place.
    template <typename E, typename Start>
    __device__ void write(const ElementWriter<E> &writer, const Start &start) {
        acc_.drain(top_ + corner_.row, layer_.rows, [&](int row, const float(&acc)[2 * vec_size]) {
            const int64_t index = start(row);
#pragma unroll
            for (int i = 0; i < 2; i++) {
                const int column = left_ + corner_.column + i * column_vector_gap;
                if (index >= 0 && column < layer_.columns) {
                    write_quad(writer, index + column, column, &acc[ptrdiff_t{i} * vec_size]);
                }
            }
        });
    }

  private:
    template <typename E>
    __device__ void write_quad(const ElementWriter<E> &writer, int64_t index, int column,
                               const float *acc) const {
        const int channel = group * layer_.columns + column;
        // Copies, for the reason that Accumulators::store_plain gives.
        float copies[vec_size] = {acc[0] + 0, acc[1] + 0, acc[2] + 0, acc[3] + 0};
        if constexpr (InQuads) {
            write_packs<vec_size>(writer, copies, channel, 1,
                                  [&](int) { return writer.out + index; });
        } else {
#pragma unroll
            for (int i = 0; i < vec_size; i++) {
                if (column + i < layer_.columns) {
                    writer.write(index + i, channel + i, copies[i]);
                }
            }
        }
    }
};

template <typename T, wg_conv_pass Pass, typename Tile, bool InQuads>
__device__ __forceinline__ void compute_images(const Layer &layer, const Arrays<T, Pass> &arrays) {
    Block<Tile, InQuads> block(layer);
    const int row_phase = block.level / layer.across.phases;
    const int column_phase = block.level % layer.across.phases;
    const Phase phase(layer, row_phase, column_phase);
    const int steps = phase.down.taps * phase.across.taps * layer.depth.value;
    const Patches<T, true> patches = {phase, arrays.source + block.group * layer.depth.value};
    const T *weights = arrays.second + block.group * layer.columns * layer.taps * layer.depth.value;
    if constexpr (Pass == WG_CONV_FWD) {
        block.add(patches, Stored<T, true>{weights, steps}, 0, steps);
    } else {
        block.add(patches, Reversed<T>{phase, weights, layer.columns}, 0, steps);
    }
    block.write(arrays.writer, [&](int row) -> int64_t {
        const Window at = phase.window(row);
        const int y = at.row * layer.down.phases + row_phase;
        const int x = at.column * layer.across.phases + column_phase;
        if (y >= layer.down.outputs || x >= layer.across.outputs) {
            return -1;
        }
        const int pixel = (at.image * layer.down.outputs + y) * layer.across.outputs + x;
        return int64_t{pixel} * layer.output_channels + block.group * layer.columns;
    });
}

template <typename T, typename Tile, bool InQuads>
__device__ __forceinline__ void compute_weights(const Layer &layer,
                                                const Arrays<T, WG_CONV_WGRAD> &arrays) {
    Block<Tile, InQuads> block(layer);
    const Phase phase(layer, 0, 0);
    const int first = block.level * layer.part_size;
    block.add(Stored<T, false>{arrays.second + block.group * layer.rows, layer.output_channels},
              Patches<T, false>{phase, arrays.source + block.group * layer.depth.value}, first,
              min(layer.part_size, layer.windows - first));
    block.write(arrays.writer, [&](int row) {
        return (int64_t{block.level} * layer.output_channels + block.group * layer.rows + row) *
               layer.columns;
    });
}

template <typename T, wg_conv_pass Pass, typename Tile, bool InQuads>
__global__ void __launch_bounds__(Tile::geometry.threads(), Tile::geometry.blocks_per_sm)
    conv_tiled(const __grid_constant__ Layer layer, const Arrays<T, Pass> arrays) {
    if constexpr (Pass == WG_CONV_WGRAD) {
        compute_weights<T, Tile, InQuads>(layer, arrays);
    } else {
        compute_images<T, Pass, Tile, InQuads>(layer, arrays);
    }
}

// One launch's arguments.
struct Call {
    const wg_conv &conv;
    const Layer &layer;
    void *out;
    const wg_buffers *buffers;
    wg_reason *why;

    template <typename T, wg_conv_pass Pass, typename Tile, bool InQuads> bool enqueue() const {
        void *const *operands = buffers->operands;
        const Arrays<T, Pass> arrays = {
            static_cast<const T *>(operands[wg_conv_source(&conv)]),
            static_cast<const T *>(operands[Pass == WG_CONV_WGRAD ? WG_CONV_Y : WG_CONV_W]),
            {out, operands[WG_CONV_BIAS], operands[WG_CONV_RESIDUAL], conv.epilogue,
             conv.residual}};
        const int blocks =
            layer.tiles_down.value * layer.tiles_across.value * layer.groups.value * layer.levels;
        return launch(conv_tiled<T, Pass, Tile, InQuads>,
                      {dim3(blocks), dim3(Tile::geometry.threads())}, buffers, why, layer, arrays);
    }

    template <wg_conv_pass Pass> bool enqueue_pass() const {
#define WG_SHAPE(NAME, ...) using NAME = Shape<Pass, __VA_ARGS__>;
        WG_TILED_SHAPES(WG_SHAPE)
#undef WG_SHAPE
        if (!layer.in_quads) {
            return with_float_element(conv.type, why, [&](auto element) {
                return enqueue<typename decltype(element)::In, Pass, Small, false>();
            });
        }
        if (layer.shape == 0) {
            return enqueue<float, Pass, Large, true>();
        }
        return layer.shape == 1 ? enqueue<float, Pass, Long, true>()
                                : enqueue<float, Pass, Small, true>();
    }
};

} // namespace
} // namespace wg::tiled

bool wg_launch_tiled(const wg_conv *conv, const wg_tiled_job *job, void *out,
                     const wg_buffers *buffers, wg_reason *why) {
    const wg::tiled::Call call = {*conv, *job, out, buffers, why};
    if (conv->pass == WG_CONV_FWD) {
        return call.enqueue_pass<WG_CONV_FWD>();
    }
    return conv->pass == WG_CONV_DGRAD ? call.enqueue_pass<WG_CONV_DGRAD>()
                                       : call.enqueue_pass<WG_CONV_WGRAD>();
}
