/* Slicing a large K with a small output, such as a weight gradient. Each slice of k is a product
 * of its own with fp32 results, and a second kernel adds those up in order. That keeps the whole
 * card busy however many slices there are, where stream_k.cuh leaves it to one block a tile. */
#ifndef WG_GEMM_SPLIT_K_H
#define WG_GEMM_SPLIT_K_H

#include "kernels/common/matmul.h"
#include "kernels/gemm/tile_scheduler.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Whether its sums are fp32, and go to the output as they are. */
bool wg_can_slice(const wg_matmul *matmul);

/* Whether the sums lie otherwise than the output, so that even one slice needs the second kernel.
 * They do when interleaved, or when each tap of a patch in B is padded to `tap_columns`. */
bool wg_must_slice(const wg_matmul *matmul, int tap_columns);

/* Where the slices' sums go, a matrix each. The caller fills in `data`. */
wg_output wg_sums_of_slices(const wg_matmul *matmul, int tap_columns);

/* Cuts the tiling's steps into as many slices as its workers have room for, which then count
 * among its matrices. Returns how many. */
int64_t wg_slice_tiling(wg_tiling *tiling);

/* Enqueues the addition of `count` matrices of sums into the product's output. */
bool wg_launch_split_k_reduce(const wg_matmul *matmul, const wg_output *sums, int count,
                              const wg_buffers *buffers, wg_reason *why);

#ifdef __cplusplus
}
#endif

#endif
