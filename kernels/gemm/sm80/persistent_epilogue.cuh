// The epilogue of the persistent sm_80 GEMM kernel, whose stages are never free. B's rows were
// permuted so that a lane holds whole vectors of the output, which it stores from its registers.
#pragma once

#include "kernels/gemm/packed_epilogue.cuh"
#include "kernels/gemm/sm80/shape.cuh"

namespace wg::ampere {

// Some of a lane's vectors are deferred: they wait in registers, and leave in `Parts` parts during
// the next tile.
template <typename T, typename S, int Parts> class DirectEpilogue {
  public:
    // `corner` is that of the warp's tile. Every part of the tile before must have been stored.
    __device__ __forceinline__ void store(typename S::template Accumulators<T> &acc,
                                          const wg_output &out, OutputCoord corner) {
        const int lane = read_laneid();
        const OutputCoord own = corner.moved(lane / 4, per_vector * (lane % 4));
        const bool is_fused =
            out.epilogue != WG_EPILOGUE_NONE || out.residual_mode != WG_RESIDUAL_NONE;
        if (__builtin_expect(static_cast<long>(is_fused), 0) != 0) {
#pragma unroll
            for (int atom = 0; atom < S::atoms; atom++) {
                apply(acc[atom], out, own.moved(atom * fragment_rows, 0));
            }
        }
        to_ = static_cast<uint16_t *>(out.data) + own.offset(out);
        rows_left_ = out.rows - own.row;
        columns_left_ = out.columns - own.column;
        uint4 packed[vectors];
#pragma unroll
        for (int v = 0; v < vectors; v++) {
            const float *const first = first_of(acc[v / per_atom], v % per_atom);
            packed[v] = {pack_pair<T>(first[0], first[1]), pack_pair<T>(first[4], first[5]),
                         pack_pair<T>(first[8], first[9]), pack_pair<T>(first[12], first[13])};
        }
#pragma unroll
        for (int v = 0; v < vectors; v++) {
            if (v < deferred) {
                deferred_[v] = packed[v];
            } else {
                store_vector(out, v, packed[v]);
            }
        }
    }

    __device__ __forceinline__ void store_part(const wg_output &out, int part) const {
#pragma unroll
        for (int v = 0; v < deferred; v++) {
            if (v / per_part == part) {
                store_vector(out, v, deferred_[v]);
            }
        }
    }

  private:
    static constexpr int per_vector = WG_VECTOR_BYTES / sizeof(T);
    static constexpr int group_columns = 4 * per_vector; // under a quad of lanes
    static constexpr int across = S::warp_columns / group_columns;
    static constexpr int per_atom = 2 * across;
    static constexpr int vectors = S::atoms * per_atom;
    static constexpr int per_part = 4;
    static constexpr int deferred = Parts * per_part;
    using Atom = float[S::warp_columns / 2];

    // A vector's pairs of accumulators lie four apart.
    __device__ static float *first_of(Atom &atom, int v) {
        return &atom[v % across * (group_columns / 2) + v / across * 2];
    }

    __device__ __forceinline__ void store_vector(const wg_output &out, int v, uint4 packed) const {
        const int row = 8 * (v / across), column = v % across * group_columns;
        const uint16_t *const to = to_ + uint64_t{static_cast<uint32_t>(out.pitch)} * row + column;
        // In C++, the compiler would branch around each store, and split some of them in four.
        asm volatile("{\n.reg .pred inside;\nsetp.ne.b32 inside, %5, 0;\n"
                     "@inside st.global.v4.b32 [%0], {%1, %2, %3, %4};\n}" ::"l"(to),
                     "r"(packed.x), "r"(packed.y), "r"(packed.z), "r"(packed.w),
                     "r"(int{row < rows_left_ && column < columns_left_})
                     : "memory");
    }

    // Adds a bias or a residual to one atom. Lanes outside the output read its nearest vector.
    __device__ __forceinline__ static void add(Atom &atom, const wg_output &out, OutputCoord own,
                                               const void *array, bool is_bias) {
#pragma unroll
        for (int v = 0; v < per_atom; v++) {
            const OutputCoord at = {
                own.matrix, min(own.row + 8 * (v / across), out.rows - 1),
                min(own.column + v % across * group_columns, out.columns - per_vector)};
            const uint4 packed = *reinterpret_cast<const uint4 *>(
                static_cast<const uint16_t *>(array) + (is_bias ? at.column : at.offset(out)));
            float *pair = first_of(atom, v);
#pragma unroll
            for (const uint32_t bits : {packed.x, packed.y, packed.z, packed.w}) {
                const float2 more = widen_pair<T>(bits);
                pair[0] += more.x;
                pair[1] += more.y;
                pair += 4;
            }
        }
    }

    __device__ __forceinline__ static void apply(Atom &atom, const wg_output &out,
                                                 OutputCoord own) {
        if (out.epilogue != WG_EPILOGUE_NONE) {
            add(atom, out, own, out.bias, true);
        }
        if (out.residual_mode == WG_RESIDUAL_BEFORE) {
            add(atom, out, own, out.residual, false);
        }
        activate_all<T>(out.epilogue, atom);
        if (out.residual_mode == WG_RESIDUAL_AFTER) {
            add(atom, out, own, out.residual, false);
        }
    }

    uint4 deferred_[deferred > 0 ? deferred : 1] = {};
    uint16_t *to_ = nullptr;
    int rows_left_ = 0, columns_left_ = 0;
};

} // namespace wg::ampere
