// Softmax a tile of keys at a time, on a slab of scores laid out as fragment_store.cuh describes.
//
// A thread has two rows. For each it keeps a reference score and the sum of exp(score - reference)
// so far. The reference need only be near the maximum, so it moves when that has outgrown it by a
// wide margin, and the outputs are seldom rescaled.
#pragma once

#include "kernels/attention/call.cuh"
#include "kernels/attention/schedule.h"
#include "kernels/common/fragment_store.cuh"

namespace wg {

__device__ __forceinline__ float exp2_fast(float x) {
    float power = 0;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
    return power;
}

// A factor for each of a thread's two rows.
struct RowFactors {
    float row[2];

    template <int Count> __device__ __forceinline__ void apply(float (&slab)[Count]) const {
#pragma unroll
        for (int i = 0; i < Count; i++) {
            slab[i] *= row[i / 2 % 2];
        }
    }
    template <int Count> __device__ __forceinline__ void apply_if_any(float (&slab)[Count]) const {
        if (__any_sync(full_mask, row[0] != 1.0F || row[1] != 1.0F)) {
            apply(slab);
        }
    }
};

// Hides all but the first `count` of the slab's keys from one of the thread's rows.
template <int Count>
__device__ __forceinline__ void keep_keys(float (&scores)[Count], int lane, int row, int count) {
    const int visible = count - 2 * (lane % 4);
#pragma unroll
    for (int i = 0; i < Count / 2; i++) {
        float &score = scores[4 * (i / 2) + 2 * row + i % 2];
        score = 8 * (i / 2) + i % 2 < visible ? score : -INFINITY;
    }
}

// Hides the keys past the end, and those that the causal mask hides.
template <int Count>
__device__ __forceinline__ void mask_scores(float (&scores)[Count],
                                            const wg_attention_schedule &schedule, int first_query,
                                            int first_key) {
    if (first_key + 2 * Count <= wg_visible_keys(&schedule, first_query)) {
        return;
    }
    const int lane = read_laneid();
#pragma unroll
    for (int row = 0; row < 2; row++) {
        keep_keys(scores, lane, row,
                  wg_visible_keys(&schedule, first_query + lane / 4 + 8 * row) - first_key);
    }
}

class OnlineSoftmax {
  public:
    // Turns scores into weights. Returns what the outputs so far must be multiplied by.
    template <int Count>
    __device__ __forceinline__ RowFactors weigh(float (&scores)[Count], float scale) {
        RowFactors factors;
#pragma unroll
        for (int row = 0; row < 2; row++) {
            const float top = row_maximum(scores, row) * scale;
            const bool moves = top > reference_[row] + margin;
            factors.row[row] = moves ? exp2_fast(reference_[row] - top) : 1.0F;
            reference_[row] = moves ? top : reference_[row];
            sum_[row] *= factors.row[row];
        }
#pragma unroll
        for (int i = 0; i < Count; i++) {
            scores[i] = exp2_fast(fmaf(scores[i], scale, -reference_[i / 2 % 2]));
            sum_[i / 2 % 2] += scores[i];
        }
        return factors;
    }

    // What the outputs are finally multiplied by: 0 for a row that saw no key.
    __device__ __forceinline__ RowFactors normalisers() const {
        RowFactors factors;
#pragma unroll
        for (int row = 0; row < 2; row++) {
            const float sum = total(row);
            factors.row[row] = sum == 0.0F ? 0.0F : __fdividef(1.0F, sum);
        }
        return factors;
    }

    // log2 of the sum of a row's exponentials: minus infinity if it saw no key.
    __device__ __forceinline__ float log_sum(int row) const {
        return reference_[row] + __log2f(total(row));
    }

    // Writes the slab's part of STATS, if the call wants it.
    __device__ __forceinline__ void save(const wg_attention_call &call, int head,
                                         int first_query) const {
        if (stats_of(call) == nullptr) {
            return;
        }
        const int lane = read_laneid();
#pragma unroll
        for (int row = 0; row < 2; row++) {
            const float stat = ln_2 * log_sum(row);
            const int query = first_query + lane / 4 + 8 * row;
            if (lane % 4 == 0 && query < call.problem.seq) {
                stats_of(call)[head * call.problem.seq + query] = stat;
            }
        }
    }

  private:
    static constexpr float margin = 8; // in powers of two: weights stay far below fp16's limit

    __device__ __forceinline__ float total(int row) const {
        const float sum = sum_[row] + __shfl_xor_sync(full_mask, sum_[row], 1);
        return sum + __shfl_xor_sync(full_mask, sum, 2);
    }

    template <int Count>
    __device__ __forceinline__ static float row_maximum(const float (&scores)[Count], int row) {
        float even = scores[2 * row];
        float odd = scores[2 * row + 1];
#pragma unroll
        for (int i = 4; i < Count; i += 4) {
            even = fmaxf(even, scores[i + 2 * row]);
            odd = fmaxf(odd, scores[i + 2 * row + 1]);
        }
        float top = fmaxf(even, odd);
        top = fmaxf(top, __shfl_xor_sync(full_mask, top, 1));
        return fmaxf(top, __shfl_xor_sync(full_mask, top, 2));
    }

    float reference_[2] = {lowest_score, lowest_score};
    float sum_[2] = {0, 0};
};

// A slab of weights is, pair by pair, already in the order of the next product's A fragments.
template <typename T, int Count>
__device__ __forceinline__ void pack_weights(uint32_t (&fragments)[Count / 8][4],
                                             const float (&weights)[Count]) {
#pragma unroll
    for (int i = 0; i < Count / 2; i++) {
        fragments[i / 4][i % 4] = pack_pair<T>(weights[2 * i], weights[2 * i + 1]);
    }
}

} // namespace wg
