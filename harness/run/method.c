#include "harness/run/method.h"

#include <math.h>

enum { MEASURED_DIGITS = 7 };

static const wg_method *running;

int wg_main_by(const wg_program *program, const wg_method *method, int argc, char **argv) {
    running = method;
    wg_exit status = (wg_exit)wg_main(program, argc, argv);
    running = NULL;
    status = method->conclude ? method->conclude(status) : status;
    for (wg_annex *const *annex = wg_annexes_of(method); *annex; annex++) {
        wg_close_annex(*annex);
    }
    return (int)status;
}

wg_annex *const *wg_annexes_of(const wg_method *method) {
    static wg_annex *const none[] = {NULL};
    return method && method->annexes ? method->annexes : none;
}

bool wg_apply_method(wg_agenda *agenda, const wg_flags *flags, wg_reason *why) {
    agenda->method = running;
    return !running || !running->arrange || running->arrange(agenda, flags, why);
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
