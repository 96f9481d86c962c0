/* Gathering and the whole command, against the mock libraries. */
#include "bench/doctor/command.h"
#include "bench/doctor/query.h"
#include "tests/doctor/suite.h"
#include "tests/support/built.h"

#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { MACHINE = WG_WHOLE_MACHINE };

static const wg_checks *checked(const wg_facts *facts) {
    return wg_checked(facts, &(wg_doctor_options){.device = WG_EVERY_CARD});
}

static pid_t launch(const char *flags) {
    return wg_launch_main(wg_doctor_main, flags);
}

START_TEST(every_query_fills_its_own_field) {
    const wg_facts *facts =
        wg_gather_at_rest("cards=5 first=3 processes=2 throttle=0x24 version=12060", 60);
    ck_assert(facts->driver.version == 12060 && facts->driver.count == 2 && facts->nvml.count == 5);
    ck_assert_str_eq(facts->nvml.driver, "1.2.3");
    const wg_identity *identity = &facts->driver.cards[1];
    ck_assert_str_eq(identity->name, "Mock card 4");
    ck_assert(identity->capability == 89 && identity->memory_bytes == 5 * 0x1p34);

    const wg_nvml_card *card = wg_nvml_card_for(facts, identity);
    ck_assert_ptr_eq(card, &facts->nvml.cards[4]);
    ck_assert_str_eq(card->identity.uuid, identity->uuid);
    const double pairs[][2] = {{card->readings.pstate, 2},
                               {card->readings.sm_mhz, 1000},
                               {card->readings.memory_mhz, 2000},
                               {card->readings.celsius, 44},
                               {card->readings.watts, 71},
                               {(double)card->readings.throttle, 0x24},
                               {card->max_sm_mhz, 1100},
                               {card->max_memory_mhz, 2200},
                               {card->slowdown_celsius, 90},
                               {card->limit_watts, 300},
                               {card->default_watts, 350},
                               {card->has_ecc, 1},
                               {card->corrected, 7},
                               {card->uncorrected, 0},
                               {card->uncorrected_aggregate, 2},
                               {card->remapped_rows, 5},
                               {card->remap_pending, 1},
                               {card->remap_failed, 0},
                               {card->has_mig, 0},
                               {card->is_persistent, 1},
                               {card->has_display, 0},
                               {card->compute_mode, 3},
                               {card->processes, 2},
                               {card->used_bytes, 0x1p29},
                               {card->nvlinks, 18},
                               {card->nvlinks_up, 17},
                               {card->fabric, WG_FABRIC_DONE},
                               {card->best_link.generation, 4},
                               {card->best_link.width, 16},
                               {card->card_generation, 5},
                               {card->identity.capability, 89}};
    for (size_t i = 0; i < WG_COUNT(pairs); i++) {
        ck_assert_msg(pairs[i][0] == pairs[i][1], "answer %zu is %g, not %g", i, pairs[i][0],
                      pairs[i][1]);
    }
    const wg_nvml nvml = wg_nvml_open(identity->uuid, -1);
    ck_assert(wg_read_link(&nvml).generation == 3 && wg_read_link(&nvml).width == 8);
}
END_TEST

START_TEST(under_mig_a_refused_query_is_unknown) {
    const wg_facts *facts =
        wg_gather_at_rest("cards=2 first=1 mig=1 nvmlDeviceGetTotalEccErrors=4 "
                          "nvmlDeviceGetComputeRunningProcesses_v3=4 nvmlDeviceGetNvLinkState=3",
                          60);
    const wg_checks *checks = checked(facts);
    wg_expect_check(checks, 0, "temperature", WG_PASS, "41 C");
    wg_expect_check(checks, 0, "ecc", WG_UNKNOWN, "under MIG");
    wg_expect_check(checks, 0, "processes", WG_UNKNOWN, "under MIG");
    wg_expect_check(checks, 0, "nvlink", WG_PASS, "none fitted");
    const wg_identity *slice = &facts->driver.cards[0];
    const wg_nvml parent = wg_nvml_open(slice->uuid, slice->bus_address);
    ck_assert_double_eq(wg_read_sensors(&parent).celsius, 41);
}
END_TEST

/* One of each form of query. */
static const char *const QUERIES[] = {"UUID",
                                      "Name",
                                      "PciInfo_v3",
                                      "MemoryInfo",
                                      "CudaComputeCapability",
                                      "PowerUsage",
                                      "Temperature",
                                      "CurrentClocksThrottleReasons",
                                      "EccMode",
                                      "TotalEccErrors",
                                      "RemappedRows",
                                      "ComputeRunningProcesses_v3",
                                      "NvLinkState",
                                      "GpuFabricInfo"};

START_TEST(any_query_can_show_that_a_card_is_lost_or_needs_a_reset) {
    const bool is_lost = _i % 2;
    char script[WG_NAME_SIZE];
    snprintf(script, sizeof script, "nvmlDeviceGet%s=%d", QUERIES[_i], is_lost ? 15 : 16);
    const wg_facts *facts = wg_gather_at_rest(script, 60);
    wg_expect_check(checked(facts), 0, "state", WG_FAIL, is_lost ? "off the bus" : "nvidia-smi -r");
}
END_TEST

START_TEST(a_pending_page_retirement_is_reported) {
    wg_expect_check(checked(wg_gather_at_rest("part=T4 retiring=1", 60)), 0, "retired-pages",
                    WG_WARN, "reset the card");
}
END_TEST

START_TEST(a_hang_in_the_driver_is_named_and_nvml_is_still_queried) {
    const wg_checks *checks = checked(wg_gather_at_rest("cuInit=hang cards=2 lost=1", 1.5));
    wg_expect_check(checks, MACHINE, "driver", WG_FAIL, "hung for 1.5 s in cuInit");
    wg_expect_check(checks, MACHINE, "devices", WG_FAIL, "card 1 has fallen off the bus");
    wg_expect_check(checks, 0, "power", WG_WARN, "300 W");
    ck_assert_int_eq(checks->status, WG_EXIT_NO_GPU);
}
END_TEST

START_TEST(a_crash_keeps_what_was_learnt_before_it) {
    const wg_facts *facts =
        wg_gather_at_rest("cuDeviceTotalMem_v2=crash nvmlDeviceGetRemappedRows=crash", 60);
    const wg_checks *checks = checked(facts);
    wg_expect_check(checks, MACHINE, "driver", WG_FAIL, "crashed in cuDeviceTotalMem_v2");
    wg_expect_check(checks, MACHINE, "nvml", WG_FAIL, "crashed in nvmlDeviceGetRemappedRows");
    wg_expect_check(checks, 0, "ecc", WG_PASS, "7 corrected");
    wg_expect_check(checks, 0, "remapped-rows", WG_UNKNOWN, "needs NVML");
}
END_TEST

START_TEST(an_nvml_that_hung_is_not_asked_again) {
    wg_expect_check(checked(wg_gather_at_rest("nvmlInit_v2=hang", 1.5)), MACHINE, "nvml", WG_FAIL,
                    "hung for 1.5 s in nvmlInit_v2");
    wg_nvml_disable();
    ck_assert_ptr_null(wg_nvml_open("GPU-00", -1).card);
}
END_TEST

START_TEST(without_a_usable_gpu_it_exits_3_and_stores_its_diagnosis) {
    wg_use_mocks("cuInit=802 fabric=2");
    wg_process_result ending = wg_await(launch("--out run"));
    ck_assert_int_eq(ending.status, WG_EXIT_NO_GPU);
    wg_expect_within(ending.out, "error 802");
    wg_expect_within(ending.out, "-> check that Fabric Manager");
    wg_expect_within(ending.out, "No usable GPU");
    wg_expect_within(wg_read_file("run/doctor.csv"), "error 802");
    wg_expect_within(wg_read_file("run/commands.txt"), "warpgauge-doctor --out run");
    ck_assert_int_eq(wg_await(launch("--out run")).status, WG_EXIT_USAGE);
    ending = wg_run_built("gemm", "--device cpu --m 8 --n 8 --k 8 --dtype fp32 --out run");
    ck_assert_msg(ending.status == WG_EXIT_OK, "%s", ending.err);
    wg_expect_within(wg_read_file("run/environment.csv"), "device_kind,cpu");

    wg_use_mocks("cuInit=100");
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    ending = wg_await(launch("--strict --format csv --expect count=1"));
    ck_assert_int_eq(ending.status, WG_EXIT_NO_GPU);
    const wg_table *table = wg_expect_table(ending.out);
    ck_assert_str_eq(wg_table_text(table, 2, "verdict"), "fail");
    wg_expect_within(wg_table_text(table, 2, "finding"), "is empty");
    ck_assert(isnan(wg_table_number(table, 2, "card")));
    ck_assert_str_eq(wg_table_text(table, 6, "check"), "expect-count");
}
END_TEST

START_TEST(an_interrupt_ends_a_hang_and_still_prints) {
    wg_use_mocks("cuInit=hang");
    const pid_t pid = launch("--timeout 100");
    poll(NULL, 0, 700);
    kill(pid, SIGINT);
    const wg_process_result ending = wg_await(pid);
    ck_assert_int_eq(ending.status, -SIGINT);
    wg_expect_within(ending.out, "interrupted");
}
END_TEST

START_TEST(bad_usage_exits_2) {
    static const char *const cases[][2] = {{"--strcit", "did you mean --strict"},
                                           {"--strict=1", "takes no value"},
                                           {"--strict yes", "unexpected argument"},
                                           {"--burn", "needs a value"},
                                           {"--burn soon", "--burn soon: expected a duration"},
                                           {"--expect gpus=8", "--expect gpus=8"},
                                           {"--device cpu", "examines GPUs"},
                                           {"--tune 3", "unknown flag --tune"},
                                           {"--out .", "there already"}};
    wg_write_file("doctor.csv", "kept");
    for (size_t i = 0; i < WG_COUNT(cases); i++) {
        const wg_process_result ending = wg_await(launch(cases[i][0]));
        ck_assert_int_eq(ending.status, WG_EXIT_USAGE);
        wg_expect_within(ending.err, cases[i][1]);
        ck_assert_str_eq(ending.out, "");
    }
    ck_assert_str_eq(wg_read_file("doctor.csv"), "kept");
    const wg_process_result help = wg_await(launch("--help"));
    wg_expect_within(help.out, "--burn DURATION");
}
END_TEST

TCase *wg_gathering_tests(void) {
    TCase *tests = wg_scratch_tests("gathering");
    tcase_add_test(tests, every_query_fills_its_own_field);
    tcase_add_test(tests, under_mig_a_refused_query_is_unknown);
    tcase_add_loop_test(tests, any_query_can_show_that_a_card_is_lost_or_needs_a_reset, 0,
                        WG_COUNT(QUERIES));
    tcase_add_test(tests, a_pending_page_retirement_is_reported);
    tcase_add_test(tests, a_hang_in_the_driver_is_named_and_nvml_is_still_queried);
    tcase_add_test(tests, a_crash_keeps_what_was_learnt_before_it);
    tcase_add_test(tests, an_nvml_that_hung_is_not_asked_again);
    tcase_add_test(tests, without_a_usable_gpu_it_exits_3_and_stores_its_diagnosis);
    tcase_add_test(tests, an_interrupt_ends_a_hang_and_still_prints);
    tcase_add_test(tests, bad_usage_exits_2);
    return tests;
}
