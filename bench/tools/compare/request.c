#include "bench/tools/compare/request.h"

#include "harness/options/flags.h"

#include <math.h>

static const double DEFAULT_THRESHOLD_PCT = 3;
static const char *const FORMATS[] = {"table", "markdown", "json", "junit", NULL};

static bool check_combination(const wg_compare_request *request, bool has_both_folders,
                              wg_reason *why) {
    if (!request->is_history && (request->out || request->scripts)) {
        return wg_refuse(why, "--out and --scripts are for the chart of --history");
    }
    if (!request->folder) {
        return request->new_path || wg_refuse(why, "give two runs, OLD and NEW; --help says more");
    }
    if (request->old_path || has_both_folders) {
        return wg_refuse(why, "give just one of OLD NEW, --history DIR and --fleet DIR");
    }
    if (request->noise) {
        return wg_refuse(why, "--noise is only for OLD and NEW");
    }
    return (!request->across_modes && request->format != WG_COMPARE_JUNIT) ||
           wg_refuse(why, "%s is only for OLD and NEW",
                     request->across_modes ? "--across-modes" : "--format junit");
}

bool wg_read_compare_request(int argc, char **argv, wg_compare_request *request, wg_exit *status) {
    *request =
        (wg_compare_request){.threshold_pct = DEFAULT_THRESHOLD_PCT, .spread_pct = (double)NAN};
    bool is_fleet = false;
    const char *runs[2] = {0};
    wg_flag flags[] = {
        {"history", "DIR", "chart the runs in DIR, and list where a row's level shifted",
         WG_TEXT(&request->folder), .given = &request->is_history},
        {"fleet", "DIR", "take the runs in DIR as one per GPU, and name the outliers",
         WG_TEXT(&request->folder), .given = &is_fleet},
        {"threshold", "PCT", "the slowdown to tolerate, beyond the noise (3)",
         WG_REAL(&request->threshold_pct, wg_parse_percent)},
        {"spread", "PCT",
         "a time's standard deviation between processes, for rows without spread_pct (by the kind "
         "of row)",
         WG_REAL(&request->spread_pct, wg_parse_percent)},
        {"noise", "DIR", "measure each row's spread from the runs in DIR: repeats of one build",
         WG_TEXT(&request->noise)},
        {"format", "NAME", "the form of the output (table)", WG_CHOICE(&request->format, FORMATS)},
        {"all", NULL, "also list unchanged rows, as json and junit always do",
         WG_SWITCH(&request->lists_all)},
        {"across-cards", NULL, "compare runs of different devices",
         WG_SWITCH(&request->across_cards)},
        {"across-modes", NULL, "compare a burst run with a sustained one",
         WG_SWITCH(&request->across_modes)},
        {"out", "DIR", "where history.svg and history.png go (beside the runs)",
         WG_TEXT(&request->out)},
        {"scripts", "DIR", "the gnuplot scripts (the plots folder near this executable)",
         WG_TEXT(&request->scripts)},
    };
    wg_command command = {
        .name = "warpgauge-compare",
        .usage = "OLD NEW [FLAG]...\n--history DIR | --fleet DIR [FLAG]...",
        .summary = "Judges a new run against an old one. Each is a run folder or a CSV file of "
                   "results; - is standard input.",
        .flags = flags,
        .flag_count = WG_COUNT(flags),
        .operands = runs,
        .max_operands = WG_COUNT(runs),
        .examples = "warpgauge-compare results/before results/after\n"
                    "warpgauge-compare old.csv new.csv --threshold 5 --format junit >compare.xml\n"
                    "warpgauge-compare --history results/nightly\n",
        .exit_status = "0 no regression; 1 a row is wrong, failed, missing, no longer ok or worse "
                       "in a metric, a health check newly fails, or no rows match; 2 bad usage or "
                       "input, or runs of different devices or modes. --fleet exits 1 for an "
                       "outlier; --history exits 0 whatever shifted.",
    };
    if (!wg_parse_command(&command, argc, argv, status)) {
        return false;
    }
    request->old_path = runs[0];
    request->new_path = runs[1];
    request->lists_all |= request->format == WG_COMPARE_JSON;
    wg_reason why;
    if (!check_combination(request, request->is_history && is_fleet, &why)) {
        *status = wg_complain(command.name, WG_EXIT_USAGE, why.text);
    }
    return *status == WG_EXIT_OK;
}
