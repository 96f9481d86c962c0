#include "harness/run/progress.h"

#include <math.h>

enum { SECONDS_PER_MINUTE = 60 };

static const double TERMINAL_PERIOD_S = 0.25;
static const double LOG_PERIOD_S = 10;
static const char ERASE_LINE[] = "\r\033[K";

wg_progress wg_progress_start(FILE *stream, bool is_terminal, const char *title, size_t total,
                              double now_s) {
    return (wg_progress){.stream = stream,
                         .title = title,
                         .is_terminal = is_terminal,
                         .total = total,
                         .started_s = now_s,
                         .advanced_s = now_s,
                         .shown_s = now_s};
}

static void print_duration(FILE *stream, double seconds) {
    long whole = lround(seconds);
    fprintf(stream, "%ld:%02ld", whole / SECONDS_PER_MINUTE, whole % SECONDS_PER_MINUTE);
}

/* Rows come in groups, so the rate is taken at the last group and the estimate counts down between
 * groups. */
static double seconds_left(const wg_progress *progress, double now_s) {
    double seconds_per_row = (progress->advanced_s - progress->started_s) / (double)progress->done;
    double rows_left = (double)(progress->total - progress->done);
    return fmax(seconds_per_row * rows_left - (now_s - progress->advanced_s), 1);
}

void wg_progress_show(wg_progress *progress, size_t done, double now_s) {
    if (done > progress->done) {
        progress->done = done;
        progress->advanced_s = now_s;
    }
    double period_s = progress->is_terminal ? TERMINAL_PERIOD_S : LOG_PERIOD_S;
    if (now_s - progress->shown_s < period_s || done == progress->total) {
        return;
    }
    FILE *stream = progress->stream;
    fprintf(stream, "%s%s: %zu of %zu rows in ", progress->is_terminal ? ERASE_LINE : "",
            progress->title, done, progress->total);
    print_duration(stream, now_s - progress->started_s);
    if (done > 0) {
        fputs(", about ", stream);
        print_duration(stream, seconds_left(progress, now_s));
        fputs(" left", stream);
    }
    fputs(progress->is_terminal ? "" : "\n", stream);
    fflush(stream);
    progress->shown_s = now_s;
    progress->on_screen = progress->is_terminal;
}

void wg_progress_hide(wg_progress *progress) {
    if (progress->on_screen) {
        fputs(ERASE_LINE, progress->stream);
        fflush(progress->stream);
        progress->on_screen = false;
    }
}
