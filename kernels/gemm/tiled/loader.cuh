// How the `tiled` GEMM brings an operand from global to shared memory.
//
// A line is a row of op(A) or a column of op(B), and a k tile is a few steps of k from each of a
// tile's lines. However the operand is stored, a k tile lies in shared memory as [step][line].
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "kernels/arch/prefetch.cuh"
#include "kernels/gemm/vec4.cuh"

namespace wg::tiled {

template <typename T> struct Operand {
    const T *data;
    int64_t pitch, stride;
    int64_t k_tile_stride; // from a k tile's elements to the next one's
    int lines;
    bool k_major; // neighbours in memory are steps of one line
    bool aligned; // a vector is one load, and is wholly inside or outside the matrix
};

// The padding moves rows that are four steps apart by 16 banks, so that a warp can transpose
// 16 lines x 8 steps without a conflict.
template <typename Acc, int Lines, int Depth> struct alignas(16) SmemTile {
    static constexpr int pitch = Lines + vec_size;
    Acc at[Depth * pitch];
};

// Of a vector's first element, in the k tile.
struct TileCoord {
    int line, step;
};

// Where one of this thread's vectors belongs.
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
        // NOLINTNEXTLINE(bugprone-signed-char-misuse,cert-str34-c): int8 is a signed number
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

// A thread's share of each k tile, held in registers while its loads are in flight.
//
// Lines past the matrix's edge read the last ones again, since their accumulators are never stored,
// and the k residue comes first. So the main loop has no predicates, unless `AnyAlignment`.
template <typename E, int Lines, int Depth, int Threads, bool AnyAlignment> class Loader {
    using In = typename E::In;
    using Target = SmemTile<typename E::Acc, Lines, Depth>;
    static constexpr int vectors = Lines * Depth / vec_size;
    static constexpr int share = (vectors + Threads - 1) / Threads;
    static_assert((vectors % Threads == 0 || share == 1) && Depth % (2 * vec_size) == 0);

  public:
    __device__ Loader(const Operand<In> &operand, int64_t matrix, int first_line, int first_step)
        : operand_(operand), last_line_(operand.lines - 1 - first_line) {
#pragma unroll
        for (int i = 0; i < share; i++) {
            const TileCoord at = coord(i);
            const int64_t line = first_line + source_line(at);
            const int64_t step = first_step + at.step;
            source_[i] =
                operand.data + matrix * operand.stride +
                (operand.k_major ? line * operand.pitch + step : step * operand.pitch + line);
            target_[i] = at.step * Target::pitch + at.line;
        }
    }

    // Starts loading the next k tile. `steps_left` is at least one.
    __device__ __forceinline__ void load_global(int steps_left) {
        if (!has_share()) {
            return;
        }
        const int depth = is_first_ ? (steps_left - 1) % Depth + 1 : Depth;
        const int64_t advance = !is_first_         ? operand_.k_tile_stride
                                : operand_.k_major ? depth
                                                   : depth * operand_.pitch;
#pragma unroll
        for (int i = 0; i < share; i++) {
            const TileCoord at = coord(i);
            if (AnyAlignment && !operand_.aligned) {
                load_elements(i, at, depth);
            } else if (!is_first_ || at.step < depth) {
                held_[i] = load_vector(source_[i]);
            } else {
                held_[i] = {};
            }
            source_[i] += advance;
        }
        is_first_ = false;
    }

    __device__ void store_shared(Target &tile) const {
        if (!has_share()) {
            return;
        }
#pragma unroll
        for (int i = 0; i < share; i++) {
            store_vector<Target::pitch>(&tile.at[target_[i]], held_[i], operand_.k_major);
        }
    }

  private:
    __device__ static bool has_share() {
        return vectors >= Threads || threadIdx.x < vectors;
    }

    __device__ TileCoord coord(int which) const {
        return vector_coord<Lines, Threads>(operand_.k_major, which);
    }

    __device__ int source_line(TileCoord at) const {
        return min(at.line, operand_.k_major ? last_line_ : last_line_ / vec_size * vec_size);
    }

    // A k tile takes only 32 or 64 bytes of a K-major line, which alone would use DRAM poorly.
    __device__ static Vec4<In> load_vector(const In *from) {
        if constexpr (std::is_same_v<In, float>) {
            const float4 four = load_prefetching(from);
            return {four.x, four.y, four.z, four.w};
        } else {
            return *reinterpret_cast<const Vec4<In> *>(from);
        }
    }

    __device__ void load_elements(int which, TileCoord at, int depth) {
        int present = depth - at.step;
        if (!operand_.k_major && present > 0) {
            present = last_line_ + 1 - source_line(at);
        }
#pragma unroll
        for (int i = 0; i < vec_size; i++) {
            held_[which].at[i] = i < present ? source_[which][i] : In{};
        }
    }

    const Operand<In> &operand_;
    int last_line_;        // counted from the tile's first
    bool is_first_ = true; // known at compile time in each call
    const In *source_[share];
    int target_[share];
    Vec4<In> held_[share];
};

} // namespace wg::tiled
