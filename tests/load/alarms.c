/* Drift, throttling, leaks, fragmentation and wrong responses, each of them injected. */
#include "bench/load/churn.h"
#include "bench/load/load.h"
#include "bench/load/monitor.h"
#include "bench/load/replica.h"
#include "bench/load/workers.h"
#include "tests/load/suite.h"

#include <math.h>

enum { TOTAL = 100, MIB = 1 << 20, POWER_LIMIT = 0x04, THERMAL = 0x20 };

static wg_monitor_window windows[TOTAL];

/* Noisy and level, after a slow warm-up. */
static void make_healthy(uint64_t seed) {
    for (int i = 0; i < TOTAL; i++) {
        const double noise = (double)wg_random_below(&seed, 1000) / 1000;
        windows[i] = (wg_monitor_window){.traffic.p50_us = (i < 10 ? 5000 : 1000) + 300 * noise,
                                         .usage = {.host_bytes = (100 + 2 * noise) * MIB,
                                                   .device_bytes = (double)NAN,
                                                   .throttle = POWER_LIMIT}};
    }
}

static const char *described(void) {
    static char note[WG_TEXT_SIZE];
    const wg_alarms alarms = wg_find_alarms(windows, TOTAL, TOTAL);
    note[0] = '\0';
    const int count = wg_describe_alarms(&alarms, note, sizeof note);
    ck_assert_int_eq(count > 0, note[0] != '\0');
    return note;
}

START_TEST(noise_the_power_limit_and_one_step_of_memory_are_no_alarm) {
    for (uint64_t seed = 0; seed < 200; seed++) {
        make_healthy(seed);
        for (int i = (int)seed % TOTAL; i < TOTAL; i++) {
            windows[i].usage.host_bytes += 64 * MIB;
        }
        ck_assert_str_eq(described(), "");
        ck_assert_double_eq(wg_find_alarms(windows, TOTAL, TOTAL).leak_pct, 0);
    }
}
END_TEST

START_TEST(drift_throttling_and_growth_are_flagged) {
    make_healthy(1);
    for (int i = 70; i < TOTAL; i++) {
        windows[i].traffic.p50_us *= 1.5;
    }
    wg_expect_within(described(), "drift: ");
    wg_expect_near(wg_find_alarms(windows, TOTAL, TOTAL).drift_pct.median, 50, 0.3);
    const wg_estimate drift_pct = wg_find_alarms(windows, TOTAL, TOTAL).drift_pct;
    ck_assert(drift_pct.low > 5 && drift_pct.low < 50 && drift_pct.high > 50);
    ck_assert(!wg_find_alarms(windows, 70, TOTAL).drifts);
    make_healthy(1);
    windows[50].usage.throttle |= THERMAL;
    ck_assert_str_eq(described(), "throttling: thermal");
    for (int i = 0; i < TOTAL; i++) {
        windows[i].usage.device_bytes = i % 4 == 3 ? (80.0 + i) * MIB : (double)NAN;
    }
    wg_expect_near(wg_find_alarms(windows, TOTAL, TOTAL).leak_pct, 66, 0.05);
}
END_TEST

typedef struct {
    wg_backend *backend;
    size_t bytes;
    void *lost[1024];
    size_t count;
} leaker;

static bool leak(void *context, int items) {
    leaker *self = context;
    wg_backend *backend = self->backend;
    (void)items;
    if (self->bytes > 0 && self->count < WG_COUNT(self->lost)) {
        self->lost[self->count] = backend->ops->allocate(backend, self->bytes);
        backend->ops->set(backend, self->lost[self->count++], 1, self->bytes);
    }
    return true;
}

const char *wg_alarms_of_leak(int device, size_t bytes) {
    static char note[WG_TEXT_SIZE];
    static wg_monitor monitor = {.total = WG_MIN_WINDOWS};
    static wg_server_stats stats;
    static leaker leaking;
    wg_reason why;
    const wg_server_config config = {
        {1, 0, 1000},       {.per_s = 100, .seed = 1}, 2e6,
        .instances = 1,     .windows = monitor.total,  .window_ended = wg_end_window,
        .context = &monitor};
    leaking.bytes = bytes;
    ck_assert_int_eq(wg_backend_open(device, &leaking.backend, &why), WG_OPENED);
    ck_assert(wg_start_monitor(&monitor, leaking.backend, &why));
    ck_assert(wg_serve_live(&config, &(wg_batch_runner){leak, &leaking}, &stats, &why));
    wg_stop_monitor(&monitor);
    ck_assert_int_eq(monitor.count, monitor.total);
    const wg_alarms alarms = wg_find_alarms(monitor.windows, monitor.count, monitor.total);
    wg_describe_alarms(&alarms, note, sizeof note);
    while (leaking.count > 0) {
        leaking.backend->ops->release(leaking.backend, leaking.lost[--leaking.count]);
    }
    wg_backend_close(leaking.backend);
    return note;
}

START_TEST(an_injected_leak_is_flagged_and_its_absence_is_not) {
    const char *note = wg_alarms_of_leak(WG_HOST_DEVICE, _i ? MIB / 8 : 0);
    ck_assert_msg((strstr(note, "leak: host memory grew") != NULL) == _i, "'%s'", note);
}
END_TEST

/* A device of pages that must be adjacent, which places each block first-fit. */
enum { PAGES = 1 << 15, PAGE = 4096 };
static size_t lengths[PAGES]; /* of the block that begins at each page */
static size_t free_pages = PAGES;

static size_t count_free(wg_backend *backend) {
    (void)backend;
    return free_pages * PAGE;
}

static void *first_fit(wg_backend *backend, size_t bytes) {
    const size_t pages = (bytes + PAGE - 1) / PAGE;
    (void)backend;
    for (size_t start = 0, at = 0; at < PAGES;) {
        if (lengths[at] > 0) {
            start = at += lengths[at];
        } else if (++at - start == pages) {
            lengths[start] = pages;
            free_pages -= pages;
            return &lengths[start];
        }
    }
    return NULL;
}

static void free_block(wg_backend *backend, void *memory) {
    (void)backend;
    free_pages += *(size_t *)memory;
    *(size_t *)memory = 0;
}

START_TEST(churn_finds_the_holes_of_a_first_fit_allocator) {
    static const wg_ops ops = {
        .free_bytes = count_free, .allocate = first_fit, .release = free_block};
    static wg_fragmentation found;
    wg_churn_memory(&(wg_backend){.ops = &ops}, 0, 1, &found);
    wg_expect_near((double)found.largest_before, (double)PAGES * PAGE, 0.001);
    /* The blocks that were freed are as large as those still held, and lie between them. */
    wg_expect_near((double)(found.free_bytes - found.largest_bytes), (double)found.held_bytes,
                   0.25);
    ck_assert_uint_eq(free_pages, PAGES);
}
END_TEST

static void ignore(void *context, size_t job) {
    (void)context;
    (void)job;
}

START_TEST(corrupted_weights_and_a_failed_stream_are_caught) {
    static wg_replica replica;
    wg_backend *host = NULL;
    wg_network network;
    wg_reason why;
    wg_write_file("one.csv", "op,name,rows,in,out\nlinear,only,1,128,8\n");
    ck_assert(wg_load_network("one.csv", &network, &(wg_notes){0}, &why));
    ck_assert_int_eq(wg_backend_open(WG_HOST_DEVICE, &host, &why), WG_OPENED);
    wg_session session = {host, &(wg_settings){.warmup = -1}, &(wg_observer){.working_on = ignore},
                          .random = 1};
    wg_planner planner = {.session = &session};
    const wg_pass_spec spec = {.batch = 3, .type = WG_FP32};
    ck_assert_int_eq(wg_build_replica(&network, spec, &planner, &replica, &why), WG_OK);
    for (int items = 1; items <= 7; items++) {
        ck_assert(wg_run_replica(&replica, items));
    }
    ck_assert_int_eq(replica.wrong_batches, 0);
    const wg_bucket *pair = &replica.buckets[1];
    ck_assert_uint_ne(pair->checksums[0], pair->checksums[1]);
    memset(pair->net.pass.memory, 0, pair->net.pass.bytes);
    ck_assert(wg_run_replica(&replica, 1) && wg_run_replica(&replica, 2));
    ck_assert_int_eq(replica.wrong_batches, 1);
    replica.stream.has_failed = !wg_refuse(&replica.stream.fault, "injected");
    ck_assert(!wg_run_replica(&replica, 1));
    wg_free_replica(&replica);
    ck_assert(host->broken && strcmp(host->fault.text, "injected") == 0);
    wg_evict_plans(&planner, 0);
    wg_network_free(&network);
    wg_backend_close(host);
}
END_TEST

TCase *wg_alarm_tests(void) {
    TCase *tests = wg_scratch_tests("alarms");
    tcase_add_test(tests, noise_the_power_limit_and_one_step_of_memory_are_no_alarm);
    tcase_add_test(tests, drift_throttling_and_growth_are_flagged);
    tcase_add_loop_test(tests, an_injected_leak_is_flagged_and_its_absence_is_not, 0, 2);
    tcase_add_test(tests, churn_finds_the_holes_of_a_first_fit_allocator);
    tcase_add_test(tests, corrupted_weights_and_a_failed_stream_are_caught);
    return tests;
}
