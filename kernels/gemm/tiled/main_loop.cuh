// The main loop of the `tiled` GEMM, which convolution shares. kernel.cuh gives the idea.
#pragma once

#include "kernels/common/element.cuh"
#include "kernels/gemm/tiled/loader.cuh"

namespace wg::tiled {

// A warp's lanes form a grid, and each owns vectors of rows and of columns that are a grid apart.
constexpr int lanes_down = 4;
constexpr int lanes_across = 8;
constexpr int warp_lanes = lanes_down * lanes_across;
constexpr int row_vector_gap = lanes_down * vec_size;
constexpr int column_vector_gap = lanes_across * vec_size;

struct Geometry {
    int rows, columns, depth; // of a block's tile, and of its k tiles
    int thread_rows, thread_columns;
    int blocks_per_sm;

    __host__ __device__ constexpr int threads() const {
        return rows / thread_rows * (columns / thread_columns);
    }
};

// A thread's vectors from one step of a k tile.
template <typename Acc, int Count, int Gap> struct Fragment {
    Vec4<Acc> vectors[Count / vec_size];

    __device__ void read(const Acc *first) {
#pragma unroll
        for (int i = 0; i < Count / vec_size; i++) {
            vectors[i] = *reinterpret_cast<const Vec4<Acc> *>(first + i * Gap);
        }
    }

    __device__ Acc operator[](int i) const {
        return vectors[i / vec_size].at[i % vec_size];
    }
};

// The accumulators that one thread owns.
template <typename E, typename Tile> class Accumulators {
    using Acc = typename E::Acc;
    static constexpr int rows = Tile::geometry.thread_rows;
    static constexpr int columns = Tile::geometry.thread_columns;

  public:
    Acc at[rows][columns] = {};

    static __device__ int row_offset(int i) {
        return i / vec_size * row_vector_gap + i % vec_size;
    }

    using Left = Fragment<Acc, rows, row_vector_gap>;
    using Right = Fragment<Acc, columns, column_vector_gap>;

    // Serpentine, so that each FMA shares an operand with the last, and takes it from the
    // reuse cache instead of a register bank.
    __device__ void add(const Left &a, const Right &b) {
#pragma unroll
        for (int i = 0; i < rows; i++) {
#pragma unroll
            for (int n = 0; n < columns; n++) {
                const int j = i % 2 == 0 ? n : columns - 1 - n;
                at[i][j] += a[i] * b[j];
            }
        }
    }

    // Adding zero copies each accumulator. Stored directly, four of them would be tied to
    // consecutive registers, each in the same bank as its operand from B, and every FMA would wait
    // a cycle.
    __device__ Accumulators copy() const {
        Accumulators copies;
#pragma unroll
        for (int i = 0; i < rows * columns; i++) {
            copies.at[i / columns][i % columns] = at[i / columns][i % columns] + Acc(0);
        }
        return copies;
    }

    // Calls visit(row, accumulators) for each row before `end`, and spends the accumulators.
    // Registers cannot be indexed, so the loop hands over the first row and moves the others up.
    // Unrolled, it would hold a copy of every activation for each accumulator.
    template <typename Visit> __device__ void drain(int top, int end, const Visit &visit) {
#pragma unroll 1
        for (int i = 0; i < rows && top + row_offset(i) < end; i++) {
            visit(top + row_offset(i), at[0]);
#pragma unroll
            for (int moved = 0; moved < (rows - 1) * columns; moved++) {
                at[moved / columns][moved % columns] = at[moved / columns + 1][moved % columns];
            }
        }
    }
};

// A thread's first row and column, in its block's tile.
struct ThreadCoord {
    int row, column;
};

template <typename Tile> __device__ __forceinline__ ThreadCoord thread_coord() {
    constexpr Geometry tile = Tile::geometry;
    // Lanes 1 apart share their columns, and lanes 2 apart their rows: with either pattern, shared
    // memory serves a warp's 16-byte loads in two passes instead of four.
    constexpr int warp_rows = lanes_down * tile.thread_rows;
    constexpr int warp_columns = lanes_across * tile.thread_columns;
    const int warp = static_cast<int>(threadIdx.x / warp_lanes);
    const int lane = static_cast<int>(threadIdx.x % warp_lanes);
    const int row = warp / (tile.columns / warp_columns) * warp_rows +
                    (lane / (2 * lanes_across) * 2 + lane % 2) * vec_size;
    const int column =
        warp % (tile.columns / warp_columns) * warp_columns + lane / 2 % lanes_across * vec_size;
    return {row, column};
}

// Adds `steps` steps of k, at least one, to the accumulators. A loader has `load_global` and
// `store_shared`, as Loader does.
template <typename E, typename Tile, typename LoaderA, typename LoaderB>
__device__ __forceinline__ void main_loop(Accumulators<E, Tile> &acc, LoaderA &a_loader,
                                          LoaderB &b_loader, int steps, ThreadCoord corner) {
    using Acc = typename E::Acc;
    constexpr Geometry tile = Tile::geometry;
    using TileA = SmemTile<Acc, tile.rows, tile.depth>;
    using TileB = SmemTile<Acc, tile.columns, tile.depth>;
    __shared__ struct {
        TileA a;
        TileB b;
    } stages[2];

    typename Accumulators<E, Tile>::Left a[2];
    typename Accumulators<E, Tile>::Right b[2];
    int stage = 1;
    int unfetched = steps;

    const auto load_global = [&] {
        if (unfetched > 0) {
            a_loader.load_global(unfetched);
            b_loader.load_global(unfetched);
        }
        unfetched -= tile.depth;
    };
    // One barrier is enough: the stage being filled was last read before the previous one. Loads
    // start here, an iteration early, or the compiler moves them down to where they are needed.
    const auto next_stage = [&] {
        stage ^= 1;
        a_loader.store_shared(stages[stage].a);
        b_loader.store_shared(stages[stage].b);
        __syncthreads();
        load_global();
    };
    const auto read_step = [&](int step) {
        a[step % 2].read(&stages[stage].a.at[step * TileA::pitch + corner.row]);
        b[step % 2].read(&stages[stage].b.at[step * TileB::pitch + corner.column]);
    };

    __builtin_assume(steps > 0);
    load_global();
    next_stage();
    read_step(0);
#pragma unroll 1
    while (unfetched > -2 * tile.depth) { // fetching runs two k tiles ahead
#pragma unroll
        for (int step = 0; step < tile.depth; step++) {
            if (step == tile.depth - 1) {
                next_stage();
            }
            read_step((step + 1) % tile.depth);
            acc.add(a[step % 2], b[step % 2]);
        }
    }
}

} // namespace wg::tiled
