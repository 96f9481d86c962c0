// Where a producer or a consumer stands in a multi-stage shared-memory pipeline.
#pragma once

#include "kernels/common/integers.h"

namespace wg {

// The stage index, and the phase parity that its mbarriers are waited on with.
struct PipelineState {
    int stage = 0;
    int parity = 0;

    __device__ void advance(int stages) {
        if (++stage == stages) {
            stage = 0;
            parity ^= 1;
        }
    }
    __device__ void skip(int count, wg_divisor stages) {
        const wg_division wraps = wg_divide(stage + count, stages);
        stage = wraps.remainder;
        parity ^= wraps.quotient & 1;
    }
};

} // namespace wg
