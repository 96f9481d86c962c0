#include "bench/model/layer_rows.h"

#include "bench/model/family.h"
#include "harness/device/peaks.h"
#include "harness/run/rows.h"

#include <math.h>
#include <string.h>

enum { DIGITS = 5, COUNTED_DIGITS = 17 };

static const char *const PHASES[] = {"forward", "recompute", "backward", "update"};

wg_side_table wg_layer_side_table = {"layers.csv", .after_key = "step", .is_read_back = true};

static void put_job(wg_cells *row, const wg_job *job, const wg_settings *settings) {
    wg_put_text(row, "sweep", job->sweep);
    wg_put_axes(row, &wg_model_family, job->point);
    wg_put_text(row, "variant", job->variant->name);
    wg_put_text(row, "origin", wg_origin_names[job->variant->origin]);
    wg_put_text(row, "cache", wg_cache_names[settings->cache]);
    wg_put_text(row, "mode", wg_mode_names[settings->mode]);
    wg_put_text(row, "data", wg_data_names[settings->data]);
}

static double runs_of(const wg_step *step) {
    return (double)(step->end_micro_batch - step->first_micro_batch);
}

static void put_cost(wg_cells *row, const wg_step *step, const wg_device *device) {
    const wg_work work = {.flops = step->flops, .bytes = step->bytes, .math = step->type};
    const wg_floor least = wg_roofline(device, &work);
    wg_put_real(row, "floor_us", runs_of(step) * least.time_us, DIGITS);
    wg_put_text(row, "bound", wg_bound_names[least.bound]);
    wg_put_real(row, "flops", runs_of(step) * step->flops, COUNTED_DIGITS);
    wg_put_real(row, "bytes", runs_of(step) * step->bytes, COUNTED_DIGITS);
}

static void put_kernel(wg_cells *row, const wg_step *step) {
    const wg_result *picked = &step->tuned->result;
    wg_put_text(row, "config", picked->config);
    wg_put_text(row, "kernel", wg_is_matmul(step) ? picked->kernel : "");
    wg_put_real(row, "tiles", picked->tiles > 0 ? (double)picked->tiles : (double)NAN,
                COUNTED_DIGITS);
    wg_put_real(row, "waves", picked->waves, DIGITS + 2);
    /* Without its first dashes, which a spreadsheet would take for a formula's. */
    wg_put_text(row, "shape", step->flags + strlen("--"));
}

void wg_add_layers(const wg_job *job, const wg_settings *settings, const wg_device *device,
                   const wg_pass *pass, const double *times_us) {
    double total_us = 0;
    for (size_t i = 0; i < pass->steps.count; i++) {
        total_us += runs_of(&pass->steps.items[i]) * times_us[i];
    }
    for (size_t i = 0; i < pass->steps.count; i++) {
        const wg_step *step = &pass->steps.items[i];
        wg_cells row = {.count = 0};
        put_job(&row, job, settings);
        wg_put_integer(&row, "step", (int64_t)i + 1);
        wg_put_text(&row, "layer", wg_step_layer_name(pass, step));
        wg_put_text(&row, "phase", PHASES[step->phase]);
        wg_put_text(&row, "op", step->op);
        wg_put_text(&row, "type", wg_dtype_name(step->type));
        wg_put_text(&row, "ran", step->tuned->operation.variant->name);
        wg_put_real(&row, "time_us", runs_of(step) * times_us[i], DIGITS);
        wg_put_real(&row, "share_pct", 100 * runs_of(step) * times_us[i] / total_us, DIGITS);
        put_cost(&row, step, device);
        put_kernel(&row, step);
        wg_add_to_side_table(&wg_layer_side_table, &row, i == 0);
    }
}
