// fp8 needs a spare atom of accumulators to promote from, which limits the width.
#include "kernels/gemm/sm90/instances.h"
#include "kernels/gemm/sm90/tail.cuh"

template <int Atoms, int Width>
constexpr wg_hopper_kernel tile = {Atoms, Width, wg::hopper::launch_fp8<Atoms, Width>, nullptr,
                                   WG_WEIGHTS_SAME};

const wg_hopper_kernel wg_hopper_fp8[] = {
    tile<1, 32>,  tile<1, 48>,  tile<1, 64>,  tile<1, 80>,  tile<1, 96>,  tile<1, 112>,
    tile<1, 128>, tile<1, 144>, tile<1, 160>, tile<1, 176>, tile<1, 192>, tile<2, 96>,
    tile<2, 112>, tile<2, 128>, tile<3, 96>,  {},
};
