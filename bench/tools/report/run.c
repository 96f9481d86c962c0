#include "bench/tools/report/run.h"

#include "bench/tools/plot/files.h"
#include "bench/tools/report/memory.h"
#include "harness/base/number.h"
#include "harness/base/words.h"
#include "harness/results/result_file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool has_content(const wg_path *path) {
    struct stat status;
    return stat(path->text, &status) == 0 && status.st_size > 0;
}

static bool read_entries(wg_reported_run *run, wg_reason *why) {
    run->entries = wg_new_array(run->results.row_count, sizeof *run->entries);
    for (size_t i = 0; i < run->results.row_count; i++) {
        const wg_record *record = &run->results.rows[i];
        if (record->index == 0 && !wg_add_timings(&run->timings, record->table, why)) {
            return false;
        }
        run->entries[run->entry_count++].record = *record;
    }
    for (size_t i = 0; i < run->entry_count; i++) {
        run->entries[i].timing = &run->timings.items[i];
    }
    return true;
}

static bool find_checks(wg_reported_run *run, wg_reason *why) {
    static const char *const NEEDED[] = {"check", "verdict"};
    run->checks = wg_run_table(run, "doctor");
    for (size_t i = 0; run->checks && i < WG_COUNT(NEEDED); i++) {
        if (wg_table_find(run->checks, NEEDED[i]) == WG_NO_COLUMN) {
            return wg_table_refuse(run->checks, WG_HEADER_ROW, why, "no column is named %s",
                                   NEEDED[i]);
        }
    }
    return true;
}

static bool read_layers(wg_reported_run *run, wg_reason *why) {
    wg_path path;
    return wg_format_path(&path, why, "%s/layers.csv", run->path) &&
           (!has_content(&path) ||
            (run->layers = wg_load_result_table(path.text, WG_MAY_BE_TORN, why)));
}

static bool read_commands(wg_reported_run *run, wg_reason *why) {
    wg_path path;
    return wg_format_path(&path, why, "%s/commands.txt", run->path) &&
           (!has_content(&path) || wg_text_load(path.text, &run->commands, why));
}

bool wg_load_reported_run(const char *path, wg_reported_run *run, wg_reason *why) {
    *run = (wg_reported_run){.path = path};
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISDIR(status.st_mode)) {
        return wg_refuse(why, "give a run's folder, not a file: %s", path);
    }
    if (!wg_load_results(path, false, &run->results, why)) {
        return false;
    }
    run->label = wg_results_label(&run->results);
    return read_entries(run, why) && find_checks(run, why) && read_layers(run, why) &&
           read_commands(run, why);
}

void wg_free_reported_run(wg_reported_run *run) {
    wg_free_results(&run->results);
    wg_timings_free(&run->timings);
    wg_table_free(run->layers);
    free(run->entries);
    free(run->commands.bytes);
}

const char *wg_run_fact(const wg_reported_run *run, const char *key) {
    return wg_results_setting(&run->results, key, "");
}

const wg_table *wg_run_table(const wg_reported_run *run, const char *stem) {
    for (size_t i = 0; i < run->results.row_count + run->results.side_row_count; i++) {
        if (strcmp(run->results.rows[i].family, stem) == 0) {
            return run->results.rows[i].table;
        }
    }
    return NULL;
}

bool wg_check_applies(const wg_reported_run *run, size_t row) {
    const char *checked = wg_table_text(run->checks, row, "uuid");
    const char *measured = wg_run_fact(run, "uuid");
    return !*checked || !*measured || strcmp(checked, measured) == 0;
}

wg_label wg_entry_text(const wg_entry *entry, const char *column) {
    wg_span cell = wg_span_of(wg_record_text(&entry->record, column));
    wg_span axes = wg_span_of(entry->timing->axes);
    for (wg_span setting; cell.length == 0 && wg_next_item(&axes, ' ', &setting);) {
        if (wg_skip_prefix(&setting, column) && wg_skip_prefix(&setting, "=")) {
            cell = setting;
        }
    }
    wg_label label = {""};
    memcpy(label.text, cell.start,
           cell.length < sizeof label.text ? cell.length : sizeof label.text - 1);
    return label;
}

double wg_entry_number(const wg_entry *entry, const char *column) {
    return wg_read_number(wg_entry_text(entry, column).text);
}

bool wg_entry_is(const wg_entry *entry, const char *column, const char *text) {
    return strcmp(wg_entry_text(entry, column).text, text) == 0;
}

wg_label wg_entry_label(const wg_entry *entry, const char *pattern) {
    return wg_record_label(&entry->record, pattern);
}
