#include "tests/gemm/coverage.h"

#include <string.h>

#include "kernels/common/host_family.h"
#include "kernels/gemm/engine.h"
#include "kernels/gemm/gemm.h"
#include "kernels/gemm/sm90/instances.h"

enum { MOST_KERNELS = 64, MOST_FEATURES = 15, TYPES = WG_INT8 + 1 };

static const struct {
    const wg_variant *variant;
    const wg_engine *engine;
    const char *features[MOST_FEATURES]; /* parts of configuration names, each a path in a kernel */
} RUNGS[] = {
    {&wg_gemm_tiled, &wg_tiled_engine, {"-split", "-streamk", "-sliced"}},
    {&wg_gemm_mma,
     &wg_mma_engine,
     {"-sliced", "-direct-sliced", "-realigned", "-streamk", "-streamk-realigned"}},
    {&wg_gemm_hopper,
     &wg_hopper_engine,
     {"-2x1", "-1x2", "-2x2", "-4x1", "-1x4", "-swapped", "-turns", "-abreast", "-box32", "-split",
      "-streamk", "-sliced", "-dsmem", "-2x1-dsmem"}},
};

static const wg_family_tests *subject;

typedef struct {
    int rung;
    bool kernels[TYPES][MOST_KERNELS];
    bool gemvs[TYPES][2]; /* by whether the wide operand is K-major */
    bool epilogues[WG_EPILOGUE_SWIGLU + 1][WG_RESIDUAL_AFTER + 1];
    bool features[MOST_FEATURES];
} coverage;

static void record(void *context, const wg_task *task) {
    coverage *seen = context;
    const wg_gemm *gemm = task->problem;
    const char *name = task->config->name;
    seen->kernels[gemm->type][task->config->id / RUNGS[seen->rung].engine->configs_per_kernel] =
        true;
    seen->gemvs[gemm->type][gemm->m > gemm->n ? !gemm->a_transposed : gemm->b_transposed] |=
        strstr(name, "gemv") != NULL;
    seen->epilogues[gemm->epilogue][gemm->residual] = true;
    for (int i = 0; RUNGS[seen->rung].features[i] != NULL; i++) {
        seen->features[i] |= strstr(name, RUNGS[seen->rung].features[i]) != NULL;
    }
}

static void expect_every_kernel(const coverage *seen, wg_dtype type) {
    const wg_engine *engine = RUNGS[seen->rung].engine;
    for (int64_t id = 0; id < engine->count(type); id += engine->configs_per_kernel) {
        wg_config config;
        engine->add_config(&(wg_configs){.items = &config, .limit = 1}, type, id);
        ck_assert_msg(seen->kernels[type][id / engine->configs_per_kernel],
                      "no case runs the kernel of %s-%s in %s", RUNGS[seen->rung].variant->name,
                      config.name, wg_dtype_name(type));
        ck_assert_msg(!strstr(config.name, "gemv") ||
                          (seen->gemvs[type][0] && seen->gemvs[type][1]),
                      "the GEMV in %s is run in only one layout", wg_dtype_name(type));
    }
}

START_TEST(some_case_runs_every_instance_and_epilogue) {
    coverage seen = {.rung = _i};
    const char *variant = RUNGS[_i].variant->name;
    wg_visit_tested_tasks(subject, RUNGS[_i].variant, record, &seen);
    for (wg_dtype type = WG_FP64; type <= WG_INT8; type++) {
        expect_every_kernel(&seen, type);
    }
    for (int epilogue = WG_EPILOGUE_NONE; epilogue <= WG_EPILOGUE_SWIGLU; epilogue++) {
        for (int residual = WG_RESIDUAL_NONE; residual <= WG_RESIDUAL_AFTER; residual++) {
            ck_assert_msg(seen.epilogues[epilogue][residual] ||
                              (epilogue == WG_EPILOGUE_SWIGLU && residual == WG_RESIDUAL_BEFORE),
                          "no case runs %s with epilogue %s and residual %s", variant,
                          wg_epilogue_choices[epilogue], wg_residual_choices[residual]);
        }
    }
    for (int i = 0; RUNGS[_i].features[i] != NULL; i++) {
        ck_assert_msg(seen.features[i], "no case runs %s with %s", variant, RUNGS[_i].features[i]);
    }
}
END_TEST

/* The kinds of sm90/specialized.cuh. */
enum { MN_MAJOR, K_MAJOR_FP16, K_MAJOR_BF16, PLAIN_TF32, SPECIALIZED_KINDS };

static void record_specialized(void *context, const wg_task *task) {
    bool(*seen)[MOST_KERNELS] = context;
    const wg_gemm *gemm = task->problem;
    const char *name = task->config->name;
    const bool k_major = !gemm->a_transposed && gemm->b_transposed;
    const bool is_plain = gemm->epilogue == WG_EPILOGUE_NONE && gemm->residual == WG_RESIDUAL_NONE;
    const bool is_tf32 = gemm->type == WG_TF32;
    const bool has_kind =
        is_tf32 ? is_plain && gemm->n % 4 == 0
                : wg_dtype_size(gemm->type) == 2 && gemm->n % 8 == 0 && (is_plain || k_major);
    if (!has_kind || gemm->weights == WG_WEIGHTS_INT4 || gemm->experts > 0 ||
        gemm->epilogue == WG_EPILOGUE_SWIGLU || strstr(name, "-split") ||
        strstr(name, "-streamk") || strstr(name, "-sliced")) {
        return;
    }
    const int by_type = gemm->type == WG_BF16 ? K_MAJOR_BF16 : K_MAJOR_FP16;
    const int kind = is_tf32 ? PLAIN_TF32 : k_major ? by_type : MN_MAJOR;
    seen[kind][task->config->id / wg_hopper_engine.configs_per_kernel] = true;
}

START_TEST(some_case_runs_every_specialized_instance) {
    bool seen[SPECIALIZED_KINDS][MOST_KERNELS] = {0};
    wg_visit_tested_tasks(subject, &wg_gemm_hopper, record_specialized, seen);
    for (int kind = 0; kind < SPECIALIZED_KINDS; kind++) {
        int tiles = 0;
        for (int i = 0; i < MOST_KERNELS; i++) {
            tiles += seen[kind][i];
        }
        ck_assert_msg(tiles == WG_HOPPER_FLOAT_TILES, "cases run %d tiles of kind %d", tiles, kind);
    }
}
END_TEST

void wg_add_coverage_tests(Suite *suite, const wg_family_tests *tests) {
    subject = tests;
    TCase *coverage_tests = tcase_create("coverage");
    tcase_add_loop_test(coverage_tests, some_case_runs_every_instance_and_epilogue, 0,
                        WG_COUNT(RUNGS));
    tcase_add_test(coverage_tests, some_case_runs_every_specialized_instance);
    suite_add_tcase(suite, coverage_tests);
}
