/* The card's health: the doctor's checks, and what the timed rows show of it. */
#include "bench/tools/report/sections.h"
#include "harness/base/words.h"

#include <math.h>
#include <string.h>

static const char *const CHECK_HEADINGS[] = {"<check", "<verdict", "<finding", "<what to do", NULL};

static const double CLOCK_SLACK = 1.01;

static size_t count_checks(const wg_reported_run *run, const char *verdict) {
    size_t count = 0;
    for (size_t i = 0; i < wg_table_rows(run->checks); i++) {
        count += wg_check_applies(run, i) &&
                 strcmp(wg_table_text(run->checks, i, "verdict"), verdict) == 0;
    }
    return count;
}

static void write_checks(wg_page *page, const wg_reported_run *run, const char *verdict,
                         wg_tone tone) {
    for (size_t i = 0; i < wg_table_rows(run->checks); i++) {
        const wg_record check = {.table = run->checks, .index = i};
        if (wg_check_applies(run, i) && wg_record_is(&check, "verdict", verdict)) {
            wg_page_cell(page, "%s", wg_record_text(&check, "check"));
            wg_page_rich_cell(page, &(wg_page_cell_parts){"", .badge = verdict, .tone = tone});
            wg_page_cell(page, "%s", wg_record_text(&check, "finding"));
            wg_page_cell(page, "%s", wg_record_text(&check, "advice"));
        }
    }
}

static void write_doctor(wg_page *page, const wg_reported_run *run) {
    const size_t failed = count_checks(run, "fail"), warned = count_checks(run, "warn");
    const size_t unknown = count_checks(run, "unknown"), passed = count_checks(run, "pass");
    wg_page_paragraph(page, "The doctor's checks: %zu pass, %zu warn, %zu fail, %zu unknown.",
                      passed, warned, failed, unknown);
    if (failed + warned > 0) {
        wg_begin_table(page, CHECK_HEADINGS);
        write_checks(page, run, "fail", WG_BAD);
        write_checks(page, run, "warn", WG_DOUBTFUL);
        wg_end_table(page);
    }
    if (passed + unknown > 0 &&
        wg_begin_details(page, "The checks that passed, or could not be made")) {
        wg_begin_table(page, CHECK_HEADINGS);
        write_checks(page, run, "unknown", WG_NEUTRAL);
        write_checks(page, run, "pass", WG_GOOD);
        wg_end_table(page);
        wg_end_details(page);
    }
}

void wg_warn_of_health(const wg_page *page, const wg_reported_run *run) {
    wg_label names = {""};
    for (size_t i = 0; run->checks && i < wg_table_rows(run->checks); i++) {
        const wg_record check = {.table = run->checks, .index = i};
        if (wg_check_applies(run, i) &&
            wg_is_listed("fail warn", wg_record_text(&check, "verdict"))) {
            wg_append_item(names.text, sizeof names.text, ", ", "%s",
                           wg_record_label(&check, "{check} ({verdict})").text);
        }
    }
    if (*names.text) {
        wg_page_paragraph(page, "These checks may affect the findings; see Health: %s.",
                          names.text);
    }
}

typedef struct {
    size_t timed, with_telemetry, by_power, by_others, too_fast;
    const char *other_reason;
    double top_mhz, least_mhz, most_mhz, copy_gbps;
    const wg_record *fastest_gemm;
} row_summary;

static void add_to_summary(row_summary *summary, const wg_record *row) {
    const char *throttle = wg_record_text(row, "throttle");
    const double tflops = wg_record_number(row, "tflops");
    summary->timed++;
    summary->with_telemetry += *throttle != '\0';
    summary->by_power += strcmp(throttle, "power") == 0;
    if (*throttle && !wg_is_listed("none power", throttle)) {
        summary->by_others++;
        summary->other_reason = throttle;
    }
    summary->least_mhz = fmin(summary->least_mhz, wg_record_number(row, "sm_mhz"));
    summary->most_mhz = fmax(summary->most_mhz, wg_record_number(row, "sm_mhz"));
    summary->too_fast +=
        summary->top_mhz > 0 && wg_record_number(row, "sm_mhz") > CLOCK_SLACK * summary->top_mhz;
    if (wg_record_is(row, "pattern", "copy") && strcmp(row->cache, "cold") == 0) {
        summary->copy_gbps = fmax(summary->copy_gbps, wg_record_number(row, "gbps"));
    }
    if (strcmp(row->family, "gemm") == 0 &&
        tflops > (summary->fastest_gemm ? wg_record_number(summary->fastest_gemm, "tflops") : 0)) {
        summary->fastest_gemm = row;
    }
}

static void write_rate(wg_page *page, const char *what, double rate, const char *unit,
                       double peak) {
    wg_page_cell(page, "%s", what);
    wg_page_cell(page, "%s %s%s", wg_figure_text(rate).text, unit,
                 peak > 0 ? wg_format_label(", %.0f%% of the peak of %s", 100 * rate / peak,
                                            wg_figure_text(peak).text)
                                .text
                          : "");
}

static void write_summary(wg_page *page, const wg_reported_run *run, const row_summary *summary) {
    static const char *const HEADINGS[] = {"<in the timed rows", "<", NULL};
    wg_begin_table(page, HEADINGS);
    if (summary->copy_gbps > 0) {
        write_rate(page, "Best copy", summary->copy_gbps, "GB/s",
                   wg_results_figure(&run->results, "pin_gbps"));
    }
    const wg_record *gemm = summary->fastest_gemm;
    if (gemm) {
        write_rate(
            page, wg_record_label(gemm, "Best GEMM, in {dtype}").text,
            wg_record_number(gemm, "tflops"),
            wg_record_is(gemm, "dtype", "int8") ? "TOP/s" : "TFLOP/s",
            wg_results_figure(&run->results, wg_record_label(gemm, "peak_tflops_{dtype}").text));
    }
    if (summary->most_mhz > 0) {
        wg_page_cell(page, "SM clock");
        wg_page_cell(page, "%.0f to %.0f MHz%s", summary->least_mhz, summary->most_mhz,
                     summary->too_fast > 0
                         ? wg_format_label(". Rows that read above the card's highest clock of "
                                           "%.0f: %zu, since light loads overshoot it",
                                           summary->top_mhz, summary->too_fast)
                               .text
                         : "");
    }
    wg_page_cell(page, "Throttling");
    if (summary->with_telemetry == 0) {
        wg_page_cell(page, "not reported");
    } else {
        wg_page_cell(
            page, "of %zu rows, %zu met the power limit and %zu were slowed for another reason%s%s",
            summary->with_telemetry, summary->by_power, summary->by_others,
            summary->by_others > 0 ? ", such as " : "",
            summary->by_others > 0 ? summary->other_reason : "");
    }
    wg_end_table(page);
}

void wg_write_health(wg_page *page, const wg_reported_run *run) {
    wg_page_heading(page, 2, "health", "Health");
    if (run->checks) {
        write_doctor(page, run);
    } else {
        wg_page_paragraph(
            page,
            "The run has none of the doctor's checks. On the card's machine, this makes them:");
        wg_page_listing(page, "warpgauge-doctor");
    }
    row_summary summary = {.top_mhz = wg_results_figure(&run->results, "max_sm_mhz"),
                           .least_mhz = (double)NAN,
                           .most_mhz = (double)NAN};
    for (size_t i = 0; i < run->results.row_count; i++) {
        if (run->results.rows[i].is_ok) {
            add_to_summary(&summary, &run->results.rows[i]);
        }
    }
    if (summary.timed > 0) {
        write_summary(page, run, &summary);
    }
}
