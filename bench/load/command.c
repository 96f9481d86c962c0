/* The suites, and what makes this family's command line and table differ from the others'. */
#include "bench/load/load.h"
#include "bench/load/logs.h"
#include "bench/load/ramp.h"
#include "bench/load/wording.h"
#include "harness/plan/flags.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LONG = WG_STANDARD | WG_FULL, FIGURE_WIDTH = 9 };

#define SMALL "--model mobilenet-v2 --size 32 --dtype fp32 --extreme-items 4 --duration-ms 500"

/* Each power of two up to the largest batch is planned, which is most of the quick suite's time.
 * Cases of one server stand together, so that its capacity is measured once. The tenants' load is
 * light, since a hog can take most of that capacity. */
static const wg_sweep SWEEPS[] = {
    {"serve", WG_QUICK, "--batch 2 --extreme-items 2 --rate 500 --duration-ms 600", NULL},
    {"tail", WG_STANDARD, "--test ramp --batch 1 --duration-ms 600", NULL},
    {"tail", LONG, "--batch 1,16 --duration-ms 1500", NULL},
    {"tail", WG_STANDARD, "--test ramp --batch 16 --duration-ms 600", NULL},
    {"tail", WG_FULL, "--test ramp --batch 1,16,64 --streams 1,2 --duration-ms 5000", NULL},
    {"tenant", LONG, "--tenant none,compute,memory,pcie --load-pct 10", NULL},
    {"fallback", WG_FULL, "--fallback 0,1 --load-pct 120", NULL},
    {"fallback", WG_FULL, "--fallback 1 --rate 5 --duration-ms 10000 --fail-ms 0,5000", NULL},
    {"util", LONG, "--test util --tenant one-block,memory,compute --duration-ms 1500", NULL},
    {"soak", WG_STANDARD, "--test soak --duration-ms 8000", NULL},
    {"soak", WG_FULL, "--test soak --duration-ms 300000", NULL},
    {"churn", WG_STANDARD, "--test churn --duration-ms 500", NULL},
    {"churn", WG_FULL, "--test churn", NULL},
    {"host", WG_ON_HOST, SMALL " --batch 1,4 --load-pct 50", NULL},
};

/* A wg_method's functions take no context. */
static struct {
    unsigned tests; /* a bit for each that is on the job list; they choose the table's columns */
    bool has_fallback;
    size_t alarmed_rows;
} run;

/* A kernel is timed as a server meets it: over and over, with whatever the last batch left. */
static bool arrange_part(wg_part *part, double timeout_s, wg_reason *why) {
    part->tune = part->tune > 0 ? part->tune : 1;
    part->settings.cache = WG_HOT;
    part->settings.mode = WG_SUSTAINED;
    for (size_t i = 0; i < part->cases.count; i++) {
        const wg_load_case spec = wg_load_case_of(&part->cases.points[i]);
        const double seconds =
            wg_duration_us(&spec) / 1e6 * (spec.test == WG_RAMP ? WG_MOST_RAMP_STEPS : 1);
        if (seconds >= timeout_s) {
            return wg_refuse(why, "a case runs for %g s, so --timeout must be more than that",
                             seconds);
        }
        run.tests |= 1U << spec.test;
        run.has_fallback |= spec.fallback != 0;
    }
    return true;
}

static bool arrange(wg_job_list *job_list, const wg_flags *flags, wg_reason *why) {
    static const wg_common_flag foreign[] = {WG_FLAG_CONFIG, WG_FLAG_CACHE,  WG_FLAG_MODE,
                                             WG_FLAG_DATA,   WG_FLAG_WARMUP, WG_FLAG_ITERATIONS,
                                             WG_FLAG_PROFILE};
    for (const wg_common_flag *flag = foreign; flag < foreign + WG_COUNT(foreign); flag++) {
        if (flags->common[*flag]) {
            return wg_refuse(why, "--%s does not apply to a server, which runs for --duration-ms",
                             wg_flag_table[*flag].name);
        }
    }
    for (size_t i = 0; i < job_list->part_count; i++) {
        if (!arrange_part(&job_list->parts[i], wg_read_number(flags->common[WG_FLAG_TIMEOUT]),
                          why)) {
            return false;
        }
    }
    return true;
}

static void display(FILE *stream, const wg_result *result) {
    const bool ramps = run.tests & 1U << WG_RAMP;
    const bool serves = run.tests & (1U << WG_SERVE | 1U << WG_RAMP | 1U << WG_SOAK);
    const bool watches = run.tests & (1U << WG_SOAK | 1U << WG_UTIL);
    const struct {
        const char *heading;
        int figure, decimals;
        bool is_shown;
    } columns[] = {{"P95 us", WG_P95_US, 0, true},
                   {"P99 us", WG_P99_US, 0, true},
                   {"P99.9 us", WG_P999_US, 0, true},
                   {"served/s", WG_SERVED_PER_S, 1, serves},
                   {"dropped", WG_DROPPED, 0, serves},
                   {"depth", WG_MEAN_DEPTH, 1, serves},
                   {"batch", WG_MEAN_BATCH, 1, serves},
                   {"late us", WG_LATE_US, 0, serves},
                   {"knee/s", WG_KNEE_PER_S, 1, ramps},
                   {"best/s", WG_SLO_PER_S, 1, ramps},
                   {"CPU %", WG_FALLBACK_PCT, 1, run.has_fallback},
                   {"CPU us", WG_FALLBACK_US, 0, run.has_fallback},
                   {"NVML %", WG_UTIL_PCT, 0, watches},
                   {"% roof", WG_ROOF_PCT, 1, watches}};
    for (size_t i = 0; i < WG_COUNT(columns); i++) {
        const double value = result ? result->figures[columns[i].figure] : (double)NAN;
        char text[WG_NAME_SIZE] = "-";
        if (isfinite(value)) {
            snprintf(text, sizeof text, "%.*f", columns[i].decimals, value);
        }
        if (columns[i].is_shown) {
            fprintf(stream, " %*s", FIGURE_WIDTH, result ? text : columns[i].heading);
        }
    }
}

static void count_alarms(const wg_cells *row) {
    for (const wg_cell *cell = row->items; cell < row->items + row->count; cell++) {
        run.alarmed_rows += strcmp(cell->column, wg_load_figures[WG_ALARMS]) == 0 &&
                            wg_read_number(cell->digits) > 0;
    }
}

int wg_load_main(int argc, char **argv) {
    static const wg_program program = {
        .family = &wg_load_family,
        .sweeps = SWEEPS,
        .sweep_count = WG_COUNT(SWEEPS),
        .examples = "warpgauge-load --model resnet50 --rate 2000 --batch 1,16 --streams 1,2\n"
                    "warpgauge-load --model bert-base --slo 10ms --out run\n"
                    "warpgauge-load --arrivals trace.csv --tenant none,compute,memory,pcie\n"
                    "warpgauge-load --soak 1h --load-pct 80 --out run\n",
    };
    if (argc < 1) {
        return WG_EXIT_USAGE;
    }
    const wg_method method = {.measure = wg_measure_load,
                              .figures = wg_load_figures,
                              .arrange = arrange,
                              .display = display,
                              .side_tables = wg_journals,
                              .keep = count_alarms,
                              .typed = argv + 1,
                              .typed_count = (size_t)argc - 1};
    const char *name = wg_program_name(argv[0]);
    wg_wording wording;
    wg_reason why;
    int status = WG_EXIT_USAGE;
    if (wg_reword(name, argc, argv, &wording, &why)) {
        status = wg_main_by(&program, &method, wording.count, wording.words);
    } else {
        fprintf(stderr, "%s: %s\n", name, why.text);
    }
    free(wording.words);
    if (status == WG_EXIT_OK && wording.wants_help) {
        wg_print_load_flags(stdout);
        return fflush(stdout) == 0 ? WG_EXIT_OK : WG_EXIT_FAILED;
    }
    if (status == WG_EXIT_OK && run.alarmed_rows > 0) {
        fprintf(stderr, "%s: a soak raised an alarm; its note says which\n", name);
        return wording.only_warns ? WG_EXIT_OK : WG_EXIT_FAILED;
    }
    return status;
}
