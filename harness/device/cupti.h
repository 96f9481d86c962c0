/* Opens CUPTI at run time, so that a machine without it loses only what needs it. */
#ifndef WG_CUPTI_H
#define WG_CUPTI_H

#include "warpgauge.h"

/* The library that goes with this CUDART_VERSION, from the dynamic loader's path or else from the
 * toolkit of the build. It is never closed. Returns NULL on failure. */
void *wg_open_cupti(int cuda_version, wg_reason *why);

#endif
