// Loaders that feed convolution to the `tiled` GEMM's main loop.
//
// A source is a matrix that is never stored. It turns the numbers of a line and of a step into
// whatever it needs to know of each, and a pair of those into an address, unless the element is a
// zero.
#pragma once

#include "kernels/conv/implicit/tiled.h"
#include "kernels/gemm/tiled_loader.cuh"

namespace wg::tiled {

using Layer = wg_tiled_job;

struct Window {
    int image, row, column;
};

struct Term {
    int r, s, channel;
};

// One phase of a layer, whose windows and terms are each numbered from 0.
struct Phase {
    const Layer &layer;
    wg_stride_phase down, across;
    wg_divisor taps_across;

    __device__ Phase(const Layer &layer, int row, int column)
        : layer(layer), down(layer.down.phase[row]), across(layer.across.phase[column]),
          taps_across(wg_make_divisor(max(across.taps, 1))) {}

    __device__ Window window(int index) const {
        const auto [line, column] = wg_divide(index, layer.phase_columns);
        const auto [image, row] = wg_divide(line, layer.phase_rows);
        return {image, row, column};
    }

    __device__ Term term(int index) const {
        const auto [tap, channel] = wg_divide(index, layer.depth);
        const auto [r, s] = wg_divide(tap, taps_across);
        return {r, s, channel};
    }
};

// The source's elements, by window and by term. `ByWindow` if the windows are the lines.
template <typename T, bool ByWindow> struct Patches {
    using In = T;
    static constexpr bool k_major = ByWindow;
    // A window's or a term's share of a position.
    struct Part {
        int row, column, rest; // the first row of a window's image, or a term's channel
    };

    const Phase &phase;
    const T *group;

    __device__ Part of_window(int index) const {
        const Layer &layer = phase.layer;
        const Window at = phase.window(index);
        return {at.row * layer.down.stride + phase.down.offset,
                at.column * layer.across.stride + phase.across.offset,
                at.image * layer.down.sources};
    }
    __device__ Part of_term(int index) const {
        const Term at = phase.term(index);
        return {at.r * phase.layer.down.dilation, at.s * phase.layer.across.dilation, at.channel};
    }
    __device__ Part line(int index) const {
        return ByWindow ? of_window(index) : of_term(index);
    }
    __device__ bool find(Part line, int step, const T *&address) const {
        const Layer &layer = phase.layer;
        const Part window = ByWindow ? line : of_window(step);
        const Part term = ByWindow ? of_term(step) : line;
        const unsigned row = window.row + term.row;
        const unsigned column = window.column + term.column;
        const unsigned pixel = (window.rest + row) * layer.across.sources + column;
        address =
            group + term.rest + uint64_t{pixel} * static_cast<unsigned>(layer.source_channels);
        return row < static_cast<unsigned>(layer.down.sources) &&
               column < static_cast<unsigned>(layer.across.sources);
    }
};

// A stored matrix: the weights forward, or Y for their gradient.
template <typename T, bool AlongK> struct Stored {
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

// The weights for a data gradient: a line is a channel, and a term is a tap of one filter.
template <typename T> struct Reversed {
    using In = T;
    static constexpr bool k_major = false;

    const Phase &phase;
    const T *group;
    int channels; // of a group

    __device__ int line(int index) const {
        return index;
    }
    __device__ bool find(int line, int step, const T *&address) const {
        const Layer &layer = phase.layer;
        const Term at = phase.term(step);
        const int tap = (phase.down.first_tap + at.r * layer.down.tap_step) * layer.s +
                        phase.across.first_tap + at.s * layer.across.tap_step;
        address = group + ((at.channel * layer.taps + tap) * channels + line);
        return true;
    }
};

// A tile's part of one side of a product.
struct Extent {
    int first_line, lines; // the tile's first, and the matrix's count
    int first_step;
};

// As Loader, from a source. If `Whole`, every quad is one aligned load.
template <typename Source, int Lines, int Depth, int Threads, bool Whole> class Gatherer {
    using In = typename Source::In;
    using Target = SmemTile<float, Lines, Depth>;
    static constexpr bool k_major = Source::k_major;
    static constexpr int share = Lines * Depth / vec_size / Threads;
    static constexpr int loads = Whole ? 1 : vec_size;
    static constexpr int lines_a_quad = k_major ? 1 : loads;

    Source source_;
    decltype(source_.line(0)) lines_[share][lines_a_quad];
    int next_step_;
    Vec4<In> held_[share];

    static __device__ TileCoord place(int which) {
        return vector_coord<Lines, Threads>(k_major, which);
    }

  public:
    __device__ Gatherer(const Source &source, Extent extent)
        : source_(source), next_step_(extent.first_step) {
        const int last = extent.lines - (Whole && !k_major ? vec_size : 1);
#pragma unroll
        for (int i = 0; i < share * lines_a_quad; i++) {
            const int line = extent.first_line + place(i / lines_a_quad).line + i % lines_a_quad;
            lines_[i / lines_a_quad][i % lines_a_quad] = source.line(min(line, last));
        }
    }

    __device__ void load_global(int steps_left) {
#pragma unroll
        for (int i = 0; i < share * loads; i++) {
            const int part = i % loads;
            // Along k, a thread's quads are at the same steps, which the compiler cannot see.
            const int step = k_major ? place(0).step + part : place(i / loads).step;
            const In *address = nullptr;
            const bool present =
                source_.find(lines_[i / loads][k_major ? 0 : part], next_step_ + step, address) &&
                step < steps_left;
            if constexpr (Whole) {
                held_[i] = present ? *reinterpret_cast<const Vec4<In> *>(address) : Vec4<In>{};
            } else {
                held_[i / loads].at[part] = present ? *address : static_cast<In>(0.0F);
            }
        }
        next_step_ += Depth;
    }

    __device__ void store_shared(Target &slab) const {
#pragma unroll
        for (int i = 0; i < share; i++) {
            store_vector<Target::pitch>(&slab.at[place(i).step * Target::pitch + place(i).line],
                                        held_[i], k_major);
        }
    }

    static_assert(Depth == 2 * vec_size && share * vec_size * Threads == Lines * Depth);
};

} // namespace wg::tiled
