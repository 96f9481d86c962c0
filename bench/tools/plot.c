/* warpgauge-plot: draws the charts of a run folder, or prints its summary. */
#include <string.h>

#include "bench/tools/plot/data.h"
#include "bench/tools/plot/gnuplot.h"
#include "bench/tools/plot/summary.h"

#define PROGRAM "warpgauge-plot"

static const char HELP[] =
    "Usage: " PROGRAM " RUN [--out DIR] [--recorded] [--scripts DIR]\n"
    "       " PROGRAM " --summary RUN [--recorded]\n"
    "\n"
    "Draws every chart for which the run folder has rows, as SVG and PNG, and lists them.\n"
    "\n"
    "  --out DIR      where the charts go (RUN/charts)\n"
    "  --recorded     label the run as recorded, with its date\n"
    "  --scripts DIR  the gnuplot scripts (the plots folder near this executable)\n"
    "  --summary      print the run's summary instead; needs no gnuplot\n"
    "  --help, --version\n"
    "\n"
    "It runs $GNUPLOT, or else gnuplot from PATH, version 5.2 or later.\n";

typedef struct {
    const char *run, *out, *scripts;
    bool recorded, summary, help, version;
} options;

static bool parse_flag(char **argv, int *at, options *chosen, wg_reason *why) {
    const struct {
        const char *name;
        bool *is_given;
        const char **folder;
    } flags[] = {{"--out", NULL, &chosen->out},           {"--scripts", NULL, &chosen->scripts},
                 {"--recorded", &chosen->recorded, NULL}, {"--summary", &chosen->summary, NULL},
                 {"--help", &chosen->help, NULL},         {"--version", &chosen->version, NULL}};
    const char *flag = argv[*at];
    const size_t length = strcspn(flag, "=");
    for (size_t i = 0; i < WG_COUNT(flags); i++) {
        if (strlen(flags[i].name) != length || strncmp(flags[i].name, flag, length) != 0) {
            continue;
        }
        if (flags[i].is_given) {
            *flags[i].is_given = true;
            return !flag[length] || wg_refuse(why, "%s takes no value", flags[i].name);
        }
        const char *folder = flag[length] ? flag + length + 1 : argv[++*at];
        *flags[i].folder = folder;
        return (folder && *folder) || wg_refuse(why, "%s needs a folder", flags[i].name);
    }
    return wg_refuse(why, "unknown flag %s; --help lists them", flag);
}

static bool parse_options(int argc, char **argv, options *chosen, wg_reason *why) {
    for (int at = 1; at < argc; at++) {
        if (argv[at][0] == '-') {
            if (!parse_flag(argv, &at, chosen, why)) {
                return false;
            }
        } else if (chosen->run) {
            return wg_refuse(why, "one run folder at a time, so not %s as well", argv[at]);
        } else {
            chosen->run = argv[at];
        }
    }
    if (chosen->summary && (chosen->out || chosen->scripts)) {
        return wg_refuse(why, "--summary draws nothing, so it takes neither --out nor --scripts");
    }
    return (chosen->run && *chosen->run) || chosen->help || chosen->version ||
           wg_refuse(why, "name a run folder; --help says more");
}

static wg_exit report(wg_exit status, const wg_reason *why) {
    fprintf(stderr, PROGRAM ": %s\n", wg_plain_label(why->text, sizeof why->text).text);
    return status;
}

/* A chart without points is passed over. */
static bool draw_chart(const wg_chart *chart, const wg_results *results, const wg_gnuplot *gnuplot,
                       const char *folder, size_t *drawn, wg_reason *why) {
    wg_points *points = wg_select_points(chart, results, why);
    bool fine = points != NULL;
    if (points && points->count > 0) {
        fine = wg_write_chart_data(points, results, &gnuplot->scratch, why) &&
               wg_run_gnuplot(gnuplot, chart->name, folder, why);
        if (fine) {
            printf("%s/%s.{svg,png}\n", folder, chart->name);
            ++*drawn;
        }
    }
    wg_free_points(points);
    return fine;
}

/* One chart's failure does not cost the others. */
static wg_exit draw_all(const wg_results *results, const wg_gnuplot *gnuplot, const char *folder) {
    wg_exit status = WG_EXIT_OK;
    wg_reason why;
    size_t drawn = 0;
    for (size_t i = 0; i < wg_chart_count; i++) {
        if (!draw_chart(&wg_charts[i], results, gnuplot, folder, &drawn, &why)) {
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
    const wg_exit status = wg_ensure_folder(folder, &why) ? draw_all(results, &gnuplot, folder)
                                                          : report(WG_EXIT_FAILED, &why);
    wg_close_gnuplot(&gnuplot);
    return status;
}

int main(int argc, char **argv) {
    options chosen = {0};
    wg_results results;
    wg_reason why;
    if (!parse_options(argc, argv, &chosen, &why)) {
        return (int)report(WG_EXIT_USAGE, &why);
    }
    if (chosen.help || chosen.version) {
        fputs(chosen.help ? HELP : PROGRAM " " WG_VERSION "\n", stdout);
        return WG_EXIT_OK;
    }
    wg_exit status = WG_EXIT_OK;
    if (!wg_load_results(chosen.run, chosen.recorded, &results, &why)) {
        status = report(WG_EXIT_USAGE, &why);
    } else if (chosen.summary) {
        wg_print_summary(stdout, &results);
    } else {
        status = draw(&chosen, &results);
    }
    wg_free_results(&results);
    return (int)status;
}
