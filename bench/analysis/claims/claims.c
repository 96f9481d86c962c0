#include "bench/analysis/claims/claims.h"

const wg_claim *const wg_claims[WG_CLAIMS] = {
    &wg_claim_batch_8,    &wg_claim_dim_8,      &wg_claim_wide_word,  &wg_claim_latency_bound,
    &wg_claim_scatter,    &wg_claim_fp16,       &wg_claim_batch_knee, &wg_claim_amp_memory,
    &wg_claim_round_down, &wg_claim_accumulate, &wg_claim_checkpoint, &wg_claim_autotune,
    &wg_claim_workers,    &wg_claim_streams,    &wg_claim_launch,     &wg_claim_profiler,
    &wg_claim_gpu_util,   &wg_claim_tail,       &wg_claim_co_tenant,  &wg_claim_decay,
    &wg_claim_burst,      &wg_claim_cpu_gpu,    &wg_claim_two_gpus};
