// Repacking at the speed of a copy. A thread builds each aligned vector of the target from the two
// aligned vectors of the source that it straddles, so every access is 16 bytes wide whatever the
// rows' alignment. Transposes go through a tile in shared memory.
#include "kernels/common/repack.h"

#include "kernels/common/launch.cuh"
#include "kernels/common/matmul.h"

namespace wg {
namespace {

constexpr int threads = 256;
constexpr int vectors_per_thread = 4;

struct Rows {
    const char *from;
    uint4 *to;
    int64_t pitch, stride, row_bytes;
    int64_t end; // of the source
    wg_divisor vectors_per_row, rows;
    unsigned vectors, blocks;
};

struct RowCopies {
    Rows copies[WG_MAX_REPACKS];
};

// The aligned vector at `offset`. The source may end within its last one, which is read by bytes.
__device__ __forceinline__ uint4 read_vector(const Rows &copy, int64_t offset) {
    if (offset + WG_VECTOR_BYTES <= copy.end) {
        return *reinterpret_cast<const uint4 *>(copy.from + offset);
    }
    uint4 vector = {};
#pragma unroll 1
    for (int64_t at = copy.end - 1; at >= offset; at--) {
        vector = {vector.x << 8 | static_cast<uint8_t>(copy.from[at]),
                  __funnelshift_l(vector.x, vector.y, 8), __funnelshift_l(vector.y, vector.z, 8),
                  __funnelshift_l(vector.z, vector.w, 8)};
    }
    return vector;
}

// A target vector's source: `bytes` bytes that start `skip` bytes into `low`.
struct Straddle {
    uint4 low, high;
    int skip, bytes;

    __device__ void load(const Rows &copy, int vector) {
        const wg_division row = wg_divide(vector, copy.vectors_per_row);
        const wg_division matrix = wg_divide(row.quotient, copy.rows);
        const int64_t column = int64_t{row.remainder} * WG_VECTOR_BYTES;
        const int64_t offset =
            matrix.quotient * copy.stride + matrix.remainder * copy.pitch + column;
        skip = static_cast<int>(offset & (WG_VECTOR_BYTES - 1));
        bytes = static_cast<int>(wg_max(wg_min(copy.row_bytes - column, WG_VECTOR_BYTES), 0));
        const int64_t aligned = offset - skip;
        low = bytes > 0 ? read_vector(copy, aligned) : uint4{};
        high =
            skip + bytes > WG_VECTOR_BYTES ? read_vector(copy, aligned + WG_VECTOR_BYTES) : uint4{};
    }

    __device__ uint4 extract() const {
        uint32_t words[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
        for (int i = 0; i < 6; i++) {
            words[i] = (skip & 8) != 0 ? words[i + 2] : words[i];
        }
#pragma unroll
        for (int i = 0; i < 5; i++) {
            words[i] = (skip & 4) != 0 ? words[i + 1] : words[i];
        }
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const uint32_t kept = __funnelshift_lc(~0U, 0, 8 * max(bytes - 4 * i, 0));
            words[i] = __funnelshift_r(words[i], words[i + 1], 8 * (skip & 3)) & kept;
        }
        return {words[0], words[1], words[2], words[3]};
    }
};

__global__ void __launch_bounds__(threads) repack_rows(const RowCopies all) {
    const bool is_second = blockIdx.x >= all.copies[0].blocks;
    const Rows copy = is_second ? all.copies[1] : all.copies[0];
    const unsigned block = blockIdx.x - (is_second ? all.copies[0].blocks : 0);
    const unsigned first = block * (threads * vectors_per_thread) + threadIdx.x;
    pdl_wait();
    Straddle sources[vectors_per_thread];
#pragma unroll
    for (int i = 0; i < vectors_per_thread; i++) {
        sources[i].load(copy, static_cast<int>(min(first + i * threads, copy.vectors - 1)));
    }
#pragma unroll
    for (int i = 0; i < vectors_per_thread; i++) {
        if (first + i * threads < copy.vectors) {
            copy.to[first + i * threads] = sources[i].extract();
        }
    }
}

constexpr int side = 32;

template <typename Element>
__global__ void __launch_bounds__(threads) repack_transposed(const wg_repack copy) {
    __shared__ Element tile[side][side + 1];
    const int64_t down = wg_ceil_div(copy.to_pitch, side);
    const int64_t across = wg_ceil_div(copy.columns, side);
    const int64_t matrix = blockIdx.x / (down * across);
    const int64_t row = blockIdx.x / across % down * side;
    const int64_t column = blockIdx.x % across * side;
    const int x = static_cast<int>(threadIdx.x) % side;
    const Element *from = static_cast<const Element *>(copy.from) + matrix * copy.from_stride;
    Element *to = static_cast<Element *>(copy.to) + matrix * copy.columns * copy.to_pitch;
    for (int y = static_cast<int>(threadIdx.x) / side; y < side; y += threads / side) {
        const bool inside = row + y < copy.rows && column + x < copy.columns;
        tile[y][x] = inside ? from[(row + y) * copy.from_pitch + column + x] : 0;
    }
    __syncthreads();
    for (int y = static_cast<int>(threadIdx.x) / side; y < side; y += threads / side) {
        if (column + y < copy.columns && row + x < copy.to_pitch) {
            to[(column + y) * copy.to_pitch + row + x] = tile[x][y];
        }
    }
}

bool launch_transpose(const wg_repack &copy, const wg_buffers *buffers, wg_reason *why) {
    Launch shape;
    shape.grid = copy.matrices * wg_ceil_div(copy.to_pitch, side) * wg_ceil_div(copy.columns, side);
    shape.block = threads;
    switch (copy.element_bytes) {
    case 1:
        return launch(repack_transposed<uint8_t>, shape, buffers, why, copy);
    case 2:
        return launch(repack_transposed<uint16_t>, shape, buffers, why, copy);
    case 4:
        return launch(repack_transposed<uint32_t>, shape, buffers, why, copy);
    default:
        return launch(repack_transposed<uint64_t>, shape, buffers, why, copy);
    }
}

Rows in_bytes(const wg_repack &copy) {
    const int64_t vectors_per_row = copy.to_pitch * copy.element_bytes / WG_VECTOR_BYTES;
    const int64_t vectors = copy.matrices * copy.rows * vectors_per_row;
    const int64_t last_row =
        (copy.matrices - 1) * copy.from_stride + (copy.rows - 1) * copy.from_pitch;
    return {static_cast<const char *>(copy.from),
            static_cast<uint4 *>(copy.to),
            copy.from_pitch * copy.element_bytes,
            copy.from_stride * copy.element_bytes,
            copy.columns * copy.element_bytes,
            (last_row + copy.columns) * copy.element_bytes,
            wg_make_divisor(static_cast<int>(vectors_per_row)),
            wg_make_divisor(static_cast<int>(copy.rows)),
            static_cast<unsigned>(vectors),
            static_cast<unsigned>(wg_ceil_div(vectors, int64_t{threads} * vectors_per_thread))};
}

} // namespace
} // namespace wg

bool wg_launch_repacks(const wg_repack *repacks, int count, const wg_buffers *buffers,
                       wg_reason *why) {
    wg::RowCopies all = {};
    int copies = 0;
    for (int i = 0; i < count; i++) {
        if (!repacks[i].transpose) {
            all.copies[copies++] = wg::in_bytes(repacks[i]);
        } else if (!wg::launch_transpose(repacks[i], buffers, why)) {
            return false;
        }
    }
    wg::Launch shape;
    shape.grid = all.copies[0].blocks + all.copies[1].blocks;
    shape.block = wg::threads;
    shape.pdl = true;
    return copies == 0 || wg::launch(wg::repack_rows, shape, buffers, why, all);
}
