/* The forward pass's tile scheduler: which block (a worker) computes which tile of queries, and how
 * many tiles of keys that needs.
 *
 * Under a causal mask a head's tiles grow from short to long. Pairing the longest with the
 * shortest makes work units of equal cost, which can be assigned round-robin and in the order of
 * their heads, so that the keys in use at one time fit L2.
 */
#ifndef WG_ATTENTION_SCHEDULE_H
#define WG_ATTENTION_SCHEDULE_H

#include "kernels/attention/mask.h"

typedef struct {
    int seq;
    wg_mask mask;
    bool causal;
    int tile_queries, tiles; /* in a head */
    int units, workers;
    wg_divisor tile_keys, units_per_head, group;
} wg_attention_schedule;

WG_INLINE wg_attention_schedule wg_schedule_attention(const wg_attention *problem, int tile_queries,
                                                      int tile_keys, int64_t max_workers) {
    const int tiles = (int)wg_ceil_div(problem->seq, tile_queries);
    const int per_head = problem->causal ? (tiles + 1) / 2 : tiles;
    const int units = problem->batch * problem->heads * per_head;
    const wg_attention_schedule schedule = {problem->seq,
                                            wg_mask_of(problem),
                                            problem->causal,
                                            tile_queries,
                                            tiles,
                                            units,
                                            (int)wg_min(units, max_workers),
                                            wg_make_divisor(tile_keys),
                                            wg_make_divisor(per_head),
                                            wg_make_divisor(problem->heads / problem->kv_heads)};
    return schedule;
}

/* A tile of queries. Heads count through the whole batch. */
typedef struct {
    int unit;
    bool has_second; /* the unit's short tile is still to come */
    int head, kv_head, first_query;
    int first_key; /* the first that it sees, which need not be a multiple of the tile */
    int steps;     /* tiles of keys; at least 1, even if wholly masked */
} wg_query_tile;

WG_INLINE wg_query_tile wg_before_first_tile(const wg_attention_schedule *schedule, int worker) {
    const wg_query_tile tile = {worker - schedule->workers, false, 0, 0, 0, 0, 0};
    return tile;
}

/* Moves to the worker's next tile, or returns false. */
WG_INLINE bool wg_next_query_tile(const wg_attention_schedule *schedule, wg_query_tile *tile) {
    if (!tile->has_second) {
        if (tile->unit >= schedule->units - schedule->workers) {
            return false;
        }
        tile->unit += schedule->workers;
    }
    const wg_division head = wg_divide(tile->unit, schedule->units_per_head);
    const int index = tile->has_second ? head.remainder : schedule->tiles - 1 - head.remainder;
    tile->has_second = schedule->causal && index > head.remainder;
    tile->head = head.quotient;
    tile->kv_head = wg_divide(head.quotient, schedule->group).quotient;
    tile->first_query = index * schedule->tile_queries;
    tile->first_key = wg_first_key(&schedule->mask, tile->first_query);
    const int keys = wg_end_key(&schedule->mask, tile->first_query + schedule->tile_queries - 1) -
                     tile->first_key;
    tile->steps = wg_divide(keys > 0 ? keys - 1 : 0, schedule->tile_keys).quotient + 1;
    return true;
}

/* Where blocks are not persistent, each takes one tile, so a causal unit has two blocks. */
WG_INLINE int wg_single_tile_blocks(const wg_attention_schedule *schedule) {
    return schedule->units * (schedule->causal ? 2 : 1);
}

/* Returns false for the second block of a unit of one tile. Needs a worker for each unit. */
WG_INLINE bool wg_single_tile(const wg_attention_schedule *schedule, int block,
                              wg_query_tile *tile) {
    *tile = wg_before_first_tile(schedule, schedule->causal ? block / 2 : block);
    wg_next_query_tile(schedule, tile);
    return !schedule->causal || block % 2 == 0 || wg_next_query_tile(schedule, tile);
}

#endif
