/* The sm_90 GEMM kernel's parameters, and the layout of its shared memory:
 *
 *     barriers | stage 0: A, B | stage 1 | ... | a store buffer for each consumer warp | block
 * scales
 */
#ifndef WG_GEMM_SM90_PARAMS_H
#define WG_GEMM_SM90_PARAMS_H

#include "kernels/common/tensor_map.h"
#include "kernels/gemm/tile_scheduler.h"

enum {
    WG_WGMMA_ROWS = 64,      /* of an atom: the accumulators of one wgmma */
    WG_HOPPER_CONSUMERS = 2, /* warpgroups */
    WG_HOPPER_CONSUMER_WARPS = 8,
    WG_HOPPER_MAX_STAGES = 32,
    WG_HOPPER_BARRIER_BYTES = 1024,
    WG_HOPPER_SPARE_OFFSET = 768, /* in those, of some that B's block scales may take */
    WG_HOPPER_SPARE_BYTES = 256,
    WG_HOPPER_SLOT_BYTES = 2048, /* of a store buffer, for one subtile */
    /* An MN-major tile is 16-bit, and comes in TMA boxes this deep along k. */
    WG_HOPPER_BOX_DEPTH = 64,
    /* A kernel's width is a multiple of 16. Trimmed, it issues wgmmas so much narrower. */
    WG_HOPPER_TRIM = 8,
    /* With 4-bit weights: a tile's columns of them, and a step's boxes of tokens. */
    WG_HOPPER_INT4_ROWS = WG_HOPPER_CONSUMERS * WG_WGMMA_ROWS,
    WG_HOPPER_INT4_BOXES = 2,
    WG_HOPPER_MOST_SCALED_ATOMS = 2, /* more leave no registers for block scales */
    /* The most atoms times width whose 32-bit residual leaves room for three stages. */
    WG_HOPPER_RAW_RESIDUAL = 128,
    /* The least atoms times width whose residual may be added during the main loop. */
    WG_HOPPER_LOOP_RESIDUAL = 128
};

/* The tensor maps, in pairs. Those of the output and the residual are for a whole subtile, and for
 * the narrower one that ends an atom; by warpgroup, the output's are for 16 columns and for 8. */
enum {
    WG_TILE_MAPS = 0, /* of the two operands */
    WG_EDGE_MAPS = 2, /* likewise, for a K-major tile at the edge */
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
    int bytes, edge_bytes; /* in a stage; the second is 0 without a K-major edge tile */
    int offset;            /* from the stage's start */
    int box_width;         /* along m or n, if it is MN-major: 64 or 32 */
    int consumer_rows;     /* from the first consumer's part of a tile to the second's */
    bool k_major;
    /* The ranks that need the same tile as rank 0, a bit each, or 0. Each loads a part for all. */
    uint8_t multicast;
    uint8_t rank_shift; /* leaves the block's position along the operand in its rank's low bits */
    bool im2col;
    int skew; /* the distance between interleaved matrices, or 0 */
    /* What a tap spans, in whole steps or boxes; for a plain matrix, more than all of k. */
    wg_divisor tap_length;
    wg_divisor taps_across; /* the window's, or 1 */
} wg_tma_operand;

/* One operand's row or block scales. */
typedef struct {
    const float *data;
    int64_t pitch, stride; /* the second is between experts, and otherwise 0 */
    int extent, groups;    /* m or n, and the steps of k */
    int offset, bytes;     /* of the first stage's block scales in shared memory, and of each's */
    int span; /* of B: its scale is repeated there for each so many rows of a consumer */
} wg_operand_scales;

/* Tiles of this width have edges at its multiples, so no span straddles two of B's blocks. */
#define WG_SCALE_SPAN(width) (((width) | WG_SCALE_GROUP) & -((width) | WG_SCALE_GROUP))

/* The last rows of a GEMM with block scales, if the tiles above compute them (tail.cuh). */
typedef struct {
    int first, rows; /* the second is the width of its wgmmas */
    int row_tiles;   /* above it */
    int offset;      /* of its rows of A, from the stage's start */
} wg_tail;

/* What an fp8 consumer's accumulators, and an atom of partial ones, leave for scales and a tail. */
#define WG_SPARE_REGISTERS(atoms, width) (200 - ((atoms) + 1) * (width) / 2)

/* A tail's wgmmas double in width, as far as those registers go. */
enum { WG_LEAST_TAIL_ROWS = 8 };
#define WG_MOST_TAIL_ROWS(atoms, width)                                                            \
    ((atoms) > WG_HOPPER_MOST_SCALED_ATOMS || (width) < WG_WGMMA_ROWS ? 0                          \
     : WG_SPARE_REGISTERS(atoms, width) >= 48                         ? 64                         \
     : WG_SPARE_REGISTERS(atoms, width) >= 32                         ? 48                         \
     : WG_SPARE_REGISTERS(atoms, width) >= 16                         ? 32                         \
     : (atoms) == 1                                                   ? 16                         \
                                                                      : 0)

/* 4-bit weights and their scales, in the order of int4.h. */
typedef struct {
    const char *weights, *scales;
    int columns; /* with their padding */
} wg_int4_source;

/* What the epilogue does, as bits of one word. The first two pack results into 16 or 8 bits, and
 * the third stores 32 by TMA. Without any of them it is the generic epilogue, and only the bits for
 * slots, trimming and scales apply. */
enum {
    WG_EPI_BY_TMA = 1 << 0,
    WG_EPI_BY_LANES = 1 << 1,
    WG_EPI_RAW = 1 << 2,
    WG_EPI_BF16 = 1 << 3,
    WG_EPI_INT8 = 1 << 4,
    WG_EPI_TRANSPOSED = 1 << 5,
    WG_EPI_SWIGLU = 1 << 6,
    WG_EPI_BIAS = 1 << 7,
    WG_EPI_ACTIVATION = 1 << 8,
    WG_EPI_RESIDUAL_BEFORE = 1 << 9,
    WG_EPI_RESIDUAL_AFTER = 1 << 10,
    /* Without either of these, each of a warp's subtiles has a slot. A residual needs that. */
    WG_EPI_ONE_SLOT = 1 << 11,
    WG_EPI_TWO_SLOTS = 1 << 12,
    WG_EPI_TRIMMED = 1 << 13, /* the main loop reads this one too */
    /* A residual before the activation, added during the main loop through a single slot. */
    WG_EPI_RESIDUAL_IN_LOOP = 1 << 14,
    /* A transposed output's four warps exchange their rows, and store whole cache lines. */
    WG_EPI_BY_WARPGROUP = 1 << 15,
    /* For the producers: L2 evicts a plain K-major operand 0 first. The next bit is operand 1's. */
    WG_EPI_EVICTS_OPERAND = 1 << 16,
    /* In the generic epilogue's place, for plain tf32 results. Only a specialised kind has it. */
    WG_EPI_FROM_REGISTERS = 1 << 18,
    WG_EPI_ROW_SCALES = 1 << 20,
    WG_EPI_BLOCK_SCALES = 1 << 21, /* for the producers and the main loop */
    WG_EPI_RESIDUAL = WG_EPI_RESIDUAL_BEFORE | WG_EPI_RESIDUAL_AFTER
};

/* Each 64 bytes of a kernel's parameters cost about 0.1 us when first read, and the first load
 * waits for all that the producers read. So that comes first, in as few such lines as may be: the
 * parameters start 48 bytes before the end of one. */
typedef struct {
    wg_divisor stages;
    int stage_bytes;
    int cluster;       /* 1, 2 or 4 blocks that share a step of k */
    int step_elements; /* along k */
    int epilogue_flags;
    wg_taps taps;      /* of filters, or zeros */
    uint8_t used_maps; /* a bit each */
    bool reduces_in_cluster;
    bool pingpong;              /* the consumers alternate tiles; otherwise they are cooperative */
    wg_tma_operand operands[2]; /* wgmma's A and B: the GEMM's B and A if it is swapped */
    wg_tile_schedule schedule;
    wg_divisor matrices; /* of the operands; the schedule has them once for each split of K */
    int fill_delay;      /* cycles between the loads that first fill the stages */
    wg_im2col window;
    wg_dtype type;
    /* Cooperative only: the first consumer issues this many last steps of a tile before the second
     * does, which overlaps their epilogues with MMAs. At most as many as there are stages. */
    int stagger;
    /* Steps before the bias is added, and between subtiles of a residual in the loop; or 0. */
    int addend_gap;
    wg_divisor cluster_splits; /* of K within a cluster, each of `cluster` blocks; or 1 */
    int store_buffer_bytes;    /* a warp's */
    wg_output out;
    int *counters; /* for stream-K tiles */
    void *partials;
    wg_operand_scales scales[2]; /* as `operands` */
    int scale_arrivals;          /* of their producer, at a full stage */
    int scale_bytes;             /* for each stage, after the store buffers */
    wg_int4_source int4_source;
    wg_tail tail;
} wg_hopper_params;

WG_INLINE bool wg_has_whole_tiles(const wg_tma_operand *operand) {
    return !operand->k_major || operand->extent >= operand->tile_rows;
}

WG_INLINE bool wg_packs_output(const wg_hopper_params *params) {
    return (params->epilogue_flags & (WG_EPI_BY_TMA | WG_EPI_BY_LANES)) != 0;
}

WG_INLINE bool wg_stores_raw(const wg_hopper_params *params) {
    return (params->epilogue_flags & WG_EPI_RAW) != 0;
}

WG_INLINE int wg_hopper_shared_bytes(const wg_hopper_params *params, int stages) {
    return WG_HOPPER_BARRIER_BYTES + stages * (params->stage_bytes + params->scale_bytes) +
           WG_HOPPER_CONSUMER_WARPS * params->store_buffer_bytes;
}

#endif
