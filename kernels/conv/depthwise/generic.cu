// Depthwise convolution with any filter, stride and type, including 1-D and strided dgrad.
//
// Idea     A thread loops over the taps a chunk at a time. At stride 1 a chunk of n taps needs only
//          n + 7 loads; at any other a chunk is one tap. int8 accumulates in fp32, which is exact
//          for the filters that variant.c accepts.
// Tile     A thread takes eight outputs of a row, by one vector of channels.
// Warps    Four, which all load and compute.
// Memory   The block's filters as floats, up to 48 KiB; for wgrad, the threads' partial sums.
// Refuses  Nothing itself.
#include "kernels/conv/depthwise/thread.cuh"

namespace wg::depthwise {
namespace {

constexpr int columns = WG_GENERIC_COLUMNS;
constexpr int filter_loads = 4;

template <int Chunk, typename T>
__device__ __forceinline__ auto chunk_segment(const T *source, const Params &params,
                                              const Tile &tile, int channel, int tap) {
    return source_segment<columns + Chunk - 1>(source, params, tile, channel,
                                               tap * params.dim_w.dilation,
                                               params.columns.spacing.value * params.dim_w.stride);
}

template <int Channels, typename T, int Span>
__device__ __forceinline__ void read_row(float *values, const RowSegment<const T, Span> &segment,
                                         int row) {
    Vector<T, Channels> vectors[Span];
    segment.load(vectors, row);
    widen(values, vectors);
}

template <typename E, int Channels, int Chunk>
__device__ __forceinline__ void add_chunk(float (&acc)[columns * Channels], const Params &params,
                                          const Tile &tile,
                                          const Filters<Channels, filter_loads> &filters,
                                          const typename E::In *source, int channel, int first) {
    const auto segment = chunk_segment<Chunk>(source, params, tile, channel, first);
#pragma unroll 1
    for (int r = 0; r < tile.rows.phase.taps; r++) {
        float values[(columns + Chunk - 1) * Channels];
        read_row<Channels>(values, segment, tile.rows.source + r * params.dim_h.dilation);
#pragma unroll
        for (int s = 0; s < Chunk; s++) {
            if (s > 0 && first + s >= tile.columns.phase.taps) {
                break;
            }
            const Floats<Channels> weight = filters.at(params, tile, r, first + s);
#pragma unroll
            for (int i = 0; i < columns; i++) {
                multiply_add<Channels>(&acc[i * Channels], &values[(i + s) * Channels], weight.at);
            }
        }
    }
}

template <typename E, int Channels, int Chunk>
__global__ void __launch_bounds__(WG_DEPTHWISE_THREADS, WG_GENERIC_BLOCKS)
    depthwise_generic(const __grid_constant__ Params params, const Arrays<E> arrays) {
    const ThreadSlice<Channels> thread(params);
    pdl_wait();
    const Filters<Channels, filter_loads> filters(params, thread, arrays.second);
    thread.template for_tiles<true>(params, [&](const Tile &tile) {
        if (tile.rows.output >= params.dim_h.outputs) {
            return;
        }
        float acc[columns * Channels] = {};
#pragma unroll 1
        for (int first = 0; first < tile.columns.phase.taps; first += Chunk) {
            add_chunk<E, Channels, Chunk>(acc, params, tile, filters, arrays.source, thread.channel,
                                          first);
        }
        if constexpr (std::is_same_v<E, ScaledInt8>) {
#pragma unroll
            for (float &sum : acc) {
                sum *= arrays.scale;
            }
        }
        output_segment<columns>(arrays.writer.out, params, tile, thread.channel)
            .write(arrays.writer, acc, thread.channel, tile.rows.output);
    });
}

template <typename E, int Channels, int Chunk>
__global__ void __launch_bounds__(WG_DEPTHWISE_THREADS, WG_GENERIC_BLOCKS)
    depthwise_generic_wgrad(const __grid_constant__ Params params, const Arrays<E> arrays) {
    const ThreadSlice<Channels> thread(params);
    const int r = static_cast<int>(blockIdx.y) % params.r;
    const int first = static_cast<int>(blockIdx.y) / params.r * Chunk;
    float acc[Chunk][Channels] = {};
    pdl_wait();
    thread.template for_tiles<true>(params, [&](const Tile &tile) {
        Vector<typename E::In, Channels> gradients[columns];
        output_segment<columns>(arrays.second, params, tile, thread.channel)
            .load(gradients, tile.rows.output);
        float values[(columns + Chunk - 1) * Channels];
        read_row<Channels>(values,
                           chunk_segment<Chunk>(arrays.source, params, tile, thread.channel, first),
                           tile.rows.source + r * params.dim_h.dilation);
#pragma unroll
        for (int i = 0; i < columns; i++) {
            float gradient[Channels];
            gradients[i].widen(gradient);
#pragma unroll
            for (int s = 0; s < Chunk; s++) {
                multiply_add<Channels>(acc[s], &values[(i + s) * Channels], gradient);
            }
        }
    });
    store_partial(params, thread, arrays.splits, acc, r * params.s + first,
                  min(Chunk, params.s - first));
}

template <typename E, int Channels, int Chunk>
bool enqueue_pass(const wg_conv &conv, const Params &params, const wg_buffers *buffers,
                  wg_reason *why) {
    if constexpr (!std::is_same_v<E, ScaledInt8>) {
        if (conv.pass == WG_CONV_WGRAD) {
            return enqueue<E>(depthwise_generic_wgrad<E, Channels, Chunk>, conv, params, buffers,
                              why);
        }
    }
    return enqueue<E>(depthwise_generic<E, Channels, Chunk>, conv, params, buffers, why);
}

template <typename E>
bool enqueue_type(const wg_conv &conv, const Params &params, const wg_buffers *buffers,
                  wg_reason *why) {
    constexpr int vector = WG_GENERIC_VECTOR(sizeof(typename E::In));
    if (params.vector == 1) {
        return enqueue_pass<E, 1, 1>(conv, params, buffers, why);
    }
    switch (params.chunk) {
    case 1:
        return enqueue_pass<E, vector, 1>(conv, params, buffers, why);
    case 4:
        return enqueue_pass<E, vector, 4>(conv, params, buffers, why);
    default:
        return enqueue_pass<E, vector, 8>(conv, params, buffers, why);
    }
}

} // namespace
} // namespace wg::depthwise

bool wg_launch_generic(const wg_conv *conv, const wg_depthwise_params *params,
                       const wg_buffers *buffers, wg_reason *why) {
    return wg::with_conv_element(conv->type, why, [&](auto element) {
        return wg::depthwise::enqueue_type<decltype(element)>(*conv, *params, buffers, why);
    });
}
