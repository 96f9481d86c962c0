/* Rows done and time left: one updating line on a terminal, an occasional plain line elsewhere. */
#ifndef WG_PROGRESS_H
#define WG_PROGRESS_H

#include "warpgauge.h"

#include <stdio.h>

typedef struct {
    FILE *stream;
    const char *title;
    bool is_terminal;
    bool on_screen;
    size_t done, total;
    double started_s, advanced_s, shown_s; /* `advanced_s` is when `done` last grew */
} wg_progress;

wg_progress wg_progress_start(FILE *stream, bool is_terminal, const char *title, size_t total,
                              double now_s);
/* May be called as often as is convenient. */
void wg_progress_show(wg_progress *progress, size_t done, double now_s);
/* Takes the line off the screen, to make way for other output. */
void wg_progress_hide(wg_progress *progress);

#endif
