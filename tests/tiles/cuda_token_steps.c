/* What one more token costs `hopper` with 4-bit weights or fp8's scales, by its cost model and
 * without a GPU. */
#include "kernels/gemm/engine.h"
#include "tests/support/families.h"
#include "tests/tiles/suite.h"

enum { MOST_TOKENS = 1024, WIDTH_STEP = 8 };
static const double MOST_GROWTH = 1.15;

typedef struct {
    int n, k;
    wg_dtype type; /* bf16 stands beside 4-bit weights */
} weights;

static const weights WEIGHTS[] = {
    {8192, 8192, WG_BF16}, {4096, 14336, WG_BF16}, {4096, 4096, WG_BF16}, {4096, 4096, WG_FP8},
    {7168, 16384, WG_FP8}, {14336, 4096, WG_FP8},  {7168, 2048, WG_FP8}};

static double least_cost(int m, weights b, wg_scales fp8_scales) {
    const bool is_fp8 = b.type == WG_FP8;
    const wg_matmul matmul = {.k = b.k,
                              .matrices = 1,
                              .type = b.type,
                              .scales = is_fp8 ? fp8_scales : WG_SCALES_TENSOR,
                              .weights = is_fp8 ? WG_WEIGHTS_SAME : WG_WEIGHTS_INT4,
                              .a = {.pitch = b.k, .k_major = true},
                              .b = {.pitch = is_fp8 ? b.k : b.k / 2, .k_major = true},
                              .out = {.pitch = b.n, .rows = m, .columns = b.n, .type = WG_BF16}};
    const wg_matmuls matmuls = {.parts = {matmul}, .count = 1, .groups = 1};
    wg_ranking ranking;
    wg_reason why = {""};
    EXPECT(wg_engine_rank(&wg_hopper_engine, &matmuls, &wg_test_h100, &ranking, &why));
    return ranking.costs[0];
}

/* Tiles change only past a multiple of WIDTH_STEP, so that many more tokens bound one more. */
START_TEST(one_more_token_costs_at_most_15_percent) {
    const weights b = WEIGHTS[_i];
    double before = least_cost(1, b, WG_SCALES_ROW);
    for (int m = WIDTH_STEP; m <= MOST_TOKENS; m += WIDTH_STEP) {
        const double cost = least_cost(m, b, WG_SCALES_ROW);
        ck_assert_msg(cost <= MOST_GROWTH * before, "%d x %d x %d costs %.2f times the step before",
                      m, b.n, b.k, cost / before);
        before = cost;
    }
}
END_TEST

/* Block scales make swapped operands slow, so they rely on tails. */
static const wg_scales SCALES[] = {WG_SCALES_ROW, WG_SCALES_BLOCK};

START_TEST(fp8s_cliffs_past_whole_atoms_are_bounded) {
    enum { ATOM_ROWS = 64 };
    const double launch_cycles = 4000; /* with the first load; the cost model leaves them out */
    const wg_scales scales = SCALES[_i];
    for (const weights *b = WEIGHTS; b < WEIGHTS + WG_COUNT(WEIGHTS); b++) {
        for (int m = ATOM_ROWS; b->type == WG_FP8 && m < MOST_TOKENS; m += ATOM_ROWS) {
            const double step = (launch_cycles + least_cost(m + 1, *b, scales)) /
                                (launch_cycles + least_cost(m, *b, scales));
            ck_assert_msg(step <= MOST_GROWTH, "token %d of %d x %d costs %.0f%%", m + 1, b->n,
                          b->k, 100 * (step - 1));
        }
    }
}
END_TEST

TCase *wg_token_step_tests(void) {
    TCase *tests = tcase_create("token steps");
    tcase_add_loop_test(tests, one_more_token_costs_at_most_15_percent, 0, WG_COUNT(WEIGHTS));
    tcase_add_loop_test(tests, fp8s_cliffs_past_whole_atoms_are_bounded, 0, WG_COUNT(SCALES));
    return tests;
}
