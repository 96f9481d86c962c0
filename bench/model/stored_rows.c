#include "bench/model/stored_rows.h"

#include "bench/model/family.h"
#include "bench/network/catalog.h"
#include "bench/network/framework.h"
#include "harness/plan/cases.h"
#include "harness/plan/cells.h"

#include <math.h>
#include <sys/stat.h>

static bool read_case(const wg_table *rows, size_t row, wg_case *point, wg_reason *why) {
    for (size_t i = 0; i < wg_model_family.axis_count; i++) {
        const wg_axis *axis = &wg_model_family.axes[i];
        const char *cell = wg_table_text(rows, row, axis->name);
        point->value[i] = axis->initial;
        if (*cell && !wg_parse_cell(axis, cell, ',', &point->value[i], why)) {
            return false;
        }
    }
    return true;
}

static bool has_flops(const wg_case *point, double flops, wg_reason *why) {
    wg_work work;
    return wg_describe_case(&wg_model_family, point, &work, why) &&
           fabs(work.flops - flops) <= 1e-9 * flops;
}

bool wg_recompute_framework_bytes(const wg_table *rows, size_t row, double *bytes,
                                  double *gradient_bytes) {
    const char *name = wg_table_text(rows, row, "model");
    struct stat file;
    wg_reason why;
    wg_case point = {{0}};
    const bool is_builtin = wg_is_builtin_network(name);
    if (!is_builtin && (stat(name, &file) != 0 || !S_ISREG(file.st_mode) ||
                        !wg_add_network(name, &(wg_notes){0}, &why))) {
        return false;
    }
    if (!read_case(rows, row, &point, &why) ||
        (!is_builtin && !has_flops(&point, wg_table_number(rows, row, "flops"), &why))) {
        return false;
    }
    wg_model_case opened;
    wg_framework_memory memory = {0};
    if (wg_open_model_case(&point, &opened, &why)) {
        memory = wg_estimate_framework_memory(&opened.network, &opened.spec);
    }
    wg_network_free(&opened.network);
    *bytes = memory.reserved;
    *gradient_bytes = memory.gradient_bytes;
    return *bytes > 0;
}
