/* Parallel split-K, for a large K with a small output, such as a weight gradient. Each split is a
 * GEMM of its own that stores fp32 partials, and a second kernel reduces them in a fixed order.
 * That uses the whole card however many splits there are, where stream_k.cuh uses one block a tile.
 */
#ifndef WG_GEMM_SPLIT_K_H
#define WG_GEMM_SPLIT_K_H

#include "kernels/common/matmul.h"
#include "kernels/gemm/tile_scheduler.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Whether its accumulators are fp32, and go to the output as they are. */
bool wg_can_split_k(const wg_matmul *matmul);

/* Whether the partials are laid out differently from the output, so that even one split needs the
 * second kernel. They do when interleaved, or when each tap of an im2col B is padded to
 * `tap_columns`. */
bool wg_needs_reduction(const wg_matmul *matmul, int tap_columns);

/* Where the splits' partials go, a matrix each. The caller fills in `data`. */
wg_output wg_split_k_partials(const wg_matmul *matmul, int tap_columns);

/* Cuts the tiling's steps into as many splits as its workers have room for, which then count
 * among its matrices. Returns how many. */
int64_t wg_split_k_tiling(wg_tiling *tiling);

/* Enqueues the reduction of `count` matrices of partials into the GEMM's output. */
bool wg_launch_split_k_reduce(const wg_matmul *matmul, const wg_output *partials, int count,
                              const wg_buffers *buffers, wg_reason *why);

#ifdef __cplusplus
}
#endif

#endif
