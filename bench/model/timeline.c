/* A second graph has a timestamp after every step. It begins with timestamps alone, which show what
 * one costs, and that is taken off. A step so keeps the gap that comes with any launch. */
#include "bench/model/timeline.h"

#include "bench/model/timestamp.h"
#include "harness/measure/stats.h"

#include <math.h>
#include <stdlib.h>

enum { IDLE_GAPS = 9, MIN_ROUNDS = 3, MAX_ROUNDS = 9 };

static const double BUDGET_US = 40e3;

typedef struct {
    const wg_pass *pass;
    size_t count; /* of timestamps */
} timeline;

static bool timestamp(size_t index, const wg_task *task, const wg_buffers *buffers,
                      wg_reason *why) {
    uint64_t *place = (uint64_t *)buffers->workspace + index;
#if WG_CUDA
    if (task->device->capability > 0) {
        return wg_enqueue_timestamp(place, buffers, why);
    }
#endif
    (void)task;
    (void)why;
    *place = (uint64_t)(wg_now_us() * 1e3);
    return true;
}

static bool plan_timestamps(const wg_task *task, wg_plan *plan, wg_reason *why) {
    (void)why;
    plan->workspace_bytes = ((const timeline *)task->problem)->count * sizeof(uint64_t);
    return true;
}

static bool launch_stamped(const wg_task *task, const wg_plan *plan, const wg_buffers *buffers,
                           wg_reason *why) {
    (void)plan;
    const timeline *line = task->problem;
    for (size_t i = 0; i < line->count; i++) {
        if ((i > IDLE_GAPS &&
             !wg_enqueue_step(line->pass, &line->pass->steps.items[i - IDLE_GAPS - 1],
                              buffers->stream, why)) ||
            !timestamp(i, task, buffers, why)) {
            return false;
        }
    }
    return true;
}

typedef struct {
    int64_t *indices;
    uint64_t *timestamps;
    double *gaps_us; /* MAX_ROUNDS for each */
} timestamp_buffers;

static wg_status take_rounds(wg_session *session, wg_candidate *stamped, size_t rounds,
                             const timestamp_buffers *room, wg_reason *why) {
    wg_backend *backend = session->backend;
    const size_t count = ((const timeline *)stamped->operands->problem)->count;
    const wg_array array = {stamped->workspace.data, (int64_t)count, sizeof(uint64_t)};
    for (size_t i = 0; i < count; i++) {
        room->indices[i] = (int64_t)i;
    }
    for (size_t round = 0; round < rounds; round++) {
        wg_timing timing;
        const wg_status status = wg_sample_after_cooldown(session, stamped, &timing, why);
        if (status != WG_OK) {
            return status;
        }
        backend->ops->gather(backend, array, room->indices, count, room->timestamps);
        for (size_t i = 0; i + 1 < count; i++) {
            room->gaps_us[i * MAX_ROUNDS + round] =
                (double)(room->timestamps[i + 1] - room->timestamps[i]) / 1e3;
        }
    }
    return WG_OK;
}

static void find_times(const timestamp_buffers *room, size_t rounds, size_t steps,
                       double *times_us) {
    double idle_us[IDLE_GAPS];
    for (size_t i = 0; i < IDLE_GAPS; i++) {
        idle_us[i] = wg_median(&room->gaps_us[i * MAX_ROUNDS], rounds).median;
    }
    const double timestamp_us = wg_median(idle_us, IDLE_GAPS).median;
    for (size_t i = 0; i < steps; i++) {
        const wg_estimate gap = wg_median(&room->gaps_us[(IDLE_GAPS + i) * MAX_ROUNDS], rounds);
        times_us[i] = fmax(gap.median - timestamp_us, 0);
    }
}

wg_status wg_time_steps(wg_session *session, const wg_pass *pass, const wg_candidate *timed,
                        double *times_us, wg_reason *why) {
    timeline line = {pass, IDLE_GAPS + 1 + pass->steps.count};
    const size_t rounds = (size_t)fmin(fmax(BUDGET_US / timed->launch_us, MIN_ROUNDS), MAX_ROUNDS);
    const timestamp_buffers room = {calloc(line.count, sizeof(int64_t)),
                                    calloc(line.count, sizeof(uint64_t)),
                                    calloc(line.count * MAX_ROUNDS, sizeof(double))};
    const wg_variant variant = {
        .origin = pass->spec.side, .plan = plan_timestamps, .launch = launch_stamped};
    wg_operand_sets stage = *timed->operands;
    stage.problem = &line;
    wg_candidate *stamped = NULL;
    wg_status status = WG_FAILED;
    wg_refuse(why, "the host is out of memory");
    if (room.indices && room.timestamps && room.gaps_us) {
        status = wg_candidate_create(&stage, &variant, &timed->config, &stamped, why);
    }
    if (status == WG_OK) {
        stamped->launch_us = timed->launch_us;
        stamped->burst.evict = timed->burst.evict;
        status = take_rounds(session, stamped, rounds, &room, why);
    }
    if (status == WG_OK) {
        find_times(&room, rounds, pass->steps.count, times_us);
    }
    wg_candidate_destroy(stamped);
    free(room.indices);
    free(room.timestamps);
    free(room.gaps_us);
    return status;
}
