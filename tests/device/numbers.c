/* Element types, inputs, reasons and configuration lists. */
#include "harness/measure/inputs.h"
#include "tests/device/suite.h"

#include <math.h>

enum { DRAWS = 1 << 16 };

static double rounded(wg_dtype type, double value) {
    union {
        double wide;
        float single;
        int32_t integer;
        uint16_t half;
    } element;
    wg_store(type, &element, 0, value);
    return wg_load(type, &element, 0);
}

static double decoded(wg_dtype type, unsigned bits) {
    const uint16_t half = (uint16_t)bits;
    const uint8_t byte = (uint8_t)bits;
    return type == WG_FP8 ? wg_load(type, &byte, 0) : wg_load(type, &half, 0);
}

START_TEST(known_encodings_have_their_values) {
    ck_assert_double_eq(decoded(WG_FP16, 0x3c00), 1);
    ck_assert_double_eq(decoded(WG_FP16, 0xfbff), -65504);
    ck_assert_double_eq(decoded(WG_FP16, 0x0001), ldexp(1, -24));
    ck_assert_double_infinite(decoded(WG_FP16, 0x7c00));
    ck_assert_double_eq(decoded(WG_BF16, 0xc049), -3.140625);
    ck_assert_double_eq(decoded(WG_FP8, 0x7e), 448);
    ck_assert_double_eq(decoded(WG_FP8, 0x01), ldexp(1, -9));
    ck_assert_double_nan(decoded(WG_FP8, 0xff));
    ck_assert_double_nan(decoded(WG_BF16, 0xffff));
}

START_TEST(narrow_floats_round_to_nearest_even_everywhere) {
    static const struct {
        wg_dtype type;
        unsigned largest;
    } formats[] = {{WG_FP16, 0x7bff}, {WG_BF16, 0x7f7f}, {WG_FP8, 0x7e}};
    for (size_t i = 0; i < WG_COUNT(formats); i++) {
        const wg_dtype type = formats[i].type;
        unsigned faults = 0;
        for (unsigned bits = 0; bits < formats[i].largest; bits++) {
            const double low = decoded(type, bits);
            const double high = decoded(type, bits + 1);
            const double middle = (low + high) / 2;
            faults += !(low < high) || rounded(type, low) != low || rounded(type, -high) != -high ||
                      rounded(type, middle) != (bits % 2 ? high : low) ||
                      rounded(type, nextafter(middle, 0)) != low ||
                      rounded(type, nextafter(middle, HUGE_VAL)) != high;
        }
        ck_assert_msg(faults == 0, "%s: %u faults", wg_dtype_name(type), faults);
    }
}

START_TEST(large_values_overflow_or_saturate) {
    ck_assert_double_eq(rounded(WG_FP16, 65519), 65504);
    ck_assert_double_infinite(rounded(WG_FP16, 65520));
    ck_assert_double_infinite(rounded(WG_BF16, 1e300));
    ck_assert_double_eq(rounded(WG_FP8, -HUGE_VAL), -448);
    ck_assert_double_eq(rounded(WG_FP8, 480), 448);
    ck_assert_double_eq(rounded(WG_INT8, 200), 127);
    ck_assert_double_eq(rounded(WG_INT8, -2.5), -2);
    ck_assert_double_eq(rounded(WG_INT32, -1e12), INT32_MIN);
    ck_assert_double_nan(rounded(WG_FP16, (double)NAN));
}

START_TEST(tolerances_tell_the_types_apart) {
    const double tf32_rounding = ldexp(1, -11);
    ck_assert_double_eq(wg_tolerance(WG_INT32, WG_INT32, 4096), 0);
    ck_assert_double_lt(wg_tolerance(WG_FP32, WG_FP32, 4096), tf32_rounding / 2);
    ck_assert_double_gt(wg_tolerance(WG_BF16, WG_FP32, 1), ldexp(1, -8));
    ck_assert_double_lt(wg_tolerance(WG_BF16, WG_FP32, 16384), 0.01);
    ck_assert_double_gt(wg_tolerance(WG_FP32, WG_FP32, 4096), wg_tolerance(WG_FP32, WG_FP32, 64));
}

static double *draw(wg_dtype type, wg_data data, double gain, uint64_t seed, int operand,
                    int64_t first, int64_t step) {
    static double values[2][DRAWS];
    static int turn;
    const wg_operand input = {.role = WG_INPUT, .type = type};
    const wg_work work = {.operands = {input, input}};
    wg_inputs *inputs = wg_inputs_create(&work, data, gain, seed);
    ck_assert_ptr_nonnull(inputs);
    turn ^= 1;
    wg_read_input(inputs, operand, first, step, DRAWS, values[turn]);
    wg_inputs_destroy(inputs);
    return values[turn];
}

static double mean_product(const double *a, const double *b) {
    double sum = 0;
    for (int i = 0; i < DRAWS; i++) {
        sum += a[i] * b[i];
    }
    return sum / DRAWS;
}

START_TEST(random_inputs_are_normal_and_fit_their_type) {
    const double *values = draw(WG_BF16, WG_RANDOM, 3, 1, 0, 0, 1);
    int within_sigma = 0;
    int inexact = 0;
    for (int i = 0; i < DRAWS; i++) {
        within_sigma += fabs(values[i]) < 3;
        inexact += rounded(WG_BF16, values[i]) != values[i];
    }
    ck_assert_int_eq(inexact, 0);
    ck_assert_double_eq_tol(mean_product(values, values), 9, 0.2);
    ck_assert_double_eq_tol((double)within_sigma / DRAWS, 0.683, 0.01);
}

START_TEST(seeds_operands_and_far_indices_are_unrelated) {
    static const struct {
        uint64_t seed;
        int operand;
        int64_t first;
    } others[] = {{2, 0, 0}, {1, 1, 0}, {1, 0, 1}, {1, 0, 1LL << 31}, {1, 0, 1LL << 32}};
    for (size_t i = 0; i < WG_COUNT(others); i++) {
        const double *base = draw(WG_FP32, WG_RANDOM, 1, 1, 0, 0, 1);
        const double *other =
            draw(WG_FP32, WG_RANDOM, 1, others[i].seed, others[i].operand, others[i].first, 1);
        ck_assert_double_eq_tol(mean_product(base, other), 0, 0.02);
    }
    const double *strided = draw(WG_FP32, WG_RANDOM, 1, 1, 0, 5, 1LL << 30);
    ck_assert_double_eq(draw(WG_FP32, WG_RANDOM, 1, 1, 0, 5 + (7LL << 30), 1)[0], strided[7]);
}

START_TEST(other_kinds_of_input_have_their_ranges) {
    const double *bytes = draw(WG_INT8, WG_RANDOM, 1, 1, 0, 0, 1);
    ck_assert_double_eq_tol(mean_product(bytes, bytes), 256.0 * 256 / 12, 100);
    const double *integers = draw(WG_FP16, WG_INTEGERS, 1, 1, 0, 0, 1);
    ck_assert_double_eq_tol(mean_product(integers, integers), 0.25, 0.01);
    const double *zeros = draw(WG_FP32, WG_ZEROS, 1, 1, 0, 0, 1);
    ck_assert_double_eq(mean_product(zeros, zeros), 0);
    ck_assert_double_nan(draw(WG_FP32, WG_RANDOM, 1, 1, 2, 0, 1)[0]);
}

START_TEST(reasons_are_one_line_and_may_quote_themselves) {
    wg_reason why;
    ck_assert(!wg_refuse(&why, "two\nlines"));
    wg_refuse(&why, "context: %s", why.text);
    ck_assert_str_eq(why.text, "context: two lines");
}

START_TEST(a_full_list_takes_no_more) {
    wg_config items[1];
    wg_configs list = {.items = items, .limit = 1};
    ck_assert(wg_add_config(&list, 7, "%dx%d", 64, 32));
    ck_assert(!wg_add_config(&list, 8, "late"));
    ck_assert_uint_eq(list.count, 1);
    ck_assert_str_eq(items[0].name, "64x32");
}

TCase *wg_number_tests(void) {
    TCase *tests = tcase_create("numbers");
    tcase_add_test(tests, known_encodings_have_their_values);
    tcase_add_test(tests, narrow_floats_round_to_nearest_even_everywhere);
    tcase_add_test(tests, large_values_overflow_or_saturate);
    tcase_add_test(tests, tolerances_tell_the_types_apart);
    tcase_add_test(tests, random_inputs_are_normal_and_fit_their_type);
    tcase_add_test(tests, seeds_operands_and_far_indices_are_unrelated);
    tcase_add_test(tests, other_kinds_of_input_have_their_ranges);
    tcase_add_test(tests, reasons_are_one_line_and_may_quote_themselves);
    tcase_add_test(tests, a_full_list_takes_no_more);
    return tests;
}
