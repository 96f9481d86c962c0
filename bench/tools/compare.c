/* warpgauge-compare: a regression gate over two runs, or a survey of many. It needs no GPU. */
#include "bench/tools/compare/repeats.h"
#include "bench/tools/compare/survey.h"
#include "harness/options/flags.h"
#include "harness/table/writer.h"

#include <stdlib.h>
#include <string.h>

static void (*const writers[])(FILE *,
                               const wg_gate_report *) = {[WG_COMPARE_TABLE] = wg_write_table,
                                                          [WG_COMPARE_MARKDOWN] = wg_write_markdown,
                                                          [WG_COMPARE_JSON] = wg_write_json,
                                                          [WG_COMPARE_JUNIT] = wg_write_junit};

static bool judge(const wg_compare_request *request, wg_gate_report *findings, wg_reason *why) {
    if (!request->across_cards &&
        !wg_check_devices(findings->before, "OLD", findings->after, "NEW", why)) {
        return false;
    }
    const char *was = wg_side_mode(findings->before);
    const char *is = wg_side_mode(findings->after);
    bool modes_differ = was && is && strcmp(was, is) != 0;
    if (modes_differ && !request->across_modes) {
        return wg_refuse(why,
                         "mode is '%.64s' in OLD and '%.64s' in NEW; --across-modes compares them "
                         "all the same",
                         was, is);
    }
    findings->lists_all = request->lists_all;
    findings->rules = (wg_compare_rules){.threshold_pct = request->threshold_pct,
                                         .spread_pct = request->spread_pct,
                                         .across_modes = modes_differ};
    return wg_compare_runs(&findings->before->rows, &findings->after->rows, &findings->rules,
                           &findings->comparison, why);
}

static wg_exit complain(const wg_reason *why) {
    return wg_complain("warpgauge-compare", WG_EXIT_USAGE, why->text);
}

static wg_exit compare(const wg_compare_request *request) {
    wg_side before = {0};
    wg_side after = {0};
    wg_gate_report findings = {.before = &before, .after = &after};
    wg_reason why;
    bool done = wg_load_side(request->old_path, &before, &why) &&
                wg_load_side(request->new_path, &after, &why) &&
                (!request->noise || wg_learn_spreads(request, &before, &after, &why)) &&
                judge(request, &findings, &why);
    if (done) {
        writers[request->format](stdout, &findings);
        done = wg_flush(stdout, "standard output", &why);
    }
    wg_exit outcome = wg_comparison_passes(&findings.comparison) ? WG_EXIT_OK : WG_EXIT_FAILED;
    free(findings.comparison.pairs);
    wg_side_free(&before);
    wg_side_free(&after);
    return done ? outcome : complain(&why);
}

static wg_exit survey_folder(const wg_compare_request *request) {
    wg_survey survey;
    wg_reason why;
    wg_exit status = WG_EXIT_USAGE;
    if (wg_load_survey(request, request->is_history ? WG_BY_DATE : WG_BY_NAME, &survey, &why)) {
        status =
            (request->is_history ? wg_survey_history : wg_survey_fleet)(request, &survey, &why);
    }
    wg_free_survey(&survey);
    return status != WG_EXIT_USAGE && wg_flush(stdout, "standard output", &why) ? status
                                                                                : complain(&why);
}

int main(int argc, char **argv) {
    wg_compare_request request;
    wg_exit status;
    if (!wg_read_compare_request(argc, argv, &request, &status)) {
        return (int)status;
    }
    return (int)(request.folder ? survey_folder : compare)(&request);
}
