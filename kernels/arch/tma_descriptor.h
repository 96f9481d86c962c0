/* A CUtensorMap, declared without the driver's header so that host-only code can hold one. */
#ifndef WG_TMA_DESCRIPTOR_H
#define WG_TMA_DESCRIPTOR_H

#include <stdint.h>

enum { WG_BOX_ROW_BYTES = 128 };

typedef struct __attribute__((aligned(128))) {
    uint64_t opaque[16];
} wg_tensor_map;

#endif
