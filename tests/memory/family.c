/* What cases count, and which are refused. */
#include <string.h>

#include "harness/plan/cases.h"
#include "tests/memory/suite.h"

#define MIB (1024.0 * 1024.0)

START_TEST(each_pattern_counts_its_useful_bytes) {
    static const struct {
        const char *flags;
        double bytes, floor_bytes;
    } cases[] = {
        {"--pattern read --bytes 8M", 8 * MIB, 8 * MIB},
        {"--pattern write --bytes 8M", 8 * MIB, 8 * MIB},
        {"--pattern copy --bytes 8M", 16 * MIB, 16 * MIB},
        {"--pattern triad --bytes 8M", 24 * MIB, 24 * MIB},
        {"--pattern offset --offset 5 --bytes 8M", 16 * MIB, 16 * MIB},
        {"--pattern stride --stride 4 --bytes 8M", 4 * MIB, 10 * MIB},
        {"--pattern stride --stride 16 --bytes 8M", 1 * MIB, 4.5 * MIB},
        {"--pattern gather --bytes 8M", 24 * MIB, 24 * MIB},
        {"--pattern scatter --bytes 8M", 24 * MIB, 24 * MIB},
        {"--pattern chirp --bytes 8M", 16 * MIB, 20 * MIB},
        {"--pattern chirp --dtype fp64 --bytes 8M", 16 * MIB, 20 * MIB},
        {"--pattern double --bytes 8M", 16 * MIB, 16 * MIB},
        {"--pattern reread --bytes 8M", 2048 * MIB, 8 * MIB},
        {"--pattern chase --bytes 8M --walkers 2 --repeats 10", 80, 640},
        {"--pattern banks --bytes 64K", 65536, 380},
        {"--pattern transpose --row-length 3 --bytes 100", 192, 192},
        {"--pattern fields --fields 3 --bytes 1000", 1536, 1536},
        {"--pattern fields --fields 16 --used-fields 2 --bytes 8M", 2 * MIB, 5 * MIB},
        {"--pattern fields --fields 16 --used-fields 2 --bytes 8M --form soa", 2 * MIB, 2 * MIB},
        {"--pattern histogram --bytes 8M", 8 * MIB, 8 * MIB},
        {"--pattern softmax --dtype bf16 --row-length 5 --bytes 39", 60, 60},
        {"--pattern rmsnorm --dtype fp16 --row-length 5 --bytes 39", 70, 70},
        {"--pattern cross-entropy --row-length 5 --bytes 79", 84, 84},
    };
    for (size_t i = 0; i < WG_COUNT(cases); i++) {
        wg_work work;
        wg_memory_case(cases[i].flags, &work);
        const double floor_bytes = work.floor_bytes > 0 ? work.floor_bytes : work.bytes;
        ck_assert_msg(work.bytes == cases[i].bytes && floor_bytes == cases[i].floor_bytes,
                      "%s counts %g bytes, and %g for its floor", cases[i].flags, work.bytes,
                      floor_bytes);
    }
}
END_TEST

START_TEST(a_chase_counts_hops_and_outgrows_any_l2) {
    wg_work work;
    const wg_memory problem = wg_memory_case("--pattern chase", &work);
    ck_assert_int_eq(work.items, problem.hops);
    ck_assert_double_gt((double)(problem.outputs * problem.hops * WG_MEMORY_NODE), 250 * MIB);
}
END_TEST

START_TEST(sizes_past_32_bits_keep_their_counts) {
    ck_assert_int_eq(wg_memory_case("--bytes 256G", NULL).outputs, INT64_C(1) << 36);
    ck_assert_int_eq(wg_memory_case("--pattern chirp --bytes 256G", NULL).images, 65536);
}
END_TEST

START_TEST(invalid_cases_are_refused_by_name) {
    static const char *const cases[][2] = {
        {"--bytes 1001", "bytes 1001 is not a multiple of 4"},
        {"--word 3", "word 3"},
        {"--loads 6", "loads 6"},
        {"--threads 100", "threads 100"},
        {"--stride 2", "stride does not apply to pattern copy"},
        {"--dtype fp64", "dtype does not apply to pattern copy"},
        {"--pattern gather --word 4", "word does not apply to pattern gather"},
        {"--pattern reread --walkers 1", "walkers does not apply to pattern reread"},
        {"--pattern triad --word 2", "word 2"},
        {"--pattern chirp --form half", "form half"},
        {"--pattern chirp --bytes 5M", "not a multiple of 4194304"},
        {"--pattern chirp --row-length 256M --rows 256M", "not a multiple"},
        {"--pattern double --form shuffle", "form shuffle"},
        {"--pattern double --dtype fp64 --bytes 8", "not a multiple of 16"},
        {"--pattern reread --repeats 8K", "the most is 8191"},
        {"--pattern chase --bytes 64", "not a multiple of 128"},
        {"--pattern banks --bytes 64", "not a multiple of 128"},
        {"--pattern banks --stride 257", "stride 257"},
        {"--pattern triad --form tma", "form does not apply to pattern triad"},
        {"--form padded", "which takes cp-async, tma"},
        {"--form tma --word 4", "do not apply to form tma"},
        {"--pattern chirp --dtype bf16", "which takes fp64, fp32"},
        {"--pattern softmax --dtype fp64", "which takes fp32, fp16, bf16"},
        {"--pattern softmax --bytes 4095", "bytes 4095 is less than 4096, the size of one row"},
        {"--pattern transpose --row-length 1 --bytes 8G", "2147483648 rows"},
        {"--pattern fields --bytes 500", "the size of 32 structures"},
        {"--pattern fields --used-fields 5", "used_fields 5 is more than fields 4"},
        {"--pattern histogram --bytes 8G", "2147483648 keys"},
    };
    for (size_t i = 0; i < WG_COUNT(cases); i++) {
        wg_case point;
        wg_reason why;
        ck_assert_msg(!wg_parse_case(&wg_memory_family, cases[i][0], &point, &why),
                      "%s was accepted", cases[i][0]);
        ck_assert_msg(strstr(why.text, cases[i][1]), "%s: %s", cases[i][0], why.text);
    }
}
END_TEST

TCase *wg_memory_family_tests(void) {
    TCase *tests = tcase_create("family");
    tcase_add_test(tests, each_pattern_counts_its_useful_bytes);
    tcase_add_test(tests, a_chase_counts_hops_and_outgrows_any_l2);
    tcase_add_test(tests, sizes_past_32_bits_keep_their_counts);
    tcase_add_test(tests, invalid_cases_are_refused_by_name);
    return tests;
}
