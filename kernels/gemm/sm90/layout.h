/* The sm_90 kernel's parameters for one GEMM and configuration: pure arithmetic, with no call to
 * CUDA. */
#ifndef WG_GEMM_SM90_LAYOUT_H
#define WG_GEMM_SM90_LAYOUT_H

#include "kernels/gemm/sm90/grouped.h"
#include "kernels/gemm/sm90/params.h"

/* Two consumers: one above the other share B; side by side, A. */
typedef enum { WG_UNSPLIT, WG_SPLIT_M, WG_SPLIT_N, WG_PAIR_LAYOUTS } wg_pair_layout;

/* All in wgmma's terms, which are the GEMM's unless it is swapped. */
typedef struct {
    int atoms, width;         /* the kernel's, less any trim */
    wg_pair_layout consumers; /* unsplit is ping-pong; the others are cooperative */
    int blocks[2];            /* of a cluster that multicasts, along m and n */
    int split;                /* as in split_k.h */
    bool in_cluster;          /* the splits of each tile are a cluster, and there is one wave */
    bool swapped;      /* computes the transpose, so that the fine steps of width fall along m */
    bool narrow_boxes; /* for a B that is N-major */
} wg_hopper_choice;

WG_INLINE int wg_tile_rows(const wg_hopper_choice *choice) {
    return choice->atoms * WG_WGMMA_ROWS * (choice->consumers == WG_SPLIT_M ? 2 : 1);
}

WG_INLINE int wg_tile_columns(const wg_hopper_choice *choice) {
    return choice->width * (choice->consumers == WG_SPLIT_N ? 2 : 1);
}

/* The blocks that need the same tile of operand 0 or 1. */
WG_INLINE int wg_sharers(const wg_hopper_choice *choice, int operand) {
    return choice->blocks[1 - operand];
}

WG_INLINE bool wg_is_trimmed(const wg_hopper_choice *choice) {
    return choice->width % (2 * WG_HOPPER_TRIM) != 0;
}

/* The tensor cores' time for one k step of one atom: four wgmmas. */
WG_INLINE int wg_atom_cycles(const wg_hopper_choice *choice) {
    return 2 * choice->width;
}

WG_INLINE bool wg_has_int4(const wg_hopper_params *params) {
    return params->int4_source.columns > 0;
}

/* Along k, of operand 1. */
WG_INLINE int wg_boxes_per_step(const wg_hopper_params *params) {
    return wg_has_int4(params) ? WG_HOPPER_INT4_BOXES : 1;
}

typedef struct {
    wg_hopper_params params;              /* but for `used_maps` and its workspace */
    int partial_count;                    /* matrices in the workspace, under parallel split-K */
    int64_t counter_bytes, partial_bytes; /* the workspace, in this order */
    double waves;
    int output_matrices;
    wg_grouped_schedule grouped; /* for experts */
} wg_hopper_layout;

/* The GEMM's matrix that wgmma's operand 0 or 1 comes from. */
const wg_matrix *wg_source_of(const wg_matmul *matmul, const wg_hopper_params *params, int operand);

/* How many clusters of so many blocks fit on the card at once. */
int64_t wg_resident_clusters(const wg_device *device, int blocks);

/* Returns false if the choice makes no sense for this GEMM. */
bool wg_hopper_lay_out(const wg_matmul *matmul, const wg_device *device,
                       const wg_hopper_choice *choice, wg_hopper_layout *layout);

/* An estimate in SM cycles, good enough to rank configurations for autotuning. */
double wg_hopper_cost(const wg_matmul *matmul, const wg_device *device,
                      const wg_hopper_choice *choice, const wg_hopper_layout *layout);

/* The same two for experts. */
bool wg_hopper_lay_out_grouped(const wg_matmul *matmul, const wg_device *device,
                               const wg_hopper_choice *choice, wg_hopper_layout *layout);
double wg_hopper_grouped_cost(const wg_matmul *matmul, const wg_device *device,
                              const wg_hopper_choice *choice, const wg_hopper_layout *layout);

#endif
