// How the `tiled` GEMM brings an operand from global to shared memory.
//
// A line is a row of op(A) or a column of op(B), and a k tile is a few steps of k from each of a
// tile's lines. However the operand is stored, a k tile lies in shared memory as [step][line].
#pragma once

#include <cstddef>
#include <cstdint>

namespace wg::tiled {

constexpr int vec_size = 4;

template <typename T> struct alignas(sizeof(T) < 4 ? vec_size * sizeof(T) : 16) Vec4 {
    T at[vec_size];
};

template <typename T> struct Operand {
    const T *data;
    int64_t pitch, stride;
    int64_t k_tile_stride; // from a k tile's elements to the next one's
    int lines;
    bool k_major; // neighbours in memory are steps of one line
    bool aligned; // every quad that has one element in the matrix, k's tail aside, is one load
};

// The padding moves rows that are four steps apart by 16 banks, so that a warp can transpose
// 16 lines x 8 steps without a conflict.
template <typename Acc, int Lines, int Depth> struct alignas(16) SmemTile {
    static constexpr int pitch = Lines + vec_size;
    Acc at[Depth * pitch];
};

// Of a quad's first element, in the k tile.
struct TileCoord {
    int line, step;
};

// Where one of this thread's quads belongs.
template <int Lines, int Threads>
__device__ __forceinline__ TileCoord vector_coord(bool k_major, int which) {
    const int index = static_cast<int>(threadIdx.x) + which * Threads;
    if (k_major) {
        return {index / 2 % Lines, (index % 2 + index / 2 / Lines * 2) * vec_size};
    }
    return {index % (Lines / vec_size) * vec_size, index / (Lines / vec_size)};
}

template <int Pitch, typename Acc, typename In>
__device__ __forceinline__ void store_vector(Acc *first, const Vec4<In> &held, bool k_major) {
    Vec4<Acc> values;
#pragma unroll
    for (int j = 0; j < vec_size; j++) {
        values.at[j] = static_cast<Acc>(held.at[j]);
    }
    if (k_major) {
#pragma unroll
        for (int j = 0; j < vec_size; j++) {
            first[ptrdiff_t{j} * Pitch] = values.at[j];
        }
    } else {
        *reinterpret_cast<Vec4<Acc> *>(first) = values;
    }
}

// A thread's share of each k tile in turn, held in registers while its loads are in flight.
//
// Lines past the matrix's edge read the last ones again, since their accumulators are never stored.
// That leaves only k's tail and unaligned operands to be guarded, which is compiled in if
// `Guarded`.
template <typename E, int Lines, int Depth, int Threads, bool Guarded> class Loader {
    using In = typename E::In;
    using Acc = typename E::Acc;
    using Target = SmemTile<Acc, Lines, Depth>;
    static constexpr int share = Lines * Depth / vec_size / Threads;
    static_assert(share * vec_size * Threads == Lines * Depth && Depth % (2 * vec_size) == 0);

    const Operand<In> &operand;
    int last_line; // counted from the tile's first
    const In *source[share];
    int target[share];
    Vec4<In> held[share];

    __device__ TileCoord place(int which) const {
        return vector_coord<Lines, Threads>(operand.k_major, which);
    }

    __device__ int source_line(TileCoord at) const {
        return min(at.line, operand.k_major ? last_line : last_line / vec_size * vec_size);
    }

    __device__ void fetch_guarded(int which, int steps_left) {
        const TileCoord at = place(which);
        int present = steps_left - at.step;
        if (!operand.k_major && present > 0) {
            present = last_line + 1 - source_line(at);
        }
#pragma unroll
        for (int i = 0; i < vec_size; i++) {
            held[which].at[i] = i < present ? source[which][i] : static_cast<In>(0.0F);
        }
    }

  public:
    __device__ Loader(const Operand<In> &operand, int64_t matrix, int first_line)
        : operand(operand), last_line(operand.lines - 1 - first_line) {
#pragma unroll
        for (int i = 0; i < share; i++) {
            const TileCoord at = place(i);
            const int64_t line = first_line + source_line(at);
            source[i] =
                operand.data + matrix * operand.stride +
                (operand.k_major ? line * operand.pitch + at.step : at.step * operand.pitch + line);
            target[i] = at.step * Target::pitch + at.line;
        }
    }

    // Starts loading the next k tile. `steps_left`, at least one, counts from its start to k's end.
    __device__ void load_global(int steps_left) {
        const bool whole = !Guarded || (operand.aligned && steps_left >= Depth);
#pragma unroll
        for (int i = 0; i < share; i++) {
            if (whole) {
                held[i] = *reinterpret_cast<const Vec4<In> *>(source[i]);
            } else {
                fetch_guarded(i, steps_left);
            }
            source[i] += operand.k_tile_stride;
        }
    }

    __device__ void store_shared(Target &tile) const {
#pragma unroll
        for (int i = 0; i < share; i++) {
            store_vector<Target::pitch>(&tile.at[target[i]], held[i], operand.k_major);
        }
    }
};

} // namespace wg::tiled
