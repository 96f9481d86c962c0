#include "bench/transfer/timeline.h"

#include "harness/table/text.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define FILE_NAME "transfer-timeline.csv"

enum { DIGITS = 7 };

static struct {
    size_t count, capacity;
    bool adds;
    wg_trace traces[];
} * shared;

wg_interval wg_stage_interval(const wg_trace *trace, int chunk, int stage) {
    const double end_us = trace->marks_us[chunk][stage + 1];
    double start_us = trace->marks_us[chunk][stage];
    double origin_us = start_us;
    for (int other = 0; other < WG_CHUNKS; other++) {
        const double other_end_us = trace->marks_us[other][stage + 1];
        origin_us = fmin(origin_us, trace->marks_us[other][0]);
        if (other_end_us < end_us) {
            start_us = fmax(start_us, other_end_us);
        }
    }
    return (wg_interval){start_us - origin_us, end_us - origin_us};
}

bool wg_open_timeline(size_t traces, bool adds, wg_reason *why) {
    void *memory = mmap(NULL, sizeof *shared + traces * sizeof(wg_trace), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        return wg_refuse(why, "no memory for %zu timelines", traces);
    }
    shared = memory;
    shared->capacity = traces;
    shared->adds = adds;
    return true;
}

static void name_trace(const wg_trace *trace, char name[WG_NAME_SIZE]) {
    const wg_transfer *spec = &trace->spec;
    snprintf(name, WG_NAME_SIZE, "bytes=%" PRId64 " memory=%s streams=%" PRId64, spec->bytes,
             wg_memory_kinds[spec->memory], spec->streams);
}

/* The trace that a name or a line of the file belongs to, or the count if there is none. */
static size_t find_trace(const char *text) {
    const size_t length = strcspn(text, ",");
    for (size_t i = 0; i < shared->count; i++) {
        char name[WG_NAME_SIZE];
        name_trace(&shared->traces[i], name);
        if (strlen(name) == length && strncmp(name, text, length) == 0) {
            return i;
        }
    }
    return shared->count;
}

void wg_add_trace(const wg_trace *trace) {
    char name[WG_NAME_SIZE];
    name_trace(trace, name);
    const size_t at = shared ? find_trace(name) : 0;
    if (shared && at < shared->capacity) {
        shared->traces[at] = *trace;
        shared->count += at == shared->count;
    }
}

typedef struct {
    wg_cells cells;
    char name[WG_NAME_SIZE];
} span_row;

static const wg_cells *describe_span(const wg_trace *trace, int chunk, int stage, span_row *out) {
    static const char *const stages[] = {"h2d", "compute", "d2h"};
    const wg_transfer *spec = &trace->spec;
    const wg_interval interval = wg_stage_interval(trace, chunk, stage);
    wg_cells *row = &out->cells;
    name_trace(trace, out->name);
    row->count = 0;
    wg_put_text(row, "name", out->name);
    wg_put_integer(row, "bytes", spec->bytes);
    wg_put_text(row, "memory", wg_memory_kinds[spec->memory]);
    wg_put_integer(row, "streams", spec->streams);
    wg_put_integer(row, "stream", chunk % spec->streams);
    wg_put_integer(row, "chunk", chunk);
    wg_put_text(row, "stage", stages[stage]);
    wg_put_real(row, "start_us", interval.start_us, DIGITS);
    wg_put_real(row, "end_us", interval.end_us, DIGITS);
    return row;
}

/* Leaves out the cases that were traced again, and a torn last line. */
static void carry_over(const char *earlier, FILE *stream) {
    for (const char *end; (end = strchr(earlier, '\n')); earlier = end + 1) {
        if (find_trace(earlier) == shared->count) {
            fwrite(earlier, 1, (size_t)(end + 1 - earlier), stream);
        }
    }
}

bool wg_save_timeline(const char *folder, wg_reason *why) {
    char path[PATH_MAX + sizeof "/" FILE_NAME];
    snprintf(path, sizeof path, "%.*s/" FILE_NAME, PATH_MAX, folder);
    if (shared->count == 0) {
        /* One that an earlier run left would pass for this run's. */
        return shared->adds || unlink(path) == 0 || errno == ENOENT ||
               wg_refuse(why, "cannot remove " FILE_NAME ": %s", strerror(errno));
    }
    wg_text earlier = {0};
    const bool has_earlier = shared->adds && wg_text_load(path, &earlier, &(wg_reason){{0}});
    FILE *stream = fopen(path, "we");
    if (stream && has_earlier) {
        carry_over(earlier.bytes, stream);
    }
    free(earlier.bytes);
    if (!stream) {
        return wg_refuse(why, "cannot write " FILE_NAME ": %s", strerror(errno));
    }
    span_row row;
    wg_writer writer = {.stream = stream, .notation = WG_AS_CSV};
    if (ftell(stream) <= 0) {
        writer = wg_writer_begin(stream, WG_AS_CSV, describe_span(shared->traces, 0, 0, &row));
    }
    for (size_t i = 0; i < shared->count; i++) {
        for (int span = 0; span < WG_CHUNKS * WG_STAGES; span++) {
            wg_writer_add(&writer, describe_span(&shared->traces[i], span / WG_STAGES,
                                                 span % WG_STAGES, &row));
        }
    }
    return wg_close(stream, FILE_NAME, why);
}
