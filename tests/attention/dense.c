#include "tests/attention/dense.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/attention/reference.h"
#include "tests/support/families.h"

enum { SEED = 11, SHARES = 32 };

wg_dense wg_dense_case;
static wg_dense *const dense = &wg_dense_case;

void wg_open_dense(const char *flags, double gain) {
    char backward[2 * WG_TEXT_SIZE];
    snprintf(backward, sizeof backward, "%s --pass bwd", flags);
    wg_example example;
    wg_open_example(&example, &wg_attention_family, backward);
    dense->problem = *(const wg_attention *)example.problem;
    dense->inputs = wg_inputs_create(&example.work, WG_RANDOM, gain, SEED);
    ck_assert_ptr_nonnull(dense->inputs);
    for (int i = 0; i < WG_ATTENTION_TENSORS; i++) {
        const wg_operand *operand = &example.work.operands[i];
        dense->counts[i] = operand->planes * operand->rows * operand->columns;
        dense->values[i] = calloc((size_t)dense->counts[i], sizeof(double));
        ck_assert_ptr_nonnull(dense->values[i]);
        if (operand->role == WG_INPUT) {
            wg_read_input(dense->inputs, i, 0, 1, dense->counts[i], dense->values[i]);
        }
    }
    wg_close_example(&example);
    wg_dense_forward();
}

void wg_close_dense(void) {
    wg_inputs_destroy(dense->inputs);
    for (int i = 0; i < WG_ATTENTION_TENSORS; i++) {
        free(dense->values[i]);
    }
    *dense = (wg_dense){0};
}

static double score(int64_t query, int64_t key) {
    const int64_t size = dense->problem.head_dim;
    double sum = 0;
    for (int64_t i = 0; i < size; i++) {
        sum += dense->values[WG_ATTENTION_Q][query * size + i] *
               dense->values[WG_ATTENTION_K][key * size + i];
    }
    return sum / sqrt((double)size);
}

static void attend(int64_t query) {
    const wg_attention *problem = &dense->problem;
    const int64_t size = problem->head_dim;
    const int64_t start =
        query / problem->seq / (problem->heads / problem->kv_heads) * problem->kv_seq;
    const int64_t end =
        start + problem->kv_seq - (problem->causal ? problem->seq - 1 - query % problem->seq : 0);
    const int64_t first =
        problem->window > 0 && end - start > problem->window ? end - problem->window : start;
    double lse = -HUGE_VAL;
    for (int64_t key = first; key < end; key++) {
        const double next = score(query, key);
        lse = fmax(lse, next) + log1p(exp(-fabs(lse - next)));
    }
    dense->values[WG_ATTENTION_LSE][query] = lse;
    double *o = &dense->values[WG_ATTENTION_O][query * size];
    memset(o, 0, (size_t)size * sizeof *o);
    for (int64_t key = first; key < end; key++) {
        const double p = exp(score(query, key) - lse);
        for (int64_t i = 0; i < size; i++) {
            o[i] += p * dense->values[WG_ATTENTION_V][key * size + i];
        }
    }
}

void wg_dense_forward(void) {
#pragma omp parallel for if (dense->counts[WG_ATTENTION_LSE] > SHARES)
    for (int64_t query = 0; query < dense->counts[WG_ATTENTION_LSE]; query++) {
        attend(query);
    }
}

static double read_saved(const wg_attention *attention, const wg_inputs *inputs, int64_t query,
                         double *o) {
    (void)inputs;
    memcpy(o, &dense->values[WG_ATTENTION_O][query * attention->head_dim],
           (size_t)attention->head_dim * sizeof *o);
    return dense->values[WG_ATTENTION_LSE][query];
}

static bool refer(int operand, wg_sample *samples, size_t count) {
    if (operand == WG_ATTENTION_LSE) {
        for (size_t i = 0; i < count; i++) {
            samples[i].value = dense->values[operand][samples[i].index];
            samples[i].scale = 1;
        }
        return true;
    }
    return operand == WG_ATTENTION_O
               ? wg_attention_reference(&dense->problem, dense->inputs, samples, count)
               : wg_attention_gradients(&dense->problem, dense->inputs, read_saved, operand,
                                        samples, count);
}

wg_sample *wg_dense_reference(int operand) {
    const size_t count = (size_t)dense->counts[operand];
    wg_sample *samples = calloc(count, sizeof *samples);
    ck_assert_ptr_nonnull(samples);
    for (size_t i = 0; i < count; i++) {
        samples[i].index = (int64_t)i;
    }
    bool had_memory = true;
#pragma omp parallel for schedule(dynamic) reduction(&& : had_memory)
    for (size_t share = 0; share < SHARES; share++) {
        const size_t first = count * share / SHARES;
        had_memory =
            had_memory && refer(operand, samples + first, count * (share + 1) / SHARES - first);
    }
    ck_assert(had_memory);
    return samples;
}
