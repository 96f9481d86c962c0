#include "harness/results/side_table.h"

#include "harness/base/grow.h"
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

    char *text; /* the table, as CSV */
    size_t size, capacity;
    size_t header_size, key_cells;
    size_t *starts; /* of the entries */
    size_t entries, entry_capacity;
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
    char *text = wg_grow(self->text, &self->capacity, self->size + record.length, 1);
    if (text) {
        memcpy(text + self->size, record.start, record.length);
        self->text = text;
        self->size += record.length;
    }
    return text != NULL;
}

static bool has_at(const state *self, size_t start, wg_span part) {
    return start + part.length <= self->size &&
           memcmp(self->text + start, part.start, part.length) == 0;
}

static void drop_entry(state *self, size_t entry) {
    const size_t start = self->starts[entry];
    const size_t end = entry + 1 < self->entries ? self->starts[entry + 1] : self->size;
    memmove(self->text + start, self->text + end, self->size - end);
    self->size -= end - start;
    self->entries--;
    for (size_t i = entry; i < self->entries; i++) {
        self->starts[i] = self->starts[i + 1] - (end - start);
    }
    self->copied = 0;
}

static bool begin_entry(state *self, wg_span key) {
    for (size_t i = 0; i < self->entries; i++) {
        if (has_at(self, self->starts[i], key)) {
            drop_entry(self, i);
            break;
        }
    }
    size_t *starts =
        wg_grow(self->starts, &self->entry_capacity, self->entries + 1, sizeof *starts);
    if (starts) {
        self->starts = starts;
        starts[self->entries++] = self->size;
        self->is_within_entry = true;
    }
    return starts != NULL;
}

static bool take_row(state *self, wg_span record) {
    const wg_span key = {record.start, wg_end_of_cells(record, self->key_cells)};
    const bool goes_on =
        self->is_within_entry && has_at(self, self->starts[self->entries - 1], key);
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
    if (self->size == 0) {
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
    free(self->text);
    free(self->starts);
    free(self);
    side_table->state = NULL;
}

static bool copy_to(const wg_side_table *side_table, const wg_folder_entry *folder,
                    wg_reason *why) {
    state *self = side_table->state;
    if (self->copied == self->size) {
        return true;
    }
    const wg_span rest = {self->text + self->copied, self->size - self->copied};
    const bool is_written = self->copied == 0
                                ? wg_folder_replace(folder, side_table->name, rest, why)
                                : wg_folder_append(folder, side_table->name, rest, why);
    self->copied = is_written ? self->size : 0;
    return is_written;
}

bool wg_update_side_table(const wg_side_table *side_table, const wg_folder_entry *folder,
                          wg_reason *why) {
    return !side_table->state ||
           (take_spooled(side_table, why) && (!folder || copy_to(side_table, folder, why)));
}

wg_table *wg_read_side_table(const wg_side_table *side_table, wg_reason *why) {
    const state *self = side_table->state;
    if (!self || self->size == 0) {
        wg_refuse(why, "%s has no rows", side_table->name);
        return NULL;
    }
    return wg_table_parse(side_table->name, self->text, self->size, WG_WHOLE_FILE, why);
}
