#include "tests/support/toy.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { X, Y, SLOW_LAUNCH_MS = 20, HANG_MS = 120000, REFUSED_CONFIG = 5 };

static const char *const words[] = {"1", "2", "4", "8", NULL};
static const char *const kinds[] = {"plain", "fancy", NULL};

static const wg_axis axes[] = {
    [WG_TOY_N] = {.name = "n", .help = "elements", .min = 1, .max = INT64_MAX, .initial = 8},
    [WG_TOY_W] = {.name = "w", .help = "at most n", .min = 1, .max = INT64_MAX, .follows = "n"},
    [WG_TOY_PAD_H] = {.name = "pad_h", .help = "unused", .max = 1000, .shorthand = "pad"},
    [WG_TOY_PAD_W] = {.name = "pad_w", .help = "unused", .max = 1000, .shorthand = "pad"},
    [WG_TOY_WORD] = {.name = "word", .help = "unused", .choices = words},
    [WG_TOY_KIND] = {.name = "kind", .help = "unused", .choices = kinds},
    [WG_TOY_BYTES] = {.name = "bytes", .help = "unused", .min = INT64_MIN, .max = INT64_MAX},
};

static void crash(void) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(SIGSEGV, SIG_DFL); /* a sanitizer's handler would turn it into an exit */
    raise(SIGSEGV);
}

static void hang(void) {
    fprintf(stderr, WG_TOY_HANGING "%d\n", (int)getpid());
    poll(NULL, 0, HANG_MS);
}

static bool describe(const wg_case *point, void *problem, wg_work *work, wg_reason *why) {
    int64_t n = point->value[WG_TOY_N];
    if (point->value[WG_TOY_W] > n) {
        return wg_refuse(why, "w %" PRId64 " exceeds n %" PRId64, point->value[WG_TOY_W], n);
    }
    *(int64_t *)problem = n;
    work->operands[X] = (wg_operand){"x", WG_INPUT, WG_FP32, 1, 1, n, 0};
    work->operands[Y] = (wg_operand){"y", WG_OUTPUT, WG_FP32, 1, 1, n, 1e-6};
    work->flops = (double)n;
    work->bytes = 2.0 * sizeof(float) * (double)n;
    work->math = WG_FP32;
    work->items = n;
    return true;
}

static bool reference(const void *problem, const wg_inputs *inputs, int operand, wg_sample *samples,
                      size_t count) {
    (void)operand;
    int64_t n = *(const int64_t *)problem;
    if (n == WG_TOY_CRASHES_REFERENCE) {
        crash();
    } else if (n == WG_TOY_HANGS_REFERENCE) {
        hang();
    }
    for (size_t i = 0; i < count; i++) {
        wg_read_input(inputs, X, samples[i].index, 1, 1, &samples[i].value);
        samples[i].value *= 2;
    }
    return true;
}

static int64_t size_of(const wg_task *task) {
    return *(const int64_t *)task->problem;
}

static bool launch_right(const wg_task *task, const wg_plan *plan, const wg_buffers *buffers,
                         wg_reason *why) {
    (void)plan, (void)why;
    const float *x = buffers->operands[X];
    float *y = buffers->operands[Y];
    for (int64_t i = 0; i < size_of(task); i++) {
        y[i] = 2 * x[i];
    }
    return true;
}

/* Defines launch_NAME, which is right but for what `fault` does afterwards. */
#define FAULTY(name, when, fault)                                                                  \
    static bool launch_##name(const wg_task *task, const wg_plan *plan, const wg_buffers *buffers, \
                              wg_reason *why) {                                                    \
        launch_right(task, plan, buffers, why);                                                    \
        if (when) {                                                                                \
            (void)(fault);                                                                         \
        }                                                                                          \
        return true;                                                                               \
    }

FAULTY(wrong, size_of(task) == WG_TOY_TRAP, *(float *)buffers->operands[Y] += 1)
FAULTY(crash, size_of(task) == WG_TOY_TRAP, crash())
FAULTY(quit, size_of(task) == WG_TOY_TRAP, _exit(0))
FAULTY(hang, size_of(task) == WG_TOY_TRAP, hang())
FAULTY(always_crashes, true, crash())
FAULTY(slow, true, poll(NULL, 0, SLOW_LAUNCH_MS))

static bool many_configs(const wg_task *task, wg_configs *list, wg_reason *why) {
    (void)task, (void)why;
    int id = 0;
    while (wg_add_config(list, id, "c%d", id)) {
        id++;
    }
    return true;
}

static bool plan_most(const wg_task *task, wg_plan *plan, wg_reason *why) {
    (void)plan;
    return task->config->id != REFUSED_CONFIG || wg_refuse(why, "unlucky number");
}

static bool plan_picky(const wg_task *task, wg_plan *plan, wg_reason *why) {
    (void)plan;
    return size_of(task) != WG_TOY_TRAP || wg_refuse(why, "not \"this\" one, thanks");
}

static bool plan_noisy(const wg_task *task, wg_plan *plan, wg_reason *why) {
    (void)task, (void)plan, (void)why;
    puts("chatter");
    fflush(stdout);
    return true;
}

static bool name_library(wg_library *library) {
    *library = (wg_library){"toyblas", "1.2.3"};
    return true;
}

static bool crash_library(wg_library *library) {
    (void)library;
    crash();
    return false;
}

#define HOST_VARIANT(title, ...)                                                                   \
    &(const wg_variant) {                                                                          \
        .name = (title), .summary = "is " title, .origin = WG_HOST, __VA_ARGS__                    \
    }

static const wg_variant *const variants[] = {
    HOST_VARIANT("right", .launch = launch_right, .is_default = true),
    HOST_VARIANT("base", .launch = launch_right, .is_baseline = true, .library = name_library),
    HOST_VARIANT("many", .launch = launch_right, .configs = many_configs, .plan = plan_most),
    HOST_VARIANT("picky", .launch = launch_right, .plan = plan_picky),
    HOST_VARIANT("noisy", .launch = launch_right, .plan = plan_noisy),
    HOST_VARIANT("unloadable", .launch = launch_right, .library = crash_library),
    HOST_VARIANT("wrong", .launch = launch_wrong),
    HOST_VARIANT("crash", .launch = launch_crash),
    HOST_VARIANT("quit", .launch = launch_quit),
    HOST_VARIANT("hang", .launch = launch_hang),
    HOST_VARIANT("doomed", .launch = launch_always_crashes),
    HOST_VARIANT("slow", .launch = launch_slow),
    &(const wg_variant){.name = "gpu", .is_default = true, .absent = "a toy has no kernels"},
    &(const wg_variant){.name = "vendor", .origin = WG_VENDOR, .is_default = true, .absent = "no"},
};

const wg_family wg_toy_family = {
    .name = "toy",
    .summary = "Doubles numbers.",
    .axes = axes,
    .axis_count = WG_COUNT(axes),
    .problem_size = sizeof(int64_t),
    .describe = describe,
    .reference = reference,
    .variants = variants,
    .variant_count = WG_COUNT(variants),
};

static const wg_sweep sweeps[] = {
    {"small", WG_QUICK | WG_STANDARD, "--n 1,2 --variant gpu --tune 2 --cache hot", NULL},
    {"layers", WG_STANDARD, "--n 64", "first layer"},
    {"layers", WG_STANDARD, "--n 32", "second layer"},
    {"host", WG_ON_HOST, "--n 1,2 --cache hot", NULL},
    {"trap", WG_ON_HOST, "--n 3:5", NULL},
};

const wg_program wg_toy_program = {
    .family = &wg_toy_family,
    .sweeps = sweeps,
    .sweep_count = WG_COUNT(sweeps),
    .examples = "warpgauge-toy --n 1:8\n",
};
