/* The convolution baseline: each engine configuration that cuDNN suggests is one configuration. */
#include "kernels/conv/cudnn_forms.h"
#include "kernels/vendor/cudnn_baseline.h"

enum { FIRST_LAYER_CHANNELS = 4, LARGE_K = 1024 };

static bool accepts(const void *problem, wg_reason *why) {
    const wg_conv *conv = problem;
    return (conv->type != WG_FP64 && conv->type != WG_FP8) ||
           wg_refuse(why, "the cuDNN baseline takes fp32, tf32, fp16, bf16 or int8, not %s",
                     wg_dtype_name(conv->type));
}

/* cuDNN marks its first choice for ResNet's first layer as a reduced-precision reduction, though
 * the kernel's name says that it accumulates in fp32, and any split-K wgrad engine may carry that
 * note. Excluding them would weaken the baseline where it is weakest, so on such layers
 * verification decides. */
static uint32_t barred_notes(const void *problem) {
    const wg_conv *conv = problem;
    const uint32_t lossy = wg_cudnn_lossy_notes(conv->type);
    const bool large_k =
        conv->pass == WG_CONV_WGRAD && (int64_t)conv->batch * conv->p * conv->q >= LARGE_K;
    return conv->c <= FIRST_LAYER_CHANNELS || large_k
               ? lossy & ~WG_CUDNN_NOTE(REDUCED_PRECISION_REDUCTION)
               : lossy;
}

static const wg_cudnn_recipe recipe = {
    .problem_size = sizeof(wg_conv),
    .batch_offset = offsetof(wg_conv, batch),
    .accepts = accepts,
    .barred_notes = barred_notes,
    .forms = {{.prefix = "alpha_", .describe = wg_conv_scale_by_alpha},
              {.prefix = "bounds_", .describe = wg_conv_clamp_by_bounds},
              {.prefix = "", .describe = wg_conv_compose}},
};

static bool list_all(const wg_task *task, wg_configs *list, wg_reason *why) {
    return wg_cudnn_list(&recipe, task, list->limit, list, why);
}

static bool list_first(const wg_task *task, wg_configs *list, wg_reason *why) {
    return wg_cudnn_list(&recipe, task, 1, list, why);
}

static bool plan_engine(const wg_task *task, wg_plan *plan, wg_reason *why) {
    return wg_cudnn_plan(&recipe, task, plan, why);
}

const wg_variant wg_conv_cudnn = {
    .name = "cudnn",
    .summary = "cuDNN, the fastest of its engine configurations",
    .origin = WG_VENDOR,
    .is_default = true,
    .is_baseline = true,
    .configs = list_all,
    .plan = plan_engine,
    .launch = wg_cudnn_launch,
    .release = wg_cudnn_release,
    .library = wg_cudnn_library,
};

const wg_variant wg_conv_cudnn_first = {
    .name = "cudnn-first",
    .summary = "cuDNN's first suggestion, without autotuning",
    .origin = WG_VENDOR,
    .configs = list_first,
    .plan = plan_engine,
    .launch = wg_cudnn_launch,
    .release = wg_cudnn_release,
    .library = wg_cudnn_library,
};
