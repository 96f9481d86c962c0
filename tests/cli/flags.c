/* The flag parser by itself. */
#include "harness/options/flags.h"

#include "harness/base/hash.h"
#include "tests/cli/suite.h"
#include "tests/support/invoke.h"

typedef enum { RED, GREEN } colour;

typedef struct {
    bool all, has_limit;
    const char *name;
    int64_t count, pad, total;
    double latency_us;
    colour shade;
} values;

static bool add_to_total(const wg_flag *flag, wg_reason *why) {
    int64_t term = 0;
    const bool is_read = wg_parse_integer(wg_span_of(flag->text), 0, 99, &term, why);
    *(int64_t *)flag->to.other += term;
    return is_read;
}

static bool parse(const char *text, values *got, wg_reason *why) {
    static const char *const colours[] = {"red", "green", NULL};
    static char line[WG_TEXT_SIZE];
    snprintf(line, sizeof line, "%s", text);
    *got = (values){0};
    wg_flag flags[] = {
        {"all", NULL, "", WG_SWITCH(&got->all)},
        {"name", "TEXT", "", WG_TEXT(&got->name)},
        {"count", "N", "", WG_INTEGER(&got->count, 1, 4096), .given = &got->has_limit},
        {"latency", "TIME", "", WG_REAL(&got->latency_us, wg_parse_latency),
         .given = &got->has_limit},
        {"colour", "NAME", "", WG_CHOICE(&got->shade, colours)},
        {"pad", "[0|1]", "", WG_INTEGER(&got->pad, 0, 1), .implied = "1"},
        {"add", "N", "", WG_CUSTOM(&got->total, add_to_total), .repeats = true},
        {"colder", NULL, "", WG_SWITCH(&got->all), .refusal = "it is cold enough"},
    };
    return wg_parse_flag_line(flags, WG_COUNT(flags), line, why);
}

START_TEST(each_type_sets_its_variable) {
    values got;
    wg_reason why;
    ck_assert(
        parse("--pad --all --name=a=b --count 2K --latency=1.5s --colour green --add 2 --add=3",
              &got, &why));
    ck_assert(got.all && got.has_limit && got.shade == GREEN);
    ck_assert(got.count == 2048 && got.pad == 1 && got.total == 5 && got.latency_us == 1.5e6);
    ck_assert_str_eq(got.name, "a=b");
    ck_assert(parse("--pad 0 --name -", &got, &why));
    ck_assert(got.pad == 0 && !got.has_limit && !got.all);
    ck_assert_str_eq(got.name, "-");
}
END_TEST

START_TEST(a_refusal_names_the_flag_and_the_cause) {
    static const char *const faults[][2] = {
        {"--al", "unknown flag --al; did you mean --all?"},
        {"--coldur", "did you mean --colour?"},
        {"--colder", "--colder does not apply here: it is cold enough"},
        {"--pad=", "--pad needs a value"},
        {"--name --all", "--name needs a value"},
        {"--all=", "--all takes no value"},
        {"--all --all", "--all is given twice"},
        {"--count 0", "--count 0: 0 is below"},
        {"--colour blue", "--colour blue: 'blue' is not one of red, green"},
        {"--all yes", "unexpected argument 'yes'"},
    };
    for (size_t i = 0; i < WG_COUNT(faults); i++) {
        wg_reason why;
        ck_assert_msg(!parse(faults[i][0], &(values){0}, &why), "took %s", faults[i][0]);
        wg_expect_within(why.text, faults[i][1]);
    }
}
END_TEST

START_TEST(any_line_gives_values_in_range_or_a_reason) {
    static const char *const pieces[] = {" --all", " --name", " --count", " --latency", " --pad",
                                         " --add", " --",     " ",        " ",          "=",
                                         "1",      "4K",      "ms",       "-"};
    uint64_t random = 1;
    int accepted = 0;
    for (int trial = 0; trial < 3000; trial++) {
        char text[WG_TEXT_SIZE] = "";
        for (int64_t left = wg_random_below(&random, 6); left >= 0; left--) {
            wg_append(text, sizeof text, "%s", pieces[wg_random_below(&random, WG_COUNT(pieces))]);
        }
        values got;
        wg_reason why = {""};
        const bool is_read = parse(text, &got, &why);
        const bool is_sound = got.has_limit == (got.count >= 1 || got.latency_us > 0) &&
                              got.count <= 4096 && got.pad <= 1 && (!got.name || *got.name);
        ck_assert_msg(is_read ? is_sound : why.text[0] != '\0', "'%s'", text);
        accepted += is_read;
    }
    ck_assert_int_gt(accepted, 100);
}
END_TEST

TCase *wg_flag_tests(void) {
    TCase *tests = tcase_create("flags");
    tcase_add_test(tests, each_type_sets_its_variable);
    tcase_add_test(tests, a_refusal_names_the_flag_and_the_cause);
    tcase_add_test(tests, any_line_gives_values_in_range_or_a_reason);
    return tests;
}
