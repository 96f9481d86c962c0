#include "bench/tools/compare/request.h"

#include "harness/base/number.h"
#include "harness/base/words.h"
#include "harness/options/arguments.h"

#include <math.h>
#include <string.h>

const char wg_compare_help[] =
    "Usage: warpgauge-compare OLD NEW [FLAGS]\n"
    "       warpgauge-compare --history DIR | --fleet DIR [FLAGS]\n"
    "\n"
    "Judges a new run against an old one. Each is a run folder or a CSV file of results;\n"
    "- is standard input.\n"
    "\n"
    "  --history DIR    chart the runs in DIR, and list where a row's level shifted\n"
    "  --fleet DIR      take the runs in DIR as one a GPU, and name the outliers\n"
    "  --threshold PCT  the slowdown to tolerate, beyond the noise (3)\n"
    "  --spread PCT     a time's standard deviation between processes, for rows without\n"
    "                   spread_pct (estimated from the rows, and at least 0.25)\n"
    "  --noise DIR      measure each row's spread from the runs in DIR: repeats of one build\n"
    "  --format NAME    table (default), markdown, json or junit\n"
    "  --all            also list unchanged rows, as json and junit always do\n"
    "  --across-cards   compare runs of different devices\n"
    "  --across-modes   compare a burst run with a sustained one\n"
    "  --out DIR        where history.svg and history.png go (beside the runs)\n"
    "  --scripts DIR    the gnuplot scripts (the plots folder near this executable)\n"
    "  --help           print this text\n"
    "  --version        print the version\n"
    "\n"
    "Exit codes: 0 no regression; 1 a row is slower, is no longer ok or is missing, or no\n"
    "rows match; 2 bad usage or input, or runs of different devices or modes. --fleet exits 1\n"
    "for an outlier; --history exits 0 whatever shifted.\n"
    "\n"
    "Examples:\n"
    "  warpgauge-compare results/before results/after\n"
    "  warpgauge-compare old.csv new.csv --threshold 5 --format junit >compare.xml\n"
    "  warpgauge-compare --history results/nightly\n";

static const double DEFAULT_THRESHOLD_PCT = 3;

/* Those that take a value come first. */
enum {
    THRESHOLD,
    SPREAD,
    NOISE,
    FORMAT,
    HISTORY,
    FLEET,
    OUT,
    SCRIPTS,
    ALL,
    ACROSS_CARDS,
    ACROSS_MODES,
    HELP,
    VERSION,
    FLAGS
};

static const char *const flag_names[FLAGS + 1] = {
    "threshold", "spread", "noise",        "format",       "history", "fleet",  "out",
    "scripts",   "all",    "across-cards", "across-modes", "help",    "version"};
static const char *const format_names[] = {"table", "markdown", "json", "junit", NULL};

static bool read_percent(const char *const given[FLAGS], size_t flag, double *percent,
                         wg_reason *why) {
    const char *text = given[flag];
    if (!text) {
        return true;
    }
    size_t length = strlen(text);
    char digits[WG_NUMBER_SIZE] = "";
    if (length < sizeof digits) {
        memcpy(digits, text, length - (text[length - 1] == '%'));
    }
    *percent = wg_read_number(digits);
    return *percent >= 0 ||
           wg_refuse(why, "--%s %.48s: not a percentage of 0 or more", flag_names[flag], text);
}

static bool read_values(const char *const given[FLAGS], wg_compare_request *request,
                        wg_reason *why) {
    size_t format = 0;
    wg_reason cause;
    if (given[FORMAT] && !wg_choose(format_names, wg_span_of(given[FORMAT]), &format, &cause)) {
        return wg_refuse(why, "--format: %s", cause.text);
    }
    request->format = (wg_compare_format)format;
    request->is_history = given[HISTORY] != NULL;
    request->folder = given[request->is_history ? HISTORY : FLEET];
    request->noise = given[NOISE];
    request->out = given[OUT];
    request->scripts = given[SCRIPTS];
    request->lists_all = given[ALL] || format == WG_COMPARE_JSON;
    request->across_cards = given[ACROSS_CARDS] != NULL;
    request->across_modes = given[ACROSS_MODES] != NULL;
    request->wants_help = given[HELP] != NULL;
    request->wants_version = given[VERSION] != NULL;
    return read_percent(given, THRESHOLD, &request->threshold_pct, why) &&
           read_percent(given, SPREAD, &request->spread_pct, why);
}

static bool check_task(const char *const given[FLAGS], const wg_compare_request *request,
                       wg_reason *why) {
    if (!given[HISTORY] && (given[OUT] || given[SCRIPTS])) {
        return wg_refuse(why, "--out and --scripts are for the chart of --history");
    }
    if (!request->folder) {
        return request->new_path || wg_refuse(why, "give two runs, OLD and NEW; --help says more");
    }
    if (request->old_path || (given[HISTORY] && given[FLEET])) {
        return wg_refuse(why, "give just one of OLD NEW, --history DIR and --fleet DIR");
    }
    if (request->noise) {
        return wg_refuse(why, "--noise is only for OLD and NEW");
    }
    return (!request->across_modes && request->format != WG_COMPARE_JUNIT) ||
           wg_refuse(why, "%s is only for OLD and NEW",
                     request->across_modes ? "--across-modes" : "--format junit");
}

bool wg_read_compare_request(char **words, wg_compare_request *request, wg_reason *why) {
    *request =
        (wg_compare_request){.threshold_pct = DEFAULT_THRESHOLD_PCT, .spread_pct = (double)NAN};
    const char *given[FLAGS] = {0};
    size_t paths = 0;
    if (!wg_scan_arguments((wg_flag_names){flag_names, ALL}, words, given, &paths, why)) {
        return false;
    }
    if (paths > 2) {
        return wg_refuse(why, "unexpected argument '%.48s' after OLD and NEW", words[2]);
    }
    request->old_path = paths > 0 ? words[0] : NULL;
    request->new_path = paths > 1 ? words[1] : NULL;
    return read_values(given, request, why) &&
           (request->wants_help || request->wants_version || check_task(given, request, why));
}
