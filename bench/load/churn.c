#include "bench/load/churn.h"

#include <math.h>

/* Sizes are spread evenly over their logarithm, so the blocks take about a quarter of what is free.
 */
enum { BLOCKS = 1024, SMALLEST = 4096, LARGEST_PARTS = 400, DRAWS = 1 << 20 };
enum { HALVINGS = 14 };

typedef struct {
    void *memory;
    size_t bytes;
} block;

/* It never asks for more than is free, since some drivers would oversubscribe and page. */
static size_t largest_block(wg_backend *backend) {
    size_t fits = 0, too_large = backend->ops->free_bytes(backend);
    for (int i = 0; i < HALVINGS && too_large - fits > 1; i++) {
        const size_t middle = fits + (too_large - fits) / 2;
        void *memory = backend->ops->allocate(backend, middle);
        if (memory) {
            backend->ops->release(backend, memory);
        }
        *(memory ? &fits : &too_large) = middle;
    }
    return fits;
}

static void free_block(wg_backend *backend, block *one) {
    if (one->memory) {
        backend->ops->release(backend, one->memory);
    }
    *one = (block){0};
}

void wg_churn_memory(wg_backend *backend, double duration_us, uint64_t seed,
                     wg_fragmentation *found) {
    const double span =
        fmax((double)backend->ops->free_bytes(backend) / LARGEST_PARTS / SMALLEST, 1);
    block blocks[BLOCKS] = {{0}};
    found->largest_before = largest_block(backend);
    const double end_us = wg_now_us() + duration_us;
    for (int64_t iteration = 0; (iteration < BLOCKS || wg_now_us() < end_us) && !backend->broken;
         iteration++) {
        block *one = &blocks[iteration < BLOCKS ? iteration : wg_random_below(&seed, BLOCKS)];
        const double draw = (double)wg_random_below(&seed, DRAWS) / DRAWS;
        const size_t bytes = (size_t)(SMALLEST * pow(span, draw));
        const double start_us = wg_now_us();
        free_block(backend, one);
        *one = (block){backend->ops->allocate(backend, bytes), bytes};
        wg_histogram_add(&found->times, wg_now_us() - start_us);
    }
    for (size_t i = 0; i < BLOCKS; i += 2) {
        free_block(backend, &blocks[i]);
        found->held_bytes += blocks[i + 1].memory ? blocks[i + 1].bytes : 0;
    }
    found->free_bytes = backend->ops->free_bytes(backend);
    found->largest_bytes = largest_block(backend);
    for (size_t i = 0; i < BLOCKS; i++) {
        free_block(backend, &blocks[i]);
    }
}
