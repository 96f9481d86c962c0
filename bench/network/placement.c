/* Scratch tensors are placed largest first, each at the lowest offset that is free for its whole
 * life. That comes close to the most that is ever alive at once, which no allocator can beat. */
#include "bench/network/placement.h"

#include <stdlib.h>

typedef struct {
    int tensor;
    size_t bytes, offset;
    size_t first, end; /* steps */
} live_range;

static size_t aligned(size_t bytes) {
    return (bytes + WG_OPERAND_ALIGNMENT - 1) / WG_OPERAND_ALIGNMENT * WG_OPERAND_ALIGNMENT;
}

static size_t bytes_of(const wg_tensor *tensor) {
    return aligned((size_t)tensor->count * wg_dtype_size(tensor->type));
}

static size_t take(wg_pass *pass, size_t bytes) {
    pass->bytes += bytes;
    return pass->bytes - bytes;
}

static void place_persistent(wg_pass *pass) {
    for (wg_tensor *tensor = pass->tensors.items + 1;
         tensor < pass->tensors.items + pass->tensors.count; tensor++) {
        if (tensor->lifetime > WG_RESULT && tensor->whole == WG_NO_TENSOR) {
            tensor->offset = take(pass, bytes_of(tensor));
            pass->weight_bytes += tensor->lifetime == WG_WEIGHTS ? bytes_of(tensor) : 0;
            pass->cache_bytes += tensor->lifetime == WG_KV_CACHE ? bytes_of(tensor) : 0;
        }
    }
}

static size_t workspace_of(const wg_step *step) {
    return step->tuned ? aligned(step->tuned->operation.plan.workspace_bytes) : 0;
}

static bool is_vendors(const wg_step *step) {
    return step->tuned && step->tuned->operation.variant->origin == WG_VENDOR;
}

/* The libraries share one workspace, as in a framework. Ours may keep counters in theirs, so only
 * steps with one plan share it. */
static void place_workspaces(wg_pass *pass) {
    const size_t start = pass->bytes;
    wg_step *const end = pass->steps.items + pass->steps.count;
    for (wg_step *step = pass->steps.items; step < end; step++) {
        if (is_vendors(step) && start + workspace_of(step) > pass->bytes) {
            pass->bytes = start + workspace_of(step);
        }
        step->workspace = start;
    }
    for (wg_step *step = pass->steps.items; step < end; step++) {
        if (workspace_of(step) > 0 && !is_vendors(step)) {
            const wg_step *first = pass->steps.items;
            while (first->tuned != step->tuned) {
                first++;
            }
            step->workspace = first == step ? take(pass, workspace_of(step)) : first->workspace;
        }
    }
    pass->workspace_bytes = pass->bytes - start;
}

/* `ranges` has one for each tensor; those of all but scratch stay empty. */
static void find_live_ranges(const wg_pass *pass, live_range *ranges) {
    for (size_t step = 0; step < pass->steps.count; step++) {
        for (int i = 0; i < WG_MAX_OPERANDS; i++) {
            const int id = pass->steps.items[step].tensors[i];
            const wg_tensor *tensor = &pass->tensors.items[id];
            if (id == WG_NO_TENSOR || tensor->lifetime > WG_RESULT) {
                continue;
            }
            if (ranges[id].bytes == 0) {
                ranges[id] = (live_range){id, bytes_of(tensor), .first = step};
            }
            ranges[id].end = tensor->lifetime == WG_RESULT ? pass->steps.count : step + 1;
        }
    }
}

static int larger_first(const void *left, const void *right) {
    const live_range *a = left, *b = right;
    return a->bytes != b->bytes ? (a->bytes < b->bytes) - (a->bytes > b->bytes)
                                : a->tensor - b->tensor;
}

/* The first `placed` ranges are in order of offset, and the next joins them. */
static void place_next(live_range *ranges, size_t placed) {
    live_range next = ranges[placed];
    for (const live_range *other = ranges; other < ranges + placed; other++) {
        if (other->first < next.end && next.first < other->end) {
            if (other->offset >= next.offset + next.bytes) {
                break;
            }
            const size_t end = other->offset + other->bytes;
            next.offset = end > next.offset ? end : next.offset;
        }
    }
    size_t at = placed;
    for (; at > 0 && ranges[at - 1].offset > next.offset; at--) {
        ranges[at] = ranges[at - 1];
    }
    ranges[at] = next;
}

static bool place_scratch(wg_pass *pass) {
    live_range *ranges = calloc(pass->tensors.count, sizeof *ranges);
    if (!ranges) {
        return false;
    }
    find_live_ranges(pass, ranges);
    qsort(ranges, pass->tensors.count, sizeof *ranges, larger_first);
    size_t placed = 0;
    while (placed < pass->tensors.count && ranges[placed].bytes > 0) {
        place_next(ranges, placed++);
    }
    for (const live_range *one = ranges; one < ranges + placed; one++) {
        const size_t end = one->offset + one->bytes;
        pass->tensors.items[one->tensor].offset = pass->bytes + one->offset;
        pass->scratch_bytes = end > pass->scratch_bytes ? end : pass->scratch_bytes;
    }
    pass->bytes += pass->scratch_bytes;
    free(ranges);
    return true;
}

bool wg_place_tensors(wg_pass *pass) {
    place_persistent(pass);
    place_workspaces(pass);
    for (wg_tensor *tensor = pass->tensors.items + 1;
         tensor < pass->tensors.items + pass->tensors.count; tensor++) {
        if (tensor->whole != WG_NO_TENSOR) {
            tensor->offset = pass->tensors.items[tensor->whole].offset +
                             (size_t)tensor->first * wg_dtype_size(tensor->type);
        }
    }
    return place_scratch(pass);
}
