#include "tests/support/verify.h"

#include "harness/base/hash.h"
#include "harness/plan/cases.h"

#include <check.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { VENDOR_CONFIGS = 2, AUTO_CONFIGS = 3, SANITIZED_CONFIGS = 12 };

/* compute-sanitizer sets one of these for the program that it starts. */
static bool is_sanitized(void) {
    return getenv("NV_SANITIZER_INJECTION_PORT_BASE") || getenv("CUDA_INJECTION64_PATH");
}

static bool is_emulated(const wg_backend *backend) {
    return strstr(wg_backend_device(backend)->name, "Emulated") != NULL;
}

/* A ladder's `auto` only repeats a rung's configurations, and the sanitizer is too slow for all. */
static size_t configs_to_verify(const wg_family *family, const wg_variant *variant) {
    if (variant->origin == WG_VENDOR) {
        return VENDOR_CONFIGS;
    }
    if (strcmp(variant->name, "auto") == 0 && strcmp(family->name, "memory") != 0) {
        return AUTO_CONFIGS;
    }
    return is_sanitized() ? SANITIZED_CONFIGS : WG_MAX_CONFIGS;
}

wg_backend *wg_test_backend(bool on_host) {
    static wg_backend *backends[2];
    wg_backend **backend = &backends[on_host];
    if (!*backend) {
        wg_reason why = {{0}};
        const wg_open_status open_status =
            wg_backend_open(on_host ? WG_HOST_DEVICE : 0, backend, &why);
        ck_assert_msg(open_status == WG_OPENED, "cannot open the device: %s", why.text);
        if (!on_host && (is_sanitized() || is_emulated(*backend))) {
            wg_backend_expose_bounds(*backend);
        }
    }
    return *backend;
}

/* WG_TEST_CONFIGS=N verifies N configurations a case. They are drawn from the whole list, so that
 * over many cases every kernel has its turn. */
static struct {
    const wg_variant *variant;
    size_t count;
    uint64_t random;
} sample;

static bool list_sample(const wg_task *task, wg_configs *list, wg_reason *why) {
    if (!sample.variant->configs(task, list, why)) {
        return false;
    }
    while (list->count > sample.count) {
        const int64_t dropped = wg_random_below(&sample.random, (int64_t)list->count);
        list->items[dropped] = list->items[--list->count];
    }
    return true;
}

static wg_verify_result verify(const wg_family *family, const wg_job *job, wg_data data,
                               double gain, uint64_t seed) {
    wg_backend *backend = wg_test_backend(job->variant->origin == WG_HOST);
    const char *count = getenv("WG_TEST_CONFIGS");
    sample.count = count ? strtoul(count, NULL, 10) : 0;
    if (sample.count > 0 && job->variant->configs) {
        wg_variant sampled = *job->variant;
        wg_job fewer = *job;
        sample.variant = job->variant;
        sampled.configs = list_sample;
        fewer.variant = &sampled;
        const wg_verify_result verdict = wg_verify_job(backend, family, &fewer, data, gain, seed);
        if (verdict.status != WG_SKIPPED) {
            return verdict;
        }
    }
    return wg_verify_job(backend, family, job, data, gain, seed);
}

size_t wg_expect_right_with_gain(const wg_family *family, const wg_variant *variant,
                                 const char *flags, wg_data data, uint64_t seed, double gain) {
    static const char *const DATA_NAMES[] = {"random", "zeros", "integers"};
    wg_case point;
    wg_reason why = {{0}};
    const bool is_case = wg_parse_case(family, flags, &point, &why);
    ck_assert_msg(is_case, "%s %s: %s", family->name, flags, why.text);
    const wg_job job = {
        .point = &point, .variant = variant, .tune = configs_to_verify(family, variant)};
    const wg_verify_result verdict = verify(family, &job, data, gain, seed);
    ck_assert_msg(verdict.status == WG_OK || verdict.status == WG_SKIPPED,
                  "%s %s %s (%s, seed %" PRIu64 ") %s: %s", family->name, variant->name, flags,
                  DATA_NAMES[data], seed, verdict.status == WG_WRONG ? "is wrong" : "failed",
                  verdict.note);
    return verdict.configs;
}

size_t wg_expect_right(const wg_family *family, const wg_variant *variant, const char *flags,
                       wg_data data, uint64_t seed) {
    return wg_expect_right_with_gain(family, variant, flags, data, seed, 1);
}
