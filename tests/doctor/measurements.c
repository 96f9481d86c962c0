/* The measurements: on the host, with faults injected into its back end, and then on a card. */
#include "bench/doctor/measurements.h"
#include "bench/doctor/output.h"
#include "kernels/gemm/gemm.h"
#include "tests/doctor/suite.h"
#include "tests/support/verify.h"

#include <dlfcn.h>
#include <stdlib.h>

enum { BYTES = 3 << 20, WEAK_WORD = 4321, WEAK_BIT = 0x400 };

static const wg_ops *real_ops;
static wg_ops faulty;
static int launches, bad_launch;

static wg_backend *faulty_host(void) {
    wg_backend *host = wg_test_backend(true);
    real_ops = host->ops;
    faulty = *real_ops;
    host->ops = &faulty;
    return host;
}

static void write_with_a_bit_stuck_at_1(wg_backend *backend, wg_pattern pattern) {
    real_ops->write_pattern(backend, pattern);
    pattern.words[WEAK_WORD] |= WEAK_BIT;
}

static void write_with_a_bit_stuck_at_0(wg_backend *backend, wg_pattern pattern) {
    real_ops->write_pattern(backend, pattern);
    pattern.words[WEAK_WORD] &= ~(uint64_t)WEAK_BIT;
}

/* An error in the last place, far inside any tolerance. */
static bool launch_with_one_bit_flip(const wg_task *task, const wg_plan *plan,
                                     const wg_buffers *buffers, wg_reason *why) {
    const bool launched = wg_gemm_cpu.launch(task, plan, buffers, why);
    ((uint32_t *)buffers->operands[WG_GEMM_C])[5] ^= ++launches == bad_launch;
    return launched;
}

static wg_burn burn_on(wg_backend *host, double seconds) {
    wg_variant faulty_gemm = wg_gemm_cpu;
    faulty_gemm.launch = launch_with_one_bit_flip;
    const wg_doctor_case test_case = {&wg_gemm_family, &faulty_gemm,
                                      "--m 8 --n 8 --k 8 --dtype fp32", 1};
    wg_burn burn = wg_blank_burn();
    wg_run_burn(host, &(wg_nvml){0}, &test_case, seconds, 1 << 16, &burn);
    return burn;
}

START_TEST(the_memory_test_finds_a_bit_that_is_stuck_either_way) {
    wg_backend *host = faulty_host();
    wg_memory_test test = {0};
    wg_test_memory(host, BYTES, 1, &test);
    ck_assert(test.is_complete && test.bytes == BYTES && test.errors.words == 0);
    for (int level = 0; level < 2; level++) {
        faulty.write_pattern = level ? write_with_a_bit_stuck_at_1 : write_with_a_bit_stuck_at_0;
        test = (wg_memory_test){0};
        wg_test_memory(host, BYTES, 1, &test);
        ck_assert_uint_eq(test.errors.words, 1);
        ck_assert_uint_eq(test.errors.first, WEAK_WORD);
        ck_assert_uint_eq(test.errors.bits, WEAK_BIT);
    }
}
END_TEST

START_TEST(a_burn_lasts_its_time_and_checks_all_that_it_does) {
    const wg_burn burn = burn_on(faulty_host(), 0.1);
    ck_assert(burn.is_complete && !burn.has_faulted && burn.seconds >= 0.1);
    ck_assert(burn.wrong_gemms == 0 && burn.memory.bytes > 0 && burn.memory.errors.words == 0);
    ck_assert(burn.first_tflops > 0 && burn.last_tflops > 0);
    /* One launch loads, and one round is compared with the reference. */
    ck_assert_double_eq(burn.gemms, launches - 1 - 16);
}
END_TEST

START_TEST(a_burn_finds_one_wrong_bit_in_one_gemm) {
    bad_launch = 1 + 16 + 7;
    ck_assert_double_eq(burn_on(faulty_host(), 0.05).wrong_gemms, 1);
}
END_TEST

START_TEST(a_slow_cpu_times_a_slice_and_scales_it_up) {
    wg_cpu_facts cpu = {0};
    wg_time_on_cpu(256, 1e-9, 1, &cpu);
    ck_assert_msg(cpu.fp32_gemm.was_run && cpu.fp32_gemm.status == WG_OK, "%s",
                  cpu.fp32_gemm.why.text);
    ck_assert(cpu.side == 256 && cpu.slice_side == 64);
    const double flops = cpu.fp32_gemm.rate * cpu.fp32_gemm.time_us.median * 1e6;
    ck_assert_double_eq_tol(flops, 2.0 * 256 * 256 * 256, 1);
    wg_time_on_cpu(150, 100, 1, &cpu);
    ck_assert_int_eq(cpu.slice_side, 150);
}
END_TEST

TCase *wg_load_test_tests(void) {
    TCase *tests = tcase_create("work");
    tcase_add_test(tests, the_memory_test_finds_a_bit_that_is_stuck_either_way);
    tcase_add_test(tests, a_burn_lasts_its_time_and_checks_all_that_it_does);
    tcase_add_test(tests, a_burn_finds_one_wrong_bit_in_one_gemm);
    tcase_add_test(tests, a_slow_cpu_times_a_slice_and_scales_it_up);
    return tests;
}

START_TEST(a_card_is_tested_burned_in_and_recorded) {
    wg_doctor_options options = {.timeout_s = 120, .burn_s = 0.05, .seed = 1};
    if (!dlopen("libcuda.so.1", RTLD_LAZY)) {
        /* The emulator is a runtime without a driver, and has as many cards as it is told. */
        wg_use_mocks("cards=2");
        setenv("WG_EMULATOR_CARDS", "2", 1);
        options.device = WG_EVERY_CARD;
    }
    wg_facts *facts = wg_gather_facts(&options, &wg_light_test_plan);
    const wg_checks *checks = wg_checked(facts, &options);
    const wg_card_results *results = &facts->results[options.device == WG_EVERY_CARD];
    wg_expect_check(checks, 0, "kernels", WG_PASS, "run");
    wg_expect_check(checks, 0, "memory-test", WG_PASS, "its inverse");
    const wg_rate *rates[] = {&results->copy, &results->gemm, &results->fp32_gemm,
                              &facts->cpu.fp32_gemm};
    for (size_t i = 0; i < WG_COUNT(rates); i++) {
        ck_assert_msg(rates[i]->was_run && rates[i]->status == WG_OK && rates[i]->rate > 0,
                      "rate %zu: %s", i, rates[i]->why.text);
    }
    ck_assert_msg(results->burn.is_complete && results->burn.gemms > 0, "%s",
                  results->burn.fault.text);
    ck_assert(results->burn.wrong_gemms == 0 && results->burn.memory.errors.words == 0);

    wg_reason why;
    const wg_folder_entry folder = {.path = "run", .family = "doctor", .program_name = "doctor"};
    ck_assert_msg(wg_save_checks(&folder, facts, checks, &why), "%s", why.text);
    ck_assert_uint_eq(wg_table_rows(wg_expect_table(wg_read_file("run/doctor.csv"))),
                      checks->count);
    const char *environment = wg_read_file("run/environment.csv");
    wg_expect_within(environment, "device_kind,gpu");
    wg_free_facts(facts);
}
END_TEST

TCase *wg_gpu_card_tests(void) {
    TCase *tests = wg_scratch_tests("card");
    tcase_add_test(tests, a_card_is_tested_burned_in_and_recorded);
    return tests;
}
