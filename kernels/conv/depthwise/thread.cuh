// What a thread of any depthwise kernel does besides multiplying; depthwise.h gives the idea.
#pragma once

#include "kernels/common/launch.cuh"
#include "kernels/conv/depthwise/depthwise.h"
#include "kernels/conv/packs.cuh"

namespace wg::depthwise {

using Job = wg_depthwise_job;

template <int Count> struct alignas(sizeof(float) * Count) Floats { float at[Count]; };

// The kernels' arrays. A weight gradient reads `source` and `second`, which is Y, and writes
// `parts`. The other passes read `source` and `second`, which is W, and write `writer`.
template <typename E> struct Arrays {
    const typename E::In *source, *second;
    ElementWriter<E> writer;
    float *parts;
    float scale;

    Arrays(const wg_conv &conv, const wg_buffers *buffers)
        : source(static_cast<const typename E::In *>(buffers->operands[wg_conv_source(&conv)])),
          second(static_cast<const typename E::In *>(
              buffers->operands[conv.pass == WG_CONV_WGRAD ? WG_CONV_Y : WG_CONV_W])),
          writer(writer_of<E>(conv, buffers->operands)),
          parts(static_cast<float *>(buffers->workspace)), scale(conv.scale) {}
};

// Where a run starts, in one direction.
struct Run {
    wg_stride_phase phase;
    int source, output;

    __device__ Run(const wg_slide &slide, const wg_runs &runs, int index) {
        const auto [which, within] = wg_divide(index, runs.a_phase);
        const auto [run, residue] = wg_divide(within, runs.spacing);
        const int first = run * runs.length * runs.spacing.value + residue;
        phase = slide.phase[which];
        source = first * slide.stride + phase.offset;
        output = first * slide.phases + which;
    }
};

struct Item {
    int image;
    Run rows, columns;
};

// Neighbouring threads share their loads through L1, so they take neighbouring items in whichever
// direction a thread does not share its own.
template <bool RowsFirst> __device__ __forceinline__ Item item_at(const Job &job, int index) {
    const auto [rest, first] = wg_divide(index, RowsFirst ? job.rows.count : job.columns.count);
    const auto [image, second] = wg_divide(rest, RowsFirst ? job.columns.count : job.rows.count);
    return {image, Run(job.down, job.rows, RowsFirst ? first : second),
            Run(job.across, job.columns, RowsFirst ? second : first)};
}

// A thread's channels, and its share of the items.
template <int Channels> struct Seat {
    int part, channel;
    bool occupied;

    __device__ explicit Seat(const Job &job) {
        const wg_division block = wg_divide(static_cast<int>(blockIdx.x), job.slabs);
        part = block.quotient;
        channel = static_cast<int>(block.remainder * blockDim.x + threadIdx.x) * Channels;
        occupied = channel < job.channels;
    }

    template <bool RowsFirst, typename Visit>
    __device__ void for_items(const Job &job, const Visit &visit) const {
#pragma unroll 1
        for (int index = first_index(); occupied && index < job.items;
             index += job.parts * static_cast<int>(blockDim.y)) {
            visit(item_at<RowsFirst>(job, index));
        }
    }

    template <bool RowsFirst, typename Visit>
    __device__ void for_first_item(const Job &job, const Visit &visit) const {
        if (occupied && first_index() < job.items) {
            visit(item_at<RowsFirst>(job, first_index()));
        }
    }

  private:
    __device__ int first_index() const {
        return static_cast<int>(part * blockDim.y + threadIdx.y);
    }
};

// `Span` evenly spaced columns of one image, at a thread's channels.
template <typename T, int Span> class Strip {
  public:
    __device__ Strip(T *array, int height, int width, int channels, int image, int channel,
                     int left, int gap)
        : origin_(reinterpret_cast<Byte *>(
              array + (int64_t{image} * height * width + left) * channels + channel)),
          pitch_(element_bytes * width * channels), step_(element_bytes * gap * channels),
          rows_(height) {
#pragma unroll
        for (int i = 0; i < Span; i++) {
            inside_ |= static_cast<unsigned>(contains(width, left + i * gap)) << i;
        }
        // Otherwise the compiler works them out again for every row.
        asm volatile("" : "+l"(origin_), "+r"(step_), "+r"(inside_));
        __builtin_assume(__isGlobal(origin_));
    }

    // Treats the rows from `end` on as outside the image.
    __device__ void cut_at(int end) {
        rows_ = max(min(rows_, end), 0);
        asm volatile("" : "+r"(rows_));
    }

    // Gives zeros outside the image.
    template <typename Packed> __device__ void load(Packed (&to)[Span], int row) const {
        const unsigned present = contains(rows_, row) ? inside_ : 0;
#pragma unroll
        for (int i = 0; i < Span; i++) {
            to[i] = Packed::load(at(row, i), present >> i & 1);
        }
    }

    __device__ void prefetch(int row) const {
        if (contains(rows_, row) && inside_ != 0) {
            asm volatile("prefetch.global.L2 [%0];" ::"l"(at(row, 0)));
        }
    }

    template <typename E, int Count>
    __device__ void write(const ElementWriter<E> &writer, float (&acc)[Count], int channel,
                          int row) const {
        write_packs<Count / Span>(writer, acc, channel, inside_, [&](int i) { return at(row, i); });
    }

    // The same, with no epilogue.
    template <int Count> __device__ void store(const float (&acc)[Count], int row) const {
        store_packs<Count / Span>(acc, inside_, [&](int i) { return at(row, i); });
    }

  private:
    using Byte = std::conditional_t<std::is_const_v<T>, const char, char>;
    static constexpr unsigned element_bytes = sizeof(T);

    static __device__ bool contains(int size, int place) {
        return static_cast<unsigned>(place) < static_cast<unsigned>(size);
    }

    __device__ T *at(unsigned row, unsigned column) const {
        Byte *const start = origin_ + uint64_t{row} * pitch_;
        return reinterpret_cast<T *>(start + uint64_t{column} * step_);
    }

    Byte *origin_;          // the first column in row 0
    unsigned pitch_, step_; // in bytes
    int rows_;
    unsigned inside_ = 0; // a bit for each column
};

// The columns of the source under an item's outputs, from `skip` pixels on.
template <int Span, typename T>
__device__ __forceinline__ Strip<T, Span> source_strip(T *array, const Job &job, const Item &item,
                                                       int channel, int skip, int gap) {
    return {array,      job.down.sources, job.across.sources,         job.channels,
            item.image, channel,          item.columns.source + skip, gap};
}

// An item's columns of the output, but for the first `skip`.
template <int Span, typename T>
__device__ __forceinline__ Strip<T, Span> output_strip(T *array, const Job &job, const Item &item,
                                                       int channel, int skip = 0) {
    const int gap = job.columns.spacing.value * job.across.phases;
    return {array,
            job.down.outputs,
            job.across.outputs,
            job.channels,
            item.image,
            channel,
            item.columns.output + skip * gap,
            gap};
}

template <typename T, int Channels, int Span>
__device__ __forceinline__ void widen(float *to, const Pack<T, Channels> (&packs)[Span]) {
#pragma unroll
    for (int i = 0; i < Span; i++) {
        packs[i].widen(&to[ptrdiff_t{i} * Channels]);
    }
}

template <int Channels>
__device__ __forceinline__ void multiply_add(float *acc, const float *a, const float *b) {
#pragma unroll
    for (int i = 0; i < Channels; i++) {
        acc[i] += a[i] * b[i];
    }
}

// The slab's filters in shared memory, as floats, a tap's channels side by side.
template <int Channels> class Filters {
  public:
    template <typename T>
    __device__ Filters(const Job &job, const Seat<Channels> &seat, const T *weights) {
        extern __shared__ float4 filter_memory[];
        mine_ = reinterpret_cast<Floats<Channels> *>(filter_memory) + threadIdx.x;
        const unsigned taps = job.r * job.s;
#pragma unroll 1
        for (unsigned tap = threadIdx.y; seat.occupied && tap < taps; tap += blockDim.y) {
            Floats<Channels> values;
#pragma unroll
            for (int i = 0; i < Channels; i++) {
                values.at[i] = static_cast<float>(weights[(seat.channel + i) * taps + tap]);
            }
            place(tap) = values;
        }
        __syncthreads();
    }

    // Tap (r, s) in the order of an item's phases.
    __device__ Floats<Channels> at(const Job &job, const Item &item, int r, int s) const {
        const int row = item.rows.phase.first_tap + r * job.down.tap_step;
        const int column = item.columns.phase.first_tap + s * job.across.tap_step;
        return at(row * job.s + column);
    }

    __device__ Floats<Channels> at(int tap) const {
        return place(tap);
    }

  private:
    __device__ Floats<Channels> &place(unsigned tap) const {
        const unsigned index = tap * blockDim.x;
        return mine_[index];
    }

    Floats<Channels> *mine_;
};

// Adds up the block's accumulators for `count` neighbouring taps, in a fixed order, into its part.
template <int Taps, int Channels>
__device__ __forceinline__ void leave_part(const Job &job, const Seat<Channels> &seat, float *parts,
                                           const float (&acc)[Taps][Channels], int first_tap,
                                           unsigned count) {
    __shared__ Floats<Channels> shares[Taps][WG_DEPTHWISE_THREADS];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < Taps * Channels; i++) {
        shares[i / Channels][threadIdx.y * blockDim.x + threadIdx.x].at[i % Channels] =
            acc[i / Channels][i % Channels];
    }
    __syncthreads();
    const int taps = job.r * job.s;
    float *mine = parts + (int64_t{seat.part} * job.channels + seat.channel) * taps + first_tap;
#pragma unroll 1
    for (unsigned weight = threadIdx.y; seat.occupied && weight < count * Channels;
         weight += blockDim.y) {
        const unsigned tap = weight / Channels;
        const unsigned channel = weight % Channels;
        float total = 0;
        for (unsigned lane = 0; lane < blockDim.y; lane++) {
            total += shares[tap][lane * blockDim.x + threadIdx.x].at[channel];
        }
        mine[channel * taps + tap] = total;
    }
}

template <typename E> using Kernel = void (*)(Job, Arrays<E>);

template <typename E>
bool enqueue(Kernel<E> kernel, const wg_conv &conv, const Job &job, const wg_buffers *buffers,
             wg_reason *why) {
    const bool has_filters = conv.pass != WG_CONV_WGRAD;
    Launch shape;
    shape.grid = dim3(job.slabs.value * job.parts,
                      has_filters || job.chunk == 0 ? 1 : wg_depthwise_chunks(&job));
    shape.block = dim3(job.slab_threads, WG_DEPTHWISE_THREADS / job.slab_threads);
    shape.shared_bytes =
        has_filters ? sizeof(float) * job.r * job.s * job.slab_threads * job.pack : 0;
    shape.pdl = true;
    return launch(kernel, shape, buffers, why, job, Arrays<E>(conv, buffers));
}

} // namespace wg::depthwise
