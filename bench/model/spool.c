#include "bench/model/spool.h"

#include "bench/model/measuring.h"
#include "harness/device/peaks.h"
#include "harness/run/rows.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DIGITS = 5, COUNTED_DIGITS = 17 };

/* Spare figures of a result: where its layers lie in the workers' file, under their own header. */
enum { SPOOLED_AT = WG_MODEL_FIGURES, SPOOLED_BYTES };
_Static_assert((int)SPOOLED_BYTES < WG_MAX_FIGURES, "figures");

static const char *const PHASES[] = {"forward", "recompute", "backward", "update"};
static const char *const BOUNDS[] = {"", "compute", "memory", "launch"};

static struct {
    FILE *file; /* the workers' */
    const wg_agenda *agenda;
    wg_table *earlier; /* NULL unless there are layers to resume */
    size_t next_earlier;
    /* The adopted rows, as CSV. */
    FILE *adopted;
    char *text;
    size_t size;
    char path[PATH_MAX]; /* of the copy; empty for none */
    size_t copied;
    bool is_copy_stale;
} spool;

static off_t spooled_bytes(void) {
    struct stat status;
    return fstat(fileno(spool.file), &status) == 0 ? status.st_size : 0;
}

static bool load_earlier(wg_reason *why) {
    struct stat status;
    if (stat(spool.path, &status) != 0 || status.st_size == 0) {
        return true;
    }
    spool.earlier = wg_table_load(spool.path, WG_MAY_BE_TORN, why);
    return spool.earlier &&
           (wg_table_columns(spool.earlier) <= WG_MAX_CELLS ||
            wg_table_refuse(spool.earlier, WG_HEADER_ROW, why, "too many columns for the layers"));
}

bool wg_open_spool(const char *folder, bool resumes, wg_reason *why) {
    wg_close_spool();
    spool.file = tmpfile();
    spool.adopted = spool.file ? open_memstream(&spool.text, &spool.size) : NULL;
    if (!spool.adopted) {
        return wg_refuse(why, "cannot make a temporary file for the layers: %s", strerror(errno));
    }
    if (folder) {
        snprintf(spool.path, sizeof spool.path, "%s/layers.csv", folder);
    }
    return !folder || !resumes || load_earlier(why);
}

void wg_spool_agenda(const wg_agenda *agenda) {
    spool.agenda = agenda;
}

void wg_close_spool(void) {
    if (spool.file) {
        fclose(spool.file);
    }
    if (spool.adopted) {
        fclose(spool.adopted);
    }
    free(spool.text);
    wg_table_free(spool.earlier);
    memset(&spool, 0, sizeof spool);
}

/* ---- Rows ---- */

static void put_job(wg_cells *row, const wg_job *job, const wg_settings *settings) {
    const wg_family *family = spool.agenda->family;
    const wg_part *part = spool.agenda->parts;
    while (&part->settings != settings) {
        part++;
    }
    wg_put_text(row, "sweep", part->sweep);
    for (size_t i = 0; i < family->axis_count; i++) {
        const wg_axis *axis = &family->axes[i];
        if (axis->choices) {
            wg_put_text(row, axis->name, axis->choices[job->point->value[i]]);
        } else {
            wg_put_integer(row, axis->name, job->point->value[i]);
        }
    }
    wg_put_text(row, "variant", job->variant->name);
    wg_put_text(row, "origin", wg_origin_names[job->variant->origin]);
    wg_put_text(row, "cache", wg_cache_names[settings->cache]);
    wg_put_text(row, "mode", wg_mode_names[settings->mode]);
    wg_put_text(row, "data", wg_data_names[settings->data]);
}

static double runs_of(const wg_step *step) {
    return (double)(step->end_round - step->first_round);
}

static void put_cost(wg_cells *row, const wg_step *step, const wg_device *device) {
    const wg_work work = {.flops = step->flops, .bytes = step->bytes, .math = step->type};
    const wg_floor least = wg_roofline(device, &work);
    wg_put_real(row, "floor_us", runs_of(step) * least.time_us, DIGITS);
    wg_put_text(row, "bound", BOUNDS[least.bound]);
    wg_put_real(row, "flops", runs_of(step) * step->flops, COUNTED_DIGITS);
    wg_put_real(row, "bytes", runs_of(step) * step->bytes, COUNTED_DIGITS);
}

static void put_kernel(wg_cells *row, const wg_step *step) {
    const wg_result *picked = &step->pick->result;
    wg_put_text(row, "config", picked->config);
    wg_put_text(row, "kernel", wg_is_product(step) ? picked->kernel : "");
    wg_put_real(row, "tiles", picked->tiles > 0 ? (double)picked->tiles : (double)NAN,
                COUNTED_DIGITS);
    wg_put_real(row, "waves", picked->waves, DIGITS + 2);
    /* Without its first dashes, which a spreadsheet would take for a formula's. */
    wg_put_text(row, "shape", step->flags + strlen("--"));
}

void wg_spool_layers(const wg_job *job, const wg_settings *settings, const wg_device *device,
                     const wg_pass *pass, const double *times_us, wg_result *result) {
    const off_t start = spooled_bytes();
    double total_us = 0;
    for (size_t i = 0; i < pass->step_count; i++) {
        total_us += runs_of(&pass->steps[i]) * times_us[i];
    }
    wg_writer writer = {.stream = spool.file, .notation = WG_AS_CSV};
    for (size_t i = 0; i < pass->step_count; i++) {
        const wg_step *step = &pass->steps[i];
        wg_cells row = {.count = 0};
        put_job(&row, job, settings);
        wg_put_integer(&row, "step", (int64_t)i + 1);
        wg_put_text(&row, "layer", wg_step_layer_name(pass, step));
        wg_put_text(&row, "phase", PHASES[step->phase]);
        wg_put_text(&row, "op", step->op);
        wg_put_text(&row, "type", wg_dtype_name(step->type));
        wg_put_text(&row, "ran", step->pick->operation.variant->name);
        wg_put_real(&row, "time_us", runs_of(step) * times_us[i], DIGITS);
        wg_put_real(&row, "share_pct", 100 * runs_of(step) * times_us[i] / total_us, DIGITS);
        put_cost(&row, step, device);
        put_kernel(&row, step);
        if (i == 0) {
            writer = wg_writer_begin(spool.file, WG_AS_CSV, &row);
        }
        wg_writer_add(&writer, &row);
    }
    wg_reason why;
    if (wg_flush(spool.file, "the layers to a temporary file", &why)) {
        result->figures[SPOOLED_AT] = (double)start;
        result->figures[SPOOLED_BYTES] = (double)(spooled_bytes() - start);
    } else {
        fprintf(stderr, "warning: %s\n", why.text);
    }
}

/* ---- Adopting ---- */

static void adopt_measured(const wg_result *result) {
    const size_t size = (size_t)result->figures[SPOOLED_BYTES];
    char *text = calloc(size + 1, 1);
    if (text && pread(fileno(spool.file), text, size, (off_t)result->figures[SPOOLED_AT]) ==
                    (ssize_t)size) {
        fputs(text + (spool.size > 0 ? strcspn(text, "\n") + 1 : 0), spool.adopted);
    } else {
        fputs("warning: cannot read a pass's layers back from their temporary file\n", stderr);
    }
    free(text);
}

static const char *text_in(const wg_cells *row, const char *column) {
    for (const wg_cell *cell = row->items; cell < row->items + row->count; cell++) {
        if (strcmp(cell->column, column) == 0) {
            return cell->text ? cell->text : cell->digits;
        }
    }
    return "";
}

/* The columns before `step` name the pass. */
static bool is_earlier_step(size_t at, const wg_cells *row, size_t step) {
    const wg_table *layers = spool.earlier;
    bool is_same =
        at < wg_table_rows(layers) && wg_table_number(layers, at, "step") == (double)step;
    for (size_t i = 0; is_same && i < wg_table_find(layers, "step"); i++) {
        is_same =
            strcmp(wg_table_cell(layers, at, i), text_in(row, wg_table_heading(layers, i))) == 0;
    }
    return is_same;
}

static void adopt_earlier(const wg_cells *row) {
    const wg_table *layers = spool.earlier;
    size_t at = spool.next_earlier;
    while (at < wg_table_rows(layers) && !is_earlier_step(at, row, 1)) {
        at++;
    }
    wg_writer writer = {.stream = spool.adopted, .notation = WG_AS_CSV};
    for (size_t step = 1; is_earlier_step(at, row, step); step++) {
        wg_cells cells = {.count = 0};
        for (size_t i = 0; i < wg_table_columns(layers); i++) {
            wg_put_text(&cells, wg_table_heading(layers, i), wg_table_cell(layers, at, i));
        }
        if (step == 1 && spool.size == 0) {
            writer = wg_writer_begin(spool.adopted, WG_AS_CSV, &cells);
        }
        wg_writer_add(&writer, &cells);
        spool.next_earlier = ++at;
    }
}

/* The copy is left alone until a row is measured, since only then have all kept rows been seen. */
void wg_adopt_layers(const wg_cells *row, const wg_result *measured) {
    const bool is_ok = strcmp(text_in(row, "status"), "ok") == 0;
    if (is_ok && measured && measured->figures[SPOOLED_BYTES] > 0) {
        adopt_measured(measured);
    } else if (is_ok && !measured && spool.earlier) {
        adopt_earlier(row);
    }
    fflush(spool.adopted);
    spool.is_copy_stale |= measured != NULL;
    wg_copy_spool(&(wg_reason){{0}});
}

/* ---- Reading back ---- */

static bool write_rest(const char *path, wg_reason *why) {
    FILE *copy = fopen(path, spool.copied > 0 ? "ae" : "we");
    if (!copy) {
        return wg_refuse(why, "cannot write layers.csv: %s", strerror(errno));
    }
    fwrite(spool.text + spool.copied, 1, spool.size - spool.copied, copy);
    return wg_close(copy, "layers.csv", why);
}

/* In one step, so that neither a kill nor a full disk costs the earlier layers. */
static bool replace_copy(wg_reason *why) {
    char draft[sizeof spool.path + sizeof ".new"];
    snprintf(draft, sizeof draft, "%s.new", spool.path);
    const bool is_replaced =
        write_rest(draft, why) && (rename(draft, spool.path) == 0 ||
                                   wg_refuse(why, "cannot write layers.csv: %s", strerror(errno)));
    unlink(draft);
    return is_replaced;
}

bool wg_copy_spool(wg_reason *why) {
    if (!spool.path[0] || !spool.is_copy_stale) {
        return true;
    }
    bool is_written = true;
    if (spool.size > 0) {
        is_written = spool.copied > 0 ? write_rest(spool.path, why) : replace_copy(why);
    } else if (spool.earlier) {
        unlink(spool.path);
    }
    spool.copied = is_written ? spool.size : 0;
    spool.is_copy_stale = !is_written;
    return is_written;
}

wg_table *wg_read_spool(wg_reason *why) {
    if (spool.size == 0) {
        wg_refuse(why, "no layers were timed");
        return NULL;
    }
    return wg_table_parse("layers.csv", spool.text, spool.size, WG_WHOLE_FILE, why);
}
