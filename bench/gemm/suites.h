/* GEMM's family, suites and examples, as warpgauge-gemm has them. */
#ifndef WG_GEMM_SUITES_H
#define WG_GEMM_SUITES_H

#include "warpgauge.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Pass it to wg_main_with to time variants of your own. */
extern const wg_program wg_gemm_program;

#ifdef __cplusplus
}
#endif

#endif
