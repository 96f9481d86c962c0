/* The emulator passes a kernel that is right, and reports each bug that is injected into it. */
#include "tests/emulator/suite/injected_bugs.h"
#include "tests/emulator/suite/suite.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SEEDS = 4, REPORT_SIZE = 8192 };

static const struct {
    wg_bug bug;
    const char *words[3];
} REPORTS[] = {
    {WG_READS_PAST_THE_END,
     {"out of bounds: a global read", "offset 8192 from", "sm90_injected_bugs.cu:"}},
    {WG_WRITES_BEFORE_THE_START, {"out of bounds: a global write"}},
    {WG_READS_MISALIGNED, {"misaligned", "cp.async"}},
    {WG_OVERRUNS_SHARED, {"out of bounds", "shared address"}},
    {WG_STARTS_TOO_EARLY, {"before griddepcontrol.wait"}},
    {WG_SKIPS_COPY_WAIT, {"race", "wgmma", "cp.async.cg"}},
    {WG_SKIPS_BARRIER, {"race", "wgmma", "cp.async.cg"}},
    {WG_SKIPS_PROXY_FENCE, {"missing proxy fence"}},
    {WG_SKIPS_LOAD_WAIT, {"race", "wgmma", "a copy on the mbarrier"}},
    {WG_SKIPS_WGMMA_WAIT, {"before wgmma.wait_group"}},
    {WG_REFILLS_TOO_SOON, {"race", "this write", "after warpgroup 0"}},
    {WG_SKIPS_STORE_WAIT, {"exits while its bulk copies"}},
    {WG_SKIPS_CLUSTER_BARRIER, {"mbarrier.arrive.shared::cluster"}},
    {WG_EXPECTS_TOO_MUCH, {"deadlock", "is at `mbarrier.try_wait", "0 of 2 arrivals and 16 bytes"}},
    {WG_LEAVES_A_WARP_WAITING,
     {"deadlock", "warp 0 is at `bar.sync 1", "warp 1 is at `bar.sync 0"}},
    {WG_SPINS_FOR_EVER, {"deadlock"}},
    {WG_CALLS_PRINTF, {"does not know the instruction"}},
    {WG_ASKS_TOO_MUCH_SHARED, {"233472 bytes of shared memory"}},
    {WG_LAUNCHES_HALF_A_CLUSTER, {"3 blocks", "clusters of 2"}},
    {WG_MISALIGNS_ITS_MAP, {"the address a multiple of 16"}},
};

static void use_seed(int seed) {
    char text[WG_NAME_SIZE];
    snprintf(text, sizeof text, "%d", seed);
    setenv("WG_EMULATOR_SEED", text, 1);
    unsetenv("WG_EMULATOR_CAPABILITY");
    unsetenv("WG_EMULATOR_RACES");
}

START_TEST(the_kernel_is_right_without_bugs) {
    use_seed(_i);
    int wrong = 0;
    wg_reason why = {""};
    ck_assert_msg(wg_run_with_bug(WG_NO_BUG, &wrong, &why), "%s", why.text);
    ck_assert_int_eq(wrong, 0);
}
END_TEST

START_TEST(each_bug_is_reported_in_any_order_of_warps) {
    use_seed(_i % SEEDS);
    FILE *errors = tmpfile();
    ck_assert(errors && dup2(fileno(errors), STDERR_FILENO) >= 0);
    int wrong = 0;
    wg_reason why = {""};
    ck_assert(!wg_run_with_bug(REPORTS[_i / SEEDS].bug, &wrong, &why));
    fputs(why.text, stderr);
    char report[REPORT_SIZE] = "";
    ck_assert(pread(STDERR_FILENO, report, sizeof report - 1, 0) > 0);
    for (size_t i = 0; i < WG_COUNT(REPORTS[0].words); i++) {
        const char *words = REPORTS[_i / SEEDS].words[i];
        ck_assert_msg(!words || strstr(report, words), "'%s' is not in: %.1500s", words, report);
    }
}
END_TEST

TCase *wg_injected_bug_tests(void) {
    TCase *tests = tcase_create("injected-bugs");
    tcase_add_loop_test(tests, the_kernel_is_right_without_bugs, 0, SEEDS);
    tcase_add_loop_test(tests, each_bug_is_reported_in_any_order_of_warps, 0,
                        (int)WG_COUNT(REPORTS) * SEEDS);
    return tests;
}
