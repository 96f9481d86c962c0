// Consecutive channels of one pixel, moved as one vector access, and the epilogue on such vectors.
#pragma once

#include <cstring>

#include "kernels/conv/elements.cuh"

namespace wg {

// Held as plain words, which the compiler does not unpack until they are converted to float.
template <typename T, int Count> struct Vector {
    static constexpr size_t bytes = sizeof(T) * Count;
    using Narrow = std::conditional_t<bytes == 1, uint8_t, uint16_t>;
    using Wide =
        std::conditional_t<bytes == 4, uint32_t, std::conditional_t<bytes == 8, uint2, uint4>>;
    using Bits = std::conditional_t<(bytes < 4), Narrow, Wide>;
    static_assert(sizeof(Bits) == bytes);

    Bits bits;

    static __device__ Vector load(const T *from, bool present) {
        Vector pack = {};
        if (present) {
            pack.bits = *reinterpret_cast<const Bits *>(from);
        }
        return pack;
    }

    static __device__ Vector narrow(const float *values) {
        Vector pack = {};
        if constexpr (sizeof(T) == 2 && Count % 2 == 0) {
            uint32_t pairs[Count / 2];
#pragma unroll
            for (int i = 0; i < Count; i += 2) {
                pairs[i / 2] = pack_pair<T>(values[i], values[i + 1]);
            }
            memcpy(&pack.bits, pairs, bytes);
        } else {
            T elements[Count];
#pragma unroll
            for (int i = 0; i < Count; i++) {
                elements[i] = static_cast<T>(values[i]);
            }
            memcpy(&pack.bits, elements, bytes);
        }
        return pack;
    }

    __device__ void widen(float *values) const {
        T elements[Count];
        memcpy(static_cast<void *>(elements), &bits, bytes);
#pragma unroll
        for (int i = 0; i < Count; i++) {
            values[i] = static_cast<float>(elements[i]);
        }
    }

    __device__ void add_to(float *acc) const {
        float values[Count];
        widen(values);
#pragma unroll
        for (int i = 0; i < Count; i++) {
            acc[i] += values[i];
        }
    }

    __device__ void store(T *to) const {
        *reinterpret_cast<Bits *>(to) = bits;
    }
};

// Stores the same `Channels` channels of several pixels. Pixel i goes to `place(i)`, or nowhere
// unless bit i of `present` is set.
template <int Channels, int Count, typename Place>
__device__ __forceinline__ void store_vectors(const float (&acc)[Count], unsigned present,
                                              const Place &place) {
    using Vec = Vector<std::remove_pointer_t<decltype(place(0))>, Channels>;
#pragma unroll
    for (int i = 0; i < Count / Channels; i++) {
        const Vec result = Vec::narrow(&acc[i * Channels]);
        if (present >> i & 1) {
            result.store(place(i));
        }
    }
}

// The same, to places in the writer's array, after its epilogue. `add_bias` knows the channels.
template <int Width, typename E, int Count, typename Place, typename AddBias>
__device__ __forceinline__ void finish_vectors(const ElementWriter<E> &writer, float (&acc)[Count],
                                               unsigned present, const Place &place,
                                               const AddBias &add_bias) {
    using Vec = Vector<typename E::Out, Width>;
    const auto add_residual = [&] {
#pragma unroll
        for (int i = 0; i < Count / Width; i++) {
            Vec::load(writer.residual + (place(i) - writer.out), present >> i & 1)
                .add_to(&acc[i * Width]);
        }
    };
    if (writer.residual_mode == WG_RESIDUAL_BEFORE) {
        add_residual();
    }
    if (writer.epilogue != WG_EPILOGUE_NONE) {
        add_bias();
        activate_all<typename E::Out>(writer.epilogue, acc);
    }
    if (writer.residual_mode == WG_RESIDUAL_AFTER) {
        add_residual();
    }
    store_vectors<Width>(acc, present, place);
}

// Each vector is the same `Channels` channels, of another pixel.
template <int Channels, typename E, int Count, typename Place>
__device__ __forceinline__ void write_vectors(const ElementWriter<E> &writer, float (&acc)[Count],
                                              int channel, unsigned present, const Place &place) {
    finish_vectors<Channels>(writer, acc, present, place, [&] {
        const auto bias =
            Vector<typename E::Out, Channels>::load(writer.bias + channel, present != 0);
#pragma unroll
        for (int i = 0; i < Count / Channels; i++) {
            bias.add_to(&acc[i * Channels]);
        }
    });
}

// Each vector is the same `Pixels` pixels, of the next channel.
template <int Pixels, typename E, int Count, typename Place>
__device__ __forceinline__ void write_planes(const ElementWriter<E> &writer, float (&acc)[Count],
                                             int channel, unsigned present, const Place &place) {
    finish_vectors<Pixels>(writer, acc, present, place, [&] {
#pragma unroll
        for (int i = 0; i < Count / Pixels; i++) {
            const auto bias =
                Vector<typename E::Out, 1>::load(writer.bias + channel + i, present >> i & 1);
#pragma unroll
            for (int pixel = 0; pixel < Pixels; pixel++) {
                bias.add_to(&acc[i * Pixels + pixel]);
            }
        }
    });
}

} // namespace wg
