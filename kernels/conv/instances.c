#include "kernels/conv/instances.h"

#include <stdlib.h>
#include <string.h>

enum { ID_BITS = 56 };

int64_t wg_encode_config(const void *config, size_t bytes) {
    const int *fields = config;
    const size_t count = bytes / sizeof *fields;
    int64_t id = 0;
    for (size_t i = 0; i < count; i++) {
        id |= (int64_t)fields[i] << (ID_BITS / count * i);
    }
    return id;
}

void wg_decode_config(int64_t id, void *config, size_t bytes) {
    int *fields = config;
    const size_t count = bytes / sizeof *fields;
    for (size_t i = 0; i < count; i++, id >>= ID_BITS / (int)count) {
        fields[i] = (int)(id & (((int64_t)1 << ID_BITS / count) - 1));
    }
}

bool wg_keep_params(wg_plan *plan, const void *params, size_t bytes, wg_reason *why) {
    plan->state = malloc(bytes);
    if (plan->state == NULL) {
        return wg_refuse(why, "out of host memory");
    }
    memcpy(plan->state, params, bytes);
    return true;
}
