/* The compiled instances of the sm_90 GEMM kernel. They come in lists, each a small object. */
#ifndef WG_GEMM_SM90_INSTANCES_H
#define WG_GEMM_SM90_INSTANCES_H

#include "kernels/gemm/sm90/params.h"

#ifdef __cplusplus
extern "C" {
#endif

struct wg_hopper_grouped;

/* One of its launchers is NULL. */
typedef struct {
    int atoms, width; /* a consumer's accumulators: atoms x 64 rows by width columns */
    bool (*launch)(const wg_hopper_params *params, const wg_hopper_maps *maps,
                   const wg_buffers *buffers, wg_reason *why);
    bool (*launch_grouped)(const wg_hopper_params *params, const wg_hopper_maps *maps,
                           const struct wg_hopper_grouped *grouped, const wg_buffers *buffers,
                           wg_reason *why);
    wg_weights weights;
} wg_hopper_kernel;

/* Each list ends with a kernel of no atoms. The first five serve fp16, bf16 and tf32. */
extern const wg_hopper_kernel wg_hopper_narrow[], wg_hopper_middle[], wg_hopper_wide[];
extern const wg_hopper_kernel wg_hopper_tall[], wg_hopper_large[], wg_hopper_fp8[],
    wg_hopper_int8[];
extern const wg_hopper_kernel wg_hopper_grouped_float[], wg_hopper_grouped_fp8[];

extern const wg_hopper_kernel wg_hopper_int4[];

enum { WG_HOPPER_FLOAT_TILES = 26 };

/* The tiles of the first five lists again, with less code. */
typedef struct {
    wg_hopper_kernel at[WG_HOPPER_FLOAT_TILES];
} wg_hopper_specialized;

extern const wg_hopper_specialized wg_hopper_fp16, wg_hopper_bf16, wg_hopper_mn_major,
    wg_hopper_tf32;

#ifdef __cplusplus
}
#endif

#endif
