// Depthwise 3x3, 5x5 and 7x7 in 16-bit types. A thread keeps its channels' filters in registers and
// walks down a strip of the image. Each row that it loads, and widens, once is added to every
// output row above which it lies, while the next is on its way. Nothing goes through shared memory.
//
// The weights' gradient takes the same walk, with the filters as accumulators and rows of Y in
// their place. The data's gradient is the forward walk with the filter reversed or, at a stride of
// 2, a walk down Y that spreads each step over two rows of X.
#include "kernels/conv/depthwise/thread.cuh"

namespace wg::depthwise {
namespace {

template <int Taps, int Stride, int Channels, int Columns, int Blocks> struct Shape {
    static constexpr int taps = Taps, stride = Stride, channels = Channels, columns = Columns;
    static constexpr int blocks_per_sm = Blocks;
    static constexpr int span = (Columns - 1) * Stride + Taps;
    // A step takes `stride` source rows, which lie under this many output rows.
    static constexpr int live = ceil_div(Taps, Stride);
};

// One item's walk. Step `row` brings the first source rows of that output row, and the last of the
// one `live - 1` steps before, so the walk goes on for that many steps past the item's end.
template <typename T, typename S> class Walk {
  public:
    int first, end; // output rows
    int gap;

    __device__ Walk(const Job &job, const Item &item, int channel, const T *source)
        : first(item.rows.output),
          end(min(job.down.outputs, first + job.rows.length * job.down.dilation)),
          gap(job.down.dilation),
          strip_(source_strip<S::span>(source, job, item, channel, 0, job.across.dilation)),
          scout_(scout_for(job, item, channel, source)), next_(item.rows.source),
          ahead_(job.rows_ahead * S::stride * gap) {
        const int reach = (end - 1 - first) * S::stride + (S::taps - 1) * gap + 1;
        strip_.cut_at(next_ + reach);
        scout_.cut_at(job.rows_ahead > 0 ? next_ + reach : 0);
#pragma unroll
        for (int i = 0; i < S::stride; i++) {
            strip_.load(held_[i], next_ + i * gap);
        }
    }

    // Sends for the first rows of a thread's first walk, which then arrive while it sets up.
    static __device__ void announce(const Job &job, const Seat<S::channels> &seat,
                                    const T *source) {
        if (job.rows_ahead == 0) {
            return;
        }
        seat.template for_first_item<false>(job, [&](const Item &item) {
            const auto scout = scout_for(job, item, seat.channel, source);
#pragma unroll 1
            for (int i = 0; i < (job.rows_ahead + 1) * S::stride; i++) {
                scout.prefetch(item.rows.source + i * job.down.dilation);
            }
        });
    }

    __device__ int lag() const {
        return (S::live - 1) * gap;
    }

    // Calls multiply(behind, r, values) for each row `r` of the filter, where `values` lie under
    // that row for the output `behind` steps ago.
    template <typename Multiply> __device__ void step(const Multiply &multiply) {
        next_ += S::stride * gap;
#pragma unroll
        for (int i = 0; i < S::stride; i++) {
            float values[S::span * S::channels];
            widen(values, held_[i]);
            strip_.load(held_[i], next_ + i * gap);
            scout_.prefetch(next_ + i * gap + ahead_);
#pragma unroll
            for (int r = i; r < S::taps; r += S::stride) {
                multiply(r / S::stride, r, values);
            }
        }
    }

  private:
    // The threads that share a sector of a pixel prefetch different columns.
    static __device__ Strip<const T, 1> scout_for(const Job &job, const Item &item, int channel,
                                                  const T *source) {
        const int column = S::taps / 2 + static_cast<int>(threadIdx.x) % (S::columns * S::stride);
        return source_strip<1>(source, job, item, channel, column * job.across.dilation, 0);
    }

    Strip<const T, S::span> strip_;
    Strip<const T, 1> scout_;
    int next_, ahead_;
    Pack<T, S::channels> held_[S::stride][S::span];
};

// Moves each row one step back.
template <int Rows, int Count> __device__ __forceinline__ void age(float (&rows)[Rows][Count]) {
#pragma unroll
    for (int i = (Rows - 1) * Count - 1; i >= 0; i--) {
        rows[i / Count + 1][i % Count] = rows[i / Count][i % Count];
    }
}

template <typename E, typename S>
__global__ void __launch_bounds__(WG_DEPTHWISE_THREADS, S::blocks_per_sm)
    depthwise_walk(const __grid_constant__ Job job, const Arrays<E> arrays) {
    constexpr int row_sums = S::columns * S::channels;
    const Seat<S::channels> seat(job);
    pdl_wait();
    Walk<typename E::In, S>::announce(job, seat, arrays.source);
    const Filters<S::channels> filters(job, seat, arrays.second);
    seat.template for_items<false>(job, [&](const Item &item) {
        Walk<typename E::In, S> walk(job, item, seat.channel, arrays.source);
        const auto outputs = output_strip<S::columns>(arrays.writer.out, job, item, seat.channel);
        Floats<S::channels> weights[S::taps][S::taps];
#pragma unroll
        for (int i = 0; i < S::taps * S::taps; i++) {
            weights[i / S::taps][i % S::taps] = filters.at(job, item, i / S::taps, i % S::taps);
        }
        float acc[S::live][row_sums] = {};
#pragma unroll 1
        for (int done = walk.first - walk.lag(); done < walk.end; done += walk.gap) {
            age(acc);
#pragma unroll
            for (float &sum : acc[0]) {
                sum = -0.0F; // adding to it changes no bit, so the first product needs no addition
            }
            walk.step([&](int behind, int r, const auto &values) {
#pragma unroll
                for (int i = 0; i < S::taps * S::columns; i++) {
                    const int s = i / S::columns;
                    const int column = i % S::columns;
                    multiply_add<S::channels>(&acc[behind][column * S::channels],
                                              &values[(column * S::stride + s) * S::channels],
                                              weights[r][s].at);
                }
            });
            if (done >= walk.first) {
                outputs.write(arrays.writer, acc[S::live - 1], seat.channel, done);
            }
        }
    });
}

template <typename E, typename S>
__global__ void __launch_bounds__(WG_DEPTHWISE_THREADS, S::blocks_per_sm)
    depthwise_walk_wgrad(const __grid_constant__ Job job, const Arrays<E> arrays) {
    using In = typename E::In;
    const Seat<S::channels> seat(job);
    float acc[S::taps][S::taps][S::channels] = {};
    pdl_wait();
    seat.template for_items<false>(job, [&](const Item &item) {
        Walk<In, S> walk(job, item, seat.channel, arrays.source);
        auto outputs = output_strip<S::columns>(arrays.second, job, item, seat.channel);
        auto scout =
            output_strip<1>(arrays.second, job, item, seat.channel, threadIdx.x % S::columns);
        outputs.cut_at(walk.end);
        scout.cut_at(job.rows_ahead > 0 ? walk.end : 0);
        Pack<In, S::channels> held[S::columns];
        outputs.load(held, walk.first);
        float gradients[S::live][S::columns * S::channels] = {};
#pragma unroll 1
        for (int row = walk.first; row < walk.end + walk.lag(); row += walk.gap) {
            age(gradients);
            widen(gradients[0], held);
            outputs.load(held, row + walk.gap);
            scout.prefetch(row + (1 + job.rows_ahead) * walk.gap);
            walk.step([&](int behind, int r, const auto &values) {
#pragma unroll
                for (int i = 0; i < S::columns * S::taps; i++) {
                    const int column = i / S::taps;
                    const int s = i % S::taps;
                    multiply_add<S::channels>(acc[r][s],
                                              &values[(column * S::stride + s) * S::channels],
                                              &gradients[behind][column * S::channels]);
                }
            });
        }
    });
#pragma unroll
    for (int r = 0; r < S::taps; r++) {
        leave_part(job, seat, arrays.parts, acc[r], r * S::taps, S::taps);
    }
}

// One row of X, from the last rows of Y. `upper` is 0 or 1: the row of the filter under the newest.
template <typename S, int Span>
__device__ __forceinline__ void spread(float (&acc)[2 * S::columns * S::channels], int upper,
                                       const float (&rows)[S::live][Span],
                                       const Floats<S::channels> (&weights)[S::taps * S::taps]) {
#pragma unroll
    for (int r = upper; r < S::taps; r += 2) {
#pragma unroll
        for (int i = 0; i < S::taps * S::columns; i++) {
            const int s = i / S::columns;
            const int cell = i % S::columns;
            multiply_add<S::channels>(&acc[(2 * cell + s % 2) * S::channels],
                                      weights[r * S::taps + s].at,
                                      &rows[r / 2][(cell + S::live - 1 - s / 2) * S::channels]);
        }
    }
}

// Its runs count cells of 2 x 2 outputs, whose corner lies under the filter's first tap.
template <typename E, typename S>
__global__ void __launch_bounds__(WG_DEPTHWISE_THREADS, S::blocks_per_sm)
    depthwise_spread(const __grid_constant__ Job job, const Arrays<E> arrays) {
    constexpr int span = S::columns + S::live - 1;
    const Seat<S::channels> seat(job);
    pdl_wait();
    const Filters<S::channels> filters(job, seat, arrays.second);
    seat.template for_items<false>(job, [&](Item item) {
        const int up = wg_cell_overhang(&job.down);
        item.columns.output -= wg_cell_overhang(&job.across);
        item.columns.source -= wg_cell_overhang(&job.across);
        const int first = item.rows.output - up;
        const int end = min(job.down.outputs, first + 2 * job.rows.length);
        const auto strip = source_strip<span>(arrays.source, job, item, seat.channel, 0, 1);
        auto scout = source_strip<1>(arrays.source, job, item, seat.channel,
                                     S::live - 1 + threadIdx.x % S::columns, 0);
        scout.cut_at(job.rows_ahead > 0 ? job.down.sources : 0);
        const Strip<typename E::Out, 2 * S::columns> outputs(
            arrays.writer.out, job.down.outputs, job.across.outputs, job.channels, item.image,
            seat.channel, item.columns.output, 1);
        Floats<S::channels> weights[S::taps * S::taps];
#pragma unroll
        for (int i = 0; i < S::taps * S::taps; i++) {
            weights[i] = filters.at(i);
        }
        int next = item.rows.source - up;
        Pack<typename E::In, S::channels> held[span];
        strip.load(held, next);
        float rows[S::live][span * S::channels] = {};
#pragma unroll 1
        for (int top = first - 2 * (S::live - 1); top < end; top += 2) {
            age(rows);
            widen(rows[0], held);
            strip.load(held, ++next);
            scout.prefetch(next + job.rows_ahead);
#pragma unroll
            for (int upper = 0; upper < 2; upper++) {
                if (top + upper >= max(first, 0) && top + upper < end) {
                    float acc[2 * S::columns * S::channels] = {};
                    spread<S>(acc, upper, rows, weights);
                    outputs.store(acc, top + upper);
                }
            }
        }
    });
}

template <typename E, typename S> Kernel<E> kernel_for(wg_conv_pass pass) {
    if constexpr (S::stride == 2) {
        if (pass == WG_CONV_DGRAD) {
            return depthwise_spread<E, S>;
        }
    }
    return pass == WG_CONV_WGRAD ? depthwise_walk_wgrad<E, S> : depthwise_walk<E, S>;
}

template <typename S>
bool enqueue_shape(const wg_conv &conv, const Job &job, const wg_buffers *buffers, wg_reason *why) {
    const auto with = [&](auto element) {
        using E = decltype(element);
        return enqueue<E>(kernel_for<E, S>(conv.pass), conv, job, buffers, why);
    };
    return conv.type == WG_FP16 ? with(Element<fp16>{}) : with(Element<bf16>{});
}

} // namespace
} // namespace wg::depthwise

bool wg_launch_walking(const wg_conv *conv, const wg_depthwise_job *job, const wg_buffers *buffers,
                       wg_reason *why) {
    using wg::depthwise::Shape;
#define WG_TRY(TAPS, STRIDE, CHANNELS, COLUMNS, BLOCKS)                                            \
    if (job->walk.taps == (TAPS) && job->walk.stride == (STRIDE) &&                                \
        job->walk.columns == (COLUMNS)) {                                                          \
        return wg::depthwise::enqueue_shape<                                                       \
            Shape<(TAPS), (STRIDE), (CHANNELS), (COLUMNS), (BLOCKS)>>(*conv, *job, buffers, why);  \
    }
    WG_WALKS(WG_TRY)
#undef WG_TRY
    return wg_refuse(why, "has no kernel for that filter");
}
