#include "bench/transfer/timeline.h"

#include <inttypes.h>
#include <math.h>

wg_side_table wg_timeline_side_table = {"transfer-timeline.csv", .after_key = "stream"};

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

static void add_span(const wg_trace *trace, const char *name, int chunk, int stage) {
    static const char *const stages[] = {"h2d", "compute", "d2h"};
    const wg_transfer *spec = &trace->spec;
    const wg_interval interval = wg_stage_interval(trace, chunk, stage);
    wg_cells row = {.count = 0};
    wg_put_text(&row, "name", name);
    wg_put_integer(&row, "bytes", spec->bytes);
    wg_put_text(&row, "memory", wg_memory_kinds[spec->memory]);
    wg_put_integer(&row, "streams", spec->streams);
    wg_put_integer(&row, "stream", chunk % spec->streams);
    wg_put_integer(&row, "chunk", chunk);
    wg_put_text(&row, "stage", stages[stage]);
    wg_put_real(&row, "start_us", interval.start_us, WG_MEASURED_DIGITS);
    wg_put_real(&row, "end_us", interval.end_us, WG_MEASURED_DIGITS);
    wg_add_to_side_table(&wg_timeline_side_table, &row, chunk == 0 && stage == 0);
}

void wg_add_trace(const wg_trace *trace) {
    const wg_transfer *spec = &trace->spec;
    char name[WG_NAME_SIZE];
    snprintf(name, sizeof name, "bytes=%" PRId64 " memory=%s streams=%" PRId64, spec->bytes,
             wg_memory_kinds[spec->memory], spec->streams);
    for (int span = 0; span < WG_CHUNKS * WG_STAGES; span++) {
        add_span(trace, name, span / WG_STAGES, span % WG_STAGES);
    }
}
