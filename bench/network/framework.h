/* The memory that eager PyTorch needs for a network, worked out from its layers. docs/model.md says
 * what is counted, and scripts/check_framework_memory.py holds it against real steps. */
#ifndef WG_FRAMEWORK_H
#define WG_FRAMEWORK_H

#include "bench/network/pass.h"

typedef struct {
    double allocated;      /* the most that live tensors and workspaces hold */
    double reserved;       /* with the caching allocator's slack; without the CUDA context */
    double gradient_bytes; /* of the weights, in training */
} wg_framework_memory;

/* Of `spec` it reads the batch, the type, and what says how it trains. NaN if memory ran out. */
wg_framework_memory wg_estimate_framework_memory(const wg_network *network,
                                                 const wg_pass_spec *spec);

#endif
