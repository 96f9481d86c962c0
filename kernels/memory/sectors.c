/* A request is one load instruction of one warp. It fetches every 32-byte sector that a lane
 * touches, whether or not a cache then serves it. Arrays start on a sector's boundary. */
#include "kernels/memory/sectors.h"

#include <math.h>

#include "kernels/common/integers.h"
#include "kernels/memory/reference.h"
#include "kernels/memory/tuning.h"

enum {
    SECTOR = 32,
    WARP = WG_MEMORY_WARP,
    ELEMENT = WG_MEMORY_ELEMENT,
    SAMPLED_WARPS = 509, /* of a gather; a prime, so that they keep no step with its windows */
    CHASE_WARM_UP = 16   /* requests at a time */
};

typedef struct {
    double requests, sectors, used_bytes;
} traffic;

/* Adds `times` requests, in which each of `lanes` lanes loads its own aligned word. */
static void add_request(traffic *total, double times, const int64_t *addresses, int64_t lanes,
                        int64_t word) {
    for (int64_t lane = 0; lane < lanes; lane++) {
        int64_t first = 0;
        while (addresses[first] / SECTOR != addresses[lane] / SECTOR) {
            first++;
        }
        total->sectors += first == lane ? times : 0;
    }
    total->requests += lanes > 0 ? times : 0;
    total->used_bytes += times * (double)(lanes * word);
}

/* Thread i of `count` loads `word` bytes at `start + i * step`. */
typedef struct {
    int64_t start, step, word, count;
} strided_loads;

/* Warps are a whole number of sectors apart, so all but the last are alike. */
static void add_strided(traffic *total, double times, strided_loads loads) {
    const int64_t whole_warps = loads.count / WARP;
    int64_t addresses[WARP];
    for (int64_t lane = 0; lane < WARP; lane++) {
        addresses[lane] = loads.start + lane * loads.step;
    }
    add_request(total, times * (double)whole_warps, addresses, WARP, loads.word);
    add_request(total, times, addresses, loads.count % WARP, loads.word);
}

/* Whole words, and then any elements after them. */
static void add_contiguous(traffic *total, double times, int64_t start, int64_t bytes,
                           int64_t word) {
    const int64_t rest = bytes % word;
    add_strided(total, times, (strided_loads){start, word, word, bytes / word});
    add_strided(total, times,
                (strided_loads){start + bytes - rest, ELEMENT, ELEMENT, rest / ELEMENT});
}

/* The shuffle of any seed will do, since only the mean matters. */
static void add_gathers(traffic *total, const wg_memory *problem) {
    const int64_t warps = wg_ceil_div(problem->outputs, WARP);
    const int64_t samples = wg_min(warps, SAMPLED_WARPS);
    for (int64_t sample = 0; sample < samples; sample++) {
        const int64_t first = sample * warps / samples * WARP;
        const int64_t lanes = wg_min(problem->outputs - first, WARP);
        int32_t offsets[WARP];
        int64_t addresses[WARP];
        wg_memory_prepare(problem, WG_MEMORY_AUX, 1, first, lanes, offsets);
        for (int64_t lane = 0; lane < lanes; lane++) {
            addresses[lane] = (first + lane + offsets[lane]) * ELEMENT;
        }
        add_request(total, (double)warps / (double)samples, addresses, lanes, ELEMENT);
    }
}

static void add_complex(traffic *total, double times, int64_t start, int64_t bytes,
                        const wg_memory_tuning *tuning) {
    const int64_t word = tuning->word;
    const int64_t step = tuning->form == WG_FORM_SCALARS ? 2 * word : word;
    for (int64_t part = 0; part < step; part += word) {
        add_strided(total, times, (strided_loads){start + part, step, word, bytes / step});
    }
}

/* An image may start inside a sector. A thread loads its factor once for `loads` images. */
static void add_chirp(traffic *total, const wg_memory *problem, const wg_memory_tuning *tuning) {
    const int64_t images = problem->images, image_bytes = problem->bytes / images;
    const int64_t factor_loads = images / tuning->loads + images % tuning->loads;
    for (int64_t image = 0; image < wg_min(images, SECTOR); image++) {
        add_complex(total, (double)wg_ceil_div(images - image, SECTOR), image * image_bytes,
                    image_bytes, tuning);
    }
    add_complex(total, (double)factor_loads, 0, image_bytes, tuning);
}

/* The lanes of a walker all load one link, except while they warm L1 with a small set. */
static void add_chase(traffic *total, const wg_memory *problem) {
    const int64_t warm_nodes = problem->bytes <= WG_MEMORY_SMALL_CHASE ? problem->nodes : 0;
    const int64_t warm_ups = wg_ceil_div(warm_nodes, WARP);
    const int64_t past_end = wg_ceil_div(warm_ups, CHASE_WARM_UP) * CHASE_WARM_UP - warm_ups;
    add_strided(total, 1, (strided_loads){0, WG_MEMORY_NODE, ELEMENT, warm_nodes});
    add_contiguous(total, (double)(1 + past_end + problem->hops), 0, ELEMENT, ELEMENT);
}

/* Where all arrays or passes are loaded alike, one stands for them all. */
static traffic traffic_of(const wg_memory *problem, const wg_memory_tuning *tuning) {
    traffic total = {0};
    switch (problem->pattern) {
    case WG_MEMORY_WRITE:
        break;
    case WG_MEMORY_READ:
    case WG_MEMORY_COPY:
    case WG_MEMORY_TRIAD:
    case WG_MEMORY_SCATTER:
    case WG_MEMORY_REREAD:
    case WG_MEMORY_BANKS:
        add_contiguous(&total, 1, 0, problem->inputs * ELEMENT, tuning->word);
        break;
    case WG_MEMORY_OFFSET:
    case WG_MEMORY_STRIDE:
        add_strided(&total, 1,
                    (strided_loads){problem->offset * ELEMENT, problem->stride * ELEMENT, ELEMENT,
                                    problem->outputs});
        break;
    case WG_MEMORY_GATHER:
        add_contiguous(&total, 1, 0, problem->bytes, ELEMENT);
        add_gathers(&total, problem);
        break;
    case WG_MEMORY_CHIRP:
        add_chirp(&total, problem, tuning);
        break;
    case WG_MEMORY_DOUBLE:
        add_complex(&total, 1, 0, problem->bytes, tuning);
        break;
    case WG_MEMORY_CHASE:
        add_chase(&total, problem);
        break;
    }
    return total;
}

static bool loads_alike(const wg_memory_tuning *one, const wg_memory_tuning *other) {
    return one->word == other->word && one->form == other->form;
}

/* No requests for another's kernels, nor while autotuning has still to choose how to load. */
static traffic predict(const wg_variant *variant, const wg_task *task) {
    static const wg_device any_card = {.threads_per_sm = INT32_MAX};
    if (variant && variant != &wg_memory_auto) {
        return (traffic){0};
    }
    wg_memory_tuning tunings[WG_MEMORY_MAX_TUNINGS];
    const size_t count =
        wg_memory_tunings(task->problem, task->device ? task->device : &any_card, tunings);
    for (size_t i = 1; !task->config && i < count; i++) {
        if (!loads_alike(&tunings[i], &tunings[0])) {
            return (traffic){0};
        }
    }
    return traffic_of(task->problem, &tunings[task->config ? task->config->id : 0]);
}

static double predicted_sectors(const wg_variant *variant, const wg_task *task) {
    const traffic total = predict(variant, task);
    return total.requests > 0 ? total.sectors / total.requests : (double)NAN;
}

static double used_pct(const wg_variant *variant, const wg_task *task) {
    const traffic total = predict(variant, task);
    return total.requests > 0 ? 100 * total.used_bytes / (SECTOR * total.sectors) : (double)NAN;
}

const wg_derived_column wg_memory_columns[2] = {{"predicted_sectors", predicted_sectors},
                                                {"used_pct", used_pct}};
