/* The suites, and what makes this family's command line and table differ from the others'. */
#include "bench/transfer/timeline.h"
#include "bench/transfer/trial.h"

#include <math.h>
#include <stdlib.h>

enum {
    QUICK = WG_QUICK,
    STANDARD = WG_STANDARD,
    FULL = WG_FULL,
    LONG = STANDARD | FULL,
    ALL = QUICK | LONG
};
enum { FIGURE_WIDTH = 9, FLAGS_SIZE = 96 };

/* These depend on how many cards there are. */
static char peer_flags[FLAGS_SIZE], parallel_flags[FLAGS_SIZE], allreduce_flags[FLAGS_SIZE];

static const wg_sweep SWEEPS[] = {
    {"copy", QUICK, "--bytes 4K:64M:x128 --direction h2d,d2h", NULL},
    {"copy", QUICK, "--bytes 4K,512K,16M --memory pageable --variant events", NULL},
    {"copy", STANDARD, "--bytes 4K:256M:x4 --direction h2d,d2h,both", NULL},
    {"copy", STANDARD, "--bytes 1G --direction h2d,d2h", NULL},
    {"copy", STANDARD,
     "--bytes 4K:64M:x4 --direction h2d,d2h,both --memory pageable --variant events", NULL},
    {"copy", FULL, "--bytes 4K:1G:x2 --direction h2d,d2h,both", NULL},
    {"copy", FULL, "--bytes 4K:1G:x2 --direction h2d,d2h,both --memory pageable --variant events",
     NULL},

    {"launch", QUICK, "--test launch", NULL},
    {"launch", LONG, "--test launch --work-us 0,2,10,100", NULL},

    {"pipeline", QUICK, "--test pipeline --bytes 32M --streams 1,2,4", NULL},
    {"pipeline", STANDARD, "--test pipeline --bytes 32M --streams 1:8", NULL},
    {"pipeline", STANDARD, "--test pipeline --bytes 32M --streams 1,2,4,8 --memory pageable", NULL},
    {"pipeline", FULL, "--test pipeline --bytes 32M,256M --streams 1:8 --memory pinned,pageable",
     NULL},

    {"concurrent", ALL, "--test concurrent --work-us 100 --streams 1:8:x2", NULL},
    {"concurrent", FULL, "--test concurrent --work-us 2,10 --streams 1:8:x2", NULL},

    {"loader", STANDARD, "--test loader --workers 1:16:x2", NULL},
    {"loader", FULL, "--test loader --workers 1:16", NULL},

    {"peer", LONG, peer_flags, NULL},
    {"parallel", LONG, "--test parallel --workers 1,2", NULL},
    {"parallel", LONG, "--test parallel --workers 2 --gpus 2", NULL},
    {"parallel", LONG, parallel_flags, NULL},
    {"allreduce", LONG, allreduce_flags, NULL},

    /* Last, since CUPTI stays in the process. */
    {"protocol", QUICK,
     "--test protocol --bytes 0,4M --variant graph-cold,graph-hot,events,flushed,host-clock", NULL},
    {"protocol", LONG, "--test protocol --bytes 0,1M,4M,16M,64M", NULL},
};

/* Only the worker may start CUDA, so this is a guess. A row that lacks a card is skipped. */
static int likely_cards(void) {
    const wg_cuda_state machine = wg_read_cuda_state(0);
    int named = 1;
    for (const char *at = machine.visible_devices; at && *at; at++) {
        named += *at == ',';
    }
    const int cards = machine.visible_devices ? named : machine.device_nodes;
    return (int)fmin(fmax(cards, 1), WG_MOST_GPUS);
}

static void fit_sweeps_to_machine(void) {
    const int cards = likely_cards();
    const int several = cards > 1 ? cards : 2;
    snprintf(peer_flags, FLAGS_SIZE, "--test peer --bytes 64M --source 0:%d --target 0:%d",
             cards - 1, several - 1);
    snprintf(parallel_flags, FLAGS_SIZE, "--test parallel --workers %d --gpus %d", several,
             several);
    snprintf(allreduce_flags, FLAGS_SIZE, "--test allreduce --bytes 1M,64M --gpus %d", cards);
}

/* ---- The job list ---- */

static bool refuse_foreign_flags(const wg_flags *flags, wg_reason *why) {
    static const wg_common_flag foreign[] = {WG_FLAG_CONFIG, WG_FLAG_TUNE, WG_FLAG_CACHE,
                                             WG_FLAG_MODE, WG_FLAG_DATA};
    for (size_t i = 0; i < WG_COUNT(foreign); i++) {
        if (flags->common[foreign[i]]) {
            return wg_refuse(why, "--%s does not apply here: each test has its own way of timing",
                             wg_flag_table[foreign[i]].name);
        }
    }
    return true;
}

static uint64_t variants_for(const wg_part *part, size_t case_index) {
    const wg_test test = (wg_test)wg_transfer_of(&part->cases.points[case_index]).test;
    uint64_t variants = 0;
    for (size_t i = 0; i < part->variant_count; i++) {
        variants |= (uint64_t)wg_way_suits(wg_way_of(part->variants[i]), test) << i;
    }
    return variants;
}

static void drop_idle_variants(wg_part *part) {
    uint64_t used = 0;
    for (size_t i = 0; i < part->cases.count; i++) {
        used |= variants_for(part, i);
    }
    size_t kept = 0;
    for (size_t i = 0; i < part->variant_count; i++) {
        if (used >> i & 1) {
            part->variants[kept++] = part->variants[i];
        }
    }
    part->variant_count = kept;
}

/* Gives each case the variants of its own test. A sweep has one test, so it is kept whole or, where
 * --variant names none of its variants, left empty. */
static bool line_up(wg_part *part, wg_reason *why) {
    drop_idle_variants(part);
    if (part->sweep[0] && part->variant_count == 0) {
        part->cases.count = 0;
    }
    free(part->selections);
    part->selections = calloc(part->cases.count + 1, sizeof *part->selections);
    if (!part->selections) {
        return wg_refuse(why, "out of memory");
    }
    size_t jobs = 0;
    for (size_t i = 0; i < part->cases.count; i++) {
        const int64_t test = wg_transfer_of(&part->cases.points[i]).test;
        part->selections[i] = (wg_selection){jobs, variants_for(part, i)};
        if (!part->selections[i].variants) {
            return wg_refuse(why, "--variant names none of the test %s; --help lists them",
                             wg_transfer_family.axes[0].choices[test]);
        }
        jobs += (size_t)__builtin_popcountll(part->selections[i].variants);
    }
    part->end_job = part->first_job + jobs;
    return true;
}

static void drop_empty_parts(wg_job_list *job_list) {
    size_t kept = 0;
    for (size_t i = 0; i < job_list->part_count; i++) {
        wg_part *part = &job_list->parts[i];
        if (part->cases.count > 0) {
            job_list->parts[kept++] = *part;
        } else {
            wg_cases_free(&part->cases);
            free(part->names.items);
            free(part->selections);
        }
    }
    job_list->part_count = kept;
}

static bool arrange(wg_job_list *job_list, const wg_flags *flags, wg_reason *why) {
    if (!refuse_foreign_flags(flags, why)) {
        return false;
    }
    job_list->job_count = 0;
    for (wg_part *part = job_list->parts; part < job_list->parts + job_list->part_count; part++) {
        part->first_job = job_list->job_count;
        if (!line_up(part, why)) {
            return false;
        }
        job_list->job_count = part->end_job;
    }
    drop_empty_parts(job_list);
    return job_list->job_count > 0 || wg_refuse(why, "--variant names none that these sweeps use");
}

/* ---- Results ---- */

static wg_outcome measure(wg_backend *backend, const wg_family *family, const wg_settings *settings,
                          const wg_job *jobs, size_t count, const wg_observer *observer,
                          wg_result *results) {
    static const wg_experiment *const experiments[WG_TEST_COUNT] = {
#if WG_CUDA
        &wg_copy_experiment,
        &wg_launch_experiment,
        &wg_protocol_experiment,
        &wg_pipeline_experiment,
        &wg_concurrent_experiment,
        &wg_loader_experiment,
        &wg_peer_experiment,
        &wg_parallel_experiment,
        &wg_allreduce_experiment,
#else
        NULL /* no card opens in such a build */
#endif
    };
    (void)family;
    return wg_run_trials(experiments[wg_transfer_of(jobs->point).test], backend, settings, jobs,
                         count, observer, results);
}

static void display_figure(FILE *stream, const char *heading, int decimals, const double *value) {
    if (value && isfinite(*value)) {
        fprintf(stream, " %*.*f", FIGURE_WIDTH, decimals, *value);
    } else {
        fprintf(stream, " %*s", FIGURE_WIDTH, value ? "-" : heading);
    }
}

static void display(FILE *stream, const wg_result *result) {
    static const struct {
        const char *heading;
        int figure, decimals;
    } columns[] = {{"speedup", WG_SPEEDUP, 3},       {"host us", WG_HOST_US, 2},
                   {"gap us", WG_GAP_US, 2},         {"idle %", WG_IDLE_PCT, 1},
                   {"overlap %", WG_OVERLAP_PCT, 1}, {"items/s", WG_ITEMS_PER_S, 0}};
    display_figure(stream, "GB/s", 2, result ? &result->gbps : NULL);
    for (size_t i = 0; i < WG_COUNT(columns); i++) {
        display_figure(stream, columns[i].heading, columns[i].decimals,
                       result ? &result->figures[columns[i].figure] : NULL);
    }
}

int wg_transfer_main(int argc, char **argv) {
    static const char *const figures[WG_FIGURE_COUNT + 1] = {
        "speedup",  "speedup_lo",  "speedup_hi",  "host_us", "gap_us",
        "idle_pct", "overlap_pct", "items_per_s", NULL};
    static wg_side_table *const side_tables[] = {&wg_timeline_side_table, NULL};
    static const wg_method method = {.measure = measure,
                                     .figures = figures,
                                     .arrange = arrange,
                                     .display = display,
                                     .side_tables = side_tables};
    static const wg_program program = {
        .family = &wg_transfer_family,
        .sweeps = SWEEPS,
        .sweep_count = WG_COUNT(SWEEPS),
        .examples =
            "warpgauge-transfer --bytes 4K:1G:x4 --direction h2d,d2h --memory pinned,pageable\n"
            "warpgauge-transfer --test launch --work-us 0,5\n"
            "warpgauge-transfer --test pipeline --bytes 64M --streams 1:8 --out run\n"
            "warpgauge-transfer --sweep peer,parallel,allreduce\n",
    };
    fit_sweeps_to_machine();
    return wg_main_by(&program, &method, argc, argv);
}
