#include "harness/run/resume.h"

#include "harness/run/rows.h"
#include "harness/run/settings.h"
#include "harness/table/records.h"
#include "version.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define ADVICE "; repeat the command in commands.txt, with --resume"

static size_t end_of_records(const wg_text *text, size_t records) {
    return wg_end_of_records((wg_span){text->bytes, text->size}, records);
}

/* Through the open stream, since closing another would give up the lock. */
static bool read_whole(FILE *stream, wg_text *text, wg_reason *why) {
    struct stat status;
    if (fstat(fileno(stream), &status) != 0 || status.st_size > (off_t)WG_MAX_TABLE_MIB << 20) {
        return wg_refuse(why, "%s is not a file of at most %d MiB", text->source, WG_MAX_TABLE_MIB);
    }
    text->size = (size_t)status.st_size;
    text->bytes = calloc(text->size + 1, 1);
    return (text->bytes && fread(text->bytes, 1, text->size, stream) == text->size) ||
           wg_refuse(why, "cannot read %s", text->source);
}

static bool has_our_columns(const wg_table *rows, const wg_job_list *job_list, wg_reason *why) {
    wg_named_row header;
    wg_result_header(job_list->benchmark, &header);
    bool is_same = wg_table_columns(rows) == header.row.count;
    for (size_t i = 0; is_same && i < header.row.count; i++) {
        is_same = strcmp(wg_table_heading(rows, i), header.row.items[i].column) == 0;
    }
    return is_same || wg_table_refuse(rows, WG_HEADER_ROW, why,
                                      "its columns are not those that this program writes");
}

/* Files are compared by content. One that the rows name by another path keeps that path. */
static bool match_files(wg_prior_run *earlier, size_t row, const wg_job_list *job_list, size_t job,
                        wg_reason *why) {
    const wg_benchmark *benchmark = job_list->benchmark;
    const wg_case *point = wg_find_job(job_list, job).job.point;
    for (size_t i = 0; i < benchmark->file_axis_count; i++) {
        const wg_file_axis *file = &benchmark->file_axes[i];
        const char **ours = &file->choices[point->value[file->axis]];
        const char *theirs =
            wg_table_text(earlier->rows, row, job_list->family->axes[file->axis].name);
        const bool has_same_path = strcmp(theirs, *ours) == 0;
        if (strcmp(wg_table_text(earlier->rows, row, file->digest_column), file->digest(point)) !=
            0) {
            /* Another path is reported as any other axis is. */
            return !has_same_path || wg_table_refuse(earlier->rows, row, why,
                                                     "the %s %.96s has changed", file->noun, *ours);
        }
        if (!has_same_path && WG_PUSH(&earlier->aliases, (wg_path_alias){ours, *ours})) {
            *ours = theirs;
        }
    }
    return true;
}

static bool is_row_of(const wg_table *rows, size_t row, const wg_job_list *job_list, size_t job,
                      wg_reason *why) {
    static const char *const KEYS[] = {"sweep", "variant", "cache", "mode", "data", NULL};
    if (job >= job_list->job_count) {
        return wg_table_refuse(rows, row, why, "more rows than this command makes" ADVICE);
    }
    const wg_result blank = wg_blank_result(WG_OK, "");
    wg_named_row wanted;
    wg_result_row(job_list, job, &blank, &wanted);
    for (size_t i = 0; i < wanted.row.count; i++) {
        const wg_cell *cell = &wanted.row.items[i];
        const wg_span column = wg_span_of(cell->column);
        const char *ours = cell->text ? cell->text : cell->digits;
        const bool is_key = wg_find_word(KEYS, column) != WG_NO_WORD ||
                            wg_find_axis(job_list->family, column) != WG_NO_WORD;
        if (is_key && strcmp(wg_table_cell(rows, row, i), ours) != 0) {
            return wg_table_refuse(rows, row, why,
                                   "%s is '%.32s', where this command has '%s'" ADVICE,
                                   cell->column, wg_table_cell(rows, row, i), ours);
        }
    }
    return true;
}

/* An interrupted run ends with the rows of jobs that broke a worker, ahead of their turn. */
static bool are_early_failures(const wg_table *rows, size_t row, const wg_job_list *job_list,
                               size_t job) {
    wg_reason unused;
    for (; row < wg_table_rows(rows) && job < job_list->job_count; job++) {
        row += wg_read_result(rows, row).status == WG_FAILED &&
               is_row_of(rows, row, job_list, job, &unused);
    }
    return row == wg_table_rows(rows);
}

static bool parse_rows(wg_prior_run *earlier, wg_reason *why) {
    const wg_text *text = &earlier->text;
    const size_t whole = end_of_records(text, SIZE_MAX);
    if (whole == 0) {
        static const char START[] = "family,sweep,";
        const size_t length = text->size < strlen(START) ? text->size : strlen(START);
        return strncmp(text->bytes, START, length) == 0 || /* a header that was cut short */
               wg_refuse(why, "%s holds no results", text->source);
    }
    earlier->rows = wg_table_parse(text->source, text->bytes, whole, WG_WHOLE_FILE, why);
    return earlier->rows;
}

bool wg_open_prior_run(const wg_folder_entry *entry, wg_prior_run *earlier, wg_reason *why) {
    *earlier = (wg_prior_run){0};
    snprintf(earlier->text.source, sizeof earlier->text.source, "%s.csv", entry->family);
    return wg_folder_reopen(entry, &earlier->stream, why) &&
           (!earlier->stream ||
            (read_whole(earlier->stream, &earlier->text, why) && parse_rows(earlier, why) &&
             wg_folder_load_settings(entry, &earlier->settings, why)));
}

static bool has_our_version(const wg_folder_entry *entry, wg_reason *why) {
    static const char *const ours[][2] = {{"warpgauge", WG_VERSION}, {"commit", WG_COMMIT}};
    wg_environment record = {0};
    bool is_same = wg_folder_load_environment(entry, &record, why);
    for (size_t i = 0; is_same && i < WG_COUNT(ours); i++) {
        const char *theirs = wg_environment_of_family(&record, entry->family, ours[i][0]);
        is_same = !*theirs || strcmp(theirs, ours[i][1]) == 0 ||
                  wg_refuse(why, "the build has changed: %s %.48s began this run, and this is %s",
                            ours[i][0], theirs, ours[i][1]);
    }
    wg_environment_free(&record);
    return is_same;
}

bool wg_check_prior_run(const wg_folder_entry *entry, wg_prior_run *earlier,
                        const wg_job_list *job_list, wg_reason *why) {
    const bool has_settings = earlier->settings.count > 0;
    if (!earlier->rows && !has_settings) {
        return true;
    }
    if (!has_our_version(entry, why) ||
        (has_settings && !wg_check_build(&earlier->settings, entry->settings, why)) ||
        (earlier->rows && !has_our_columns(earlier->rows, job_list, why))) {
        return false;
    }
    if (!has_settings) {
        return wg_refuse(why, "%s.settings is missing, so the flags of its rows are unknown",
                         entry->family);
    }
    wg_reason changes;
    const wg_change change = wg_compare_settings(job_list, &earlier->settings, &changes);
    /* For a changed input, the first row that differs is more informative than the digest. */
    if (change != WG_FLAGS_CHANGED &&
        !wg_match_prior_rows(earlier, job_list, 0, !job_list->benchmark->follow_up, why)) {
        return false;
    }
    return change == WG_NOTHING_CHANGED || wg_refuse(why, "%s" ADVICE, changes.text);
}

bool wg_match_prior_rows(wg_prior_run *earlier, const wg_job_list *job_list, size_t first_row,
                         bool is_last, wg_reason *why) {
    const wg_table *rows = earlier->rows;
    earlier->first_row = first_row;
    earlier->kept = 0;
    if (!earlier->stream || !rows) {
        return true;
    }
    size_t job = 0;
    while (
        first_row + job < wg_table_rows(rows) &&
        (job >= job_list->job_count || match_files(earlier, first_row + job, job_list, job, why)) &&
        is_row_of(rows, first_row + job, job_list, job, why)) {
        job++;
    }
    const bool is_finished = job == job_list->job_count;
    if ((is_last || !is_finished) && !are_early_failures(rows, first_row + job, job_list, job)) {
        return false;
    }
    earlier->kept = is_finished ? job : wg_find_job(job_list, job).case_start;
    earlier->kept_bytes = end_of_records(&earlier->text, 1 + first_row + earlier->kept);
    return true;
}

void wg_prior_run_free(wg_prior_run *earlier) {
    if (earlier->stream) {
        fclose(earlier->stream);
    }
    while (earlier->aliases.count > 0) {
        const wg_path_alias *last = &earlier->aliases.items[--earlier->aliases.count];
        *last->choice = last->typed;
    }
    free(earlier->aliases.items);
    wg_environment_free(&earlier->settings);
    free(earlier->text.bytes);
    wg_table_free(earlier->rows);
    *earlier = (wg_prior_run){0};
}

wg_result wg_prior_result(const wg_prior_run *earlier, const wg_job_list *job_list, size_t job) {
    const size_t row = earlier->first_row + job;
    wg_result result = wg_read_result(earlier->rows, row);
    const char *const *figures = job_list->benchmark->figures;
    for (size_t i = 0; figures && figures[i]; i++) {
        result.figures[i] = wg_table_number(earlier->rows, row, figures[i]);
    }
    for (size_t i = 0; i < job_list->family->column_count; i++) {
        result.derived[i] = wg_table_number(earlier->rows, row, job_list->family->columns[i].name);
    }
    return result;
}
