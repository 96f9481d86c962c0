/* What a reader skipped or approximated, reported once however many lines it affects. */
#ifndef WG_NOTES_H
#define WG_NOTES_H

#include "warpgauge.h"

#include <stdio.h>

enum { WG_MAX_NOTES = 24 }; /* more than there are distinct notes */

typedef struct {
    char text[WG_TEXT_SIZE];
    size_t first_line, lines;
} wg_note;

/* Start from zeros. */
typedef struct {
    wg_note items[WG_MAX_NOTES];
    size_t count;
} wg_notes;

/* Line 0 is the file as a whole. */
void wg_add_note(wg_notes *notes, size_t line, const char *text);
void wg_print_notes(FILE *stream, const char *program, const char *source, const wg_notes *notes);

#endif
