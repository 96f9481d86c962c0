/* Everything that the Hopper tile pipeline is told, and the layout of its shared memory:
 *
 *     barriers | stage 0: A, B | stage 1 | ... | a store buffer for each consumer warp
 */
#ifndef WG_GEMM_SM90_PARAMS_H
#define WG_GEMM_SM90_PARAMS_H

#include "kernels/common/tensor_map.h"
#include "kernels/gemm/tile_scheduler.h"

enum {
    WG_HOPPER_SLAB_ROWS = 64, /* of one wgmma */
    WG_HOPPER_CONSUMERS = 2,  /* warpgroups */
    WG_HOPPER_CONSUMER_WARPS = 8,
    WG_HOPPER_MAX_STAGES = 32,
    WG_HOPPER_BARRIER_BYTES = 1024,
    WG_HOPPER_SLOT_BYTES = 2048, /* of a store buffer, for one chunk */
    /* A tile whose rows run along m or n is 16-bit, and comes in boxes with so many of them. */
    WG_HOPPER_BOX_DEPTH = 64
};

/* The tensor maps, in pairs. Those of the output and the residual are for a whole chunk, and for
 * the narrower one that ends a slab. */
enum {
    WG_TILE_MAPS = 0, /* of the two feeds */
    WG_EDGE_MAPS = 2, /* likewise, for a partial tile whose rows run along k */
    WG_OUT_MAPS = 4,
    WG_RESIDUAL_MAPS = 6,
    WG_HOPPER_MAPS = 8
};

typedef struct {
    wg_tensor_map at[WG_HOPPER_MAPS];
} wg_hopper_maps;

/* How one operand's tiles reach shared memory. Nothing is loaded from far past its edge: wgmma
 * reads whatever the stage holds there, into results that are never stored. */
typedef struct {
    int extent;            /* m or n */
    int tile_rows;         /* along it, in one block's tile */
    int blocks;            /* in the cluster along it, each with rows of its own */
    int bytes, edge_bytes; /* in a stage; the second is 0 without a partial tile along k */
    int offset;            /* from the stage's start */
    int box_width;         /* along m or n, if rows run that way: 64 or 32 */
    int consumer_rows;     /* from the first consumer's part of a tile to the second's */
    bool k_major;
    bool multicast; /* the pair needs the same tile, and each block loads half for both */
    bool patches;
    int skew; /* the distance between interleaved matrices, or 0 */
    /* What a tap spans, in whole steps or boxes; for a plain matrix, more than all of k. */
    wg_divisor tap_length;
    wg_divisor taps_across; /* the window's, or 1 */
} wg_feed;

/* How a consumer writes, as bits of one word. Without either of the first two, which pack 16-bit
 * results, the sums are staged as they are and only the bits for slots apply. */
enum {
    WG_WRITE_BY_TMA = 1 << 0,
    WG_WRITE_BY_LANES = 1 << 1,
    WG_WRITE_BF16 = 1 << 2,
    WG_WRITE_TRANSPOSED = 1 << 3,
    WG_WRITE_GATED = 1 << 4,
    WG_WRITE_BIASED = 1 << 5,
    WG_WRITE_ACTIVATED = 1 << 6,
    WG_WRITE_ADDED_BEFORE = 1 << 7,
    WG_WRITE_ADDED_AFTER = 1 << 8,
    /* Without either of these, each of a warp's chunks has a slot. A residual needs that. */
    WG_WRITE_ONE_SLOT = 1 << 9,
    WG_WRITE_TWO_SLOTS = 1 << 10,
    WG_WRITE_ADDED = WG_WRITE_ADDED_BEFORE | WG_WRITE_ADDED_AFTER
};

/* Each 64 bytes of a kernel's parameters cost about 0.1 us when first read, and the first load
 * waits for all that the producers read. So that comes first, in as few such lines as may be: the
 * parameters start 48 bytes before the end of one. */
typedef struct {
    wg_divisor stages;
    int stage_bytes;
    int cluster;       /* 1 or 2 blocks */
    int step_elements; /* along k */
    int writing;
    wg_taps taps;      /* of filters, or zeros */
    uint8_t used_maps; /* a bit each */
    bool alternate;    /* the consumers take tiles in turn, instead of half of each tile */
    wg_feed feeds[2];  /* of wgmma's A and B, which are the product's B and A if it is swapped */
    wg_tile_schedule schedule;
    wg_divisor matrices; /* of the operands; the schedule has them once for each slice of k */
    int pace;            /* cycles between the loads that first fill the stages */
    wg_im2col window;
    wg_dtype type;
    /* The last steps of a shared tile that the first consumer takes before the second, at most as
     * many as there are stages. */
    int lead;
    int store_buffer_bytes; /* a warp's */
    wg_store_path store;
    wg_output out;
    int *counters; /* for shared tiles */
    void *partials;
} wg_hopper_job;

WG_INLINE bool wg_has_whole_tiles(const wg_feed *feed) {
    return !feed->k_major || feed->extent >= feed->tile_rows;
}

WG_INLINE bool wg_packs_results(const wg_hopper_job *job) {
    return (job->writing & (WG_WRITE_BY_TMA | WG_WRITE_BY_LANES)) != 0;
}

WG_INLINE int wg_hopper_shared_bytes(const wg_hopper_job *job, int stages) {
    return WG_HOPPER_BARRIER_BYTES + stages * job->stage_bytes +
           WG_HOPPER_CONSUMER_WARPS * job->store_buffer_bytes;
}

#endif
