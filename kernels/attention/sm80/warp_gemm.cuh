// The warp-level GEMMs of attention's mma.sync kernels: a warp's fragments of 16 rows against tiles
// of `Keys` rows in shared memory. A tile's rows are `Dim` elements, swizzled.
#pragma once

#include "kernels/attention/params.cuh"
#include "kernels/common/fragment_store.cuh"

namespace wg {

template <typename T, int Dim, int Fragments, int Keys> struct WarpGemm {
    static constexpr int row_bytes = Dim * sizeof(T);

    // Copies rows of a head, with zeros past its last row and column, as one cp.async group.
    template <int Rows, int Threads>
    __device__ __forceinline__ static void copy(uint32_t tile, const wg_attention_params &params,
                                                int operand, int head, int first_row) {
        const wg_head_layout &layout = params.layouts[wg_primal_of(operand)];
        constexpr int vectors = row_bytes / WG_VECTOR_BYTES;
        constexpr int rows_per_copy = Threads / vectors;
        const int thread =
            static_cast<int>(threadIdx.x) % Threads / warp_size * warp_size + read_laneid();
        const int row = thread / vectors;
        const int column = thread % vectors * 8;
        const uint32_t to = tile + swizzled<row_bytes>(row, 2 * column);
        // Recomputing the head's address is cheaper than the registers that would hold it.
        asm volatile("" : "+r"(head));
        const int pitch = static_cast<int>(layout.strides.row);
        const uint16_t *from =
            row_of<uint16_t>(params, operand, head, first_row) + (row * pitch + column);
        const int left = column < params.problem.head_dim ? layout.rows - first_row - row : 0;
#pragma unroll
        for (int i = 0; i < Rows; i += rows_per_copy) {
            cp_async((to ^ (i % 8 * WG_VECTOR_BYTES)) + i * row_bytes, from,
                     i < left ? WG_VECTOR_BYTES : 0);
            from += ptrdiff_t{rows_per_copy} * pitch;
        }
        cp_async_commit();
    }

    // A lane's address for ldmatrix, in the 16 x 16 matrix at (row, column) of a tile.
    __device__ __forceinline__ static uint32_t matrix_address(uint32_t tile, int lane, int row,
                                                              int column) {
        return tile + row * row_bytes + swizzled<row_bytes>(lane % 16, 2 * column + lane / 16 * 16);
    }

    // S += Q K^T
    __device__ __forceinline__ static void gemm_qk(float (&scores)[Fragments][Keys / 2],
                                                   uint32_t q_tile, uint32_t k_tile) {
        const int lane = read_laneid();
#pragma unroll
        for (int d = 0; d < Dim; d += 16) {
            uint32_t q[Fragments][4];
#pragma unroll
            for (int fragment = 0; fragment < Fragments; fragment++) {
                ldmatrix_x4<false>(q[fragment],
                                   matrix_address(q_tile, lane, fragment * fragment_rows, d));
            }
#pragma unroll
            for (int key = 0; key < Keys; key += 16) {
                uint32_t k[4];
                ldmatrix_x4<false>(k, matrix_address(k_tile, lane, key, d));
#pragma unroll
                for (int fragment = 0; fragment < Fragments; fragment++) {
                    mma<T>(&scores[fragment][key / 2], q[fragment], k[0], k[2]);
                    mma<T>(&scores[fragment][key / 2 + 4], q[fragment], k[1], k[3]);
                }
            }
        }
    }

    // O += P V
    __device__ __forceinline__ static void gemm_pv(float (&outputs)[Fragments][Dim / 2],
                                                   const uint32_t (&p)[Fragments][Keys / 16][4],
                                                   uint32_t v_tile) {
        const int lane = read_laneid();
#pragma unroll
        for (int key = 0; key < Keys; key += 16) {
#pragma unroll
            for (int d = 0; d < Dim; d += 16) {
                uint32_t v[4];
                ldmatrix_x4<true>(v, matrix_address(v_tile, lane, key, d));
#pragma unroll
                for (int fragment = 0; fragment < Fragments; fragment++) {
                    mma<T>(&outputs[fragment][d / 2], p[fragment][key / 16], v[0], v[1]);
                    mma<T>(&outputs[fragment][d / 2 + 4], p[fragment][key / 16], v[2], v[3]);
                }
            }
        }
    }

    // `slot` is shared memory that only this warp uses.
    __device__ __forceinline__ static void store(const float (&fragment)[Dim / 2], uint32_t slot,
                                                 const wg_output &out, OutputCoord at) {
#pragma unroll
        for (int column = 0; column < Dim; column += packed_columns) {
            PackedSubtile subtile;
            subtile.pack<T>(&fragment[column / 2]);
            __syncwarp();
            subtile.stage(slot);
            __syncwarp();
            store_vectors(slot, out, at.moved(0, column));
        }
    }
};

} // namespace wg
