// The sum over the splits of parallel split-K, in a fixed order. A kernel that uses it says where
// the partials lie and where their totals go.
#pragma once

#include "kernels/arch/ptx.cuh"
#include "kernels/common/launch.cuh"

namespace wg {

template <typename Acc, int Size> struct alignas(Size == 1 ? sizeof(Acc) : 16) Partial {
    Acc at[Size];

    __device__ void add(const Partial &more) {
#pragma unroll
        for (int i = 0; i < Size; i++) {
            at[i] += more.at[i];
        }
    }

    __device__ void add_from_lane(int distance) {
#pragma unroll
        for (Acc &value : at) {
            value += __shfl_xor_sync(full_mask, value, distance);
        }
    }
};

// Where the splits are many the output is small, so up to 64 threads share each vector.
class SplitReduction {
  public:
    static constexpr int log2_threads = 8;
    static constexpr int threads = 1 << log2_threads;

    SplitReduction(int vectors, int splits) : vectors_(vectors), splits_(splits) {
        while (ways() < most_ways && ways() * loads_in_flight < splits) {
            log2_width_--;
        }
    }

    Launch shape() const {
        Launch launch = {dim3(ceil_div(vectors_, width())), dim3(threads)};
        launch.pdl = true;
        return launch;
    }

    // Threads past the last vector repeat it.
    __device__ int vector() const {
        return min(first_vector() + (thread() & (width() - 1)), vectors_ - 1);
    }

    __device__ bool has_total() const {
        return thread() < width() && first_vector() + thread() < vectors_;
    }

    // The whole block calls this. `locate(split)` points to that split's part of the thread's
    // vector.
    template <typename Acc, int Size, typename Locate>
    __device__ __forceinline__ Partial<Acc, Size> sum(const Locate &locate) const {
        using Vector = Partial<Acc, Size>;
        __shared__ Vector subtotals[threads];
        Vector total = {};
#pragma unroll 1
        for (int first = thread() >> log2_width_; first < splits_;
             first += loads_in_flight * ways()) {
            Vector loaded[loads_in_flight];
#pragma unroll
            for (int i = 0; i < loads_in_flight; i++) {
                const int split = first + i * ways();
                loaded[i] =
                    split < splits_ ? *reinterpret_cast<const Vector *>(locate(split)) : Vector{};
            }
#pragma unroll
            for (const Vector &partial : loaded) {
                total.add(partial);
            }
        }
#pragma unroll 1
        for (int distance = width(); distance < warp_size; distance *= 2) {
            total.add_from_lane(distance);
        }
        subtotals[thread()] = total;
        __syncthreads();
        const int gap = max(width(), warp_size);
#pragma unroll
        for (int i = 1; i < threads / warp_size; i++) {
            if (has_total() && i * gap < threads) {
                total.add(subtotals[thread() + i * gap]);
            }
        }
        return total;
    }

  private:
    static constexpr int loads_in_flight = 8;
    static constexpr int most_ways = 64;

    __device__ static int thread() {
        return static_cast<int>(threadIdx.x);
    }
    // A block's vectors.
    __host__ __device__ int width() const {
        return 1 << log2_width_;
    }
    // The threads that share the splits of one vector.
    __host__ __device__ int ways() const {
        return threads >> log2_width_;
    }
    __device__ int first_vector() const {
        return static_cast<int>(blockIdx.x) * width();
    }

    int vectors_, splits_;
    int log2_width_ = log2_threads;
};

} // namespace wg
