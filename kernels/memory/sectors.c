/* Each function here follows the loads of the kernel of that pattern. */
#include "kernels/memory/sectors.h"

#include <math.h>

#include "kernels/common/integers.h"
#include "kernels/memory/ladders.h"
#include "kernels/memory/reference.h"
#include "kernels/memory/row_requests.h"

enum {
    SECTOR = WG_MEMORY_SECTOR,
    WARP = WG_MEMORY_WARP,
    ELEMENT = WG_MEMORY_ELEMENT,
    SAMPLED_WARPS = 509, /* of a gather; a prime, so that they keep no step with its windows */
    CHASE_WARM_UP = 16   /* requests at a time */
};

/* The shuffle of any seed will do, since only the mean matters. */
static void add_gathers(wg_requests *total, const wg_memory *problem) {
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
        wg_add_request(total, (double)warps / (double)samples, addresses, lanes, ELEMENT);
    }
}

static void add_complex(wg_requests *total, double times, int64_t start, int64_t bytes,
                        const wg_memory_tuning *tuning) {
    const int64_t word = tuning->word;
    const int64_t step = tuning->form == WG_FORM_SCALARS ? 2 * word : word;
    for (int64_t part = 0; part < step; part += word) {
        wg_add_strided(total, times, (wg_strided_loads){start + part, step, word, bytes / step});
    }
}

/* An image may start inside a sector. A thread loads its factor once for `loads` images. */
static void add_chirp(wg_requests *total, const wg_memory *problem,
                      const wg_memory_tuning *tuning) {
    const int64_t images = problem->images, image_bytes = problem->bytes / images;
    const int64_t factor_loads = images / tuning->loads + images % tuning->loads;
    for (int64_t image = 0; image < wg_min(images, SECTOR); image++) {
        add_complex(total, (double)wg_ceil_div(images - image, SECTOR), image * image_bytes,
                    image_bytes, tuning);
    }
    add_complex(total, (double)factor_loads, 0, image_bytes, tuning);
}

/* The lanes of a walker all load one link, except while they warm L1 with a small set. */
static void add_chase(wg_requests *total, const wg_memory *problem) {
    const int64_t warm_nodes = problem->bytes <= WG_MEMORY_SMALL_CHASE ? problem->nodes : 0;
    const int64_t warm_ups = wg_ceil_div(warm_nodes, WARP);
    const int64_t past_end = wg_ceil_div(warm_ups, CHASE_WARM_UP) * CHASE_WARM_UP - warm_ups;
    wg_add_strided(total, 1, (wg_strided_loads){0, WG_MEMORY_NODE, ELEMENT, warm_nodes});
    wg_add_contiguous(total, (double)(1 + past_end + problem->hops), ELEMENT, ELEMENT, ELEMENT);
}

/* A block covers as many whole rows of a tile at a time as it can, or else part of one. */
static void add_tile(wg_requests *total, int64_t times, const wg_memory *problem,
                     const wg_memory_tuning *tuning, int64_t top, int64_t left) {
    const wg_transpose_tile *tile = &tuning->tile;
    const int64_t words = wg_tile_row_words(tuning), per_word = tuning->word / ELEMENT;
    const int64_t width = wg_min(words, tuning->block), lines = tuning->block / width;
    const int64_t bottom = wg_min(top + tile->halo + tile->rows, problem->rows);
    const int64_t right = wg_min(left + tile->columns, problem->row_length);
    for (int64_t y = wg_max(top, 0); y < bottom; y += lines) {
        for (int64_t x = 0; x < words; x += width) {
            for (int64_t warp = 0; warp < lines * width; warp += WARP) {
                int64_t addresses[WARP], lanes = 0;
                for (int64_t thread = warp; thread < wg_min(warp + WARP, lines * width); thread++) {
                    const int64_t row = y + thread / width, start = row * problem->row_length;
                    const int64_t first =
                        ((start + left) / per_word + x + thread % width) * per_word;
                    addresses[lanes] = first * ELEMENT;
                    lanes += row < bottom && first < start + right;
                }
                wg_add_request(total, (double)times, addresses, lanes, tuning->word);
            }
        }
    }
}

/* Tiles are whole sectors apart, so only the first, the last two down and the last across differ.
 */
static void add_transpose(wg_requests *total, const wg_memory *problem,
                          const wg_memory_tuning *tuning) {
    const wg_transpose_tile *tile = &tuning->tile;
    const int64_t down = wg_ceil_div(problem->rows + tile->halo, tile->rows);
    const int64_t across = wg_ceil_div(problem->row_length, tile->columns);
    for (int64_t at = 0, alike = 1; at < down; at += alike) {
        const int64_t top = at * tile->rows - tile->halo;
        alike = at == 1 ? wg_max(down - 3, 1) : 1;
        add_tile(total, alike * (across - 1), problem, tuning, top, 0);
        add_tile(total, alike, problem, tuning, top, (across - 1) * tile->columns);
    }
}

static void add_fields(wg_requests *total, const wg_memory *problem,
                       const wg_memory_tuning *tuning) {
    if (tuning->form == WG_FORM_STAGED) {
        const int64_t structure = (int64_t)problem->fields * ELEMENT;
        const int64_t tile =
            (int64_t)tuning->block * tuning->loads * tuning->word / structure / WARP * WARP;
        const int64_t tiles = problem->structures / tile;
        wg_add_contiguous(total, (double)tiles, tile * structure, tuning->word, ELEMENT);
        wg_add_contiguous(total, 1, problem->structures % tile * structure, tuning->word, ELEMENT);
        total->used_bytes *= (double)problem->used_fields / problem->fields;
        return;
    }
    for (int field = 0; field < problem->used_fields; field++) {
        const int64_t first = wg_memory_field_index(problem, problem->fields, 0, field);
        const int64_t step = wg_memory_field_index(problem, problem->fields, 1, field) - first;
        wg_add_strided(
            total, 1,
            (wg_strided_loads){first * ELEMENT, step * ELEMENT, ELEMENT, problem->structures});
    }
}

/* The keys after the last whole tile are loaded one by one. */
static void add_histogram(wg_requests *total, const wg_memory *problem,
                          const wg_memory_tuning *tuning) {
    const int64_t rest = problem->bytes % ((int64_t)tuning->block * tuning->loads * tuning->word);
    wg_add_contiguous(total, 1, problem->bytes - rest, tuning->word, ELEMENT);
    wg_add_contiguous(total, 1, rest, ELEMENT, ELEMENT);
}

/* Where all arrays or passes are loaded alike, one stands for them all. */
static wg_requests requests_of(const wg_memory *problem, const wg_memory_tuning *tuning) {
    wg_requests total = {0};
    switch (problem->pattern) {
    case WG_MEMORY_WRITE:
        break;
    case WG_MEMORY_COPY:
        if (tuning->form != WG_FORM_TMA) {
            wg_add_contiguous(&total, 1, problem->bytes, tuning->word, ELEMENT);
        }
        break;
    case WG_MEMORY_READ:
    case WG_MEMORY_TRIAD:
    case WG_MEMORY_SCATTER:
    case WG_MEMORY_REREAD:
    case WG_MEMORY_BANKS:
        wg_add_contiguous(&total, 1, problem->inputs * ELEMENT, tuning->word, ELEMENT);
        break;
    case WG_MEMORY_OFFSET:
    case WG_MEMORY_STRIDE:
        wg_add_strided(&total, 1,
                       (wg_strided_loads){problem->offset * ELEMENT, problem->stride * ELEMENT,
                                          ELEMENT, problem->outputs});
        break;
    case WG_MEMORY_GATHER:
        wg_add_contiguous(&total, 1, problem->bytes, ELEMENT, ELEMENT);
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
    case WG_MEMORY_TRANSPOSE:
        add_transpose(&total, problem, tuning);
        break;
    case WG_MEMORY_FIELDS:
        add_fields(&total, problem, tuning);
        break;
    case WG_MEMORY_HISTOGRAM:
        add_histogram(&total, problem, tuning);
        break;
    case WG_MEMORY_SOFTMAX:
    case WG_MEMORY_RMSNORM:
    case WG_MEMORY_CROSS_ENTROPY:
        wg_add_row_requests(&total, problem, tuning);
        break;
    }
    return total;
}

/* No requests for another's kernels, nor while autotuning has still to choose the form or the word.
 * Once those are fixed, --list has the first configuration, on a card the size of an H100. */
static wg_requests predict(const wg_variant *variant, const wg_task *task) {
    static const wg_device any_card = {
        .sm_count = 132, .threads_per_sm = 2048, .shared_bytes = 227 << 10};
    const wg_memory *problem = task->problem;
    if (variant && variant != &wg_memory_auto) {
        return (wg_requests){0};
    }
    wg_memory_tuning tunings[WG_MEMORY_MAX_TUNINGS];
    const size_t count =
        wg_memory_tunings(problem, task->device ? task->device : &any_card, tunings);
    for (size_t i = 1; !task->config && i < count; i++) {
        if (tunings[i].form != tunings[0].form || tunings[i].word != tunings[0].word) {
            return (wg_requests){0};
        }
    }
    return requests_of(problem, &tunings[task->config ? task->config->id : 0]);
}

static double predicted_sectors(const wg_variant *variant, const wg_task *task) {
    const wg_requests total = predict(variant, task);
    return total.requests > 0 ? total.sectors / total.requests : (double)NAN;
}

static double used_pct(const wg_variant *variant, const wg_task *task) {
    const wg_requests total = predict(variant, task);
    return total.requests > 0 ? 100 * total.used_bytes / (SECTOR * total.sectors) : (double)NAN;
}

const wg_derived_column wg_memory_columns[2] = {{"predicted_sectors", predicted_sectors},
                                                {"used_pct", used_pct}};
