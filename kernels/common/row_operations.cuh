// The parts of a row reduction's kernel: the two operations, and the pieces of a row that a thread
// holds.
//
// An operation reduces elements to a pair of statistics, which merge in any grouping. Given the
// whole row's, it then maps each element to its result.
#pragma once

#include <cfloat>

#include "kernels/arch/exp2.cuh"
#include "kernels/common/element.cuh"
#include "kernels/common/packed.cuh"
#include "kernels/common/row_reduction.h"

namespace wg::rows {

template <typename T> constexpr int vector_elements = WG_ROW_VECTOR_BYTES / sizeof(T);

// Combines the values of `width` neighbouring lanes, a power of two.
template <typename Combine>
__device__ __forceinline__ float lanes_all_reduce(float value, int width, const Combine &combine) {
#pragma unroll
    for (int distance = 1; distance < warp_size; distance *= 2) {
        if (distance < width) {
            value = combine(value, __shfl_xor_sync(full_mask, value, distance));
        }
    }
    return value;
}

__device__ __forceinline__ float lanes_sum(float value, int width) {
    return lanes_all_reduce(value, width, [](float a, float b) { return a + b; });
}

// The label of a row, or -1.
__device__ __forceinline__ int label_of(const wg_row_reduction &args, int64_t row) {
    const wg_row_softmax &softmax = args.softmax;
    if (softmax.loss == nullptr) {
        return -1;
    }
    return softmax.labels != nullptr
               ? softmax.labels[row]
               : static_cast<int>(row * softmax.label_step % args.shape.columns);
}

// The statistics are the maximum, and the sum of exp(x - maximum).
template <typename T> struct Softmax {
    using Type = T;
    static constexpr bool has_labels = true;
    static constexpr float padding = -INFINITY;

    int label;
    T labelled = {};
    float maximum = 0, factor = 0;

    // One thread of a row `reports` what is written once for the row.
    __device__ Softmax(const T *row, int row_label, bool reports) : label(row_label) {
        if (reports && label >= 0) {
            labelled = row[label];
        }
    }

    __device__ static float exp(float x) {
        return exp2_fast(x * static_cast<float>(M_LOG2E));
    }

    __device__ static float2 identity() {
        return {-FLT_MAX, 0};
    }

    // for_each(visit) calls visit(x) on each element. It is used twice.
    template <typename ForEach> __device__ static float2 reduce(const ForEach &for_each) {
        float2 stats = identity();
        for_each([&](float x) { stats.x = fmaxf(stats.x, x); });
        for_each([&](float x) { stats.y += exp(x - stats.x); });
        return stats;
    }

    __device__ static float2 merge(float2 a, float2 b) {
        const float largest = fmaxf(a.x, b.x);
        return {largest, a.y * exp(a.x - largest) + b.y * exp(b.x - largest)};
    }

    __device__ static float2 merge_lanes(float2 stats, int width) {
        const float largest =
            lanes_all_reduce(stats.x, width, [](float a, float b) { return fmaxf(a, b); });
        return {largest, lanes_sum(stats.y * exp(stats.x - largest), width)};
    }

    __device__ void finish(const wg_row_reduction &args, int64_t row, float2 stats, bool reports) {
        maximum = stats.x;
        factor = __fdividef(args.softmax.scale, stats.y);
        if (reports && label >= 0) {
            args.softmax.loss[row] = maximum - static_cast<float>(labelled) + __logf(stats.y);
        }
    }

    template <int N>
    __device__ Floats<N> apply(const wg_row_reduction &args, Floats<N> x, int column) const {
#pragma unroll
        for (int i = 0; i < N; i++) {
            x.at[i] =
                exp(x.at[i] - maximum) * factor - (label - column == i ? args.softmax.scale : 0);
        }
        return x;
    }
};

// The statistics are the sum, and the sum of squares.
template <typename T> struct Norm {
    using Type = T;
    static constexpr bool has_labels = false;
    static constexpr float padding = 0;

    float mean = 0, rstd = 0;

    __device__ Norm(const T *, int, bool) {}

    __device__ static float2 identity() {
        return {0, 0};
    }

    template <typename ForEach> __device__ static float2 reduce(const ForEach &for_each) {
        float2 stats = identity();
        for_each([&](float x) { stats = merge(stats, {x, x * x}); });
        return stats;
    }

    __device__ static float2 merge(float2 a, float2 b) {
        return {a.x + b.x, a.y + b.y};
    }

    __device__ static float2 merge_lanes(float2 stats, int width) {
        return {lanes_sum(stats.x, width), lanes_sum(stats.y, width)};
    }

    __device__ void finish(const wg_row_reduction &args, int64_t row, float2 stats, bool reports) {
        const float share = __fdividef(1, static_cast<float>(args.shape.columns));
        mean = args.norm.centred ? stats.x * share : 0;
        rstd = rsqrtf(fmaxf(stats.y * share - mean * mean, 0) + args.norm.epsilon);
        if (reports && args.norm.moments != nullptr) {
            args.norm.moments[row] = mean;
            args.norm.moments[args.shape.rows + row] = rstd;
        }
    }

    // The vectors of an unaligned row start at any column.
    template <int N> __device__ static Floats<N> load_weights(const void *weights, int column) {
        const T *first = static_cast<const T *>(weights) + column;
        Packed<T, N> packed;
        if (column % N == 0) {
            packed.load(first);
        } else {
            T elements[N];
#pragma unroll
            for (int i = 0; i < N; i++) {
                elements[i] = first[i];
            }
            memcpy(static_cast<void *>(packed.words), elements, sizeof elements);
        }
        return packed.widened();
    }

    template <int N>
    __device__ Floats<N> apply(const wg_row_reduction &args, Floats<N> x, int column) const {
        const Floats<N> gain = load_weights<N>(args.norm.gain, column);
#pragma unroll
        for (int i = 0; i < N; i++) {
            x.at[i] = (x.at[i] - mean) * rstd * gain.at[i];
        }
        if (args.norm.bias != nullptr) {
            const Floats<N> bias = load_weights<N>(args.norm.bias, column);
#pragma unroll
            for (int i = 0; i < N; i++) {
                x.at[i] += bias.at[i];
            }
        }
        return x;
    }
};

// Calls `use` with a null pointer to the Softmax or Norm of the rows' type.
template <typename Use>
bool with_operation(const wg_row_reduction &args, wg_reason *why, const Use &use) {
    return with_float_element(args.shape.type, why, [&](auto element) {
        using T = typename decltype(element)::In;
        return args.is_norm ? use(static_cast<Norm<T> *>(nullptr))
                            : use(static_cast<Softmax<T> *>(nullptr));
    });
}

constexpr int max_warps = WG_ROW_MAX_BLOCK / warp_size;

// Merges the statistics of the blockDim.x threads that share a row in this block.
template <typename Operation>
__device__ __forceinline__ float2 merge_group(float2 stats, float2 (&of_warp)[max_warps]) {
    stats = Operation::merge_lanes(stats, static_cast<int>(blockDim.x));
    if (blockDim.x <= warp_size) {
        return stats;
    }
    if (lane_index() == 0) {
        of_warp[threadIdx.x / warp_size] = stats;
    }
    __syncthreads();
    const unsigned warp = threadIdx.x % max_warps;
    return Operation::merge_lanes(
        warp < blockDim.x / warp_size ? of_warp[warp] : Operation::identity(), max_warps);
}

// A row is a head of scalars up to an aligned address, 16-byte vectors, and a tail of scalars.
// Past the last row it is empty.
template <typename T> struct Row {
    static constexpr int N = vector_elements<T>;

    int64_t first; // element
    int head, vectors, tail;

    __device__ Row(const wg_row_shape &shape, int64_t row, int alignment)
        : first(row * shape.columns) {
        const int columns = row < shape.rows ? shape.columns : 0;
        head = min(static_cast<int>(-first & (alignment - 1)), columns);
        vectors = static_cast<int>(static_cast<unsigned>(columns - head) / N);
        tail = columns - head - vectors * N;
    }
};

// Element `rank` of a row's head, and of its tail, where there is one.
template <typename T> struct Ends {
    int columns[2];
    T held[2];

    __device__ Ends(const wg_row_reduction &args, const Row<T> &row, int rank)
        : columns{rank < row.head ? rank : -1,
                  rank < row.tail ? row.head + row.vectors * Row<T>::N + rank : -1} {
#pragma unroll
        for (int i = 0; i < 2; i++) {
            if (columns[i] >= 0) {
                held[i] = static_cast<const T *>(args.x)[row.first + columns[i]];
            }
        }
    }

    template <typename Visit> __device__ void for_each(const Visit &visit) const {
#pragma unroll
        for (int i = 0; i < 2; i++) {
            if (columns[i] >= 0) {
                visit(static_cast<float>(held[i]));
            }
        }
    }

    template <typename Operation>
    __device__ void write(const wg_row_reduction &args, const Row<T> &row,
                          const Operation &operation) const {
#pragma unroll
        for (int i = 0; i < 2; i++) {
            if (columns[i] >= 0) {
                const Floats<1> x = {static_cast<float>(held[i])};
                store_floats(static_cast<T *>(args.out), row.first + columns[i],
                             operation.apply(args, x, columns[i]));
            }
        }
    }
};

// Up to `Count` vectors of a row, blockDim.x apart, in registers.
template <typename T, int Count> struct Vectors {
    static constexpr int N = vector_elements<T>;

    int first, end; // vectors
    Packed<T, N> held[Count];

    template <typename Load>
    __device__ Vectors(const wg_row_reduction &args, const Row<T> &row, int first_vector,
                       const Load &load)
        : first(first_vector), end(row.vectors) {
        const auto *from =
            reinterpret_cast<const uint4 *>(static_cast<const T *>(args.x) + row.first + row.head);
        for_held([&](int i, int vector) { held[i].words[0] = load(from + vector); });
    }

    template <typename Visit> __device__ void for_held(const Visit &visit) const {
#pragma unroll
        for (int i = 0; i < Count; i++) {
            const int vector = first + i * static_cast<int>(blockDim.x);
            if (vector < end) {
                visit(i, vector);
            }
        }
    }

    template <typename Visit> __device__ void for_each(const Visit &visit) const {
        for_held([&](int i, int) {
            for (const float x : held[i].widened().at) {
                visit(x);
            }
        });
    }

    template <typename Operation>
    __device__ void write(const wg_row_reduction &args, const Row<T> &row,
                          const Operation &operation) const {
        T *out = static_cast<T *>(args.out) + row.first;
        for_held([&](int i, int vector) {
            const int column = row.head + vector * N;
            store_floats(out, column, operation.apply(args, held[i].widened(), column));
        });
    }
};

} // namespace wg::rows
