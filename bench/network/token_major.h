/* Attention as a transformer holds it: a token a row, with its heads side by side.
 *
 * It is the attention family's kernels with strides, and that family's reference with its indices
 * moved, so that what is verified is what a network runs. With `fused`, Q, K and V lie side by side
 * in the operand Q, and their gradients in dQ. Pass `keep` is `fwd` that also writes STATS. */
#ifndef WG_NETWORK_TOKEN_MAJOR_H
#define WG_NETWORK_TOKEN_MAJOR_H

#include "warpgauge.h"

const wg_family *wg_token_major_family(void);

#endif
