#include "harness/run/rows.h"

#include <math.h>

const char *const wg_origin_names[] = {"ours", "vendor", "host", "user"};
const char *const wg_status_names[] = {"ok", "wrong", "skipped", "failed", NULL};
const char *const wg_bound_names[] = {"", "compute", "memory", "launch", NULL};

static void add_measured(wg_cells *row, const char *column, double value) {
    wg_put_real(row, column, value, WG_MEASURED_DIGITS);
}

static void add_count(wg_cells *row, const char *column, int64_t count) {
    wg_put_real(row, column, count >= 0 ? (double)count : (double)NAN, WG_EXACT_DIGITS);
}

void wg_put_axes(wg_cells *row, const wg_family *family, const wg_case *point) {
    for (size_t i = 0; i < family->axis_count; i++) {
        const wg_axis *axis = &family->axes[i];
        if (axis->choices) {
            wg_put_text(row, axis->name, axis->choices[point->value[i]]);
        } else {
            wg_put_integer(row, axis->name, point->value[i]);
        }
    }
}

static void add_case(const wg_family *family, const wg_job_set *set, size_t case_index,
                     wg_named_row *out) {
    wg_put_text(&out->row, "name", wg_case_name(family, set, case_index, out->name));
    wg_put_axes(&out->row, family, &set->cases.points[case_index]);
}

static void add_derived(wg_cells *row, const wg_family *family, const double *values) {
    for (size_t i = 0; i < family->column_count; i++) {
        add_measured(row, family->columns[i].name, values[i]);
    }
}

void wg_case_row(const wg_family *family, const wg_job_set *set, size_t case_index,
                 wg_named_row *out) {
    out->row.count = 0;
    add_case(family, set, case_index, out);
    double derived[WG_MAX_DERIVED];
    wg_derive_columns(family, &set->cases.points[case_index], derived);
    add_derived(&out->row, family, derived);
}

static void add_times(wg_cells *row, const wg_result *result) {
    add_measured(row, "time_us", result->time_us.median);
    add_measured(row, "time_lo_us", result->time_us.low);
    add_measured(row, "time_hi_us", result->time_us.high);
    add_count(row, "samples", result->samples);
    add_measured(row, "spread_pct", (double)NAN);
    add_measured(row, "item_us", result->item_us);
    add_measured(row, "tflops", result->tflops);
    add_measured(row, "gbps", result->gbps);
    add_measured(row, "vs_vendor", result->vs_vendor.median);
    add_measured(row, "vs_vendor_lo", result->vs_vendor.low);
    add_measured(row, "vs_vendor_hi", result->vs_vendor.high);
}

static void add_work(wg_cells *row, const wg_family *family, const wg_work *work) {
    bool is_taken = wg_find_axis(family, wg_span_of("bytes")) != WG_NO_WORD;
    wg_put_real(row, "flops", work->flops, WG_EXACT_DIGITS);
    wg_put_real(row, is_taken ? "work_bytes" : "bytes", work->bytes, WG_EXACT_DIGITS);
}

static void add_what_ran(wg_cells *row, const wg_result *result) {
    add_measured(row, "error", result->error);
    wg_put_text(row, "config", result->config);
    wg_put_text(row, "kernel", result->kernel);
    add_count(row, "tiles", result->tiles);
    add_measured(row, "waves", result->waves);
    add_count(row, "workspace_bytes", result->workspace_bytes);
}

static void add_counters(wg_cells *row, const wg_result *result) {
    for (size_t i = 0; i < WG_COUNTERS; i++) {
        const bool is_count = i == WG_DRAM_BYTES || i == WG_BANK_CONFLICTS;
        wg_put_real(row, wg_counter_names[i], result->counters[i],
                    is_count ? WG_EXACT_DIGITS : WG_MEASURED_DIGITS);
    }
}

static void add_conditions(wg_cells *row, const wg_settings *settings, const wg_work *work,
                           const wg_result *result) {
    wg_put_text(row, "cache", wg_cache_names[settings->cache]);
    wg_put_text(row, "mode", wg_mode_names[settings->mode]);
    wg_put_text(row, "data", wg_data_names[settings->data]);
    add_measured(row, "sm_mhz", result->sm_mhz);
    add_measured(row, "watts", result->watts);
    add_measured(row, "joules", result->joules);
    add_measured(row, "pj_per_byte",
                 work->bytes > 0 ? 1e12 * result->joules / work->bytes : (double)NAN);
    wg_put_text(row, "throttle", result->throttle);
}

static void add_own_columns(wg_cells *row, const wg_benchmark *benchmark, const wg_case *point,
                            const wg_result *result) {
    for (size_t i = 0; benchmark->figures && benchmark->figures[i]; i++) {
        add_measured(row, benchmark->figures[i],
                     result->status == WG_OK ? result->figures[i] : (double)NAN);
    }
    for (size_t i = 0; i < benchmark->file_axis_count; i++) {
        const wg_file_axis *file = &benchmark->file_axes[i];
        wg_put_text(row, file->digest_column, point ? file->digest(point) : "");
    }
}

static void fill(const wg_benchmark *benchmark, const wg_job_slot *slot, const wg_work *work,
                 const wg_result *result, wg_named_row *out) {
    const wg_family *family = benchmark->program->family;
    wg_result untimed = wg_blank_result(result->status, "");
    wg_cells *row = &out->row;
    row->count = 0;
    wg_put_text(row, "family", family->name);
    wg_put_text(row, "sweep", slot->set->sweep);
    add_case(family, slot->set, slot->case_index, out);
    wg_put_text(row, "variant", slot->job.variant->name);
    wg_put_text(row, "origin", wg_origin_names[slot->job.variant->origin]);
    wg_put_text(row, "status", wg_status_names[result->status]);
    add_times(row, result->status == WG_OK ? result : &untimed);
    add_work(row, family, work);
    add_measured(row, "floor_us", result->floor_us);
    wg_put_text(row, "bound", wg_bound_names[result->bound]);
    add_what_ran(row, result);
    wg_put_text(row, "fallbacks",
                wg_name_bits(wg_fallback_names, result->fallbacks, out->fallbacks));
    wg_put_text(row, "causes", wg_name_bits(wg_cause_names, result->causes, out->causes));
    if (wg_find_axis(family, wg_span_of("pad")) != WG_NO_WORD) {
        wg_put_text(row, "padding", result->padding);
    }
    add_derived(row, family, result->derived);
    add_counters(row, result);
    add_conditions(row, &slot->set->settings, work, result);
    add_own_columns(row, benchmark, slot->job.point, result);
    /* Last, so that a torn line with all its fields has lost only some of its note. */
    wg_put_text(row, "note", result->note);
}

void wg_result_row(const wg_job_list *job_list, size_t job, const wg_result *result,
                   wg_named_row *out) {
    wg_job_slot slot = wg_find_job(job_list, job);
    wg_work work;
    wg_reason why;
    if (!wg_describe_case(job_list->family, slot.job.point, &work, &why)) {
        work.flops = work.bytes = (double)NAN;
    }
    fill(job_list->benchmark, &slot, &work, result, out);
}

void wg_result_header(const wg_benchmark *benchmark, wg_named_row *out) {
    wg_case point = {{0}};
    wg_job_set set = {.sweep = "", .cases = {.points = &point, .count = 1}};
    wg_job_slot slot = {.set = &set, .job.variant = &(wg_variant){.name = ""}};
    fill(benchmark, &slot, &(wg_work){0}, &(wg_result){0}, out);
}

/* ---- Reading a row back ---- */

static int64_t read_count(const wg_table *table, size_t row, const char *column) {
    const double count = wg_table_number(table, row, column);
    return count >= 0 && count < (double)INT64_MAX ? (int64_t)count : -1;
}

static size_t read_choice(const wg_table *table, size_t row, const char *column,
                          const char *const *names, size_t otherwise) {
    const size_t index = wg_find_word(names, wg_span_of(wg_table_text(table, row, column)));
    return index == WG_NO_WORD ? otherwise : index;
}

wg_result wg_read_result(const wg_table *table, size_t row) {
    wg_result result =
        wg_blank_result((wg_status)read_choice(table, row, "status", wg_status_names, WG_FAILED),
                        wg_table_text(table, row, "note"));
    const struct {
        const char *column;
        double *value;
    } figures[] = {{"time_us", &result.time_us.median},
                   {"time_lo_us", &result.time_us.low},
                   {"time_hi_us", &result.time_us.high},
                   {"vs_vendor", &result.vs_vendor.median},
                   {"vs_vendor_lo", &result.vs_vendor.low},
                   {"vs_vendor_hi", &result.vs_vendor.high},
                   {"item_us", &result.item_us},
                   {"tflops", &result.tflops},
                   {"gbps", &result.gbps},
                   {"floor_us", &result.floor_us},
                   {"error", &result.error},
                   {"waves", &result.waves},
                   {"sm_mhz", &result.sm_mhz},
                   {"watts", &result.watts},
                   {"joules", &result.joules}};
    for (size_t i = 0; i < WG_COUNT(figures); i++) {
        *figures[i].value = wg_table_number(table, row, figures[i].column);
    }
    for (size_t i = 0; i < WG_COUNTERS; i++) {
        result.counters[i] = wg_table_number(table, row, wg_counter_names[i]);
    }
    result.bound = (wg_bound)read_choice(table, row, "bound", wg_bound_names, WG_BOUND_UNKNOWN);
    result.samples = read_count(table, row, "samples");
    result.tiles = read_count(table, row, "tiles");
    result.workspace_bytes = read_count(table, row, "workspace_bytes");
    result.fallbacks = wg_parse_bits(wg_fallback_names, wg_table_text(table, row, "fallbacks"));
    result.causes = wg_parse_bits(wg_cause_names, wg_table_text(table, row, "causes"));
    wg_append(result.padding, sizeof result.padding, "%s", wg_table_text(table, row, "padding"));
    wg_append(result.config, sizeof result.config, "%s", wg_table_text(table, row, "config"));
    wg_append(result.kernel, sizeof result.kernel, "%s", wg_table_text(table, row, "kernel"));
    wg_append(result.throttle, sizeof result.throttle, "%s", wg_table_text(table, row, "throttle"));
    return result;
}
