// fp32 and fp64 by single elements: for unaligned rows, which would cost more to repack, and for
// outputs too small or narrow for the other tiles.
#include "kernels/gemm/tiled/kernel.cuh"

namespace wg::tiled {
namespace {

struct Medium {
    static constexpr Geometry geometry = {.rows = 128,
                                          .columns = 128,
                                          .depth = 8,
                                          .thread_rows = 16,
                                          .thread_columns = 8,
                                          .blocks_per_sm = 2};
    static constexpr double efficiency = 0.78;
};
struct Small {
    static constexpr Geometry geometry = {.rows = 64,
                                          .columns = 64,
                                          .depth = 16,
                                          .thread_rows = 8,
                                          .thread_columns = 4,
                                          .blocks_per_sm = 4};
    static constexpr double efficiency = 0.73;
};
struct Narrow {
    static constexpr Geometry geometry = {.rows = 64,
                                          .columns = 32,
                                          .depth = 16,
                                          .thread_rows = 4,
                                          .thread_columns = 4,
                                          .blocks_per_sm = 5};
    static constexpr double efficiency = 0.61;
};
struct Tiny {
    static constexpr Geometry geometry = {.rows = 32,
                                          .columns = 32,
                                          .depth = 16,
                                          .thread_rows = 4,
                                          .thread_columns = 4,
                                          .blocks_per_sm = 8};
    static constexpr double efficiency = 0.5;
};
struct Fp64Tiny {
    static constexpr Geometry geometry = {.rows = 32,
                                          .columns = 32,
                                          .depth = 8,
                                          .thread_rows = 4,
                                          .thread_columns = 4,
                                          .blocks_per_sm = 4};
    static constexpr double efficiency = 0.45;
};

template <typename E, typename Tile> constexpr wg_tiled_kernel direct(wg_dtype type) noexcept {
    return instance<E, Tile, Loads::elements>(type);
}

} // namespace
} // namespace wg::tiled

using namespace wg;
using namespace wg::tiled;

const wg_tiled_kernel wg_tiled_direct[] = {
    direct<Element<float>, Medium>(WG_FP32),
    direct<Element<float>, Small>(WG_FP32),
    direct<Element<float>, Narrow>(WG_FP32),
    direct<Element<float>, Tiny>(WG_FP32),
    direct<Element<double, double>, Fp64Tiny>(WG_FP64),
    {},
};
