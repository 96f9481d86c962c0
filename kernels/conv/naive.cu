// Direct convolution.
//
// Idea     A thread computes one element of the output, straight from global memory.
// Tile     None.
// Warps    All alike.
// Memory   None.
// Refuses  Nothing.
#include "kernels/common/element_grid.cuh"
#include "kernels/conv/elements.cuh"

namespace wg {
namespace {

template <typename In> struct Tensor {
    const In *data;
    wg_conv_strides steps;

    __device__ accumulator_t<In> at(int item, int pixel, int channel) const {
        return static_cast<accumulator_t<In>>(data[wg_conv_offset(steps, item, pixel, channel)]);
    }
};

template <typename In> struct Layer {
    wg_conv conv;
    Tensor<In> x, w, y;
    int channels, filters; // of a group

    __device__ accumulator_t<In> forward(int image, int pixel, int filter) const {
        const int first_channel = filter / filters * channels;
        accumulator_t<In> sum = 0;
        for (int tap = 0; tap < conv.r * conv.s; tap++) {
            const int under = wg_conv_input_pixel(&conv, pixel, tap);
            for (int c = 0; under >= 0 && c < channels; c++) {
                sum += x.at(image, under, first_channel + c) * w.at(filter, tap, c);
            }
        }
        return sum;
    }

    __device__ accumulator_t<In> data_gradient(int image, int pixel, int channel) const {
        const int first_filter = channel / channels * filters;
        accumulator_t<In> sum = 0;
        for (int tap = 0; tap < conv.r * conv.s; tap++) {
            const int over = wg_conv_output_pixel(&conv, pixel, tap);
            for (int k = first_filter; over >= 0 && k < first_filter + filters; k++) {
                sum += y.at(image, over, k) * w.at(k, tap, channel % channels);
            }
        }
        return sum;
    }

    __device__ accumulator_t<In> weight_gradient(int filter, int tap, int channel) const {
        const int first_channel = filter / filters * channels;
        accumulator_t<In> sum = 0;
        for (int pixel = 0; pixel < conv.p * conv.q; pixel++) {
            const int under = wg_conv_input_pixel(&conv, pixel, tap);
            for (int image = 0; under >= 0 && image < conv.batch; image++) {
                sum += y.at(image, pixel, filter) * x.at(image, under, first_channel + channel);
            }
        }
        return sum;
    }

    __device__ accumulator_t<In> element(int item, int pixel, int channel) const {
        if (conv.pass == WG_CONV_FWD) {
            return forward(item, pixel, channel);
        }
        return conv.pass == WG_CONV_DGRAD ? data_gradient(item, pixel, channel)
                                          : weight_gradient(item, pixel, channel);
    }
};

// The grid's rows are the pixels of every item of the output, and its columns the channels.
template <typename E>
__global__ void __launch_bounds__(ElementGrid::threads)
    conv_naive(const Layer<typename E::In> layer, const ElementGrid grid, int pixels,
               const wg_conv_strides steps, const ElementWriter<E> out) {
    grid.for_each([&](int64_t row, int64_t channel) {
        const int item = static_cast<int>(row) / pixels;
        const int pixel = static_cast<int>(row) % pixels;
        out.write(wg_conv_offset(steps, item, pixel, channel), channel,
                  scaled(layer.element(item, pixel, static_cast<int>(channel)), layer.conv.scale));
    });
}

bool enqueue(const wg_task *task, const wg_plan *, const wg_buffers *buffers, wg_reason *why) {
    const auto &conv = *static_cast<const wg_conv *>(task->problem);
    const int output = wg_conv_output(&conv);
    const wg_conv_tensor sizes = wg_conv_tensor_of(&conv, output);
    const ElementGrid grid = {int64_t{sizes.items} * sizes.pixels, sizes.channels};
    return with_conv_element(conv.type, why, [&](auto element) {
        using E = decltype(element);
        using In = typename E::In;
        const auto tensor = [&](int operand) {
            return Tensor<In>{static_cast<const In *>(buffers->operands[operand]),
                              wg_conv_strides_of(&conv, operand)};
        };
        const Layer<In> layer = {conv,
                                 tensor(WG_CONV_X),
                                 tensor(WG_CONV_W),
                                 tensor(WG_CONV_Y),
                                 conv.c / conv.groups,
                                 conv.k / conv.groups};
        return launch(conv_naive<E>, grid.shape(), buffers, why, layer, grid, sizes.pixels,
                      wg_conv_strides_of(&conv, output), writer_of<E>(conv, buffers->operands));
    });
}

bool list_configs(const wg_task *, wg_configs *list, wg_reason *) {
    return wg_add_config(list, 0, "direct");
}

} // namespace
} // namespace wg

constexpr wg_variant wg_conv_naive = [] {
    wg_variant variant = {};
    variant.name = "naive";
    variant.summary = "direct convolution: a thread for each element of the output";
    variant.origin = WG_OURS;
    variant.configs = wg::list_configs;
    variant.launch = wg::enqueue;
    return variant;
}();
