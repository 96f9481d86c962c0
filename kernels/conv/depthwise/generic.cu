// Depthwise layers of any filter, stride and type, 1-D ones and strided data gradients among them.
// A thread takes eight outputs of a row and loops over the taps, a chunk at a time. With a stride
// of one, a chunk of n taps needs only n + 7 loads; with any other, a chunk is one tap.
//
// int8 is summed in fp32, which is exact for the filters that depthwise.c admits.
#include "kernels/conv/depthwise/thread.cuh"

namespace wg::depthwise {
namespace {

constexpr int columns = WG_LOOPING_COLUMNS;

template <int Chunk, typename T>
__device__ __forceinline__ auto chunk_strip(const T *source, const Job &job, const Item &item,
                                            int channel, int tap) {
    return source_strip<columns + Chunk - 1>(source, job, item, channel, tap * job.across.dilation,
                                             job.columns.spacing.value * job.across.stride);
}

template <int Channels, typename T, int Span>
__device__ __forceinline__ void read_row(float *values, const Strip<const T, Span> &strip,
                                         int row) {
    Pack<T, Channels> packs[Span];
    strip.load(packs, row);
    widen(values, packs);
}

template <typename E, int Channels, int Chunk>
__device__ __forceinline__ void add_chunk(float (&acc)[columns * Channels], const Job &job,
                                          const Item &item, const Filters<Channels> &filters,
                                          const typename E::In *source, int channel, int first) {
    const auto strip = chunk_strip<Chunk>(source, job, item, channel, first);
#pragma unroll 1
    for (int r = 0; r < item.rows.phase.taps; r++) {
        float values[(columns + Chunk - 1) * Channels];
        read_row<Channels>(values, strip, item.rows.source + r * job.down.dilation);
#pragma unroll
        for (int s = 0; s < Chunk; s++) {
            if (s > 0 && first + s >= item.columns.phase.taps) {
                break;
            }
            const Floats<Channels> weight = filters.at(job, item, r, first + s);
#pragma unroll
            for (int i = 0; i < columns; i++) {
                multiply_add<Channels>(&acc[i * Channels], &values[(i + s) * Channels], weight.at);
            }
        }
    }
}

template <typename E, int Channels, int Chunk>
__global__ void __launch_bounds__(WG_DEPTHWISE_THREADS, WG_LOOPING_BLOCKS)
    depthwise_loop(const __grid_constant__ Job job, const Arrays<E> arrays) {
    const Seat<Channels> seat(job);
    pdl_wait();
    const Filters<Channels> filters(job, seat, arrays.second);
    seat.template for_items<true>(job, [&](const Item &item) {
        if (item.rows.output >= job.down.outputs) {
            return;
        }
        float acc[columns * Channels] = {};
#pragma unroll 1
        for (int first = 0; first < item.columns.phase.taps; first += Chunk) {
            add_chunk<E, Channels, Chunk>(acc, job, item, filters, arrays.source, seat.channel,
                                          first);
        }
        if constexpr (std::is_same_v<E, ScaledInt8>) {
#pragma unroll
            for (float &sum : acc) {
                sum *= arrays.scale;
            }
        }
        output_strip<columns>(arrays.writer.out, job, item, seat.channel)
            .write(arrays.writer, acc, seat.channel, item.rows.output);
    });
}

template <typename E, int Channels, int Chunk>
__global__ void __launch_bounds__(WG_DEPTHWISE_THREADS, WG_LOOPING_BLOCKS)
    depthwise_loop_wgrad(const __grid_constant__ Job job, const Arrays<E> arrays) {
    const Seat<Channels> seat(job);
    const int r = static_cast<int>(blockIdx.y) % job.r;
    const int first = static_cast<int>(blockIdx.y) / job.r * Chunk;
    float acc[Chunk][Channels] = {};
    pdl_wait();
    seat.template for_items<true>(job, [&](const Item &item) {
        Pack<typename E::In, Channels> gradients[columns];
        output_strip<columns>(arrays.second, job, item, seat.channel)
            .load(gradients, item.rows.output);
        float values[(columns + Chunk - 1) * Channels];
        read_row<Channels>(values,
                           chunk_strip<Chunk>(arrays.source, job, item, seat.channel, first),
                           item.rows.source + r * job.down.dilation);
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
    leave_part(job, seat, arrays.parts, acc, r * job.s + first, min(Chunk, job.s - first));
}

template <typename E, int Channels, int Chunk>
bool enqueue_pass(const wg_conv &conv, const Job &job, const wg_buffers *buffers, wg_reason *why) {
    if constexpr (!std::is_same_v<E, ScaledInt8>) {
        if (conv.pass == WG_CONV_WGRAD) {
            return enqueue<E>(depthwise_loop_wgrad<E, Channels, Chunk>, conv, job, buffers, why);
        }
    }
    return enqueue<E>(depthwise_loop<E, Channels, Chunk>, conv, job, buffers, why);
}

template <typename E>
bool enqueue_type(const wg_conv &conv, const Job &job, const wg_buffers *buffers, wg_reason *why) {
    constexpr int pack = WG_LOOPING_PACK(sizeof(typename E::In));
    if (job.pack == 1) {
        return enqueue_pass<E, 1, 1>(conv, job, buffers, why);
    }
    switch (job.chunk) {
    case 1:
        return enqueue_pass<E, pack, 1>(conv, job, buffers, why);
    case 4:
        return enqueue_pass<E, pack, 4>(conv, job, buffers, why);
    default:
        return enqueue_pass<E, pack, 8>(conv, job, buffers, why);
    }
}

} // namespace
} // namespace wg::depthwise

bool wg_launch_looping(const wg_conv *conv, const wg_depthwise_job *job, const wg_buffers *buffers,
                       wg_reason *why) {
    return wg::with_conv_element(conv->type, why, [&](auto element) {
        return wg::depthwise::enqueue_type<decltype(element)>(*conv, *job, buffers, why);
    });
}
