#include "harness/run/method.h"

#include <math.h>

enum { MEASURED_DIGITS = 7 };

static const wg_method *running;

int wg_main_by(const wg_program *program, const wg_method *method, int argc, char **argv) {
    running = method;
    wg_exit status = (wg_exit)wg_main(program, argc, argv);
    running = NULL;
    status = method->conclude ? method->conclude(status) : status;
    for (wg_side_table *const *side_table = wg_side_tables_of(method); *side_table; side_table++) {
        wg_close_side_table(*side_table);
    }
    return (int)status;
}

wg_side_table *const *wg_side_tables_of(const wg_method *method) {
    static wg_side_table *const none[] = {NULL};
    return method && method->side_tables ? method->side_tables : none;
}

bool wg_apply_method(wg_job_list *job_list, const wg_flags *flags, wg_reason *why) {
    job_list->method = running;
    return !running || !running->arrange || running->arrange(job_list, flags, why);
}

void wg_add_figures(const wg_method *method, const wg_result *result, wg_cells *row) {
    if (!method || !method->figures) {
        return;
    }
    const bool has_figures = result && result->status == WG_OK;
    const wg_cell note = row->items[--row->count];
    for (size_t i = 0; method->figures[i]; i++) {
        wg_put_real(row, method->figures[i], has_figures ? result->figures[i] : (double)NAN,
                    MEASURED_DIGITS);
    }
    wg_put_text(row, note.column, note.text);
}
