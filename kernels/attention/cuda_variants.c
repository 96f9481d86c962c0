/* Attention's tensor-core variants, and `auto`. */
#include "kernels/attention/planner.h"
#include "kernels/common/ladder.h"

/* What a variant does in one pass; all zeros if it lacks that pass. */
typedef struct {
    const wg_attention_planner *planner;
    const wg_attention_kernel *kernels;
    bool on_hopper;
} implementation;

static const implementation MMA[] = {
    [WG_ATTENTION_FWD] = {&wg_forward_planner, wg_forward_mma, false},
    [WG_ATTENTION_BWD] = {&wg_backward_planner, wg_backward_mma, false}};
static const implementation HOPPER[] = {
    [WG_ATTENTION_FWD] = {&wg_forward_planner, wg_forward_hopper, true},
    [WG_ATTENTION_BWD] = {&wg_backward_planner, wg_backward_hopper, true}};
static const implementation DECODE[] = {
    [WG_ATTENTION_FWD] = {&wg_decode_planner, wg_decode_kernels, false}, [WG_ATTENTION_BWD] = {0}};

int64_t wg_resident_blocks(const wg_attention_kernel *kernel, const wg_device *device) {
    return device->sm_count *
           wg_min(kernel->blocks_per_sm, device->shared_bytes / kernel->shared_bytes);
}

/* The kernel of the least head size that holds the problem's, or NULL. */
static const wg_attention_kernel *find_kernel(const wg_attention_kernel *kernel,
                                              const wg_attention *problem, wg_reason *why) {
    int widest = 0;
    for (; kernel->head_dim != 0; kernel++) {
        widest = kernel->type == problem->type ? kernel->head_dim : widest;
        if (widest >= problem->head_dim) {
            return kernel;
        }
    }
    if (widest == 0) {
        wg_refuse(why, "has no kernel for %s", wg_dtype_name(problem->type));
    } else {
        wg_refuse(why, "its head sizes end at %d", widest);
    }
    return NULL;
}

static wg_attention_task task_for(const implementation *pass, const wg_task *task,
                                  const wg_attention *problem, wg_reason *why) {
    return (wg_attention_task){.problem = problem,
                               .device = task->device,
                               .kernel = find_kernel(pass->kernels, problem, why),
                               .on_hopper = pass->on_hopper,
                               .config = task->config ? task->config->id : 0};
}

static bool configs(const implementation *pass, const wg_task *task, wg_configs *list,
                    wg_reason *why) {
    if (!pass->planner) {
        return wg_refuse(why, "has only the forward pass");
    }
    const wg_attention_task own = task_for(pass, task, task->problem, why);
    if (!own.kernel || !wg_tensor_cores_support(own.problem, why) ||
        (own.on_hopper && !wg_hopper_supports(own.problem, own.device, why))) {
        return false;
    }
    return wg_resident_blocks(own.kernel, own.device) > 0
               ? pass->planner->configs(&own, list, why)
               : wg_refuse(why, "the card has too little shared memory");
}

static bool plan(const implementation *pass, const wg_task *task, wg_plan *plan, wg_reason *why) {
    const wg_attention_task own = task_for(pass, task, task->problem, why);
    pass->planner->plan(&own, plan);
    return true;
}

static bool launch(const implementation *pass, const wg_task *task, const wg_buffers *buffers,
                   wg_reason *why) {
    const wg_attention_task own = task_for(pass, task, task->problem, why);
    const wg_attention_params params = wg_make_attention_params(own.problem, buffers);
    return pass->planner->launch(&own, &params, buffers, why);
}

static wg_attention_pass pass_of(const wg_task *task) {
    return ((const wg_attention *)task->problem)->pass;
}

#define DEFINE_VARIANT(variable, passes, ...)                                                      \
    static bool variable##_configs(const wg_task *task, wg_configs *list, wg_reason *why) {        \
        return configs(&(passes)[pass_of(task)], task, list, why);                                 \
    }                                                                                              \
    static bool variable##_plan(const wg_task *task, wg_plan *out, wg_reason *why) {               \
        return plan(&(passes)[pass_of(task)], task, out, why);                                     \
    }                                                                                              \
    static bool variable##_launch(const wg_task *task, const wg_plan *unused,                      \
                                  const wg_buffers *buffers, wg_reason *why) {                     \
        (void)unused;                                                                              \
        return launch(&(passes)[pass_of(task)], task, buffers, why);                               \
    }                                                                                              \
    const wg_variant variable = {__VA_ARGS__, .origin = WG_OURS, .configs = variable##_configs,    \
                                 .plan = variable##_plan, .launch = variable##_launch}

DEFINE_VARIANT(wg_attention_mma, MMA, .name = "mma", .summary = "FlashAttention-2 on mma.sync",
               .min_capability = 80);

DEFINE_VARIANT(wg_attention_hopper, HOPPER, .name = "hopper",
               .summary = "FlashAttention-3 on wgmma and TMA: warp-specialised, with ping-pong",
               .min_capability = 90);

DEFINE_VARIANT(wg_attention_decode, DECODE, .name = "decode",
               .summary = "up to 8 queries: Flash-Decoding, with GQA packing and split-KV",
               .min_capability = 80);

WG_DEFINE_AUTO(wg_attention_auto, &wg_attention_decode, &wg_attention_hopper, &wg_attention_mma,
               &wg_attention_tiled, &wg_attention_naive);
