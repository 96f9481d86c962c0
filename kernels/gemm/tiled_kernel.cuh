// The `tiled` GEMM's kernel, whose main loop convolution shares; tiled.cu gives the idea.
#pragma once

#include "kernels/common/element.cuh"
#include "kernels/gemm/tiled_loader.cuh"

namespace wg::tiled {

// A warp's lanes form a grid, and each owns quads of rows and of columns that are a grid apart.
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

template <typename E> struct Arguments {
    Operand<typename E::In> a, b;
    int k;
    unsigned tiles_down, tiles_across;
    ElementWriter<E> c;
    int64_t c_pitch, c_stride;
    bool plain; // no epilogue or residual, and each quad of C is one store
};

// A thread's quads from one step of a k tile.
template <typename Acc, int Count, int Gap> struct Fragment {
    Vec4<Acc> quads[Count / vec_size];

    __device__ void read(const Acc *first) {
#pragma unroll
        for (int i = 0; i < Count / vec_size; i++) {
            quads[i] = *reinterpret_cast<const Vec4<Acc> *>(first + i * Gap);
        }
    }

    __device__ Acc operator[](int i) const {
        return quads[i / vec_size].at[i % vec_size];
    }
};

// The accumulators that one thread owns.
template <typename E, typename Tile> class Accumulators {
    using Acc = typename E::Acc;
    static constexpr int rows = Tile::geometry.thread_rows;
    static constexpr int columns = Tile::geometry.thread_columns;

    Acc at[rows][columns] = {};

    static __device__ int row_offset(int i) {
        return i / vec_size * row_vector_gap + i % vec_size;
    }

  public:
    using Left = Fragment<Acc, rows, row_vector_gap>;
    using Right = Fragment<Acc, columns, column_vector_gap>;

    // Back and forth, so that each FMA shares a factor with the last, and takes it from the
    // operand cache instead of a register bank.
    __device__ void add(const Left &a, const Right &b) {
#pragma unroll
        for (int i = 0; i < rows; i++) {
#pragma unroll
            for (int turn = 0; turn < columns; turn++) {
                const int j = i % 2 == 0 ? turn : columns - 1 - turn;
                at[i][j] += a[i] * b[j];
            }
        }
    }

    // Adding zero copies each sum. Stored directly, a quad of accumulators would be tied to four
    // consecutive registers, each in the same bank as its factor from B, and every FMA would
    // wait a cycle.
    __device__ void store_plain(const Arguments<E> &args, int64_t origin, int top, int left) const {
        using Out = typename E::Out;
#pragma unroll
        for (int i = 0; i < rows; i++) {
#pragma unroll
            for (int j = 0; j < columns / vec_size; j++) {
                Vec4<Out> values;
#pragma unroll
                for (int part = 0; part < vec_size; part++) {
                    values.at[part] = static_cast<Out>(at[i][j * vec_size + part] + Acc(0));
                }
                const int row = top + row_offset(i);
                const int column = left + j * column_vector_gap;
                if (row < args.a.lines && column < args.b.lines) {
                    *reinterpret_cast<Vec4<Out> *>(args.c.out + origin + row * args.c_pitch +
                                                   column) = values;
                }
            }
        }
    }

    // Calls visit(row, accumulators) for each row before `end`, and spends the accumulators.
    // Registers cannot be indexed, so the loop hands over the first row and moves the others up.
    // Unrolled, it would hold a copy of every activation for each sum.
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

    __device__ void store_finished(const Arguments<E> &args, int64_t origin, int top, int left) {
        drain(top, args.a.lines, [&](int row, const Acc(&acc)[columns]) {
            const int64_t start = origin + row * args.c_pitch;
#pragma unroll
            for (int j = 0; j < columns; j += 2) {
                finish_pair(args, start, left + j / vec_size * column_vector_gap + j % vec_size,
                            acc[j], acc[j + 1]);
            }
        });
    }

    static __device__ void finish_pair(const Arguments<E> &args, int64_t row_start, int column,
                                       Acc even, Acc odd) {
        if (column >= args.b.lines) {
            return;
        }
        if (args.c.epilogue == WG_EPILOGUE_SWIGLU) {
            args.c.write_swiglu(row_start + column / 2, column / 2, even, odd);
            return;
        }
#pragma unroll 1
        for (int i = 0; i < 2 && column + i < args.b.lines; i++) {
            args.c.write(row_start + column + i, column + i, i == 0 ? even : odd);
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

// Adds `steps` steps of k to the accumulators. A loader has `load_global` and `store_shared`, as
// Loader does.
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

template <typename E, typename Tile, bool Guarded>
__global__ void __launch_bounds__(Tile::geometry.threads(), Tile::geometry.blocks_per_sm)
    gemm_tiled(const Arguments<E> args) {
    constexpr Geometry tile = Tile::geometry;
    const int64_t matrix = blockIdx.x / args.tiles_across / args.tiles_down;
    const int top = static_cast<int>(blockIdx.x / args.tiles_across % args.tiles_down) * tile.rows;
    const int left = static_cast<int>(blockIdx.x % args.tiles_across) * tile.columns;
    const ThreadCoord corner = thread_coord<Tile>();

    Loader<E, tile.rows, tile.depth, tile.threads(), Guarded> a_loader(args.a, matrix, top);
    Loader<E, tile.columns, tile.depth, tile.threads(), Guarded> b_loader(args.b, matrix, left);
    Accumulators<E, Tile> acc;
    main_loop(acc, a_loader, b_loader, args.k, corner);

    if (args.plain) {
        acc.store_plain(args, matrix * args.c_stride, top + corner.row, left + corner.column);
    } else {
        acc.store_finished(args, matrix * args.c_stride, top + corner.row, left + corner.column);
    }
}

} // namespace wg::tiled
