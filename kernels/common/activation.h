/* Facts about the activations of epilogue.h that host and device code share. */
#ifndef WG_ACTIVATION_H
#define WG_ACTIVATION_H

#include <stdbool.h>

#include "kernels/common/epilogue.h"
#include "kernels/common/integers.h"

/* Whether it is built on a sigmoid, which kernels and libraries may compute with tanh.approx. */
WG_INLINE bool wg_uses_tanh(wg_epilogue kind) {
    return kind == WG_EPILOGUE_SILU || kind == WG_EPILOGUE_GELU || kind == WG_EPILOGUE_SWIGLU;
}

#endif
