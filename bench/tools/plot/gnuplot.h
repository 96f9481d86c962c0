/* Finds gnuplot and the scripts, and runs the one on the other. */
#ifndef WG_PLOT_GNUPLOT_H
#define WG_PLOT_GNUPLOT_H

#include "bench/tools/plot/files.h"

/* gnuplot runs a file name that starts with '<' or '|' as a command, so it is told none of the
 * user's paths: it works in a scratch folder, where every name is ours. */
typedef struct {
    wg_path program;
    wg_path scratch;
} wg_gnuplot;

/* $GNUPLOT, or else gnuplot, looked up on PATH unless it has a slash. */
bool wg_find_gnuplot(wg_gnuplot *gnuplot, wg_reason *why);

/* Makes the scratch folder. With NULL for `scripts`, they are sought near this executable. */
bool wg_open_gnuplot(wg_gnuplot *gnuplot, const char *scripts, wg_reason *why);
void wg_close_gnuplot(const wg_gnuplot *gnuplot);

/* Draws FOLDER/CHART.svg and .png by the script CHART.gp, from the data in the scratch folder. */
bool wg_run_gnuplot(const wg_gnuplot *gnuplot, const char *chart, const char *folder,
                    wg_reason *why);
/* Draws one format, "svg" or "png", into the scratch folder, where it lasts until the next. */
bool wg_draw_image(const wg_gnuplot *gnuplot, const char *chart, const char *format, wg_path *image,
                   wg_reason *why);

/* Writes a gnuplot string expression that stands for the text and can do nothing else. */
void wg_write_gnuplot_string(FILE *file, const char *text);

#endif
