/* The tests that GEMM, convolution and attention have in common, and helpers for their own. */
#ifndef WG_TEST_FAMILIES_H
#define WG_TEST_FAMILIES_H

#include "harness/measure/inputs.h"
#include "tests/support/support.h"

typedef struct {
    char flags[2 * WG_TEXT_SIZE];
    wg_data data;
    double gain; /* 0 means 1 */
} wg_kernel_test;

typedef struct {
    const char *flags;
    const char *words; /* that the reason must contain */
} wg_refusal;

/* The cases of a variant that is meant for one kind of case. It must accept every one. */
typedef struct {
    const wg_variant *variant;
    const wg_kernel_test *edges, *large;
    size_t edge_count, large_count;
    void (*draw)(int index, uint64_t *random, wg_kernel_test *test);
    int draws;
} wg_specialty;

typedef struct {
    const wg_family *family;
    /* The limits that the docs give a variant, stated apart from its own code. Every variant must
     * accept each case for which this is false; `naive`, `auto` and `cpu` must accept them all. */
    bool (*may_refuse)(const wg_variant *variant, const void *problem);

    const wg_kernel_test *edges; /* small; the vendor gets the first `vendor_edges` of them */
    size_t edge_count, vendor_edges;
    /* Makes a small case from `random`, a state for wg_random_below. */
    void (*draw)(int index, uint64_t *random, wg_kernel_test *test);
    int draws, vendor_draws;
    const wg_kernel_test *large; /* for our variants on a GPU, and not under the sanitizer */
    size_t large_count;
    /* These variants get their own cases, and of the above only the edges. */
    const wg_specialty *const *specialties;
    size_t specialty_count;

    const wg_refusal *invalid; /* cases that `describe` refuses */
    size_t invalid_count;
    const wg_refusal *unsupported; /* valid cases that every variant skips */
    size_t unsupported_count;
} wg_family_tests;

/* A suite that holds the common tests: on a GPU, a test case named after each variant. */
Suite *wg_family_suite(const wg_family_tests *tests);

/* An H100 SXM, for tests that plan without a GPU. */
extern const wg_device wg_test_h100;

/* Calls `visit` with every configuration that the suite verifies for one of our GPU variants on an
 * H100, on every case. It needs no GPU, so a test can show that no compiled instance is missed. */
typedef void wg_task_visitor(void *context, const wg_task *task);
void wg_visit_tested_tasks(const wg_family_tests *tests, const wg_variant *variant,
                           wg_task_visitor *visit, void *context);

/* One of the values of an array. */
#define WG_PICK(random, array) (array)[wg_random_below(random, (int64_t)WG_COUNT(array))]

/* From 1 to `most`, and half the time within one of a multiple of 64. */
int wg_draw_size(uint64_t *random, int most);
/* A multiple of `unit` from there to `most`, and half the time within one unit of a multiple of 64.
 */
int wg_draw_multiple(uint64_t *random, int unit, int most);

enum { WG_EXAMPLE_SIZE = 64 };

/* A case with seeded inputs, for comparing its reference with a worked example. */
typedef struct {
    const wg_family *family;
    void *problem;
    wg_work work;
    wg_inputs *inputs;
    double in[WG_MAX_OPERANDS][WG_EXAMPLE_SIZE]; /* how each input begins */
} wg_example;

void wg_open_example(wg_example *example, const wg_family *family, const char *flags);
void wg_close_example(wg_example *example);
/* The reference for one element of the output. */
wg_sample wg_example_sample(const wg_example *example, int64_t index);
/* Whether verification would pass `got` as that element. */
bool wg_example_accepts(const wg_example *example, int64_t index, double got);
void wg_expect_reference(const wg_example *example, int64_t index, double value);

#endif
