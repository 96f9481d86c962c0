/* The backward pass's tile scheduler: which block (a worker) takes which tile of keys, and through
 * which queries.
 *
 * A step is a tile of queries of one head of the GQA group. A work unit is a tile of keys with all
 * its steps; under a causal mask it is a long tile and a short one, as in schedule.h. The long tile
 * runs down from the last query and the short one up to it, so a KV head's units are all at the
 * same step at once, and share its Q, dO and dQ in L2. A window ends a tile's queries early.
 *
 * The units of the last wave may be split along their steps, as in stream-K. Each split leaves its
 * dK and dV in a slot of the workspace, and a second kernel adds those in a fixed order.
 */
#ifndef WG_ATTENTION_BACKWARD_SCHEDULE_H
#define WG_ATTENTION_BACKWARD_SCHEDULE_H

#include "kernels/attention/schedule.h"

typedef struct {
    bool causal;
    int seq;
    int lag, window;      /* key j is seen by `window` queries from j - lag on */
    int tile_keys, tiles; /* in a head */
    int units, whole_units;
    int items, workers; /* an item is a whole unit, or a split of one of the rest */
    wg_divisor tile_queries, group, units_per_head, splits;
} wg_key_schedule;

/* With a worker for each unit, and none split. */
WG_INLINE wg_key_schedule wg_schedule_keys(const wg_attention *problem, int tile_keys,
                                           int tile_queries) {
    const int tiles = (int)wg_ceil_div(problem->kv_seq, tile_keys);
    const int per_head = problem->causal ? (tiles + 1) / 2 : tiles;
    const int units = problem->batch * problem->kv_heads * per_head;
    const int group = problem->heads / problem->kv_heads;
    const wg_key_schedule schedule = {problem->causal,
                                      problem->seq,
                                      problem->kv_seq - (problem->causal ? problem->seq : 0),
                                      wg_mask_of(problem).window,
                                      tile_keys,
                                      tiles,

                                      units,
                                      units,
                                      units,
                                      units,
                                      wg_make_divisor(tile_queries),
                                      wg_make_divisor(group),
                                      wg_make_divisor(per_head),
                                      wg_make_divisor(1)};
    return schedule;
}

/* Splits each of the last `units`. Each must have at least as many steps as splits, and the product
 * of the two must fit an int. */
WG_INLINE void wg_split_last_units(wg_key_schedule *schedule, int units, int splits) {
    schedule->whole_units = schedule->units - units;
    schedule->items = schedule->workers = schedule->whole_units + units * splits;
    schedule->splits = wg_make_divisor(splits);
}

/* A split has a slot for each tile that it touches, so a unit needs one more than it has splits. */
WG_INLINE int wg_first_slot(const wg_key_schedule *schedule, int unit) {
    return (unit - schedule->whole_units) * (schedule->splits.value + (schedule->causal ? 1 : 0));
}

/* A head's first tile starts at query 0, even if that sees no key, so that each query gets a dQ. */
WG_INLINE int wg_first_step(const wg_key_schedule *schedule, int first_key) {
    const int masked = first_key > 0 && first_key > schedule->lag ? first_key - schedule->lag : 0;
    return wg_divide(masked, schedule->tile_queries).quotient * schedule->group.value;
}

/* A tile that no query sees still has steps, which write its zeros. */
WG_INLINE int wg_end_step(const wg_key_schedule *schedule, int first_key) {
    const int first = first_key + schedule->tile_keys - 1 - schedule->lag; /* to see its last key */
    const int end =
        schedule->window < schedule->seq - first ? first + schedule->window : schedule->seq;
    return (wg_divide(end > 0 ? end - 1 : 0, schedule->tile_queries).quotient + 1) *
           schedule->group.value;
}

typedef struct {
    int kv_head;
    int long_key, short_key;     /* the first keys of its tiles */
    int long_end, short_end;     /* the steps that they end before */
    int long_steps, total_steps; /* equal if it has one tile */
} wg_key_unit;

WG_INLINE wg_key_unit wg_key_unit_of(const wg_key_schedule *schedule, int index) {
    const wg_division head = wg_divide(index, schedule->units_per_head);
    wg_key_unit unit = {head.quotient,
                        head.remainder * schedule->tile_keys,
                        (schedule->tiles - 1 - head.remainder) * schedule->tile_keys,
                        0,
                        0,
                        0,
                        0};
    unit.long_end = wg_end_step(schedule, unit.long_key);
    unit.total_steps = unit.long_steps =
        unit.long_end - (schedule->causal ? wg_first_step(schedule, unit.long_key) : 0);
    if (schedule->causal && unit.short_key > unit.long_key) {
        unit.short_end = wg_end_step(schedule, unit.short_key);
        unit.total_steps += unit.short_end - wg_first_step(schedule, unit.short_key);
    }
    return unit;
}

typedef struct {
    int item;
    bool has_second; /* the item's short tile is still to come */
    int kv_head, first_key;
    int step, end_step; /* never equal; for wg_query_step_of */
    int slot;           /* -1 if the unit is whole */
} wg_key_tile;

WG_INLINE wg_key_tile wg_before_first_keys(const wg_key_schedule *schedule, int worker) {
    const wg_key_tile tile = {worker - schedule->workers, false, 0, 0, 0, 0, 0};
    return tile;
}

/* Moves to the worker's next tile, or returns false. */
WG_INLINE bool wg_next_key_tile(const wg_key_schedule *schedule, wg_key_tile *tile) {
    if (!tile->has_second) {
        if (tile->item >= schedule->items - schedule->workers) {
            return false;
        }
        tile->item += schedule->workers;
    }
    wg_division split = {tile->item - schedule->whole_units, 0};
    const bool is_split = split.quotient >= 0;
    if (is_split) {
        split = wg_divide(split.quotient, schedule->splits);
    }
    const int index = schedule->whole_units + split.quotient;
    const wg_key_unit unit = wg_key_unit_of(schedule, index);
    int begin = 0;
    int end = unit.total_steps;
    if (is_split) {
        begin = wg_divide(split.remainder * unit.total_steps, schedule->splits).quotient;
        end = wg_divide((split.remainder + 1) * unit.total_steps, schedule->splits).quotient;
    }
    const bool is_short = tile->has_second || begin >= unit.long_steps;
    const int origin = is_short ? unit.short_end - unit.total_steps : -unit.long_end;
    tile->step = origin + (tile->has_second ? unit.long_steps : begin);
    tile->has_second = !is_short && end > unit.long_steps;
    tile->end_step = origin + (tile->has_second ? unit.long_steps : end);
    tile->kv_head = unit.kv_head;
    tile->first_key = is_short ? unit.short_key : unit.long_key;
    tile->slot =
        is_split ? wg_first_slot(schedule, index) + split.remainder + (is_short ? 1 : 0) : -1;
    return true;
}

/* The split that holds a step, counted from the start of its unit. */
WG_INLINE int wg_split_of_step(const wg_key_schedule *schedule, const wg_key_unit *unit, int step) {
    return ((step + 1) * schedule->splits.value - 1) / unit->total_steps;
}

typedef struct {
    int head, first_query;
} wg_query_step;

/* Steps -n to -1 are steps n - 1 to 0, so a long tile runs backwards by counting up. */
WG_INLINE wg_query_step wg_query_step_of(const wg_key_schedule *schedule, int kv_head, int step) {
    const wg_division place = wg_divide(step < 0 ? ~step : step, schedule->group);
    const wg_query_step result = {kv_head * schedule->group.value + place.remainder,
                                  place.quotient * schedule->tile_queries.value};
    return result;
}

#endif
