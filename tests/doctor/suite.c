#include "tests/doctor/suite.h"

#include "tests/support/built.h"
#include "tests/support/support.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>

const wg_test_plan wg_light_test_plan = {
    .copy = "--pattern copy --bytes 256K",
    .gemm = "--m 128 --n 128 --k 64",
    .load = "--m 128 --n 128 --k 64",
    .fp32_gemm_side = 40,
    .memory_bytes = 1 << 18,
    .load_s = 0.01,
    .cpu_gemm_s = 0.01,
    .uploads = 1,
};

/* Found before the tests leave the repository's root. */
static char mocks[PATH_MAX];

void wg_use_mocks(const char *script) {
    static const char *const files[] = {"libcuda.so.1", "libnvidia-ml.so.1"};
    setenv("WG_MOCK", script, 1);
    unsetenv("CUDA_VISIBLE_DEVICES");
    for (size_t i = 0; i < WG_COUNT(files); i++) {
        char path[PATH_MAX + WG_NAME_SIZE];
        snprintf(path, sizeof path, "%s/%s", mocks, files[i]);
        /* A library that is already loaded is what its bare name finds. */
        ck_assert_msg(dlopen(path, RTLD_NOW | RTLD_LOCAL), "cannot load %s", path);
    }
}

wg_facts *wg_gather_at_rest(const char *script, double timeout_s) {
    static wg_facts *facts;
    if (facts) {
        wg_free_facts(facts);
    }
    wg_use_mocks(script);
    const wg_doctor_options no_card = {.device = WG_MAX_CARDS, .timeout_s = timeout_s};
    facts = wg_gather_facts(&no_card, &wg_light_test_plan);
    ck_assert_ptr_nonnull(facts);
    return facts;
}

const wg_checks *wg_checked(const wg_facts *facts, const wg_doctor_options *options) {
    static wg_checks checks;
    wg_run_checks(facts, options, &checks);
    for (const wg_check *check = checks.items; check < checks.items + checks.count; check++) {
        ck_assert_msg((check->verdict == WG_PASS) == !check->advice[0],
                      "%s: '%s' has the advice '%s'", check->name, check->finding, check->advice);
        ck_assert_msg(!strstr(check->finding, "nan"), "%s: %s", check->name, check->finding);
    }
    return &checks;
}

const wg_check *wg_expect_check(const wg_checks *checks, int card, const char *name,
                                wg_health verdict, const char *words) {
    for (const wg_check *check = checks->items; check < checks->items + checks->count; check++) {
        if (check->card == card && strcmp(check->name, name) == 0) {
            ck_assert_msg(check->verdict == verdict &&
                              (strstr(check->finding, words) || strstr(check->advice, words)),
                          "wanted %s and '%s', but %s is %s: %s -> %s", wg_health_names[verdict],
                          words, name, wg_health_names[check->verdict], check->finding,
                          check->advice);
            return check;
        }
    }
    ck_abort_msg("card %d has no check %s", card, name);
    return NULL;
}

Suite *wg_test_suite(void) {
    char tests[PATH_MAX];
    snprintf(tests, sizeof tests, "%.*s/tests/mocks", (int)(strlen(WG_BIN_DIR) - strlen("/bin")),
             WG_BIN_DIR);
    if (!realpath(tests, mocks)) {
        perror(tests);
    }
    wg_find_built();
    Suite *suite = suite_create("doctor");
    suite_add_tcase(suite, wg_check_tests());
    suite_add_tcase(suite, wg_option_tests());
    suite_add_tcase(suite, wg_gathering_tests());
    suite_add_tcase(suite, wg_part_tests());
    suite_add_tcase(suite, wg_load_test_tests());
    wg_add_gpu_tests(suite, wg_gpu_card_tests());
    return suite;
}
