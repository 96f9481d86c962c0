// A loop that is unrolled by templates, so that its index is a constant from the start. With
// `#pragma unroll`, nvcc takes minutes over a loop that has both accumulators and barriers.
#pragma once

namespace wg {

template <int Value> struct Index {
    static constexpr int value = Value;

    __device__ constexpr operator int() const {
        return Value;
    }
};

// Calls visit(i) for each i below Count.
template <int Count, typename Visit> __device__ __forceinline__ void unrolled(const Visit &visit) {
    if constexpr (Count > 0) {
        unrolled<Count - 1>(visit);
        visit(Index<Count - 1>());
    }
}

} // namespace wg
