// Split-K within a cluster: its blocks each compute a range of k for one tile, and reduce through
// distributed shared memory, with no workspace and no second kernel.
//
// It is a reduce-scatter by warps. Consumer warp w's rows belong to split w % splits. The other
// splits push their accumulators into that block's stages, which are free by then, and it adds them
// in a fixed order. So the owner ends with the usual fragments, and runs the usual epilogue.
#pragma once

#include "kernels/arch/cluster.cuh"
#include "kernels/gemm/sm90/loader.cuh"
#include "kernels/gemm/vec4.cuh"

namespace wg::hopper {

// Every consumer warp of the cluster calls it, once. Returns true, with the whole sum over k, in
// the warp that is to store it. `is_inside` is the same in all splits.
template <typename Acc, int Atoms, int Count>
__device__ __forceinline__ bool cluster_reduce(Acc (&acc)[Atoms][Count], const Block &block,
                                               int warp, bool is_inside) {
    constexpr int per_atom = Count / vec_size;
    constexpr int vector_stride = warp_size * sizeof(Vec4<Acc>);
    constexpr int bytes = Atoms * per_atom * vector_stride;
    const wg_hopper_params &params = block.params;
    cluster_sync_relaxed(); // no wgmma reads the stages any more
    if (!is_inside) {
        return false;
    }
    const int peers = params.cluster_splits.value - 1;
    const int split = cluster_rank() >> log2_of(params.cluster);
    const auto [slot, owner] = wg_divide(warp, params.cluster_splits);
    uint32_t buffer = block.stage(0) + slot * peers * bytes + read_laneid() * sizeof(Vec4<Acc>);
    const Mbarrier full = block.reduction()[warp];
    if (split != owner) {
        const int rank = owner * params.cluster + block.rank;
        const uint32_t to = mapa(buffer + (split - (split > owner ? 1 : 0)) * bytes, rank);
        const uint32_t remote_full = mapa(full.address, rank);
#pragma unroll
        for (int i = 0; i < Atoms * per_atom; i++) {
            st_async_x4(to + i * vector_stride, &acc[i / per_atom][i % per_atom * vec_size],
                        remote_full);
        }
        return false;
    }
    if (lane_index() == 0) {
        full.arrive_expect_tx(peers * bytes);
    }
    __syncwarp();
    full.wait(0);
#pragma unroll 1
    for (int peer = 0; peer < peers; peer++, buffer += bytes) {
#pragma unroll
        for (int i = 0; i < Atoms * per_atom; i++) {
            const Vec4<Acc> more = shared_at<Vec4<Acc>>(buffer + i * vector_stride);
#pragma unroll
            for (int j = 0; j < vec_size; j++) {
                acc[i / per_atom][i % per_atom * vec_size + j] += more.at[j];
            }
        }
    }
    return true;
}

} // namespace wg::hopper
