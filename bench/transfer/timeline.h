/* Traces of the pipeline test, for transfer-timeline.csv. */
#ifndef WG_TRANSFER_TIMELINE_H
#define WG_TRANSFER_TIMELINE_H

#include "bench/transfer/transfer.h"
#include "harness/results/side_table.h"

enum { WG_COPY_IN, WG_COMPUTE, WG_COPY_OUT, WG_STAGES };

typedef struct {
    wg_transfer spec;
    /* When a chunk's stream reached it, and then when each stage ended. */
    double marks_us[WG_CHUNKS][WG_STAGES + 1];
} wg_trace;

typedef struct {
    double start_us, end_us;
} wg_interval;

/* When a stage ran, from the trace's first mark. Waiting for the same stage of another chunk to end
 * is left out. */
wg_interval wg_stage_interval(const wg_trace *trace, int chunk, int stage);

extern wg_side_table wg_timeline_side_table;

/* In the worker. It replaces any earlier trace of its case. */
void wg_add_trace(const wg_trace *trace);

#endif
