/* Parallel split-K, for a large K with a small output, such as a weight gradient. Each split is a
 * GEMM of its own that stores its accumulators as partials. A second kernel reduces those in a
 * fixed order, and applies the epilogue. That uses the whole card however many splits there are,
 * where stream_k.cuh uses one block a tile. */
#ifndef WG_GEMM_SPLIT_K_H
#define WG_GEMM_SPLIT_K_H

#include "kernels/common/matmul.h"
#include "kernels/gemm/tile_scheduler.h"

#ifdef __cplusplus
extern "C" {
#endif

/* How a configuration splits K. A value from 2 up splits each tile of the last wave so many ways.
 */
enum { WG_PARALLEL_SPLIT_K = -1, WG_STREAM_K = 0, WG_WHOLE_TILES = 1 };

/* Appends its part of a configuration's name. */
void wg_name_split(char name[WG_NAME_SIZE], int split);

/* Chooses the tiling's stream-K tiles, given all the workers that the card has room for, and drops
 * the workers that are not needed. Returns false if the split makes no sense. */
bool wg_split_last_wave(wg_tiling *tiling, int split);

/* The workspace of stream_k.cuh: a counter for each warp of each stream-K tile, and then two tiles
 * of partials for each of their workers. */
int64_t wg_stream_k_counter_bytes(int64_t tiles, int warps);
int64_t wg_stream_k_partial_bytes(const wg_tile_schedule *schedule, int64_t tile_bytes);

wg_dtype wg_accumulator_type(wg_dtype type);

bool wg_can_split_k(const wg_matmul *matmul);

/* Whether the partials are laid out differently from the output, so that even one split needs the
 * second kernel. They are when interleaved, or when each tap of an im2col B is padded to
 * `tap_columns`. */
bool wg_needs_reduction(const wg_matmul *matmul, int tap_columns);

/* The layout of the partials: all the GEMM's matrices for the first split, then for the second, and
 * so on. The caller fills in `data`. */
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
