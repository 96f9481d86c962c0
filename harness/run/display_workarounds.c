#include "harness/run/display_workarounds.h"

#include "harness/plan/selection.h"
#include "harness/table/escape.h"

static void add_result(wg_workaround_display *known, const wg_family *family, const wg_job *job,
                       const wg_result *result) {
    const char *name = job->variant->name;
    wg_reason fault;
    if (job->variant->is_baseline && result->status == WG_OK) {
        wg_append(known->baseline, sizeof known->baseline, "; %s ran %s", name,
                  result->kernel[0] ? result->kernel : result->config);
    } else if (job->variant->is_baseline) {
        wg_append(known->baseline, sizeof known->baseline, "; %s has no time", name);
    } else if (wg_needs_workaround(family, job->point, job->variant, &fault)) {
        known->fault = fault;
        if (result->status == WG_OK && result->vs_vendor.median > 0) {
            wg_append(known->gains, sizeof known->gains, "%s %s is %.2fx as fast",
                      known->gains[0] ? "," : ";", name, result->vs_vendor.median);
        }
    }
}

void wg_display_workarounds(wg_workaround_display *known, FILE *stream, const wg_job_list *job_list,
                            size_t job, const wg_result *result) {
    const wg_job_slot slot = wg_find_job(job_list, job);
    if (job == slot.case_start) {
        *known = (wg_workaround_display){0};
    }
    add_result(known, job_list->family, &slot.job, result);
    if (job + 1 == slot.case_end && known->fault.text[0]) {
        fputs("    ^ ", stream);
        wg_write_text(stream, WG_FOR_TERMINAL, known->fault.text);
        wg_write_text(stream, WG_FOR_TERMINAL, known->baseline);
        wg_write_text(stream, WG_FOR_TERMINAL, known->gains);
        fputc('\n', stream);
    }
}
