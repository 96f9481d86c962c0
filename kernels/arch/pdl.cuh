// Programmatic dependent launch (PDL).
#pragma once

namespace wg {

// Waits until the previous kernel has ended, then lets the next one start its prologue.
__device__ __forceinline__ void pdl_wait() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;\n"
                 "griddepcontrol.launch_dependents;" ::
                     : "memory");
#endif
}

} // namespace wg
