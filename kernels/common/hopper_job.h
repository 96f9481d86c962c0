/* Everything that the Hopper tile pipeline is told, and the layout of its shared memory:
 *
 *     barriers | stage 0: A, B | stage 1 | ... | an outbox for each consumer warp
 */
#ifndef WG_HOPPER_JOB_H
#define WG_HOPPER_JOB_H

#include "kernels/common/schedule.h"
#include "kernels/common/tensor_map.h"

enum {
    WG_HOPPER_SLAB_ROWS = 64, /* of one wgmma */
    WG_HOPPER_CONSUMERS = 2,  /* warpgroups */
    WG_HOPPER_MAX_STAGES = 32,
    WG_HOPPER_BARRIER_BYTES = 1024,
    WG_HOPPER_CONSUMER_WARPS = 8,
    WG_HOPPER_CHUNK_BYTES = 2048, /* a slot of an outbox */
    WG_HOPPER_LEAST_SLOTS = 2,
    /* A tile whose rows run along m or n is 16-bit, and comes in boxes with so many of them. */
    WG_HOPPER_BOX_DEPTH = 64
};

/* How one operand's tiles reach shared memory. Nothing is loaded from far past its edge: wgmma
 * reads whatever the stage holds there, into results that are never stored. */
typedef struct {
    wg_tensor_map map;
    wg_tensor_map edge_map; /* for a partial tile whose rows run along k */
    int extent;             /* m or n */
    int tile_rows;          /* along it, in one block's tile */
    int blocks;             /* in the cluster along it, each with rows of its own */
    int bytes, edge_bytes;  /* in a stage; the second is 0 without such a tile */
    int offset;             /* from the stage's start */
    int box_width;          /* along m or n, if rows run that way: 64 or 32 */
    int consumer_rows;      /* from the first consumer's part of a tile to the second's */
    bool k_major;
    bool multicast; /* the pair needs the same tile, and each block loads half for both */
    bool patches;
    int skew; /* the distance between interleaved matrices, or 0 */
    /* What a tap spans, in whole steps or boxes; for a plain matrix, more than all of k. */
    wg_divisor tap_length;
    wg_taps taps; /* of filters, or zeros */
} wg_feed;

/* How a consumer turns its sums into results. All but the first are for 16-bit outputs. */
typedef enum {
    WG_WRITE_SUMS,         /* they are staged as they are */
    WG_WRITE_PLAIN,        /* packed, and stored by TMA */
    WG_WRITE_FUSED,        /* with an epilogue, or stored by the lanes */
    WG_WRITE_OVER_RESIDUAL /* the same, with a slot for each chunk, into which TMA loads that */
} wg_writing;

typedef struct {
    wg_feed feeds[2]; /* of wgmma's A and B, which are the product's B and A if it is swapped */
    wg_tensor_map out_map, residual_map;
    wg_schedule schedule;
    wg_divisor matrices; /* of the operands; the schedule has them once for each slice of k */
    wg_divisor stages;
    int stage_bytes;
    int outbox_bytes; /* a warp's */
    int cluster;    /* 1 or 2 blocks */
    bool alternate; /* the consumers take tiles in turn, instead of half of each tile */
    wg_dtype type;
    int step_elements; /* along k */
    wg_window window;
    wg_divisor taps_across; /* the window's, or 1 */
    wg_output out;
    wg_store_path store;
    wg_writing writing;
    int *counters; /* for shared tiles */
    void *partials;
} wg_hopper_job;

WG_INLINE bool wg_uses_map(const wg_feed *feed) {
    return !feed->k_major || feed->extent >= feed->tile_rows;
}

WG_INLINE bool wg_uses_out_map(const wg_hopper_job *job) {
    return job->store == WG_STORE_TRANSPOSED || job->store == WG_STORE_GATED ||
           (job->store == WG_STORE_VECTORS && !job->out.scattered);
}

WG_INLINE int wg_hopper_shared_bytes(const wg_hopper_job *job, int stages) {
    return WG_HOPPER_BARRIER_BYTES + stages * job->stage_bytes +
           WG_HOPPER_CONSUMER_WARPS * job->outbox_bytes;
}

#endif
