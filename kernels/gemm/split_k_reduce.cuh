// The sum over the splits of parallel split-K, in a fixed order. A kernel that uses it says where
// the partials lie and where their totals go.
#pragma once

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
};

// Where the splits are many the output is small, so up to 64 threads share each vector.
class SplitReduction {
  public:
    static constexpr int threads = 256;

    SplitReduction(int vectors, int splits) : vectors_(vectors), splits_(splits) {
        while (ways_ < most_ways && ways_ * loads_in_flight < splits) {
            ways_ *= 2;
        }
    }

    Launch shape() const {
        Launch launch = {dim3(ceil_div(vectors_, width())), dim3(threads)};
        launch.pdl = true;
        return launch;
    }

    // Threads past the last vector repeat it.
    __device__ int vector() const {
        return min(first_vector() + thread() % width(), vectors_ - 1);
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
        for (int first = thread() / width(); first < splits_; first += loads_in_flight * ways_) {
            Vector loaded[loads_in_flight];
#pragma unroll
            for (int i = 0; i < loads_in_flight; i++) {
                const int split = first + i * ways_;
                loaded[i] =
                    split < splits_ ? *reinterpret_cast<const Vector *>(locate(split)) : Vector{};
            }
#pragma unroll
            for (const Vector &partial : loaded) {
                total.add(partial);
            }
        }
        subtotals[thread()] = total;
        __syncthreads();
        if (has_total()) {
#pragma unroll 8
            for (int other = thread() + width(); other < threads; other += width()) {
                total.add(subtotals[other]);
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
        return threads / ways_;
    }
    __device__ int first_vector() const {
        return static_cast<int>(blockIdx.x) * width();
    }

    int vectors_, splits_;
    int ways_ = 1; // threads that share the splits of one vector
};

} // namespace wg
