/* The backward pass's tile scheduler: which block takes which tile of keys, and through which
 * queries.
 *
 * Under a causal mask a head's tiles of keys go from long to short, so they are paired as
 * schedule.h pairs tiles of queries, but from the other end.
 */
#ifndef WG_ATTENTION_BACKWARD_SCHEDULE_H
#define WG_ATTENTION_BACKWARD_SCHEDULE_H

#include "kernels/attention/schedule.h"

typedef struct {
    wg_attention_schedule mirrored; /* its queries are the keys */
    int seq;
    int lag; /* key j is seen from query j - lag on */
    wg_divisor tile_queries;
} wg_key_schedule;

WG_INLINE wg_key_schedule wg_schedule_keys(const wg_attention *problem, int tile_keys,
                                           int tile_queries, int64_t max_workers) {
    wg_attention mirrored = *problem;
    mirrored.heads = problem->kv_heads;
    mirrored.seq = problem->kv_seq;
    const wg_key_schedule schedule = {
        wg_schedule_attention(&mirrored, tile_keys, tile_queries, max_workers), problem->seq,
        problem->kv_seq - (problem->causal ? problem->seq : 0), wg_make_divisor(tile_queries)};
    return schedule;
}

typedef struct {
    wg_query_tile mirrored;
    int kv_head, first_key;
    int first_query; /* of the first tile that it meets in each head; always below seq */
} wg_key_tile;

WG_INLINE wg_key_tile wg_before_first_keys(const wg_key_schedule *schedule, int worker) {
    const wg_key_tile tile = {wg_before_first_tile(&schedule->mirrored, worker), 0, 0, 0};
    return tile;
}

/* Moves to the worker's next tile, or returns false. A head's first tile meets every query, even
 * those that see no key, so that each gets a gradient. */
WG_INLINE bool wg_next_key_tile(const wg_key_schedule *schedule, wg_key_tile *tile) {
    const wg_attention_schedule *mirrored = &schedule->mirrored;
    if (!wg_next_query_tile(mirrored, &tile->mirrored)) {
        return false;
    }
    tile->kv_head = tile->mirrored.head;
    tile->first_key = (mirrored->tiles - 1) * mirrored->tile_queries - tile->mirrored.first_query;
    const int masked = tile->first_key > 0 ? tile->first_key - schedule->lag : 0;
    tile->first_query =
        masked > 0 ? masked - wg_divide(masked, schedule->tile_queries).remainder : 0;
    return true;
}

#endif
