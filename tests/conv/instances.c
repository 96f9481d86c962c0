/* Every compiled kernel and every epilogue is run by some case of the GPU tests. This only plans
 * those cases, so it needs no GPU. */
#include <stdlib.h>

#include "kernels/common/host_family.h"
#include "kernels/conv/depthwise/params.h"
#include "kernels/conv/direct/params.h"
#include "kernels/conv/grouped/params.h"
#include "kernels/conv/halo/wgrad.h"
#include "kernels/conv/patch/params.h"
#include "kernels/conv/planar/params.h"
#include "kernels/conv/tiled/params.h"
#include "tests/conv/examples.h"

enum { PASSES = 3, TYPES = WG_INT8 + 1, MAX_INSTANCES = 32, MAX_CHUNK = 8 };

typedef struct {
    const wg_variant *variant;
    /* Numbers the variant's kernels for one pass and type from 0. */
    int (*instance_of)(wg_conv_pass pass, const void *params);
    bool (*is_compiled)(wg_conv_pass pass, wg_dtype type, int instance);
} kernel_set;

typedef struct {
    const kernel_set *set;
    bool instances[PASSES][TYPES][MAX_INSTANCES];
    bool epilogues[WG_EPILOGUE_SWIGLU], residuals[WG_RESIDUAL_AFTER + 1];
} coverage;

static bool is_16_bit(wg_dtype type) {
    return type == WG_FP16 || type == WG_BF16;
}

/* The CUDA cores' kernels take tf32 as fp32. */
static bool is_scalar_type(wg_conv_pass pass, wg_dtype type) {
    return is_16_bit(type) || type == WG_FP32 || (type == WG_INT8 && pass == WG_CONV_FWD);
}

static int only_instance(wg_conv_pass pass, const void *params) {
    (void)pass;
    (void)params;
    return 0;
}

static bool naive_has(wg_conv_pass pass, wg_dtype type, int instance) {
    return instance == 0 && is_scalar_type(pass, type);
}

/* GEMM's tests cover the tile shapes; these are the im2col loaders. */
static bool pipeline_has(wg_conv_pass pass, wg_dtype type, int instance) {
    const bool is_tensor_type = is_16_bit(type) || type == WG_TF32 || type == WG_INT8;
    return instance == 0 && is_tensor_type && (pass == WG_CONV_FWD || type != WG_INT8);
}

static bool hopper_has(wg_conv_pass pass, wg_dtype type, int instance) {
    return pipeline_has(pass, type, instance) && (pass != WG_CONV_WGRAD || type != WG_TF32);
}

static int tiled_instance(wg_conv_pass pass, const void *state) {
    (void)pass;
    const wg_conv_tiled_params *params = state;
    return params->vectorized ? 1 + params->shape : 0;
}

static bool tiled_has(wg_conv_pass pass, wg_dtype type, int instance) {
    return type == WG_FP32 ? instance <= (int)WG_COUNT(WG_TILED_SHAPES)
                           : naive_has(pass, type, instance) ||
                                 (type == WG_FP16 && instance == 1 + WG_TILED_FP16_SHAPE);
}

static int patch_instance(wg_conv_pass pass, const void *params) {
    (void)pass;
    return wg_patch_instance(params);
}

static bool patch_has(wg_conv_pass pass, wg_dtype type, int instance) {
    if (pass == WG_CONV_FWD && (type == WG_TF32 || type == WG_INT8)) {
        return instance < (int)WG_COUNT(WG_PATCH_FORWARD_KERNELS) &&
               WG_PATCH_FORWARD_KERNELS[instance].any_type &&
               (type == WG_INT8 || WG_PATCH_FORWARD_KERNELS[instance].gather != WG_BY_ELEMENTS);
    }
    return is_16_bit(type) &&
           instance < (int)(pass == WG_CONV_WGRAD ? WG_COUNT(WG_PATCH_WGRAD_KERNELS)
                                                  : WG_COUNT(WG_PATCH_FORWARD_KERNELS));
}

static int grouped_instance(wg_conv_pass pass, const void *state) {
    (void)pass;
    const wg_grouped_params *params = state;
    return params->output.bundle_vectors.value - 1;
}

static bool grouped_has(wg_conv_pass pass, wg_dtype type, int instance) {
    (void)pass;
    return is_16_bit(type) && instance < WG_MAX_BUNDLE_VECTORS;
}

/* 0 is the scalar generic kernel, then come the vectorized ones by chunk, then unrolled
 * kernels and sliding windows. */
enum {
    FIRST_UNROLLED = MAX_CHUNK + 1,
    FIRST_SLIDING = FIRST_UNROLLED + WG_COUNT(WG_UNROLLED_KERNELS)
};

static int depthwise_instance(wg_conv_pass pass, const void *state) {
    (void)pass;
    const wg_depthwise_params *params = state;
    if (params->chunk == 0) {
        return (params->is_unrolled ? FIRST_UNROLLED : FIRST_SLIDING) + params->kernel;
    }
    return params->vector == 1 ? 0 : params->chunk;
}

static bool depthwise_has(wg_conv_pass pass, wg_dtype type, int instance) {
    if (instance >= FIRST_SLIDING) {
        const int index = instance - FIRST_SLIDING;
        return index < (int)WG_COUNT(WG_SLIDING_KERNELS) &&
               (WG_SLIDING_KERNELS[index].is_fp32 ? type == WG_FP32 : is_16_bit(type));
    }
    if (instance >= FIRST_UNROLLED) {
        return is_16_bit(type) && pass != WG_CONV_WGRAD;
    }
    return is_scalar_type(pass, type) && (instance == 1 || instance % 4 == 0);
}

static int halo_instance(wg_conv_pass pass, const void *params) {
    return pass == WG_CONV_WGRAD ? ((const wg_halo_wgrad_params *)params)->kernel
                                 : ((const wg_halo_params *)params)->kernel;
}

static bool halo_has(wg_conv_pass pass, wg_dtype type, int instance) {
    if (pass == WG_CONV_WGRAD) {
        return pipeline_has(pass, type, 0) && instance < (int)WG_COUNT(WG_HALO_WGRAD_KERNELS);
    }
    return pipeline_has(pass, type, 0) && instance < (int)WG_COUNT(WG_HALO_KERNELS) &&
           WG_HALO_KERNELS[instance].is_int8 == (type == WG_INT8);
}

static bool im2col_has(wg_conv_pass pass, wg_dtype type, int instance) {
    return pass != WG_CONV_DGRAD && naive_has(pass, type, instance);
}

static bool winograd_has(wg_conv_pass pass, wg_dtype type, int instance) {
    return pass != WG_CONV_WGRAD && type == WG_FP32 && instance == 0;
}

static bool pointwise_has(wg_conv_pass pass, wg_dtype type, int instance) {
    return instance == 0 && is_16_bit(type) && pass != WG_CONV_WGRAD;
}

static int planar_instance(wg_conv_pass pass, const void *state) {
    (void)pass;
    const wg_planar_params *params = state;
    return (int)(params->copies * WG_COUNT(WG_PLANAR_SHAPES)) + params->shape;
}

static bool planar_has(wg_conv_pass pass, wg_dtype type, int instance) {
    (void)pass;
    const int shapes = WG_COUNT(WG_PLANAR_SHAPES);
    return type == WG_TF32 ? instance < shapes || instance == WG_PLANAR_GATHER * shapes
                           : is_16_bit(type) && instance < WG_PLANAR_GATHER * shapes;
}

/* The column kernels, then the others, and then those of them that are vectorized. */
enum {
    FIRST_CHUNKED = WG_COUNT(WG_COLUMN_FILTERS),
    FIRST_VECTORIZED = FIRST_CHUNKED + WG_COUNT(WG_DIRECT_SHAPES)
};

static int direct_instance(wg_conv_pass pass, const void *state) {
    (void)pass;
    const wg_direct_params *params = state;
    return params->kernel + (params->is_column    ? 0
                             : params->vectorized ? FIRST_VECTORIZED
                                                  : FIRST_CHUNKED);
}

static bool direct_has(wg_conv_pass pass, wg_dtype type, int instance) {
    if (instance < FIRST_CHUNKED) {
        return (is_16_bit(type) || type == WG_FP32) &&
               (pass == WG_CONV_FWD ||
                (pass == WG_CONV_DGRAD && WG_COLUMN_FILTERS[instance].stride == 1));
    }
    return pass != WG_CONV_WGRAD && type == WG_FP32 &&
           instance < FIRST_VECTORIZED + WG_DIRECT_VECTORIZED_SHAPES;
}

static bool bundled_has(wg_conv_pass pass, wg_dtype type, int instance) {
    return !is_16_bit(type) && pipeline_has(pass, type, instance);
}

static const kernel_set SETS[] = {
    {&wg_conv_planar, planar_instance, planar_has},
    {&wg_conv_direct, direct_instance, direct_has},
    {&wg_conv_bundled, only_instance, bundled_has},
    {&wg_conv_pointwise, only_instance, pointwise_has},
    {&wg_conv_halo, halo_instance, halo_has},
    {&wg_conv_im2col, only_instance, im2col_has},
    {&wg_conv_winograd, only_instance, winograd_has},
    {&wg_conv_naive, only_instance, naive_has},
    {&wg_conv_mma, only_instance, pipeline_has},
    {&wg_conv_hopper, only_instance, hopper_has},
    {&wg_conv_tiled, tiled_instance, tiled_has},
    {&wg_conv_patch, patch_instance, patch_has},
    {&wg_conv_grouped, grouped_instance, grouped_has},
    {&wg_conv_depthwise, depthwise_instance, depthwise_has},
};

static void record(void *context, const wg_task *task) {
    coverage *seen = context;
    const wg_conv *conv = task->problem;
    const wg_variant *variant = seen->set->variant;
    wg_plan plan = {0};
    wg_reason why = {""};
    if (variant->plan != NULL && !variant->plan(task, &plan, &why)) {
        ck_abort_msg("%s cannot plan %s: %s", variant->name, task->config->name, why.text);
    }
    seen->instances[conv->pass][conv->type][seen->set->instance_of(conv->pass, plan.state)] = true;
    seen->epilogues[conv->epilogue] = true;
    seen->residuals[conv->residual] = true;
    free(plan.state);
}

START_TEST(every_instance_and_epilogue_is_run) {
    coverage seen = {.set = &SETS[_i]};
    const char *name = seen.set->variant->name;
    wg_visit_tested_tasks(&wg_conv_tests, seen.set->variant, record, &seen);
    for (int i = 0; i < PASSES * TYPES * MAX_INSTANCES; i++) {
        const wg_conv_pass pass = (wg_conv_pass)(i / (TYPES * MAX_INSTANCES));
        const wg_dtype type = (wg_dtype)(i / MAX_INSTANCES % TYPES);
        const int instance = i % MAX_INSTANCES;
        ck_assert_msg(seen.instances[pass][type][instance] ||
                          !seen.set->is_compiled(pass, type, instance),
                      "no case runs instance %d of %s in %s, pass %d", instance, name,
                      wg_dtype_name(type), pass);
    }
    for (size_t i = 0; i < WG_COUNT(seen.epilogues); i++) {
        ck_assert_msg(seen.epilogues[i], "no case runs %s with epilogue %s", name,
                      wg_epilogue_choices[i]);
    }
    for (size_t i = 0; i < WG_COUNT(seen.residuals); i++) {
        ck_assert_msg(seen.residuals[i], "no case runs %s with residual %s", name,
                      wg_residual_choices[i]);
    }
}
END_TEST

TCase *wg_conv_instances(void) {
    TCase *tests = tcase_create("instances");
    tcase_add_loop_test(tests, every_instance_and_epilogue_is_run, 0, (int)WG_COUNT(SETS));
    return tests;
}
