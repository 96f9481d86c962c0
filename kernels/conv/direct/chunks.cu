// Direct fp32 fwd and dgrad on the CUDA cores, in either layout as it lies.
//
// Idea     Few output channels leave a GEMM's tile empty. Here a thread has a chunk of them, for a
//          few pixels. A warp's pixels are neighbours, so L1 serves the windows' overlap. Where
//          channels are vectorized, eight lanes share a pixel and read a cache line of it.
// Tile     128 threads of one of WG_DIRECT_SHAPES, in one group and one stride phase.
// Warps    Four.
// Memory   The chunk's weights, in the order of their use: up to 48 KiB.
// Refuses  Nothing itself.
#include "kernels/arch/prefetch.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/conv/direct/params.h"
#include "kernels/conv/vectors.cuh"

namespace wg::direct {
namespace {

using Params = wg_direct_params;

constexpr int threads = WG_DIRECT_THREADS;
constexpr int blocks_per_sm = 4; // or ptxas saves registers, and waits for each load in turn
constexpr int vector = WG_DIRECT_VECTOR;

struct Arrays {
    const float *source, *weights;
    ElementWriter<Element<float>> writer;
};

struct Window {
    int image, row, column;
};

template <int Pixels, int Channels, bool Vectorized> class Block {
  public:
    __device__ Block(const Params &params, const Arrays &arrays)
        : params_(params), arrays_(arrays) {
        const wg_division chunk = wg_divide(static_cast<int>(blockIdx.x), params.chunks);
        const wg_division across = wg_divide(chunk.quotient, params.phases_w);
        const wg_division down = wg_divide(across.quotient, params.phases_h);
        const wg_division group = wg_divide(down.quotient, params.groups);
        first_output_ = chunk.remainder * Channels;
        phase_w_ = across.remainder;
        phase_h_ = down.remainder;
        down_ = params.dim_h.phase[phase_h_];
        across_ = params.dim_w.phase[phase_w_];
        group_ = group.remainder;
        first_window_ = group.quotient * params.tiles * at_once * Pixels + thread() / slices;
    }

    __device__ __forceinline__ void run() {
        pdl_wait();
        load_weights();
        __syncthreads();
#pragma unroll 1
        for (int tile = 0; tile < params_.tiles; tile++, first_window_ += at_once * Pixels) {
            float acc[Pixels][Channels] = {};
            accumulate(acc);
#pragma unroll
            for (int i = 0; i < Pixels; i++) {
                add_slices(acc[i]);
                store(i, acc[i]);
            }
        }
    }

  private:
    static constexpr int slices = Vectorized ? WG_DIRECT_SLICES : 1;
    static constexpr int at_once = threads / slices; // pixels
    static constexpr int batch =
        Pixels < vector ? 8 : vector; // of a pixel's inputs, loaded together

    struct Taps {
        const float *pixels[Pixels];
        bool exists[Pixels];
    };

    __device__ static int thread() {
        return static_cast<int>(threadIdx.x);
    }

    // Where the weight is among its tap's. The slices' vectors lie side by side.
    __device__ static uint32_t place(int input, int output) {
        const int slice = input / batch % slices;
        const int own = (input / (batch * slices) * batch + input % batch) * Channels + output;
        return ((own / vector * slices + slice) * vector + output % vector) * sizeof(float);
    }
    __device__ int tap_bytes() const {
        return params_.room * Channels * int{sizeof(float)};
    }

    // Past the last, it is the last again.
    __device__ Window window(int which) const {
        const int index = min(first_window_ + which * at_once, params_.windows - 1);
        const auto [line, column] = wg_divide(index, params_.phase_columns);
        const auto [image, row] = wg_divide(line, params_.phase_rows);
        return {image, row, column};
    }

    __device__ __forceinline__ void load_weights() const {
        const auto &steps = params_.weights;
        const int terms = down_.taps * across_.taps * params_.inputs.value;
        const int own = thread() % Channels;
        const int output = min(first_output_ + own, params_.outputs.value - 1);
        const float *const first = arrays_.weights + (group_ * steps.group + output * steps.output);
#pragma unroll 1
        for (int term = thread() / Channels; term < terms; term += threads / Channels) {
            const auto [tap, input] = wg_divide(term, params_.inputs);
            const int r = down_.first_tap + tap / across_.taps * params_.dim_h.tap_step;
            const int s = across_.first_tap + tap % across_.taps * params_.dim_w.tap_step;
            cp_async_element(dynamic_shared_memory() + tap * tap_bytes() + place(input, own),
                             first + (input * steps.input + r * steps.row + s * steps.column),
                             true);
        }
        cp_async_commit();
        cp_async_wait<0>();
    }

    __device__ __forceinline__ void accumulate(float (&acc)[Pixels][Channels]) const {
        const wg_conv_dim &dim_h = params_.dim_h;
        const wg_conv_dim &dim_w = params_.dim_w;
        const wg_image_steps &steps = params_.source;
        const int first_input = thread() % slices * batch;
        int top[Pixels], left[Pixels];
        Taps taps;
#pragma unroll
        for (int i = 0; i < Pixels; i++) {
            const Window at = window(i);
            top[i] = at.row * dim_h.stride + down_.offset;
            left[i] = at.column * dim_w.stride + across_.offset;
            taps.pixels[i] =
                arrays_.source +
                (at.image * steps.image + (top[i] * dim_w.sources + left[i]) * steps.pixel +
                 (group_ * params_.inputs.value + first_input) * steps.channel);
        }
        uint32_t weights = dynamic_shared_memory() + place(first_input, 0);
#pragma unroll 1
        for (int dy = 0; dy < down_.taps * dim_h.dilation; dy += dim_h.dilation) {
#pragma unroll 1
            for (int dx = 0; dx < across_.taps * dim_w.dilation; dx += dim_w.dilation) {
#pragma unroll
                for (int i = 0; i < Pixels; i++) {
                    taps.exists[i] = wg_in_range(top[i] + dy, dim_h.sources) &&
                                     wg_in_range(left[i] + dx, dim_w.sources);
                }
                add_tap(acc, taps, (dy * dim_w.sources + dx) * steps.pixel, weights,
                        params_.inputs.value - first_input);
                weights += tap_bytes();
            }
        }
    }

    __device__ __forceinline__ void add_tap(float (&acc)[Pixels][Channels], const Taps &taps,
                                            int offset, uint32_t weights, int inputs) const {
#pragma unroll 1
        for (; inputs >= batch; inputs -= batch * slices) {
            add_batch<batch>(acc, taps, offset, weights);
            offset += batch * slices * params_.source.channel;
            weights += place(batch * slices, 0);
        }
        if constexpr (!Vectorized) {
#pragma unroll 1
            for (; inputs >= 3; inputs -= 3) { // as many as an image has colours
                add_batch<3>(acc, taps, offset, weights);
                offset += 3 * params_.source.channel;
                weights += place(3, 0);
            }
#pragma unroll 1
            for (; inputs > 0; inputs--) {
                add_batch<1>(acc, taps, offset, weights);
                offset += params_.source.channel;
                weights += place(1, 0);
            }
        }
    }

    template <int Inputs>
    __device__ __forceinline__ void add_batch(float (&acc)[Pixels][Channels], const Taps &taps,
                                              int offset, uint32_t weights) const {
        constexpr int width = Vectorized ? vector : 1;
        float values[Pixels][Inputs];
#pragma unroll
        for (int input = 0; input < Inputs; input += width) {
#pragma unroll
            for (int i = 0; i < Pixels; i++) {
                Vector<float, width>::load(
                    taps.pixels[i] + (offset + input * params_.source.channel), taps.exists[i])
                    .widen(&values[i][input]);
            }
        }
#pragma unroll
        for (int j = 0; j < Inputs * Channels; j += vector) {
            const float4 four = shared_at<float4>(weights + place(j / Channels, j % Channels));
            const float weight[] = {four.x, four.y, four.z, four.w};
#pragma unroll
            for (int i = 0; i < Pixels * vector; i++) {
                acc[i / vector][j % Channels + i % vector] +=
                    values[i / vector][j / Channels] * weight[i % vector];
            }
        }
    }

    __device__ __forceinline__ static void add_slices(float (&acc)[Channels]) {
#pragma unroll
        for (int distance = 1; distance < slices; distance *= 2) {
#pragma unroll
            for (float &sum : acc) {
                sum += __shfl_xor_sync(full_mask, sum, distance);
            }
        }
    }

    __device__ __forceinline__ void store(int which, float (&acc)[Channels]) const {
        const wg_image_steps &steps = params_.output;
        const Window at = window(which);
        const int y = at.row * params_.dim_h.phases + phase_h_;
        const int x = at.column * params_.dim_w.phases + phase_w_;
        const bool exists = thread() % slices == 0 &&
                            first_window_ + which * at_once < params_.windows &&
                            y < params_.dim_h.outputs && x < params_.dim_w.outputs;
        const int channel = group_ * params_.outputs.value + first_output_;
        const unsigned present = (1U << min(params_.outputs.value - first_output_, Channels)) - 1;
        float *const out = arrays_.writer.out + (at.image * steps.image + channel * steps.channel +
                                                 (y * params_.dim_w.outputs + x) * steps.pixel);
        write_planes<1>(arrays_.writer, acc, channel, exists ? present : 0,
                        [&](int i) { return out + ptrdiff_t{i} * steps.channel; });
    }

    const Params &params_;
    const Arrays &arrays_;
    wg_stride_phase down_, across_;
    int first_output_, phase_w_, phase_h_, group_, first_window_;
};

template <int Pixels, int Channels, bool Vectorized>
__global__ void __launch_bounds__(threads, blocks_per_sm)
    conv_direct(const __grid_constant__ Params params, const __grid_constant__ Arrays arrays) {
    Block<Pixels, Channels, Vectorized>(params, arrays).run();
}

} // namespace
} // namespace wg::direct

bool wg_launch_direct(const wg_conv *conv, const wg_direct_params *params,
                      const wg_buffers *buffers, wg_reason *why) {
    using namespace wg;
    const direct::Arrays arrays = {
        static_cast<const float *>(buffers->operands[wg_conv_source(conv)]),
        static_cast<const float *>(buffers->operands[WG_CONV_W]),
        writer_of<Element<float>>(*conv, buffers->operands)};
    Launch shape = {dim3(params->blocks), dim3(direct::threads),
                    static_cast<size_t>(params->shared_bytes)};
    shape.pdl = true;
    return with_instance<WG_COUNT(WG_DIRECT_SHAPES)>(params->kernel, [&](auto index) {
        constexpr wg_direct_shape tile = WG_DIRECT_SHAPES[index];
        constexpr bool may_vectorize = index < WG_DIRECT_VECTORIZED_SHAPES;
        return launch(params->vectorized
                          ? direct::conv_direct<tile.pixels, tile.channels, may_vectorize>
                          : direct::conv_direct<tile.pixels, tile.channels, false>,
                      shape, buffers, why, *params, arrays);
    });
}
