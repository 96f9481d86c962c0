/* The back ends' memory operations, held to the same checks. */
#include "harness/device/ops.h"
#include "harness/measure/inputs.h"
#include "tests/device/suite.h"
#include "tests/support/verify.h"

#include <stdlib.h>

enum { PROBES = 200000, MARK = 0x7f }; /* more probes than one gather moves at once */

static void expect_working(const wg_backend *backend) {
    ck_assert_msg(!backend->broken, "%s", backend->fault.text);
}

static wg_array take_array(wg_backend *backend, wg_dtype type, int64_t count) {
    const size_t size = wg_dtype_size(type);
    const wg_array array = {wg_arena_allocate(backend, (size_t)count * size), count, size};
    ck_assert_ptr_nonnull(array.data);
    return array;
}

static void expect_fill_is_what_references_read(wg_backend *backend, wg_dtype type, int64_t count) {
    static int64_t indices[PROBES];
    const wg_work work = {.operands = {{.role = WG_INPUT, .type = type}}};
    wg_inputs *inputs = wg_inputs_create(&work, WG_RANDOM, 1, 5);
    void *gathered = calloc(PROBES, sizeof(double));
    const wg_array array = take_array(backend, type, count);
    for (int64_t i = 0; i < PROBES; i++) {
        indices[i] = (count - 1) * i / (PROBES - 1);
    }
    backend->ops->fill(backend, array, wg_input_table(inputs, 0), wg_input_key(inputs, 0));
    backend->ops->gather(backend, array, indices, PROBES, gathered);
    expect_working(backend);
    int differences = 0;
    for (int64_t i = 0; i < PROBES; i++) {
        double value = 0;
        wg_read_input(inputs, 0, indices[i], 1, 1, &value);
        differences += value != wg_load(type, gathered, i);
    }
    free(gathered);
    wg_inputs_destroy(inputs);
    ck_assert_msg(differences == 0, "%s: %d differ", wg_dtype_name(type), differences);
}

static void expect_scan_finds_marks(wg_backend *backend, wg_dtype type, int64_t count) {
    const wg_bad_values marked = {UINT8_MAX, MARK, MARK};
    const wg_array array = take_array(backend, type, count);
    const size_t size = array.element_size;
    const size_t places[] = {(size_t)count - 1, (size_t)count - 20};
    backend->ops->set(backend, array.data, 0, (size_t)count * size);
    wg_scan before = backend->ops->scan(backend, array, marked);
    ck_assert_uint_eq(before.bad_values, 0);
    for (size_t i = 0; i < WG_COUNT(places); i++) {
        backend->ops->set(backend, (char *)array.data + places[i] * size, MARK, size);
        const wg_scan after = backend->ops->scan(backend, array, marked);
        expect_working(backend);
        ck_assert_uint_eq(after.bad_values, i + 1);
        ck_assert_uint_eq(after.first, places[i]);
        ck_assert_uint_ne(after.checksum, before.checksum);
        before = after;
    }
    ck_assert_uint_eq(backend->ops->scan(backend, array, marked).checksum, before.checksum);
}

static void expect_bands_are_checked(wg_backend *backend) {
    const wg_region bands = {wg_arena_allocate(backend, 3000), .bytes = 99, .stride = 1000,
                             .copies = 3};
    backend->ops->set(backend, bands.data, MARK, 3000);
    backend->ops->set(backend, bands.data + 2099, 0, 1);
    ck_assert(backend->ops->is_filled(backend, bands, MARK));
    backend->ops->set(backend, bands.data + 2098, 0, 1);
    ck_assert(!backend->ops->is_filled(backend, bands, MARK));
}

static void expect_memory_works(wg_backend *backend) {
    for (int type = WG_FP64; type <= WG_INT32; type++) {
        expect_fill_is_what_references_read(backend, (wg_dtype)type, 100003);
        expect_scan_finds_marks(backend, (wg_dtype)type, 100003);
    }
    expect_bands_are_checked(backend);
    expect_working(backend);
}

START_TEST(the_host_fills_gathers_and_scans) {
    expect_memory_works(wg_test_backend(true));
}

START_TEST(the_arena_reuses_grows_and_refuses) {
    wg_backend *backend = wg_test_backend(true);
    wg_arena *arena = &backend->arena;
    const wg_arena_mark start = arena->top;
    char *first = wg_arena_allocate(backend, 1);
    const wg_arena_mark mark = arena->top;
    char *second = wg_arena_allocate(backend, 1);
    ck_assert_ptr_eq(second, first + WG_ARENA_ALIGNMENT);
    *first = MARK;
    ck_assert_ptr_nonnull(wg_arena_allocate(backend, 2 * arena->growth));
    ck_assert_ptr_null(wg_arena_allocate(backend, 2 * (size_t)backend->device.memory_bytes));
    ck_assert_ptr_null(wg_arena_allocate(backend, SIZE_MAX));
    arena->top = mark;
    ck_assert_ptr_eq(wg_arena_allocate(backend, 1), second);
    ck_assert_int_eq(*first, MARK);
    arena->top = start;
}

START_TEST(the_gpu_fills_gathers_and_scans_past_32_bits) {
    const int64_t huge = (1LL << 32) + 1001;
    wg_backend *backend = wg_test_backend(false);
    const wg_arena_mark start = backend->arena.top;
    expect_memory_works(backend);
    /* A small card gets as far past 2^31 as it can. */
    const int64_t room = (int64_t)wg_arena_available(backend) / 4 * 3;
    backend->arena.top = start;
    expect_fill_is_what_references_read(backend, WG_INT8, room < huge ? room : huge);
    backend->arena.top = start;
    expect_scan_finds_marks(backend, WG_INT8, room < huge ? room : huge);
}

static void expect_patterns_show_errors(wg_backend *backend) {
    enum { WORDS = 200003, CORRUPTED = 77777 };
    wg_pattern pattern = {take_array(backend, WG_FP64, WORDS).data, WORDS, .key = 9};
    backend->ops->write_pattern(backend, pattern);
    ck_assert_uint_eq(backend->ops->check_pattern(backend, pattern).words, 0);

    backend->ops->set(backend, pattern.words + CORRUPTED, 0, sizeof(uint64_t));
    backend->ops->set(backend, pattern.words + WORDS - 1, 0, sizeof(uint64_t));
    const wg_pattern_errors errors = backend->ops->check_pattern(backend, pattern);
    ck_assert_uint_eq(errors.words, 2);
    ck_assert_uint_eq(errors.first, CORRUPTED);
    ck_assert_uint_eq(errors.bits, wg_hash(9, CORRUPTED) | wg_hash(9, WORDS - 1));

    pattern.is_inverted = true;
    ck_assert_uint_eq(backend->ops->check_pattern(backend, pattern).words, WORDS);
    expect_working(backend);
}

START_TEST(patterns_show_errors) {
    wg_backend *backend = NULL;
    wg_reason why;
    ck_assert_msg(wg_backend_open(_i, &backend, &why) == WG_OPENED, "%s", why.text);
    expect_patterns_show_errors(backend);
    wg_backend_close(backend);
}
END_TEST

TCase *wg_host_memory_tests(void) {
    TCase *tests = tcase_create("host memory");
    tcase_add_test(tests, the_host_fills_gathers_and_scans);
    tcase_add_test(tests, the_arena_reuses_grows_and_refuses);
    tcase_add_loop_test(tests, patterns_show_errors, WG_HOST_DEVICE, WG_HOST_DEVICE + 1);
    return tests;
}

TCase *wg_gpu_memory_tests(void) {
    TCase *tests = tcase_create("GPU memory");
    tcase_add_test(tests, the_gpu_fills_gathers_and_scans_past_32_bits);
    tcase_add_loop_test(tests, patterns_show_errors, 0, 1);
    return tests;
}
