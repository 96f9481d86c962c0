/* The suites, and what makes this family's command line and table differ from the others'. */
#include "bench/transfer/timeline.h"
#include "bench/transfer/trial.h"
#include "harness/cli/main.h"

#include <math.h>
#include <omp.h>

enum {
    QUICK = WG_QUICK,
    STANDARD = WG_STANDARD,
    FULL = WG_FULL,
    LONG = STANDARD | FULL,
    ALL = QUICK | LONG
};
enum { FLAGS_SIZE = 96, USUAL_WORKERS = 32 };

/* These depend on how many cores and cards there are. */
static char loader_flags[FLAGS_SIZE];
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

    {"launch", QUICK, "--test launch --work-us 0,2,10", NULL},
    {"launch", LONG, "--test launch --work-us 0,1,2,5,10,100", NULL},

    {"pipeline", QUICK, "--test pipeline --bytes 32M --streams 1,2,4", NULL},
    {"pipeline", STANDARD, "--test pipeline --bytes 32M --streams 1:8", NULL},
    {"pipeline", STANDARD, "--test pipeline --bytes 32M --streams 1,2,4,8 --memory pageable", NULL},
    {"pipeline", FULL, "--test pipeline --bytes 32M,256M --streams 1:8 --memory pinned,pageable",
     NULL},

    {"concurrent", ALL, "--test concurrent --work-us 100 --streams 1:8:x2", NULL},
    {"concurrent", FULL, "--test concurrent --work-us 2,10 --streams 1:8:x2", NULL},

    {"loader", LONG, loader_flags, NULL},
    {"loader", FULL, "--test loader --workers 3,5:7,9:15", NULL},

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
static int guess_card_count(void) {
    const wg_cuda_state machine = wg_read_cuda_state(0);

    const int cards = machine.visible_devices ? machine.devices_named : machine.device_nodes;
    return (int)fmin(fmax(cards, 1), WG_MAX_GPUS);
}

static void fit_sweeps_to_machine(void) {
    const int cards = guess_card_count();
    const int several = cards > 1 ? cards : 2;
    int workers = USUAL_WORKERS; /* on smaller hosts too, so that they all have the same rows */
    while (workers < 2 * omp_get_num_procs() && workers < WG_MAX_WORKERS) {
        workers *= 2;
    }
    snprintf(loader_flags, FLAGS_SIZE, "--test loader --workers 1:%d:x2", workers);
    snprintf(peer_flags, FLAGS_SIZE, "--test peer --bytes 64M --source 0:%d --target 0:%d",
             cards - 1, several - 1);
    snprintf(parallel_flags, FLAGS_SIZE, "--test parallel --workers %d --gpus %d", several,
             several);
    snprintf(allreduce_flags, FLAGS_SIZE, "--test allreduce --bytes 1M,64M --gpus %d", cards);
}

static bool applies(const wg_variant *variant, const wg_case *point) {
    return wg_variant_suits_test(wg_transfer_variant_of(variant),
                                 (wg_test)wg_transfer_of(point).test);
}

static size_t measure(wg_session *session, const wg_job *jobs, size_t count, wg_result *results) {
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
    return wg_run_trials(experiments[wg_transfer_of(jobs->point).test], session, jobs, count,
                         results);
}

static const wg_figure_column COLUMNS[] = {
    {"GB/s", "gbps", .decimals = 2},           {"speedup", "speedup", .decimals = 3},
    {"host us", "host_us", .decimals = 2},     {"gap us", "gap_us", .decimals = 2},
    {"idle %", "idle_pct", .decimals = 1},     {"overlap %", "overlap_pct", .decimals = 1},
    {"items/s", "items_per_s", .decimals = 0},
};

int wg_transfer_main(int argc, char **argv) {
    static const char *const figures[WG_FIGURE_COUNT + 1] = {
        "speedup",  "speedup_lo",  "speedup_hi",  "host_us", "gap_us",
        "idle_pct", "overlap_pct", "items_per_s", "cores",   NULL};
    static wg_side_table *const side_tables[] = {&wg_timeline_side_table, NULL};
    static const char *const refused[] = {"config", "tune", "cache", "mode", "data", NULL};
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
    static const wg_benchmark benchmark = {
        .program = &program,
        .refused_flags = refused,
        .refusal = "each test has its own way of timing",
        .applies = applies,
        .measure = measure,
        .figures = figures,
        .side_tables = side_tables,
        .columns = COLUMNS,
        .column_count = WG_COUNT(COLUMNS),
    };
    fit_sweeps_to_machine();
    return wg_benchmark_main(&benchmark, argc, argv);
}
