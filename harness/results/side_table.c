#include "harness/results/side_table.h"

#include "harness/base/array.h"
#include "harness/table/records.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct wg_side_table_state {
    FILE *spool;     /* where each entry stands under a header of its own */
    off_t taken;     /* of the spool's bytes */
    bool has_warned; /* in this worker */

    WG_ARRAY(char) text; /* the table, as CSV */
    size_t header_size, key_cells;
    WG_ARRAY(size_t) starts; /* of the entries */
    bool is_within_entry;

    size_t copied; /* of the text's bytes, in the folder's file; 0 if that must be written anew */
} state;

static off_t size_of(FILE *file) {
    struct stat status;
    return fstat(fileno(file), &status) == 0 ? status.st_size : 0;
}

/* ---- In the worker ---- */

/* Whole or not at all, since the next row would be joined to a torn one. */
static bool spool_text(FILE *spool, const char *text, size_t size) {
    const off_t before = size_of(spool);
    const ssize_t written = write(fileno(spool), text, size);
    if (written > 0 && written < (ssize_t)size && ftruncate(fileno(spool), before) == 0) {
        errno = ENOSPC;
    }
    return written == (ssize_t)size;
}

void wg_add_to_side_table(const wg_side_table *side_table, const wg_cells *row, bool begins_entry) {
    state *self = side_table->state;
    if (!self || self->has_warned) {
        return;
    }
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (stream) {
        wg_writer writer = begins_entry ? wg_writer_begin(stream, WG_AS_CSV, row)
                                        : (wg_writer){.stream = stream, .notation = WG_AS_CSV};
        wg_writer_add(&writer, row);
    }
    if (!stream || fclose(stream) != 0 || !spool_text(self->spool, text, size)) {
        fprintf(stderr, "warning: %s will lack rows: cannot write a temporary file: %s\n",
                side_table->name, strerror(errno));
        self->has_warned = true;
    }
    free(text);
}

/* ---- Taking rows in ---- */

static bool append(state *self, wg_span record) {
    if (!WG_RESERVE(&self->text, self->text.count + record.length)) {
        return false;
    }
    memcpy(self->text.items + self->text.count, record.start, record.length);
    self->text.count += record.length;
    return true;
}

static bool has_at(const state *self, size_t start, wg_span part) {
    return start + part.length <= self->text.count &&
           memcmp(self->text.items + start, part.start, part.length) == 0;
}

static void drop_entry(state *self, size_t entry) {
    const size_t start = self->starts.items[entry];
    const size_t end =
        entry + 1 < self->starts.count ? self->starts.items[entry + 1] : self->text.count;
    memmove(self->text.items + start, self->text.items + end, self->text.count - end);
    self->text.count -= end - start;
    self->starts.count--;
    for (size_t i = entry; i < self->starts.count; i++) {
        self->starts.items[i] = self->starts.items[i + 1] - (end - start);
    }
    self->copied = 0;
}

static bool begin_entry(state *self, wg_span key) {
    for (size_t i = 0; i < self->starts.count; i++) {
        if (has_at(self, self->starts.items[i], key)) {
            drop_entry(self, i);
            break;
        }
    }
    self->is_within_entry = WG_PUSH(&self->starts, self->text.count);
    return self->is_within_entry;
}

static bool take_row(state *self, wg_span record) {
    const wg_span key = {record.start, wg_end_of_cells(record, self->key_cells)};
    const bool goes_on =
        self->is_within_entry && has_at(self, self->starts.items[self->starts.count - 1], key);
    return (goes_on || begin_entry(self, key)) && append(self, record);
}

static bool refuse_columns(const wg_side_table *side_table, wg_reason *why) {
    return wg_refuse(why, "%s: its columns are not those that this program writes",
                     side_table->name);
}

static bool take_header(const wg_side_table *side_table, wg_span record, wg_reason *why) {
    state *self = side_table->state;
    const size_t length = strlen(side_table->after_key);
    for (size_t cells = 0, at = 0; at + length < record.length;
         at = wg_end_of_cells(record, ++cells)) {
        if (memcmp(record.start + at, side_table->after_key, length) == 0 &&
            record.start[at + length] == ',') {
            self->key_cells = cells;
            self->header_size = record.length;
            return append(self, record) || wg_refuse(why, "no memory for %s", side_table->name);
        }
    }
    return refuse_columns(side_table, why);
}

static bool take_record(const wg_side_table *side_table, wg_span record, bool is_first,
                        wg_reason *why) {
    state *self = side_table->state;
    if (self->text.count == 0) {
        return take_header(side_table, record, why);
    }
    if (record.length == self->header_size && has_at(self, 0, record)) {
        self->is_within_entry = false;
        return true;
    }
    if (is_first) {
        return refuse_columns(side_table, why);
    }
    return take_row(self, record) || wg_refuse(why, "no memory for %s", side_table->name);
}

/* Adds the size of the text's whole records to `taken`, which is 0 at the start of a file. */
static bool take_text(const wg_side_table *side_table, wg_span text, off_t *taken, wg_reason *why) {
    for (size_t length; (length = wg_end_of_records(text, 1)) > 0; *taken += (off_t)length) {
        if (!take_record(side_table, (wg_span){text.start, length}, *taken == 0, why)) {
            return false;
        }
        text = (wg_span){text.start + length, text.length - length};
    }
    return true;
}

static bool take_spooled(const wg_side_table *side_table, wg_reason *why) {
    state *self = side_table->state;
    const off_t waiting = size_of(self->spool) - self->taken;
    if (waiting <= 0) {
        return true;
    }
    char *text = malloc((size_t)waiting);
    const ssize_t size = text ? pread(fileno(self->spool), text, (size_t)waiting, self->taken) : -1;
    const bool is_taken =
        size >= 0 ? take_text(side_table, (wg_span){text, (size_t)size}, &self->taken, why)
                  : wg_refuse(why, "cannot read %s back: %s", side_table->name, strerror(errno));
    free(text);
    return is_taken;
}

static bool take_earlier(const wg_side_table *side_table, const wg_folder_entry *folder,
                         wg_reason *why) {
    wg_text text = {0};
    off_t taken = 0;
    const bool is_taken = wg_folder_read(folder, side_table->name, &text, why) &&
                          take_text(side_table, (wg_span){text.bytes, text.size}, &taken, why);
    free(text.bytes);
    return is_taken;
}

/* ---- In the supervisor ---- */

bool wg_open_side_table(wg_side_table *side_table, const wg_folder_entry *folder, bool resumes,
                        wg_reason *why) {
    if (!folder && !side_table->is_read_back) {
        return true;
    }
    if (folder && !resumes && wg_folder_has(folder, side_table->name)) {
        return wg_refuse(why, "%s is there already; choose another folder", side_table->name);
    }
    side_table->state = calloc(1, sizeof *side_table->state);
    FILE *spool = side_table->state ? side_table->state->spool = tmpfile() : NULL;
    if (!spool || fcntl(fileno(spool), F_SETFL, O_APPEND) != 0) {
        return wg_refuse(why, "cannot make a temporary file for %s: %s", side_table->name,
                         strerror(errno));
    }
    return !folder || !resumes || take_earlier(side_table, folder, why);
}

void wg_close_side_table(wg_side_table *side_table) {
    state *self = side_table->state;
    if (!self) {
        return;
    }
    if (self->spool) {
        fclose(self->spool);
    }
    free(self->text.items);
    free(self->starts.items);
    free(self);
    side_table->state = NULL;
}

static bool copy_to(const wg_side_table *side_table, const wg_folder_entry *folder,
                    wg_reason *why) {
    state *self = side_table->state;
    if (self->copied == self->text.count) {
        return true;
    }
    const wg_span rest = {self->text.items + self->copied, self->text.count - self->copied};
    const bool is_written = self->copied == 0
                                ? wg_folder_replace(folder, side_table->name, rest, why)
                                : wg_folder_append(folder, side_table->name, rest, why);
    self->copied = is_written ? self->text.count : 0;
    return is_written;
}

bool wg_update_side_table(const wg_side_table *side_table, const wg_folder_entry *folder,
                          wg_reason *why) {
    return !side_table->state ||
           (take_spooled(side_table, why) && (!folder || copy_to(side_table, folder, why)));
}

wg_table *wg_read_side_table(const wg_side_table *side_table, wg_reason *why) {
    const state *self = side_table->state;
    if (!self || self->text.count == 0) {
        wg_refuse(why, "%s has no rows", side_table->name);
        return NULL;
    }
    return wg_table_parse(side_table->name, self->text.items, self->text.count, WG_WHOLE_FILE, why);
}
