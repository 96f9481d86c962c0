/* What the global loads of our kernels fetch, computed from the addresses of their warps. */
#ifndef WG_MEMORY_SECTORS_H
#define WG_MEMORY_SECTORS_H

#include "warpgauge.h"

/* `predicted_sectors`, per request, and `used_pct`, the share of their bytes that was asked for. */
extern const wg_derived_column wg_memory_columns[2];

#endif
