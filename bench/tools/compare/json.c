#include "bench/tools/compare/findings.h"
#include "harness/table/writer.h"

#include <math.h>

enum { DIGITS = 7 };

static void write_summary(FILE *stream, const wg_gate_report *findings) {
    const wg_comparison *comparison = &findings->comparison;
    wg_cells cells = {.count = 0};
    wg_put_text(&cells, "result", wg_comparison_passes(comparison) ? "pass" : "fail");
    wg_put_text(&cells, "old", findings->before->path);
    wg_put_text(&cells, "new", findings->after->path);
    wg_put_text(&cells, "old_device", wg_environment_get(&findings->before->environment, "device"));
    wg_put_text(&cells, "new_device", wg_environment_get(&findings->after->environment, "device"));
    wg_put_real(&cells, "threshold_pct", findings->rules.threshold_pct, DIGITS);
    wg_put_real(&cells, "unseen_pct", comparison->unseen.most_pct, DIGITS);
    wg_put_real(&cells, "median_unseen_pct", comparison->unseen.median_pct, DIGITS);
    wg_put_integer(&cells, "matched", (int64_t)comparison->matched);
    wg_put_integer(&cells, "regressions", (int64_t)wg_count_regressions(comparison));
    for (size_t i = 0; i < WG_PAIR_VERDICTS; i++) {
        wg_put_integer(&cells, wg_pair_verdict_names[i], (int64_t)comparison->tally[i]);
    }
    wg_write_json_object(stream, &cells);
}

static void write_differences(FILE *stream, const wg_gate_report *findings) {
    wg_writer writer = wg_writer_begin(stream, WG_AS_JSON, NULL);
    wg_difference found;
    for (size_t cursor = 0;
         wg_next_difference(findings->before, findings->after, &cursor, &found);) {
        wg_cells cells = {.count = 0};
        wg_put_text(&cells, "key", found.key);
        wg_put_text(&cells, "old", found.before);
        wg_put_text(&cells, "new", found.after);
        wg_writer_add(&writer, &cells);
    }
    wg_writer_end(&writer);
}

static void add_pair(wg_writer *writer, const wg_pair *pair) {
    const wg_record *row = wg_pair_row(pair);
    wg_phrase remark = wg_phrase_remark(pair);
    wg_cells cells = {.count = 0};
    wg_put_text(&cells, "verdict", wg_pair_verdict_names[pair->verdict]);
    wg_put_text(&cells, "family", row->family);
    wg_put_text(&cells, "name", row->name);
    wg_put_text(&cells, "axes", row->axes);
    wg_put_text(&cells, "variant", row->variant);
    wg_put_text(&cells, "cache", row->cache);
    wg_put_text(&cells, "mode", row->mode);
    wg_put_text(&cells, "data", row->data);
    wg_put_text(&cells, "old_status", pair->before ? pair->before->status : "");
    wg_put_text(&cells, "new_status", pair->after ? pair->after->status : "");
    wg_put_real(&cells, "old_time_us", pair->before ? pair->before->time_us : (double)NAN, DIGITS);
    wg_put_real(&cells, "new_time_us", pair->after ? pair->after->time_us : (double)NAN, DIGITS);
    wg_put_real(&cells, "change_pct", pair->change_pct, DIGITS);
    wg_put_real(&cells, "change_lo_pct", pair->low_pct, DIGITS);
    wg_put_real(&cells, "change_hi_pct", pair->high_pct, DIGITS);
    wg_put_real(&cells, "limit_pct", pair->limit_pct, DIGITS);
    wg_put_text(&cells, "remark", remark.text);
    wg_writer_add(writer, &cells);
}

void wg_write_json(FILE *stream, const wg_gate_report *findings) {
    fputs("{\"summary\": ", stream);
    write_summary(stream, findings);
    fputs(",\n\"environment\": ", stream);
    write_differences(stream, findings);
    fputs(", \"rows\": ", stream);
    wg_writer writer = wg_writer_begin(stream, WG_AS_JSON, NULL);
    for (size_t i = 0; i < findings->comparison.count; i++) {
        add_pair(&writer, &findings->comparison.pairs[i]);
    }
    wg_writer_end(&writer);
    fputs("}\n", stream);
}
