// The two streaming passes around the backward kernels. Both run through the heads from last to
// first, and the kernels from first to last, so each finds in L2 what the one before touched last.
#include "kernels/attention/softmax_backward.cuh"
#include "kernels/common/launch.cuh"

namespace wg {
namespace {

constexpr int threads = 256;
constexpr int warps = threads / warp_size;
constexpr int lanes_per_query = packed_columns * 2 / WG_VECTOR_BYTES;
constexpr int queries_per_block = threads / lanes_per_query;
constexpr int most_boxes = 2;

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
    prepare_terms(const __grid_constant__ wg_attention_call call, const wg_query_terms terms,
                  const wg_divisor padded_seq) {
    const int thread = static_cast<int>(threadIdx.x);
    const int first = block_from_the_end() * queries_per_block;
    const auto [head, query] = wg_divide(first + thread / lanes_per_query, padded_seq);
    const bool is_live = query < call.problem.seq && wg_keys_seen(&call.problem, query) > 0;
    pdl_wait();
    uint4 rows[most_boxes][2] = {};
#pragma unroll
    for (int box = 0; box < most_boxes; box++) {
        const int column = box * packed_columns + thread % lanes_per_query * 8;
        if (is_live && column < call.problem.head_dim) {
            rows[box][0] = *reinterpret_cast<const uint4 *>(
                row_of<uint16_t>(call, WG_ATTENTION_O, head, query) + column);
            rows[box][1] = *reinterpret_cast<const uint4 *>(
                row_of<uint16_t>(call, WG_ATTENTION_DO, head, query) + column);
        }
    }
    const float stat = is_live ? stats_of(call)[head * call.problem.seq + query] : INFINITY;
    if (terms.sums != nullptr) {
        float4 *acc = chunk_of(terms, first, 0);
        for (int i = thread; i < queries_per_block * terms.boxes * packed_columns / 4;
             i += threads) {
            acc[i] = {0, 0, 0, 0};
        }
    }
    float mean = dot(rows[0][0], rows[0][1], Type) + dot(rows[1][0], rows[1][1], Type);
#pragma unroll
    for (int distance = 1; distance < lanes_per_query; distance *= 2) {
        mean += __shfl_xor_sync(full_mask, mean, distance);
    }
    if (thread % lanes_per_query == 0) {
        terms.stats[term_index(terms, head, query)] = log2_e * stat;
        terms.means[term_index(terms, head, query)] = mean;
    }
}

// A warp for each chunk.
__global__ void __launch_bounds__(threads)
    finish_sums(const __grid_constant__ wg_attention_call call, const wg_query_terms terms,
                const wg_divisor padded_seq) {
    const int warp = warp_index();
    const int chunk = block_from_the_end() * warps + warp;
    const int box = chunk % terms.boxes;
    const int first = chunk / terms.boxes * fragment_rows;
    const auto [head, query] = wg_divide(first, padded_seq);
    pdl_wait();
    if (query >= call.problem.seq) {
        return;
    }
    const float4 *own = chunk_of(terms, first, box) + lane_index();
    const float scale = call.scale;
    PackedSubtile packed;
#pragma unroll
    for (ptrdiff_t i = 0; i < packed_columns / 8; i++) {
        const float4 acc = __ldcg(own + i * warp_size);
        packed.pairs[2 * i] = pack_pair(call.problem.type, scale * acc.x, scale * acc.y);
        packed.pairs[2 * i + 1] = pack_pair(call.problem.type, scale * acc.z, scale * acc.w);
    }
    const uint32_t slot = dynamic_shared_memory() + warp * chunk_sums * 2;
    packed.stage(slot);
    __syncwarp();
    store_vectors(slot, head_output(call, WG_ATTENTION_DQ, head), {0, query, box * packed_columns});
}

Launch shape_for(const wg_attention_call &call, const wg_query_terms &terms, int queries_a_block) {
    Launch shape;
    shape.grid = call.problem.batch * call.problem.heads * (terms.padded_seq / queries_a_block);
    shape.block = threads;
    shape.pdl = true;
    return shape;
}

} // namespace
} // namespace wg

bool wg_prepare_query_terms(const wg_attention_call *call, const wg_query_terms *terms,
                            const wg_buffers *buffers, wg_reason *why) {
    return wg::launch(call->problem.type == WG_FP16 ? wg::prepare_terms<WG_FP16>
                                                    : wg::prepare_terms<WG_BF16>,
                      wg::shape_for(*call, *terms, wg::queries_per_block), buffers, why, *call,
                      *terms, wg_make_divisor(terms->padded_seq));
}

bool wg_finish_query_sums(const wg_attention_call *call, const wg_query_terms *terms,
                          const wg_buffers *buffers, wg_reason *why) {
    wg::Launch shape = wg::shape_for(*call, *terms, wg::warps * wg::fragment_rows / terms->boxes);
    shape.shared_bytes = sizeof(uint16_t) * wg::warps * wg::chunk_sums;
    return wg::launch(wg::finish_sums, shape, buffers, why, *call, *terms,
                      wg_make_divisor(terms->padded_seq));
}
