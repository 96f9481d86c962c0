/* warpgauge-plot: draws the charts of a run folder, or prints its summary. */
#include "bench/tools/plot/data.h"
#include "bench/tools/plot/gnuplot.h"
#include "bench/tools/plot/summary.h"
#include "harness/options/flags.h"

#define PROGRAM "warpgauge-plot"

typedef struct {
    const char *run, *out, *scripts;
    bool recorded, summary;
} options;

static bool parse_options(int argc, char **argv, options *chosen, wg_exit *status) {
    wg_flag flags[] = {
        {"out", "DIR", "where the charts go (RUN/charts)", WG_TEXT(&chosen->out)},
        {"recorded", NULL, "label the run as recorded, with its date",
         WG_SWITCH(&chosen->recorded)},
        {"scripts", "DIR", "the gnuplot scripts (the plots folder near this executable)",
         WG_TEXT(&chosen->scripts)},
        {"summary", NULL, "print the run's summary instead; needs no gnuplot",
         WG_SWITCH(&chosen->summary)},
    };
    wg_command command = {
        .name = PROGRAM,
        .usage = "RUN [--out DIR] [--recorded] [--scripts DIR]\n--summary RUN [--recorded]",
        .summary = "Draws every chart for which the run folder has rows, as SVG and PNG, and "
                   "lists them.",
        .flags = flags,
        .flag_count = WG_COUNT(flags),
        .operands = &chosen->run,
        .max_operands = 1,
        .notes = "It runs $GNUPLOT, or else gnuplot from PATH, version 5.2 or later.",
    };
    if (!wg_parse_command(&command, argc, argv, status)) {
        return false;
    }
    if (chosen->summary && (chosen->out || chosen->scripts)) {
        *status = wg_complain(PROGRAM, WG_EXIT_USAGE,
                              "--summary draws nothing, so it takes neither --out nor --scripts");
    } else if (!chosen->run || !*chosen->run) {
        *status = wg_complain(PROGRAM, WG_EXIT_USAGE, "name a run folder; --help says more");
    }
    return *status == WG_EXIT_OK;
}

static wg_exit report(wg_exit status, const wg_reason *why) {
    return wg_complain(PROGRAM, status, why->text);
}

/* A chart without points is skipped. */
static bool draw_chart(const wg_chart *chart, const wg_results *results, bool is_recorded,
                       const wg_gnuplot *gnuplot, const char *folder, size_t *drawn,
                       wg_reason *why) {
    wg_points *points = wg_select_points(chart, results, why);
    bool fine = points != NULL;
    if (points && points->count > 0) {
        fine = wg_write_chart_data(points, results, is_recorded, &gnuplot->scratch, why) &&
               wg_run_gnuplot(gnuplot, chart->name, folder, why);
        if (fine) {
            printf("%s/%s.{svg,png}\n", folder, chart->name);
            ++*drawn;
        }
        if (fine && points->omitted > 0) {
            fprintf(stderr, PROGRAM ": %s has room for only the first %zu of %zu points\n",
                    chart->name, points->count, points->count + points->omitted);
        }
    }
    wg_free_points(points);
    return fine;
}

/* One chart's failure does not cost the others. */
static wg_exit draw_all(const wg_results *results, bool is_recorded, const wg_gnuplot *gnuplot,
                        const char *folder) {
    wg_exit status = WG_EXIT_OK;
    wg_reason why;
    size_t drawn = 0;
    for (size_t i = 0; i < wg_chart_count; i++) {
        if (!draw_chart(&wg_charts[i], results, is_recorded, gnuplot, folder, &drawn, &why)) {
            status = report(WG_EXIT_FAILED, &why);
        }
    }
    if (drawn == 0 && status == WG_EXIT_OK) {
        fputs(PROGRAM ": no charts: the run has no ok rows of the suites' sweeps\n", stderr);
    }
    return status;
}

static wg_exit draw(const options *chosen, const wg_results *results) {
    wg_gnuplot gnuplot;
    wg_path usual;
    wg_reason why;
    if (!wg_find_gnuplot(&gnuplot, &why)) {
        report(WG_EXIT_FAILED, &why);
        fputs("Install gnuplot, or copy the run folder to a machine that has it and run "
              "`make plots RUN=folder` there.\n",
              stderr);
        return WG_EXIT_FAILED;
    }
    if (!wg_format_path(&usual, &why, "%s/charts", chosen->run) ||
        !wg_open_gnuplot(&gnuplot, chosen->scripts, &why)) {
        return report(WG_EXIT_FAILED, &why);
    }
    const char *folder = chosen->out ? chosen->out : usual.text;
    const wg_exit status = wg_ensure_folder(folder, &why)
                               ? draw_all(results, chosen->recorded, &gnuplot, folder)
                               : report(WG_EXIT_FAILED, &why);
    wg_close_gnuplot(&gnuplot);
    return status;
}

int main(int argc, char **argv) {
    options chosen = {0};
    wg_results results;
    wg_reason why;
    wg_exit status;
    if (!parse_options(argc, argv, &chosen, &status)) {
        return (int)status;
    }
    if (!wg_load_whole_run(chosen.run, &results, &why)) {
        status = report(WG_EXIT_USAGE, &why);
    } else if (chosen.summary) {
        wg_print_summary(stdout, &results, chosen.recorded);
    } else {
        status = draw(&chosen, &results);
    }
    wg_free_results(&results);
    return (int)status;
}
