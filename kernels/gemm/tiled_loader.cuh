// How the `tiled` GEMM brings an operand from global to shared memory.
//
// A line is a row of op(A) or a column of op(B), and a slab is a few steps of k from each of a
// tile's lines. However the operand is stored, a slab lies in shared memory as [step][line].
#pragma once

#include <cstddef>
#include <cstdint>

namespace wg::tiled {

constexpr int quad = 4;

template <typename T> struct alignas(sizeof(T) < 4 ? quad * sizeof(T) : 16) Quad { T at[quad]; };

template <typename T> struct Operand {
    const T *data;
    int64_t pitch, stride;
    int64_t slab_gap; // from a slab's elements to the next one's
    int lines;
    bool along_k; // neighbours in memory are steps of one line
    bool aligned; // every quad that has one element in the matrix, k's tail aside, is one load
};

// The padding moves rows that are four steps apart by 16 banks, so that a warp can transpose
// 16 lines x 8 steps without a conflict.
template <typename Acc, int Lines, int Depth> struct alignas(16) Slab {
    static constexpr int pitch = Lines + quad;
    Acc at[Depth * pitch];
};

// Of a quad's first element, in the slab.
struct Place {
    int line, step;
};

// Where one of this thread's quads belongs.
template <int Lines, int Threads>
__device__ __forceinline__ Place place_quad(bool along_k, int which) {
    const int index = static_cast<int>(threadIdx.x) + which * Threads;
    if (along_k) {
        return {index / 2 % Lines, (index % 2 + index / 2 / Lines * 2) * quad};
    }
    return {index % (Lines / quad) * quad, index / (Lines / quad)};
}

template <int Pitch, typename Acc, typename In>
__device__ __forceinline__ void deposit_quad(Acc *first, const Quad<In> &held, bool along_k) {
    Quad<Acc> values;
#pragma unroll
    for (int j = 0; j < quad; j++) {
        values.at[j] = static_cast<Acc>(held.at[j]);
    }
    if (along_k) {
#pragma unroll
        for (int j = 0; j < quad; j++) {
            first[ptrdiff_t{j} * Pitch] = values.at[j];
        }
    } else {
        *reinterpret_cast<Quad<Acc> *>(first) = values;
    }
}

// A thread's share of each slab in turn, held in registers while its loads are in flight.
//
// Lines past the matrix's edge read the last ones again, since their accumulators are never stored.
// That leaves only k's tail and unaligned operands to be guarded, which is compiled in if
// `Guarded`.
template <typename E, int Lines, int Depth, int Threads, bool Guarded> class Loader {
    using In = typename E::In;
    using Acc = typename E::Acc;
    using Target = Slab<Acc, Lines, Depth>;
    static constexpr int share = Lines * Depth / quad / Threads;
    static_assert(share * quad * Threads == Lines * Depth && Depth % (2 * quad) == 0);

    const Operand<In> &operand;
    int last_line; // counted from the tile's first
    const In *source[share];
    int target[share];
    Quad<In> held[share];

    __device__ Place place(int which) const {
        return place_quad<Lines, Threads>(operand.along_k, which);
    }

    __device__ int source_line(Place at) const {
        return min(at.line, operand.along_k ? last_line : last_line / quad * quad);
    }

    __device__ void fetch_guarded(int which, int steps_left) {
        const Place at = place(which);
        int present = steps_left - at.step;
        if (!operand.along_k && present > 0) {
            present = last_line + 1 - source_line(at);
        }
#pragma unroll
        for (int i = 0; i < quad; i++) {
            held[which].at[i] = i < present ? source[which][i] : static_cast<In>(0.0F);
        }
    }

  public:
    __device__ Loader(const Operand<In> &operand, int64_t matrix, int first_line)
        : operand(operand), last_line(operand.lines - 1 - first_line) {
#pragma unroll
        for (int i = 0; i < share; i++) {
            const Place at = place(i);
            const int64_t line = first_line + source_line(at);
            source[i] =
                operand.data + matrix * operand.stride +
                (operand.along_k ? line * operand.pitch + at.step : at.step * operand.pitch + line);
            target[i] = at.step * Target::pitch + at.line;
        }
    }

    // Starts loading the next slab. `steps_left`, at least one, counts from its start to k's end.
    __device__ void fetch(int steps_left) {
        const bool whole = !Guarded || (operand.aligned && steps_left >= Depth);
#pragma unroll
        for (int i = 0; i < share; i++) {
            if (whole) {
                held[i] = *reinterpret_cast<const Quad<In> *>(source[i]);
            } else {
                fetch_guarded(i, steps_left);
            }
            source[i] += operand.slab_gap;
        }
    }

    __device__ void deposit(Target &slab) const {
#pragma unroll
        for (int i = 0; i < share; i++) {
            deposit_quad<Target::pitch>(&slab.at[target[i]], held[i], operand.along_k);
        }
    }
};

} // namespace wg::tiled
