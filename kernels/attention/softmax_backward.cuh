// The backward pass's arithmetic on a slab whose rows are keys and whose columns are queries, laid
// out as fragment_store.cuh describes.
#pragma once

#include "kernels/attention/backward.h"
#include "kernels/attention/online_softmax.cuh"

namespace wg {

constexpr int chunk_sums = fragment_rows * packed_columns;

// Where a query's stat and mean are kept. Within each 16, the four that a thread needs are
// together.
__device__ __forceinline__ int term_index(const wg_query_terms &terms, int head, int query) {
    return head * terms.padded_seq + (query & ~15) + query % 8 / 2 * 4 + query / 8 % 2 * 2 +
           query % 2;
}

// Hides the keys past the end, and each key from the queries before it.
template <int Count>
__device__ __forceinline__ void mask_queries(float (&scores)[Count], const wg_backward_job &job,
                                             int first_key, int first_query) {
    const int kv_seq = job.call.problem.kv_seq;
    const int reach = first_query + job.schedule.lag; // the last key that every query sees
    if (first_key + fragment_rows - 1 <= min(reach, kv_seq - 1)) {
        return;
    }
    const int lane = read_laneid();
#pragma unroll
    for (int row = 0; row < 2; row++) {
        const int key = first_key + lane / 4 + 8 * row;
        const int blind = key < kv_seq ? key - reach - 2 * (lane % 4) : 2 * Count;
#pragma unroll
        for (int i = 0; i < Count / 2; i++) {
            float &score = scores[4 * (i / 2) + 2 * row + i % 2];
            score = 8 * (i / 2) + i % 2 < blind ? -INFINITY : score;
        }
    }
}

// The terms of a thread's four queries in a square of 16 x 16.
struct SquareTerms {
    float4 stats, means;

    // From a tile's terms in shared memory.
    __device__ __forceinline__ static SquareTerms load(uint32_t stats, uint32_t means, int square) {
        const uint32_t own = (4 * square + lane_index() % 4) * sizeof(float4);
        return {shared_at<float4>(stats + own), shared_at<float4>(means + own)};
    }

    // Turns the square's scores (q.k) and pulls (dO.v) into fragments of weights and slopes.
    template <typename T>
    __device__ __forceinline__ void apply(uint32_t (&weights)[4], uint32_t (&slopes)[4],
                                          const float *scores, const float *pulls,
                                          float binary_scale) const {
#pragma unroll
        for (ptrdiff_t i = 0; i < 4; i++) {
            const float2 stat = i < 2 ? float2{stats.x, stats.y} : float2{stats.z, stats.w};
            const float2 mean = i < 2 ? float2{means.x, means.y} : float2{means.z, means.w};
            const float low = exp2_fast(fmaf(scores[2 * i], binary_scale, -stat.x));
            const float high = exp2_fast(fmaf(scores[2 * i + 1], binary_scale, -stat.y));
            weights[i] = pack_pair<T>(low, high);
            slopes[i] =
                pack_pair<T>(low * (pulls[2 * i] - mean.x), high * (pulls[2 * i + 1] - mean.y));
        }
    }
};

// The chunk of accumulators that holds this query, counted across all heads, and this box. A lane's
// vectors in it are a warp's worth apart.
__device__ __forceinline__ float4 *chunk_of(const wg_query_terms &terms, int padded_query,
                                            int box) {
    const int64_t chunk = int64_t{padded_query / fragment_rows} * terms.boxes + box;
    return reinterpret_cast<float4 *>(terms.sums + chunk * chunk_sums);
}

} // namespace wg
