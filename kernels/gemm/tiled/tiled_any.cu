// Every type, with any alignment. fp32 has faster kernels in the other two lists.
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
    static constexpr double efficiency = 0.55;
};
struct Small {
    static constexpr Geometry geometry = {.rows = 64,
                                          .columns = 64,
                                          .depth = 8,
                                          .thread_rows = 4,
                                          .thread_columns = 8,
                                          .blocks_per_sm = 3};
    static constexpr double efficiency = 0.45;
};
struct Fp64Medium {
    static constexpr Geometry geometry = {.rows = 128,
                                          .columns = 64,
                                          .depth = 8,
                                          .thread_rows = 8,
                                          .thread_columns = 8,
                                          .blocks_per_sm = 2};
    static constexpr double efficiency = 0.55;
};

} // namespace
} // namespace wg::tiled

using namespace wg;
using namespace wg::tiled;

const wg_tiled_kernel wg_tiled_any[] = {
    instance<Element<float>, Small, Loads::either>(WG_FP32),
    instance<Element<fp16>, Medium, Loads::either>(WG_FP16),
    instance<Element<fp16>, Small, Loads::either>(WG_FP16),
    instance<Element<bf16>, Medium, Loads::either>(WG_BF16),
    instance<Element<bf16>, Small, Loads::either>(WG_BF16),
    instance<Element<double, double>, Fp64Medium, Loads::either>(WG_FP64),
    instance<Element<double, double>, Small, Loads::either>(WG_FP64),
    instance<Element<__nv_fp8_e4m3>, Small, Loads::either>(WG_FP8),
    instance<Element<int8_t, int32_t>, Small, Loads::either>(WG_INT8),
    {},
};
