// The backward pass's preprocess and postprocess kernels. Both run through the heads from last to
// first, and the main kernel from first to last, so each finds in L2 what the one before touched
// last.
#include "kernels/attention/softmax_backward.cuh"
#include "kernels/common/launch.cuh"

namespace wg {
namespace {

constexpr int threads = 256;
constexpr int warps = threads / warp_size;
constexpr int lanes_per_query = packed_columns * 2 / WG_VECTOR_BYTES;
constexpr int queries_per_block = threads / lanes_per_query;
constexpr int max_boxes = 2;

__device__ int block_from_the_end() {
    return static_cast<int>(gridDim.x - 1 - blockIdx.x);
}

__device__ __forceinline__ float dot(uint4 a, uint4 b, wg_dtype type) {
    const auto of_pair = [&](uint32_t x, uint32_t y) {
        return widen(static_cast<uint16_t>(x), type) * widen(static_cast<uint16_t>(y), type) +
               widen(static_cast<uint16_t>(x >> 16), type) *
                   widen(static_cast<uint16_t>(y >> 16), type);
    };
    return (of_pair(a.x, b.x) + of_pair(a.y, b.y)) + (of_pair(a.z, b.z) + of_pair(a.w, b.w));
}

template <wg_dtype Type>
__global__ void __launch_bounds__(threads)
    preprocess(const __grid_constant__ wg_attention_params params,
               const wg_backward_workspace workspace, const wg_divisor padded_seq) {
    const int thread = static_cast<int>(threadIdx.x);
    const int first = block_from_the_end() * queries_per_block;
    const auto [head, query] = wg_divide(first + thread / lanes_per_query, padded_seq);
    const bool is_live = query < params.problem.seq && wg_keys_seen(&params.problem, query) > 0;
    pdl_wait();
    uint4 rows[max_boxes][2] = {};
#pragma unroll
    for (int box = 0; box < max_boxes; box++) {
        const int column = box * packed_columns + thread % lanes_per_query * 8;
        if (is_live && column < params.problem.head_dim) {
            rows[box][0] = *reinterpret_cast<const uint4 *>(
                row_of<uint16_t>(params, WG_ATTENTION_O, head, query) + column);
            rows[box][1] = *reinterpret_cast<const uint4 *>(
                row_of<uint16_t>(params, WG_ATTENTION_DO, head, query) + column);
        }
    }
    const float lse = is_live ? lse_of(params)[head * params.problem.seq + query] : INFINITY;
    if (workspace.dq_accum != nullptr) {
        float4 *acc = dq_subtile(workspace, first, 0);
        for (int i = thread; i < queries_per_block * workspace.boxes * packed_columns / 4;
             i += threads) {
            acc[i] = {0, 0, 0, 0};
        }
    }
    float delta = dot(rows[0][0], rows[0][1], Type) + dot(rows[1][0], rows[1][1], Type);
#pragma unroll
    for (int distance = 1; distance < lanes_per_query; distance *= 2) {
        delta += __shfl_xor_sync(full_mask, delta, distance);
    }
    if (thread % lanes_per_query == 0) {
        workspace.lse[stat_index(workspace, head, query)] = log2_e * lse;
        workspace.delta[stat_index(workspace, head, query)] = delta;
    }
}

// A warp for each subtile.
__global__ void __launch_bounds__(threads)
    convert_dq(const __grid_constant__ wg_attention_params params,
               const wg_backward_workspace workspace, const wg_divisor padded_seq) {
    const int warp = warp_index();
    const int subtile = block_from_the_end() * warps + warp;
    const int box = subtile % workspace.boxes;
    const int first = subtile / workspace.boxes * fragment_rows;
    const auto [head, query] = wg_divide(first, padded_seq);
    pdl_wait();
    if (query >= params.problem.seq) {
        return;
    }
    const float4 *own = dq_subtile(workspace, first, box) + lane_index();
    const float scale = params.scale;
    PackedSubtile packed;
#pragma unroll
    for (ptrdiff_t i = 0; i < packed_columns / 8; i++) {
        const float4 acc = __ldcg(own + i * warp_size);
        packed.pairs[2 * i] = pack_pair(params.problem.type, scale * acc.x, scale * acc.y);
        packed.pairs[2 * i + 1] = pack_pair(params.problem.type, scale * acc.z, scale * acc.w);
    }
    const uint32_t slot = dynamic_shared_memory() + warp * subtile_elements * 2;
    packed.stage(slot);
    __syncwarp();
    store_vectors(slot, head_output(params, WG_ATTENTION_DQ, head),
                  {0, query, box * packed_columns});
}

Launch shape_for(const wg_attention_params &params, const wg_backward_workspace &workspace,
                 int queries_a_block) {
    Launch shape;
    shape.grid =
        params.problem.batch * params.problem.heads * (workspace.padded_seq / queries_a_block);
    shape.block = threads;
    shape.pdl = true;
    return shape;
}

} // namespace
} // namespace wg

bool wg_backward_preprocess(const wg_attention_params *params,
                            const wg_backward_workspace *workspace, const wg_buffers *buffers,
                            wg_reason *why) {
    return wg::launch(params->problem.type == WG_FP16 ? wg::preprocess<WG_FP16>
                                                      : wg::preprocess<WG_BF16>,
                      wg::shape_for(*params, *workspace, wg::queries_per_block), buffers, why,
                      *params, *workspace, wg_make_divisor(workspace->padded_seq));
}

bool wg_backward_postprocess(const wg_attention_params *params,
                             const wg_backward_workspace *workspace, const wg_buffers *buffers,
                             wg_reason *why) {
    wg::Launch shape =
        wg::shape_for(*params, *workspace, wg::warps * wg::fragment_rows / workspace->boxes);
    shape.shared_bytes = sizeof(uint16_t) * wg::warps * wg::subtile_elements;
    return wg::launch(wg::convert_dq, shape, buffers, why, *params, *workspace,
                      wg_make_divisor(workspace->padded_seq));
}
