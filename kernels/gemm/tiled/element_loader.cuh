// Brings an operand of any alignment to shared memory by single elements, in loader.cuh's layout.
#pragma once

#include "kernels/gemm/tiled/loader.cuh"

namespace wg::tiled {

// A thread keeps to one step of a k tile, and holds vectors of neighbouring lines. Neighbouring
// threads lie along a stored row, so that a warp's load touches few cache lines.
template <typename E, int Lines, int Depth, int Threads> class ElementLoader {
    using In = typename E::In;
    using Target = SmemTile<typename E::Acc, Lines, Depth>;
    static constexpr int threads_per_step = Threads / Depth;
    static constexpr int vector_gap = threads_per_step * vec_size;
    static constexpr int share = Lines / vector_gap;
    static_assert(Threads % Depth == 0 && Lines % vector_gap == 0);

  public:
    __device__ ElementLoader(const Operand<In> &operand, int64_t matrix, int first_line,
                             int first_step)
        : operand_(operand) {
        const TileCoord at = coord();
        const int64_t line = first_line + at.line;
        const int64_t step = first_step + at.step;
        source_ = operand.data + matrix * operand.stride +
                  (operand.k_major ? line * operand.pitch + step : step * operand.pitch + line);
        target_ = at.step * Target::pitch + at.line;
        lines_left_ = operand.lines - first_line - at.line;
    }

    // Starts loading the next k tile, the k residue first. `steps_left` is at least one.
    __device__ __forceinline__ void load_global(int steps_left) {
        const int depth = is_first_ ? (steps_left - 1) % Depth + 1 : Depth;
        const int lines = !is_first_ || coord().step < depth ? lines_left_ : 0;
        const uint32_t line_stride = operand_.k_major ? static_cast<uint32_t>(operand_.pitch) : 1;
#pragma unroll
        for (int i = 0; i < share * vec_size; i++) {
            const int line = i / vec_size * vector_gap + i % vec_size;
            if (line < lines) {
                held_[i / vec_size].at[i % vec_size] = source_[uint64_t{line_stride} * line];
            }
        }
        source_ += !is_first_         ? operand_.k_tile_stride
                   : operand_.k_major ? depth
                                      : depth * operand_.pitch;
        is_first_ = false;
    }

    __device__ void store_shared(Target &tile) const {
#pragma unroll
        for (int i = 0; i < share; i++) {
            store_vector<Target::pitch>(&tile.at[target_ + i * vector_gap], held_[i], false);
        }
    }

  private:
    __device__ TileCoord coord() const {
        const int thread = static_cast<int>(threadIdx.x);
        if (operand_.k_major) {
            return {thread / Depth * vec_size, thread % Depth};
        }
        return {thread % threads_per_step * vec_size, thread / threads_per_step};
    }

    const Operand<In> &operand_;
    const In *source_;
    int target_, lines_left_;
    bool is_first_ = true;      // known at compile time in each call
    Vec4<In> held_[share] = {}; // what is not loaded stays zero
};

} // namespace wg::tiled
