#include "harness/plan/options.h"

#include "harness/plan/values.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_SEED = 1, DEFAULT_TIMEOUT_S = 60, MAX_REPEATS = 1000000 };

const char *const wg_cache_names[] = {"cold", "hot", NULL};
const char *const wg_mode_names[] = {"burst", "sustained", NULL};
const char *const wg_data_names[] = {"random", "zeros", NULL};
static const char *const format_names[] = {"table", "csv", "json", NULL};
static const char *const suite_names[] = {"quick", "standard", "full", NULL};
static const unsigned suites[] = {WG_QUICK, WG_STANDARD, WG_FULL};

static bool read_device(const char *text, int *device, wg_reason *why) {
    int64_t index = WG_HOST_DEVICE;
    if (strcmp(text, "cpu") != 0 && !wg_parse_integer(wg_span_of(text), 0, INT_MAX, &index, why)) {
        return wg_refuse(why, "expected a GPU's CUDA index, or cpu");
    }
    *device = (int)index;
    return true;
}

static bool read_seed(const char *text, uint64_t *seed, wg_reason *why) {
    char *end = NULL;
    errno = 0;
    *seed = strtoull(text, &end, 10);
    return (isdigit((unsigned char)text[0]) && *end == '\0' && errno == 0) ||
           wg_refuse(why, "expected a whole number from 0 to %" PRIu64, UINT64_MAX);
}

static bool read_choice(wg_common_flag flag, wg_span text, wg_options *options, wg_reason *why) {
    size_t index = 0;
    bool known = true;
    switch (flag) {
    case WG_FLAG_SUITE:
        known = wg_choose(suite_names, text, &index, why);
        options->suite = known ? suites[index] : 0;
        break;
    case WG_FLAG_CACHE:
        known = wg_choose(wg_cache_names, text, &index, why);
        options->settings.cache = (wg_cache)index;
        break;
    case WG_FLAG_MODE:
        known = wg_choose(wg_mode_names, text, &index, why);
        options->settings.mode = (wg_mode)index;
        break;
    case WG_FLAG_DATA:
        known = wg_choose(wg_data_names, text, &index, why);
        options->settings.data = (wg_data)index;
        break;
    case WG_FLAG_FORMAT:
        known = wg_choose(format_names, text, &index, why);
        options->format = (wg_format)index;
        break;
    default:
        break;
    }
    return known;
}

static bool read_flag(wg_common_flag flag, const char *text, wg_options *options, wg_reason *why) {
    wg_span span = wg_span_of(text);
    switch (flag) {
    case WG_FLAG_DEVICE:
        return read_device(text, &options->device, why);
    case WG_FLAG_TUNE: {
        int64_t tune = 0;
        bool parsed = wg_parse_integer(span, 1, WG_MAX_CONFIGS, &tune, why);
        options->tune = (size_t)tune;
        return parsed;
    }
    case WG_FLAG_WARMUP:
        return wg_parse_integer(span, 0, MAX_REPEATS, &options->settings.warmup, why);
    case WG_FLAG_ITERATIONS:
        return wg_parse_integer(span, 1, MAX_REPEATS, &options->settings.iterations, why);
    case WG_FLAG_SEED:
        return read_seed(text, &options->settings.seed, why);
    case WG_FLAG_TIMEOUT:
        options->timeout_s = wg_read_number(text);
        return options->timeout_s > 0 || wg_refuse(why, "expected a number of seconds above 0");
    case WG_FLAG_PROFILE:
        options->settings.profile = true;
        return true;
    default:
        return read_choice(flag, span, options, why);
    }
}

bool wg_read_options(const wg_flags *flags, wg_options *options, wg_reason *why) {
    *options = (wg_options){
        .settings = {.warmup = -1, .seed = DEFAULT_SEED},
        .suite = WG_STANDARD,
        .timeout_s = DEFAULT_TIMEOUT_S,
    };
    for (wg_common_flag flag = 0; flag < WG_FLAG_COUNT; flag++) {
        const char *text = flags->common[flag];
        if (text && !read_flag(flag, text, options, why)) {
            return wg_blame_flag(wg_flag_table[flag].name, text, why);
        }
    }
    if (options->device == WG_HOST_DEVICE) {
        options->suite = WG_ON_HOST;
    }
    return true;
}
