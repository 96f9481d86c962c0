#include "bench/model/program.h"

#include "bench/analysis/advice.h"
#include "bench/analysis/layer_times.h"
#include "bench/analysis/schemas.h"
#include "bench/model/family.h"
#include "bench/model/finalists.h"
#include "bench/model/layer_rows.h"
#include "bench/model/measuring.h"
#include "harness/plan/flags.h"
#include "harness/run/method.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* cuDNN compiles most candidates of a fused layer, so a network races fewer than one case does. */
enum { USUAL_TUNE = 4, FIGURE_WIDTH = 9 };

static const double MIB = 1 << 20;

static const char CAVEAT[] = "\nWeights are random, so this measures time, not accuracy. Left out: "
                             "loading data, embeddings,\n"
                             "rotary encoding, dropout, box decoding and sampling.\n";

/* A wg_method's functions take no context. */
static struct {
    const char *name;
    wg_model_request request;
    const wg_job_list *job_list;
    wg_job_list more;
    bool is_table, is_suite, is_profiled;
    bool has_tokens, decodes, is_sustained; /* in any case; these choose the table's columns */
    /* Every row so far, as CSV. */
    wg_writer kept;
    char *text;
    size_t size;
} run;

static wg_exit fail(wg_exit status, const wg_reason *why) {
    fprintf(stderr, "%s: %s\n", run.name, why->text);
    return status;
}

/* ---- Before measuring ---- */

static void survey(const wg_job_list *job_list) {
    for (const wg_part *part = job_list->parts; part < job_list->parts + job_list->part_count;
         part++) {
        run.is_sustained |= part->settings.mode == WG_SUSTAINED;
        for (size_t i = 0; i < part->cases.count; i++) {
            wg_model_case opened;
            wg_open_model_case(&part->cases.points[i], &opened, &(wg_reason){{0}});
            run.has_tokens |= opened.tokens > 0;
            run.decodes |= opened.network.context > 0;
            wg_network_free(&opened.network);
        }
    }
    wg_expect_layers_of(job_list);
}

static bool arrange(wg_job_list *job_list, const wg_flags *flags, wg_reason *why) {
    const char *format = flags->common[WG_FLAG_FORMAT];
    if (flags->common[WG_FLAG_CONFIG]) {
        return wg_refuse(why, "--config names one kernel's configuration, and a network has many");
    }
    for (size_t i = 0; i < job_list->part_count; i++) {
        job_list->parts[i].tune =
            job_list->parts[i].tune > 0 ? job_list->parts[i].tune : USUAL_TUNE;
    }
    if (flags->common[WG_FLAG_LIST]) {
        return true;
    }
    run.job_list = job_list;
    run.is_table = !format || strcmp(format, "table") == 0;
    run.is_suite = job_list->parts[0].sweep[0] != '\0';
    run.is_profiled = flags->common[WG_FLAG_PROFILE];
    survey(job_list);
    return true;
}

/* ---- Rows ---- */

static void display(FILE *stream, const wg_result *result) {
    static const wg_result none = {0};
    const double *figures = (result ? result : &none)->figures;
    const struct {
        const char *heading;
        double value;
        int decimals;
        bool is_shown;
    } columns[] = {
        {"P95 us", figures[WG_P95_US], 1, true},
        {"P99 us", figures[WG_P99_US], 1, true},
        {"items/s", figures[WG_ITEMS_PER_S], 1, true},
        {"tokens/s", figures[WG_TOKENS_PER_S], 0, run.has_tokens},
        {"MiB", figures[WG_MEMORY_BYTES] / MIB, 1, true},
        {"KV MiB", figures[WG_KV_BYTES] / MIB, 1, run.decodes},
        {"watts", result ? result->watts : 0, 0, run.is_sustained},
        {"J/item", figures[WG_ITEM_JOULES], 4, run.is_sustained},
        {"x vendor", result ? result->vs_vendor.median : 0, 3, true},
    };
    for (size_t i = 0; i < WG_COUNT(columns); i++) {
        if (columns[i].is_shown && result && isfinite(columns[i].value)) {
            fprintf(stream, " %*.*f", FIGURE_WIDTH, columns[i].decimals, columns[i].value);
        } else if (columns[i].is_shown) {
            fprintf(stream, " %*s", FIGURE_WIDTH, result ? "-" : columns[i].heading);
        }
    }
}

static void keep(const wg_cells *row) {
    if (!run.kept.stream) {
        FILE *stream = open_memstream(&run.text, &run.size);
        run.kept = stream ? wg_writer_begin(stream, WG_AS_CSV, row) : run.kept;
    }
    if (run.kept.stream) {
        wg_writer_add(&run.kept, row);
    }
}

static wg_table *read_kept(void) {
    wg_reason why;
    return run.kept.stream && fflush(run.kept.stream) == 0
               ? wg_table_parse("model.csv", run.text, run.size, WG_WHOLE_FILE, &why)
               : NULL;
}

/* A script that reads the rows gets none that it did not ask for. */
static const wg_job_list *follow_up(void) {
    const wg_model_request *request = &run.request;
    const bool advises = (run.is_table && !run.is_suite) || request->asks_for_advice;
    if (run.is_profiled || request->confirming == WG_CONFIRM_NEVER ||
        (request->confirming == WG_CONFIRM_IF_ADVISING && !advises)) {
        return NULL;
    }
    wg_table *rows = read_kept();
    const bool has_more =
        rows && wg_list_finalists(run.job_list, rows, request, &run.more) && run.more.job_count > 0;
    wg_table_free(rows);
    if (has_more) {
        survey(&run.more);
    }
    return has_more ? &run.more : NULL;
}

/* ---- Advice ---- */

static wg_exit advise(FILE *stream, const wg_table *rows, const wg_table *layers) {
    const wg_model_request *request = &run.request;
    wg_reason why = {"out of memory"};
    if (layers && request->shows_layers) {
        wg_print_layer_times(stream, layers);
    }
    if (!wg_print_advice(stream, rows, layers, &request->limits, request->advised)) {
        return fail(WG_EXIT_FAILED, &why);
    }
    fputs(CAVEAT, stream);
    return wg_flush(stream, "the advice", &why) ? WG_EXIT_OK : fail(WG_EXIT_FAILED, &why);
}

static bool has_advised_rows(const wg_table *rows) {
    const char *advised = run.request.advised;
    for (size_t row = 0; rows && row < wg_table_rows(rows); row++) {
        if (wg_table_number(rows, row, "time_us") > 0 && wg_table_number(rows, row, "batch") > 0 &&
            (!advised || strcmp(wg_table_text(rows, row, "variant"), advised) == 0)) {
            return true;
        }
    }
    return false;
}

static wg_exit refuse_rows(void) {
    wg_reason why;
    wg_refuse(&why, "no advice, since there are no timed rows%s%s",
              run.request.advised ? " of " : "", run.request.advised ? run.request.advised : "");
    return fail(WG_EXIT_USAGE, &why);
}

/* Beside CSV or JSON, advice goes to standard error, and only if it is asked for. */
static wg_exit advise_on_run(void) {
    wg_table *rows = read_kept();
    wg_exit status = WG_EXIT_OK;
    if (!has_advised_rows(rows)) {
        status = rows && run.request.advised ? refuse_rows() : WG_EXIT_OK;
    } else if (run.is_table || run.request.asks_for_advice || run.request.shows_layers) {
        wg_table *layers = wg_read_side_table(&wg_layer_side_table, &(wg_reason){{0}});
        status = advise(run.is_table ? stdout : stderr, rows, layers);
        wg_table_free(layers);
    }
    wg_table_free(rows);
    return status;
}

/* Without its layers, a run still gets all but the causes of its cliffs. */
static wg_exit advise_on_folder(const char *folder) {
    wg_results results;
    wg_reason why;
    wg_exit status = WG_EXIT_USAGE;
    if (wg_load_results(folder, wg_schemas, "model", &results, &why) &&
        wg_require_table(&results, "model", &why) && wg_load_side_table(&results, "layers", &why) &&
        (!run.request.shows_layers || wg_require_table(&results, "layers", &why))) {
        const wg_table *rows = wg_results_table(&results, "model");
        status = has_advised_rows(rows) ? advise(stdout, rows, wg_results_table(&results, "layers"))
                                        : refuse_rows();
    } else {
        fail(status, &why);
    }
    wg_free_results(&results);
    return status;
}

static wg_exit conclude(wg_exit status) {
    if (run.request.wants_help && status == WG_EXIT_OK) {
        wg_print_model_flags(stdout);
    }
    const wg_exit advised = ferror(stdout) ? WG_EXIT_OK : advise_on_run();
    return status != WG_EXIT_OK ? status : advised;
}

static wg_exit measure(const wg_program *program, int argc, char **argv) {
    static wg_side_table *const side_tables[] = {&wg_layer_side_table, NULL};
    const wg_method method = {.measure = wg_measure_model,
                              .figures = wg_model_figures,
                              .arrange = arrange,
                              .display = display,
                              .side_tables = side_tables,
                              .keep = keep,
                              .follow_up = follow_up,
                              .conclude = conclude,
                              .typed = argv + 1,
                              .typed_count = (size_t)argc - 1};
    const wg_exit status =
        (wg_exit)wg_main_by(program, &method, run.request.word_count, run.request.words);
    wg_job_list_free(&run.more);
    if (run.kept.stream) {
        fclose(run.kept.stream);
    }
    free(run.text);
    return status;
}

int wg_model_main(const wg_program *program, int argc, char **argv) {
    if (argc < 1) {
        return WG_EXIT_USAGE;
    }
    memset(&run, 0, sizeof run);
    run.name = wg_program_name(argv[0]);
    wg_reason why;
    wg_exit status = WG_EXIT_USAGE;
    if (!wg_read_model_request(run.name, argc, argv, &run.request, &why)) {
        fail(status, &why);
    } else if (run.request.from && !run.request.wants_help) {
        status = advise_on_folder(run.request.from);
    } else {
        status = measure(program, argc, argv);
    }
    free(run.request.words);
    return (int)status;
}
