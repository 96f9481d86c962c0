// fp32, this rung's real job, with aligned operands. Thin tiles are deeper, to keep more in flight.
#include "kernels/gemm/tiled/kernel.cuh"

namespace wg::tiled {
namespace {

struct Large {
    static constexpr Geometry geometry = {.rows = 128,
                                          .columns = 256,
                                          .depth = 8,
                                          .thread_rows = 16,
                                          .thread_columns = 8,
                                          .blocks_per_sm = 1};
    static constexpr double efficiency = 0.87;
};
struct Medium {
    static constexpr Geometry geometry = {.rows = 128,
                                          .columns = 128,
                                          .depth = 8,
                                          .thread_rows = 16,
                                          .thread_columns = 8,
                                          .blocks_per_sm = 2};
    static constexpr double efficiency = 0.85;
};
struct Rows64 {
    static constexpr Geometry geometry = {.rows = 64,
                                          .columns = 256,
                                          .depth = 8,
                                          .thread_rows = 16,
                                          .thread_columns = 8,
                                          .blocks_per_sm = 2};
    static constexpr double efficiency = 0.83;
};
struct Small {
    static constexpr Geometry geometry = {.rows = 64,
                                          .columns = 64,
                                          .depth = 32,
                                          .thread_rows = 4,
                                          .thread_columns = 8,
                                          .blocks_per_sm = 3};
    static constexpr double efficiency = 0.63;
};
struct Rows32 {
    static constexpr Geometry geometry = {.rows = 32,
                                          .columns = 256,
                                          .depth = 16,
                                          .thread_rows = 8,
                                          .thread_columns = 8,
                                          .blocks_per_sm = 2};
    static constexpr double efficiency = 0.64;
};
struct Rows16 {
    static constexpr Geometry geometry = {.rows = 16,
                                          .columns = 256,
                                          .depth = 16,
                                          .thread_rows = 4,
                                          .thread_columns = 8,
                                          .blocks_per_sm = target_capability < 80 ? 2 : 3};
    static constexpr double efficiency = 0.42;
};
struct Columns32 {
    static constexpr Geometry geometry = {.rows = 256,
                                          .columns = 32,
                                          .depth = 16,
                                          .thread_rows = 16,
                                          .thread_columns = 4,
                                          .blocks_per_sm = 2};
    static constexpr double efficiency = 0.61;
};

template <typename Tile> constexpr wg_tiled_kernel fp32() noexcept {
    return instance<Element<float>, Tile, Loads::vectors>(WG_FP32);
}

} // namespace
} // namespace wg::tiled

using namespace wg;
using namespace wg::tiled;

const wg_tiled_kernel wg_tiled_aligned[] = {
    fp32<Large>(),  fp32<Medium>(), fp32<Rows64>(),    fp32<Small>(),
    fp32<Rows32>(), fp32<Rows16>(), fp32<Columns32>(), {},
};
