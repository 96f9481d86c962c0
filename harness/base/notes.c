#include "harness/base/notes.h"

#include <string.h>

void wg_add_note(wg_notes *notes, size_t line, const char *text) {
    for (size_t i = 0; i < notes->count; i++) {
        if (strcmp(notes->items[i].text, text) == 0) {
            notes->items[i].lines++;
            return;
        }
    }
    if (notes->count < WG_MAX_NOTES) {
        wg_note *note = &notes->items[notes->count++];
        *note = (wg_note){.first_line = line, .lines = 1};
        snprintf(note->text, sizeof note->text, "%s", text);
    }
}

void wg_print_notes(FILE *stream, const char *program, const char *source, const wg_notes *notes) {
    for (size_t i = 0; i < notes->count; i++) {
        const wg_note *note = &notes->items[i];
        fprintf(stream, "%s: %s", program, source);
        if (note->first_line > 0) {
            fprintf(stream, ":%zu", note->first_line);
        }
        wg_reason line; /* a note may quote control characters */
        wg_refuse(&line, "%s", note->text);
        fprintf(stream, ": %s", line.text);
        if (note->lines > 1) {
            fprintf(stream, " (%zu lines)", note->lines);
        }
        fputc('\n', stream);
    }
}
