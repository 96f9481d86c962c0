// Loaders that feed convolution to the `tiled` GEMM's main loop.
//
// A source is an implicit matrix. It decodes a row index (`line`) and a k index (`step`) once each,
// and combines the two into an address, unless the element is padding.
#pragma once

#include "kernels/arch/numbers.cuh"
#include "kernels/conv/tiled/params.h"
#include "kernels/gemm/tiled/loader.cuh"

namespace wg::tiled {

using Params = wg_conv_tiled_params;

struct Window {
    int image, row, column;
};

struct TapChannel {
    int r, s, channel;
};

// One stride phase of a layer. It decodes output pixel and k indices.
struct Phase {
    const Params &params;
    wg_stride_phase dim_h, dim_w;
    wg_divisor taps_across;

    __device__ Phase(const Params &params, int row, int column)
        : params(params), dim_h(params.dim_h.phase[row]), dim_w(params.dim_w.phase[column]),
          taps_across(wg_make_divisor(max(dim_w.taps, 1))) {}

    __device__ Window window(int index) const {
        const auto [line, column] = wg_divide(index, params.phase_columns);
        const auto [image, row] = wg_divide(line, params.phase_rows);
        return {image, row, column};
    }

    __device__ TapChannel tap_channel(int index) const {
        const auto [tap, channel] = wg_divide(index, params.depth);
        const auto [r, s] = wg_divide(tap, taps_across);
        return {r, s, channel};
    }
};

// The im2col matrix. `ByWindow` if its rows are output pixels (fwd, dgrad) and not taps (wgrad).
template <typename T, bool ByWindow> struct Im2col {
    using In = T;
    static constexpr bool k_major = ByWindow;
    // What an output pixel, or a tap and channel, adds to a position in the source.
    struct Offsets {
        int row, column, rest; // the first row of the pixel's image, or the channel
    };

    const Phase &phase;
    const T *group;

    __device__ Offsets of_window(int index) const {
        const Params &params = phase.params;
        const Window at = phase.window(index);
        return {at.row * params.dim_h.stride + phase.dim_h.offset,
                at.column * params.dim_w.stride + phase.dim_w.offset,
                at.image * params.dim_h.sources};
    }
    __device__ Offsets of_tap_channel(int index) const {
        const TapChannel at = phase.tap_channel(index);
        return {at.r * phase.params.dim_h.dilation, at.s * phase.params.dim_w.dilation, at.channel};
    }
    __device__ Offsets line(int index) const {
        return ByWindow ? of_window(index) : of_tap_channel(index);
    }
    __device__ bool find(Offsets line, int step, const T *&address) const {
        const Params &params = phase.params;
        const Offsets window = ByWindow ? line : of_window(step);
        const Offsets tap_channel = ByWindow ? of_tap_channel(step) : line;
        const unsigned row = window.row + tap_channel.row;
        const unsigned column = window.column + tap_channel.column;
        const unsigned pixel = (window.rest + row) * params.dim_w.sources + column;
        address = group + tap_channel.rest +
                  uint64_t{pixel} * static_cast<unsigned>(params.source_channels);
        return row < static_cast<unsigned>(params.dim_h.sources) &&
               column < static_cast<unsigned>(params.dim_w.sources);
    }
};

// A stored matrix: the weights forward, or Y for their gradient.
template <typename T, bool AlongK> struct DenseMatrix {
    using In = T;
    static constexpr bool k_major = AlongK;

    const T *group;
    int pitch;

    __device__ int line(int index) const {
        return k_major ? index * pitch : index;
    }
    __device__ bool find(int line, int step, const T *&address) const {
        address = group + line + (k_major ? step : int64_t{step} * pitch);
        return true;
    }
};

// The weights for dgrad: a row is a channel, and k runs through the taps and filters.
template <typename T> struct DgradFilters {
    using In = T;
    static constexpr bool k_major = false;

    const Phase &phase;
    const T *group;
    int channels; // of a group

    __device__ int line(int index) const {
        return index;
    }
    __device__ bool find(int line, int step, const T *&address) const {
        const Params &params = phase.params;
        const TapChannel at = phase.tap_channel(step);
        const int tap = (phase.dim_h.first_tap + at.r * params.dim_h.tap_step) * params.s +
                        phase.dim_w.first_tap + at.s * params.dim_w.tap_step;
        address = group + ((at.channel * params.taps + tap) * channels + line);
        return true;
    }
};

// Where a tile starts in one operand.
struct Extent {
    int first_line, lines; // the tile's first, and the matrix's count
    int first_step;
};

// As Loader, from a source. If `Vectorized`, every vector is one aligned load.
template <typename Source, int Lines, int Depth, int Threads, bool Vectorized> class GatherLoader {
    using In = typename Source::In;
    using Target = SmemTile<accumulator_t<In>, Lines, Depth>;
    static constexpr bool k_major = Source::k_major;
    static constexpr int share = Lines * Depth / vec_size / Threads;
    static constexpr int loads = Vectorized ? 1 : vec_size;
    static constexpr int lines_per_vector = k_major ? 1 : loads;

    Source source_;
    decltype(source_.line(0)) lines_[share][lines_per_vector];
    int next_step_;
    Vec4<In> fetched_[share];

    static __device__ TileCoord place(int which) {
        return vector_coord<Lines, Threads>(k_major, which);
    }

  public:
    __device__ GatherLoader(const Source &source, Extent extent)
        : source_(source), next_step_(extent.first_step) {
        const int last = extent.lines - (Vectorized && !k_major ? vec_size : 1);
#pragma unroll
        for (int i = 0; i < share * lines_per_vector; i++) {
            const int line =
                extent.first_line + place(i / lines_per_vector).line + i % lines_per_vector;
            lines_[i / lines_per_vector][i % lines_per_vector] = source.line(min(line, last));
        }
    }

    __device__ void load_global(int steps_left) {
#pragma unroll
        for (int i = 0; i < share * loads; i++) {
            const int element = i % loads;
            // Along k, a thread's vectors are at the same steps, which the compiler cannot see.
            const int step = k_major ? place(0).step + element : place(i / loads).step;
            const In *address = nullptr;
            const bool present = source_.find(lines_[i / loads][k_major ? 0 : element],
                                              next_step_ + step, address) &&
                                 step < steps_left;
            if constexpr (Vectorized) {
                fetched_[i] = present ? *reinterpret_cast<const Vec4<In> *>(address) : Vec4<In>{};
            } else {
                fetched_[i / loads].at[element] = present ? *address : static_cast<In>(0.0F);
            }
        }
        next_step_ += Depth;
    }

    __device__ void store_shared(Target &tile) const {
#pragma unroll
        for (int i = 0; i < share; i++) {
            store_vector<Target::pitch>(&tile.at[place(i).step * Target::pitch + place(i).line],
                                        fetched_[i], k_major);
        }
    }

    static_assert(Depth == 2 * vec_size && share * vec_size * Threads == Lines * Depth);
};

} // namespace wg::tiled
