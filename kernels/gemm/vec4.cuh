// Four neighbouring elements, moved as one access (two for fp64).
#pragma once

namespace wg {

constexpr int vec_size = 4;

template <typename T> struct alignas(sizeof(T) < 4 ? vec_size * sizeof(T) : 16) Vec4 {
    T at[vec_size];
};

} // namespace wg
