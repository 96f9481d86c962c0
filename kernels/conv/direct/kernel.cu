// Direct fwd and dgrad on the CUDA cores, in either layout as it lies.
//
// Idea     Few output channels leave a GEMM's tile empty. Here a thread has all of them, or a
// chunk,
//          for a few pixels. A warp's pixels are neighbours, so L1 serves the windows' overlap.
// Tile     128 threads of one of WG_DIRECT_SHAPES, in one group and one stride phase.
// Warps    Four.
// Memory   The chunk's weights in fp32, as [tap][input][output]: up to 48 KiB.
// Refuses  Nothing itself.
#include "kernels/arch/ptx.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/conv/direct/params.h"
#include "kernels/conv/vectors.cuh"

namespace wg::direct {
namespace {

using Params = wg_direct_params;

constexpr int threads = WG_DIRECT_THREADS;

template <typename T> struct Arrays {
    const T *source, *weights;
    ElementWriter<Element<T>> writer;
};

struct Window {
    int image, row, column;
};

// A load takes `Width` of a pixel's channels.
template <typename T, int Pixels, int Channels, int Width> class Block {
  public:
    __device__ Block(const Params &params, const Arrays<T> &arrays)
        : params_(params), arrays_(arrays) {
        const wg_division chunk = wg_divide(static_cast<int>(blockIdx.x), params.chunks);
        const wg_division across = wg_divide(chunk.quotient, params.phases_w);
        const wg_division down = wg_divide(across.quotient, params.phases_h);
        const wg_division group = wg_divide(down.quotient, params.groups);
        first_output_ = chunk.remainder * Channels;
        phase_w_ = across.remainder;
        phase_h_ = down.remainder;
        group_ = group.remainder;
        first_window_ = group.quotient * threads * Pixels + static_cast<int>(threadIdx.x);
    }

    __device__ __forceinline__ void run() const {
        float acc[Pixels][Channels] = {};
        pdl_wait();
        load_weights();
        __syncthreads();
        accumulate(acc);
#pragma unroll
        for (int i = 0; i < Pixels; i++) {
            store(i, acc[i]);
        }
    }

  private:
    static constexpr int weight_width = Channels < WG_DIRECT_VECTOR ? Channels : WG_DIRECT_VECTOR;
    // Enough loads in flight to hide L1's latency.
    static constexpr int loads_unrolled = Channels == 1 ? 1 : Pixels * Width == 1 ? 8 : 4 / Width;

    __device__ const wg_stride_phase &down() const {
        return params_.dim_h.phase[phase_h_];
    }
    __device__ const wg_stride_phase &across() const {
        return params_.dim_w.phase[phase_w_];
    }

    // Past the last, it is the last again.
    __device__ Window window(int which) const {
        const int index = min(first_window_ + which * threads, params_.windows - 1);
        const auto [line, column] = wg_divide(index, params_.phase_columns);
        const auto [image, row] = wg_divide(line, params_.phase_rows);
        return {image, row, column};
    }

    __device__ __forceinline__ void load_weights() const {
        const auto &steps = params_.weights;
        const int count = down().taps * across().taps * params_.inputs.value * Channels;
        const int output =
            min(first_output_ + static_cast<int>(threadIdx.x) % Channels, params_.outputs - 1);
        const T *const first = arrays_.weights + (group_ * steps.group + output * steps.output);
#pragma unroll 4
        for (int i = static_cast<int>(threadIdx.x); i < count; i += threads) {
            const auto [tap, input] = wg_divide(i / Channels, params_.inputs);
            const int r = down().first_tap + tap / across().taps * params_.dim_h.tap_step;
            const int s = across().first_tap + tap % across().taps * params_.dim_w.tap_step;
            shared_at<float>(dynamic_shared_memory() + i * sizeof(float)) =
                static_cast<float>(first[input * steps.input + r * steps.row + s * steps.column]);
        }
    }

    __device__ __forceinline__ void accumulate(float (&acc)[Pixels][Channels]) const {
        const wg_conv_dim &dim_h = params_.dim_h;
        const wg_conv_dim &dim_w = params_.dim_w;
        const wg_image_steps &steps = params_.source;
        int top[Pixels], left[Pixels], corner[Pixels];
#pragma unroll
        for (int i = 0; i < Pixels; i++) {
            const Window at = window(i);
            top[i] = at.row * dim_h.stride + down().offset;
            left[i] = at.column * dim_w.stride + across().offset;
            corner[i] = at.image * steps.image + (top[i] * dim_w.sources + left[i]) * steps.pixel;
        }
        const int first_input = group_ * params_.inputs.value * steps.channel;
        uint32_t weights = dynamic_shared_memory();
#pragma unroll 1
        for (int dy = 0; dy < down().taps * dim_h.dilation; dy += dim_h.dilation) {
#pragma unroll 1
            for (int dx = 0; dx < across().taps * dim_w.dilation; dx += dim_w.dilation) {
                bool exists[Pixels];
#pragma unroll
                for (int i = 0; i < Pixels; i++) {
                    exists[i] = wg_in_range(top[i] + dy, dim_h.sources) &&
                                wg_in_range(left[i] + dx, dim_w.sources);
                }
                int offset = first_input + (dy * dim_w.sources + dx) * steps.pixel;
#pragma unroll loads_unrolled
                for (int input = 0; input < params_.inputs.value; input += Width) {
                    float values[Pixels][Width];
#pragma unroll
                    for (int i = 0; i < Pixels; i++) {
                        Vector<T, Width>::load(arrays_.source + (corner[i] + offset), exists[i])
                            .widen(values[i]);
                    }
                    multiply(acc, values, weights);
                    offset += Width * steps.channel;
                    weights += sizeof(float) * Width * Channels;
                }
            }
        }
    }

    __device__ __forceinline__ static void multiply(float (&acc)[Pixels][Channels],
                                                    const float (&values)[Pixels][Width],
                                                    uint32_t weights) {
#pragma unroll
        for (int j = 0; j < Width * Channels; j += weight_width) {
            float weight[weight_width];
            const auto packed = shared_at<Vector<float, weight_width>>(weights + j * sizeof(float));
            packed.widen(weight);
#pragma unroll
            for (int i = 0; i < Pixels * weight_width; i++) {
                acc[i / weight_width][j % Channels + i % weight_width] +=
                    values[i / weight_width][j / Channels] * weight[i % weight_width];
            }
        }
    }

    __device__ __forceinline__ void store(int which, float (&acc)[Channels]) const {
        const wg_image_steps &steps = params_.output;
        const Window at = window(which);
        const int y = at.row * params_.dim_h.phases + phase_h_;
        const int x = at.column * params_.dim_w.phases + phase_w_;
        const bool exists = first_window_ + which * threads < params_.windows &&
                            y < params_.dim_h.outputs && x < params_.dim_w.outputs;
        const int channel = group_ * params_.outputs + first_output_;
        const unsigned present = (1U << min(params_.outputs - first_output_, Channels)) - 1;
        T *const out = arrays_.writer.out + (at.image * steps.image + channel * steps.channel +
                                             (y * params_.dim_w.outputs + x) * steps.pixel);
        write_planes<1>(arrays_.writer, acc, channel, exists ? present : 0,
                        [&](int i) { return out + i * steps.channel; });
    }

    const Params &params_;
    const Arrays<T> &arrays_;
    int first_output_, phase_w_, phase_h_, group_, first_window_;
};

template <typename T, int Pixels, int Channels, int Width>
__global__ void __launch_bounds__(threads)
    conv_direct(const __grid_constant__ Params params, const __grid_constant__ Arrays<T> arrays) {
    Block<T, Pixels, Channels, Width>(params, arrays).run();
}

template <typename T, int Index>
bool enqueue(const wg_conv &conv, const Params &params, const wg_buffers *buffers, wg_reason *why) {
    constexpr wg_direct_shape tile = WG_DIRECT_SHAPES[Index];
    constexpr int width = Index == 0 ? 1 : WG_DIRECT_VECTOR;
    const Arrays<T> arrays = {static_cast<const T *>(buffers->operands[wg_conv_source(&conv)]),
                              static_cast<const T *>(buffers->operands[WG_CONV_W]),
                              writer_of<Element<T>>(conv, buffers->operands)};
    Launch shape = {dim3(params.blocks), dim3(threads), static_cast<size_t>(params.shared_bytes)};
    shape.pdl = true;
    return launch(params.vectorized ? conv_direct<T, tile.pixels, tile.channels, width>
                                    : conv_direct<T, tile.pixels, tile.channels, 1>,
                  shape, buffers, why, params, arrays);
}

} // namespace
} // namespace wg::direct

bool wg_launch_direct(const wg_conv *conv, const wg_direct_params *params,
                      const wg_buffers *buffers, wg_reason *why) {
    return wg::with_float_element(conv->type, why, [&](auto element) {
        using T = typename decltype(element)::In;
        constexpr int shapes = sizeof(T) == sizeof(float) ? WG_COUNT(WG_DIRECT_SHAPES) : 1;
        return wg::with_instance<shapes>(params->shape, [&](auto index) {
            return wg::direct::enqueue<T, index>(*conv, *params, buffers, why);
        });
    });
}
