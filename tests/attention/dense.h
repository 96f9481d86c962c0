/* A small case held whole in fp64, with the plainest possible forward pass. */
#ifndef WG_TEST_ATTENTION_DENSE_H
#define WG_TEST_ATTENTION_DENSE_H

#include "kernels/attention/attention.h"

typedef struct {
    wg_attention problem;
    wg_inputs *inputs;
    int64_t counts[WG_ATTENTION_TENSORS]; /* of a backward case, whichever the pass */
    double *values[WG_ATTENTION_TENSORS]; /* packed; those of the gradients stay zero */
} wg_dense;

/* The one case that is open. */
extern wg_dense wg_dense_case;

/* Seeds Q, K, V and dO, and runs the forward pass. */
void wg_open_dense(const char *flags, double gain);
void wg_close_dense(void);

/* Computes O and LSE from the current Q, K and V. */
void wg_dense_forward(void);

/* The reference's samples of every element of an output, given the current O and LSE. The caller
 * frees them. */
wg_sample *wg_dense_reference(int operand);

#endif
