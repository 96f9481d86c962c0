#include "tests/measure/fake_variants.h"

#include "harness/device/ops.h"

#include <math.h>
#include <string.h>

typedef enum {
    RIGHT,
    SLOW,
    SLOWER,
    IMPRECISE, /* within the tolerance, but not exact */
    WRONG,     /* at row 2, column 7 */
    NOT_A_NUMBER,
    LAZY,       /* leaves one element of a large output unwritten */
    ONCE,       /* as with a counter that is never reset */
    LATE_WRONG, /* stops working while it is being timed */
    OVERRUN,
    UNDERRUN,
    SPILL,         /* writes past its workspace */
    CORRUPT_INPUT, /* corrupts an input */
    LATE_OVERRUN,  /* writes out of bounds just once, while it is being timed */
    UNPLANNED,
    UNLAUNCHED,
    HUGE_WORKSPACE, /* asks for an impossible workspace */
    BEHAVIOUR_COUNT
} behaviour;

static const char *const BEHAVIOURS[BEHAVIOUR_COUNT] = {
    "right",         "slow",         "slower",     "imprecise",  "wrong",         "nan",
    "lazy",          "once",         "late-wrong", "overrun",    "underrun",      "spill",
    "corrupt-input", "late-overrun", "unplanned",  "unlaunched", "huge-workspace"};

enum { WRONG_INDEX = 2 * WG_MIRROR_COLUMNS + 7, LAZY_INDEX = 123456, MOST_SCRIPTS = 4 };

static int live_plans;
static const char *scripts[MOST_SCRIPTS];
static size_t script_count;

int wg_live_plans(void) {
    return live_plans;
}

static bool list_behaviours(const char *script, wg_configs *list, wg_reason *why) {
    for (const char *word = script; *word; word += strspn(word, " ")) {
        const size_t length = strcspn(word, " ");
        for (int id = 0; id < BEHAVIOUR_COUNT; id++) {
            if (strlen(BEHAVIOURS[id]) == length && strncmp(word, BEHAVIOURS[id], length) == 0) {
                wg_add_config(list, id, "%s", BEHAVIOURS[id]);
            }
        }
        word += length;
    }
    return list->count > 0 || wg_refuse(why, "no configuration");
}

/* `configs` is not told which variant it serves, so each live script needs a function. */
#define DEFINE_CONFIGS(slot)                                                                       \
    static bool list_##slot(const wg_task *task, wg_configs *list, wg_reason *why) {               \
        (void)task;                                                                                \
        return list_behaviours(scripts[slot], list, why);                                          \
    }
DEFINE_CONFIGS(0)
DEFINE_CONFIGS(1)
DEFINE_CONFIGS(2)
DEFINE_CONFIGS(3)

static bool plan_behaviour(const wg_task *task, wg_plan *plan, wg_reason *why) {
    if (task->config->id == UNPLANNED) {
        return wg_refuse(why, "not this shape");
    }
    live_plans++;
    plan->workspace_bytes = task->config->id == HUGE_WORKSPACE ? SIZE_MAX - 1 : sizeof(int);
    plan->tiles = 3;
    return true;
}

static void release_behaviour(wg_plan *plan) {
    (void)plan;
    live_plans--;
}

static void inject_fault(behaviour kind, const wg_buffers *buffers, int64_t count, int launches) {
    float *x = buffers->operands[WG_MIRROR_X];
    float *y = buffers->operands[WG_MIRROR_Y];
    if (kind == IMPRECISE) {
        y[0] += 1e-5F;
    } else if (kind == WRONG) {
        y[WRONG_INDEX] += 1;
    } else if (kind == NOT_A_NUMBER) {
        y[WRONG_INDEX] = NAN;
    } else if (kind == OVERRUN || (kind == LATE_OVERRUN && launches == WG_LAUNCHES_BEFORE_FAULT)) {
        y[count] = x[count];
    } else if (kind == UNDERRUN) {
        y[-1] = 0;
    } else if (kind == SPILL) {
        ((int *)buffers->workspace)[1] = 0;
    } else if (kind == CORRUPT_INPUT) {
        x[0] += 1;
    }
}

static bool launch_behaviour(const wg_task *task, const wg_plan *plan, const wg_buffers *buffers,
                             wg_reason *why) {
    (void)plan;
    const double start = wg_now_us();
    const behaviour kind = (behaviour)task->config->id;
    const int64_t count = *(const int64_t *)task->problem;
    const int launches = (*(int *)buffers->workspace)++;
    if (kind == UNLAUNCHED) {
        return wg_refuse(why, "too many blocks");
    }
    if ((kind == ONCE && launches > 0) ||
        (kind == LATE_WRONG && launches > WG_LAUNCHES_BEFORE_FAULT)) {
        return true;
    }
    const float *x = buffers->operands[WG_MIRROR_X];
    const int32_t *from = buffers->operands[WG_MIRROR_FROM];
    float *y = buffers->operands[WG_MIRROR_Y];
    for (int64_t i = 0; i < count; i++) {
        y[i] = kind == LAZY && i == LAZY_INDEX ? y[i] : 2 * x[from[i]];
    }
    inject_fault(kind, buffers, count, launches);
    const double duration = (kind == SLOW) * WG_SLOW_US + (kind == SLOWER) * WG_SLOWER_US;
    while (wg_now_us() - start < duration) {
    }
    return true;
}

wg_variant wg_fake_variant(const char *script) {
    static bool (*const LISTERS[MOST_SCRIPTS])(const wg_task *, wg_configs *,
                                               wg_reason *) = {list_0, list_1, list_2, list_3};
    const size_t slot = script_count++ % MOST_SCRIPTS;
    scripts[slot] = script;
    return (wg_variant){.name = script,
                        .origin = WG_HOST,
                        .configs = LISTERS[slot],
                        .plan = plan_behaviour,
                        .launch = launch_behaviour,
                        .release = release_behaviour};
}
