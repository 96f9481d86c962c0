#include "tests/support/families.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/plan/cases.h"
#include "harness/plan/job_list.h"
#include "harness/table/csv.h"
#include "tests/support/verify.h"

enum { SEED = 2024, HOPPER = 90, UNRACED_VENDOR_EDGES = 2 };
/* A variant that is meant for only some cases must still take one trial in this many. */
enum { LEAST_SHARE = 5 };

static const wg_family_tests *subject;

/* ---- Variants against the reference ---- */

typedef struct {
    const wg_variant *variant;
    bool must_accept;
    size_t tried, accepted;
} tally;

static bool is_named(const wg_variant *variant, const char *name) {
    return strcmp(variant->name, name) == 0;
}

static bool can_run(const wg_variant *variant) {
    const int capability =
        wg_backend_device(wg_test_backend(variant->origin == WG_HOST))->capability;
    wg_library library;
    if (variant->origin == WG_VENDOR && variant->library && !variant->library(&library)) {
        return false;
    }
    return is_named(variant, "hopper") ? capability == HOPPER
                                       : capability >= variant->min_capability;
}

static tally start_tally(int index) {
    const wg_variant *variant = subject->family->variants[index];
    return (tally){.variant = variant,
                   .must_accept = is_named(variant, "naive") || is_named(variant, "auto") ||
                                  is_named(variant, "cpu")};
}

static void try_one(tally *count, const wg_kernel_test *trial) {
    /* A library may use a transform, such as Winograd's, that is not exact even on integers. */
    const wg_data data = count->variant->origin == WG_VENDOR ? WG_RANDOM : trial->data;
    const size_t passed =
        wg_expect_right_with_gain(subject->family, count->variant, trial->flags, data,
                                  SEED + count->tried, trial->gain > 0 ? trial->gain : 1);
    ck_assert_msg(passed > 0 || !count->must_accept, "%s refused %s", count->variant->name,
                  trial->flags);
    count->tried++;
    count->accepted += passed > 0;
}

static void try_listed(tally *count, const wg_kernel_test *trials, size_t trial_count) {
    for (size_t i = 0; i < trial_count; i++) {
        try_one(count, &trials[i]);
    }
}

static void try_drawn(tally *count, void (*draw)(int, uint64_t *, wg_kernel_test *), int draws) {
    uint64_t random = SEED;
    for (int i = 0; i < draws; i++) {
        wg_kernel_test trial = {.data = WG_RANDOM};
        draw(i, &random, &trial);
        try_one(count, &trial);
    }
}

static void expect_fair_share(const tally *count) {
    const bool runs = can_run(count->variant);
    ck_assert_msg(runs ? count->accepted * LEAST_SHARE >= count->tried : count->accepted == 0,
                  "%s, which should %s here, accepted %zu of %zu cases", count->variant->name,
                  runs ? "run" : "not run", count->accepted, count->tried);
}

static const wg_specialty *specialty_of(const wg_variant *variant) {
    for (size_t i = 0; i < subject->specialty_count; i++) {
        if (subject->specialties[i]->variant == variant) {
            return subject->specialties[i];
        }
    }
    return NULL;
}

START_TEST(is_right_on_small_cases) {
    tally count = start_tally(_i);
    try_listed(&count, subject->edges, subject->edge_count);
    const wg_specialty *own = specialty_of(count.variant);
    if (own) {
        count = (tally){.variant = own->variant, .must_accept = can_run(own->variant)};
        try_listed(&count, own->edges, own->edge_count);
        try_drawn(&count, own->draw, own->draws);
    } else {
        try_drawn(&count, subject->draw, subject->draws);
    }
    expect_fair_share(&count);
}
END_TEST

START_TEST(is_right_on_large_cases) {
    tally count = start_tally(_i);
    const wg_specialty *own = specialty_of(count.variant);
    if (own) {
        count.must_accept = can_run(own->variant);
        try_listed(&count, own->large, own->large_count);
    } else {
        try_listed(&count, subject->large, subject->large_count);
    }
    expect_fair_share(&count);
}
END_TEST

/* A library takes far longer to plan than we do, so it gets fewer cases. */
START_TEST(vendor_is_right) {
    tally count = start_tally(_i);
    const bool is_baseline = count.variant->is_baseline;
    try_listed(&count, subject->edges, is_baseline ? subject->vendor_edges : UNRACED_VENDOR_EDGES);
    try_drawn(&count, subject->draw, is_baseline ? subject->vendor_draws : 0);
    expect_fair_share(&count);
}
END_TEST

/* ---- Refusals ---- */

START_TEST(senseless_cases_are_refused_with_their_values) {
    for (size_t i = 0; i < subject->senseless_count; i++) {
        const wg_refusal *refusal = &subject->senseless[i];
        wg_case point;
        wg_reason why = {""};
        ck_assert_msg(!wg_parse_case(subject->family, refusal->flags, &point, &why),
                      "%s was accepted", refusal->flags);
        ck_assert_msg(strstr(why.text, refusal->words), "%s: '%s' lacks '%s'", refusal->flags,
                      why.text, refusal->words);
    }
}
END_TEST

static void expect_skipped(const wg_variant *variant, const void *problem,
                           const wg_refusal *refusal) {
    const wg_device card = {.capability = HOPPER, .sm_count = 132, .shared_bytes = 227 << 10};
    const wg_task task = {.problem = problem, .device = &card};
    wg_config config;
    wg_configs list = {.items = &config, .limit = 1};
    wg_reason why = {""};
    ck_assert_msg(variant->configs && !variant->configs(&task, &list, &why), "%s accepts %s",
                  variant->name, refusal->flags);
    ck_assert_msg(variant->origin != WG_HOST || strstr(why.text, refusal->words),
                  "%s: '%s' lacks '%s'", refusal->flags, why.text, refusal->words);
}

START_TEST(cases_without_a_reference_are_skipped_by_every_variant) {
    const wg_family *family = subject->family;
    for (size_t i = 0; i < subject->unbuilt_count; i++) {
        wg_example example;
        wg_open_example(&example, family, subject->unbuilt[i].flags);
        for (size_t v = 0; v < family->variant_count; v++) {
            if (!family->variants[v]->absent) {
                expect_skipped(family->variants[v], example.problem, &subject->unbuilt[i]);
            }
        }
        wg_close_example(&example);
    }
}
END_TEST

/* ---- The executable ---- */

/* Runs it with three more arguments, expects success, and reads what it prints. */
static wg_table *run_program(const char *first, const char *second, const char *third) {
    char program[WG_TEXT_SIZE];
    snprintf(program, sizeof program, "%s/warpgauge-%s", WG_BIN_DIR, subject->family->name);
    FILE *output = tmpfile();
    ck_assert_ptr_nonnull(output);
    const pid_t child = fork();
    ck_assert_int_ge(child, 0);
    if (child == 0) {
        dup2(fileno(output), STDOUT_FILENO);
        execl(program, program, "--format", "csv", first, second, third, (char *)NULL);
        _exit(EXIT_FAILURE);
    }
    int status = 0;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_msg(status == 0, "%s %s %s ended with wait status %d", program, first, second,
                  status);

    const size_t size = (size_t)lseek(fileno(output), 0, SEEK_END);
    char *text = malloc(size + 1);
    ck_assert(text && pread(fileno(output), text, size, 0) == (ssize_t)size);
    wg_reason why;
    wg_table *table = wg_table_parse(program, text, size, WG_WHOLE_FILE, &why);
    ck_assert_msg(table, "%s", why.text);
    ck_assert_uint_gt(wg_table_rows(table), 0);
    free(text);
    fclose(output);
    return table;
}

static bool same_case(const wg_table *table, size_t one, size_t other) {
    for (size_t axis = 0; axis < subject->family->axis_count; axis++) {
        const char *name = subject->family->axes[axis].name;
        if (strcmp(wg_table_text(table, one, name), wg_table_text(table, other, name)) != 0) {
            return false;
        }
    }
    return true;
}

static void expect_distinct_cases(const wg_table *table, const char *suite) {
    for (size_t row = 0; row < wg_table_rows(table); row++) {
        for (size_t earlier = 0; earlier < row; earlier++) {
            if (same_case(table, earlier, row)) {
                ck_abort_msg("the %s suite has %s twice", suite, wg_table_text(table, row, "name"));
            }
        }
    }
}

START_TEST(no_suite_has_a_case_twice) {
    static const char *const suites[] = {"quick", "standard", "full"};
    for (size_t i = 0; i < WG_COUNT(suites); i++) {
        wg_table *cases = run_program("--suite", suites[i], "--list");
        expect_distinct_cases(cases, suites[i]);
        wg_table_free(cases);
    }
}
END_TEST

START_TEST(the_program_measures_the_host) {
    wg_table *rows = run_program("--device", "cpu", NULL);
    expect_distinct_cases(rows, "host");
    for (size_t row = 0; row < wg_table_rows(rows); row++) {
        ck_assert_str_eq(wg_table_text(rows, row, "status"), "ok");
        ck_assert_str_eq(wg_table_text(rows, row, "origin"), "host");
        ck_assert_str_eq(wg_table_text(rows, row, "sweep"), "host");
        ck_assert_double_gt(wg_table_number(rows, row, "tflops"), 0);
    }
    wg_table_free(rows);
}
END_TEST

/* ---- The suite ---- */

/* A loop of one turn, which hands the test its variant's index. */
static TCase *variant_case(const char *name, const TTest *test, int variant) {
    TCase *tests = tcase_create(name);
    tcase_add_loop_test(tests, test, variant, variant + 1);
    return tests;
}

static void add_gpu_case(Suite *suite, TCase *tests, const wg_variant *variant) {
    if (variant->absent) {
        wg_skip_tests(tests, variant->absent);
    } else {
        wg_add_gpu_tests(suite, tests);
    }
}

static void add_variant(Suite *suite, int index) {
    static char large_names[WG_MAX_VARIANTS][WG_NAME_SIZE]; /* Check keeps the pointers */
    const wg_variant *variant = subject->family->variants[index];
    if (variant->origin == WG_HOST) {
        suite_add_tcase(suite, variant_case(variant->name, is_right_on_small_cases, index));
        return;
    }
    if (variant->origin == WG_VENDOR) {
        add_gpu_case(suite, variant_case(variant->name, vendor_is_right, index), variant);
        return;
    }
    TCase *small = variant_case(variant->name, is_right_on_small_cases, index);
    tcase_set_tags(small, "sanitize");
    add_gpu_case(suite, small, variant);
    snprintf(large_names[index], WG_NAME_SIZE, "%s-large", variant->name);
    add_gpu_case(suite, variant_case(large_names[index], is_right_on_large_cases, index), variant);
}

Suite *wg_family_suite(const wg_family_tests *tests) {
    subject = tests;
    Suite *suite = suite_create(tests->family->name);
    TCase *common = tcase_create("family");
    tcase_add_test(common, senseless_cases_are_refused_with_their_values);
    if (tests->unbuilt_count > 0) {
        tcase_add_test(common, cases_without_a_reference_are_skipped_by_every_variant);
    }
    tcase_add_test(common, no_suite_has_a_case_twice);
    tcase_add_test(common, the_program_measures_the_host);
    suite_add_tcase(suite, common);
    for (size_t i = 0; i < tests->family->variant_count; i++) {
        add_variant(suite, (int)i);
    }
    return suite;
}
