/* Which variants run on the cases, and with what settings. */
#include "harness/plan/job_list.h"
#include "harness/run/settings.h"
#include "tests/cli/suite.h"
#include "tests/support/invoke.h"
#include "tests/support/toy.h"

#include <stdio.h>

static wg_job_list job_list;

static void plan(const char *text) {
    wg_job_list_free(&job_list);
    job_list = wg_plan_jobs(&wg_toy_program, text);
}

/* Each job as "N:VARIANT:CONFIG OR TUNE:CACHE". */
static const char *jobs(const char *flags) {
    static char text[WG_TEXT_SIZE];
    text[0] = '\0';
    plan(flags);
    for (size_t i = 0; i < job_list.job_count; i++) {
        wg_job_slot slot = wg_find_job(&job_list, i);
        char tune[WG_NUMBER_SIZE];
        snprintf(tune, sizeof tune, "%zu", slot.job.tune);
        wg_append(text, sizeof text, "%s%d:%s:%s:%s", i > 0 ? " " : "",
                  (int)slot.job.point->value[WG_TOY_N], slot.job.variant->name,
                  slot.job.config ? slot.job.config : tune,
                  wg_cache_names[slot.set->settings.cache]);
    }
    return text;
}

START_TEST(defaults_suit_the_device_and_the_origin) {
    ck_assert_str_eq(jobs("--n 4"), "4:gpu:8:cold 4:vendor:128:cold");
    ck_assert_str_eq(jobs("--n 4 --device cpu"), "4:right:8:cold");
    ck_assert_str_eq(jobs("--n 4 --tune 3 --variant vendor,gpu"), "4:vendor:3:cold 4:gpu:3:cold");
}
END_TEST

START_TEST(only_the_default_tunes_more_of_a_short_kernel) {
    plan("--n 4");
    ck_assert_uint_eq(wg_find_job(&job_list, 0).job.more_if_short, 24);
    plan("--n 4 --tune 8");
    ck_assert_uint_eq(wg_find_job(&job_list, 0).job.more_if_short, 0);
}
END_TEST

START_TEST(a_run_at_the_default_is_not_resumed_with_tune_8) {
    const wg_environment none = {0};
    wg_environment earlier = {0};
    wg_reason why;
    plan("--n 4 --variant gpu");
    wg_describe_settings(&job_list, &none, &earlier);
    ck_assert_int_eq(wg_compare_settings(&job_list, &earlier, &why), WG_NOTHING_CHANGED);
    plan("--n 4 --variant gpu --tune 8");
    ck_assert_int_eq(wg_compare_settings(&job_list, &earlier, &why), WG_FLAGS_CHANGED);
    wg_expect_within(why.text, "--tune was 8 to 32 and is now 8");
    wg_environment_free(&earlier);
}
END_TEST

START_TEST(the_user_overrides_a_sweep) {
    ck_assert_str_eq(jobs(""), "1:gpu:2:hot 2:gpu:2:hot 64:gpu:8:cold 64:vendor:128:cold "
                               "32:gpu:8:cold 32:vendor:128:cold");
    ck_assert_str_eq(jobs("--suite quick --variant vendor --tune 128 --cache cold"),
                     "1:vendor:128:cold 2:vendor:128:cold");
}
END_TEST

START_TEST(a_forced_configuration_spares_the_baseline_unless_it_is_alone) {
    ck_assert_str_eq(jobs("--n 4 --device cpu --variant many,base --config c9"),
                     "4:many:c9:cold 4:base:8:cold");
    ck_assert_str_eq(jobs("--n 4 --device cpu --variant base --config c9"), "4:base:c9:cold");
}
END_TEST

START_TEST(settings_reach_every_set) {
    plan("--mode sustained --data zeros --warmup 0 --iterations 1K --profile "
         "--seed 18446744073709551615");
    ck_assert_uint_eq(job_list.set_count, 3);
    for (size_t i = 0; i < job_list.set_count; i++) {
        const wg_settings *settings = &job_list.sets[i].settings;
        ck_assert(settings->mode == WG_SUSTAINED && settings->data == WG_ZEROS);
        ck_assert(settings->warmup == 0 && settings->iterations == 1024);
        ck_assert(settings->profile && settings->seed == UINT64_MAX);
    }
    plan("--n 1");
    const wg_settings *usual = &job_list.sets[0].settings;
    ck_assert(usual->mode == WG_BURST && usual->data == WG_RANDOM && !usual->profile);
    ck_assert(usual->warmup < 0 && usual->iterations == 0);
}
END_TEST

TCase *wg_job_list_tests(void) {
    TCase *tests = tcase_create("job list");
    tcase_add_test(tests, defaults_suit_the_device_and_the_origin);
    tcase_add_test(tests, only_the_default_tunes_more_of_a_short_kernel);
    tcase_add_test(tests, a_run_at_the_default_is_not_resumed_with_tune_8);
    tcase_add_test(tests, the_user_overrides_a_sweep);
    tcase_add_test(tests, a_forced_configuration_spares_the_baseline_unless_it_is_alone);
    tcase_add_test(tests, settings_reach_every_set);
    return tests;
}
