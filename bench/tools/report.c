/* warpgauge-report RUN...: one HTML page and a Markdown summary. It needs no GPU. */
#include "bench/analysis/allocate.h"
#include "bench/analysis/claims/answers.h"
#include "bench/tools/report/prices.h"
#include "harness/options/flags.h"
#include "harness/table/escape.h"
#include "harness/table/writer.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PROGRAM "warpgauge-report"

typedef struct {
    const char *out, *prices, *scripts;
    bool is_brief;
} options;

static wg_exit complain(wg_exit status, const char *message) {
    return wg_complain(PROGRAM, status, message);
}

/* Runs on cards of one name are told apart by their folders. */
static void disambiguate_labels(wg_reported_card *cards, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const wg_label own = wg_results_label(&cards[i].run.results, false);
        for (size_t j = 0; j < count; j++) {
            if (j != i &&
                strcmp(own.text, wg_results_label(&cards[j].run.results, false).text) == 0) {
                cards[i].run.label = wg_format_label("%s (%s)", own.text,
                                                     wg_last_name(cards[i].run.results.path).text);
            }
        }
    }
}

static bool read_input(const char *const *paths, const char *prices, wg_reported_card *cards,
                       size_t count, wg_reason *why) {
    for (size_t i = 0; i < count; i++) {
        if (!wg_load_reported_run(paths[i], &cards[i].run, why)) {
            return false;
        }
        for (size_t claim = 0; claim < WG_CLAIMS; claim++) {
            cards[i].findings[claim] = wg_judge_claim(wg_claims[claim], &cards[i].run);
        }
    }
    disambiguate_labels(cards, count);
    wg_notes notes = {0};
    const bool is_read = !prices || wg_read_prices(prices, cards, count, &notes, why);
    wg_print_notes(stderr, "warpgauge-report", prices, &notes);
    return is_read;
}

/* A report without charts is still worth having, so nothing here stops it. */
static wg_exit collect_charts(wg_reported_card *cards, size_t count, const char *scripts) {
    wg_gnuplot gnuplot;
    wg_reason why;
    const bool is_found = wg_find_gnuplot(&gnuplot, &why);
    const bool is_open = is_found && wg_open_gnuplot(&gnuplot, scripts, &why);
    wg_exit status = is_open ? WG_EXIT_OK
                             : complain(is_found ? WG_EXIT_FAILED : WG_EXIT_OK,
                                        wg_format_label("no charts are drawn: %s", why.text).text);
    for (size_t i = 0; i < count; i++) {
        cards[i].gallery = wg_collect_charts(&cards[i].run, is_open ? &gnuplot : NULL);
        if (cards[i].gallery.failures > 0) {
            status = complain(WG_EXIT_FAILED, cards[i].gallery.first_failure.text);
        }
    }
    if (is_open) {
        wg_close_gnuplot(&gnuplot);
    }
    return status;
}

typedef enum { HTML, MARKDOWN, CSV } output;

static bool write_file(const char *folder, output kind, const wg_reported_card *cards, size_t count,
                       wg_reason *why) {
    static const char *const NAMES[] = {"report.html", "report.md", "findings.csv"};
    wg_path path, part;
    const bool is_named = wg_format_path(&path, why, "%s/%s", folder, NAMES[kind]) &&
                          wg_format_path(&part, why, "%s.part", path.text);
    wg_page page = {.out = is_named ? wg_begin_file(&part, why) : NULL, .is_html = kind == HTML};
    if (!page.out) {
        return false;
    }
    if (kind == CSV) {
        wg_write_findings_csv(page.out, cards->findings);
    } else {
        wg_write_report(&page, cards, count);
    }
    if (!wg_end_file(page.out, &part, why) || !wg_move_file(&part, &path, why)) {
        unlink(part.text);
        return false;
    }
    wg_write_text(stdout, WG_FOR_TERMINAL, path.text);
    putchar('\n');
    return true;
}

static void print_main_findings(const wg_reported_card *card) {
    const wg_finding *chosen[WG_MAIN_FINDINGS];
    const size_t count = wg_choose_main_findings(card->findings, chosen);
    for (size_t i = 0; i < count; i++) {
        printf("  %s\n    %s\n", chosen[i]->claim->question, wg_answer_of(chosen[i]).text);
    }
}

static wg_exit write_output(const char *folder, const char *scripts, wg_reported_card *cards,
                            size_t count) {
    wg_reason why;
    if (!wg_ensure_folder(folder, &why)) {
        return complain(WG_EXIT_FAILED, wg_format_label("%s; --out names another", why.text).text);
    }
    const wg_exit status = collect_charts(cards, count, scripts);
    for (size_t i = 0; i < count; i++) {
        printf("%s. %s\n", cards[i].run.label.text, wg_count_verdicts(&cards[i]).text);
        print_main_findings(&cards[i]);
    }
    return write_file(folder, HTML, cards, count, &why) &&
                   write_file(folder, MARKDOWN, cards, count, &why) &&
                   (count > 1 || write_file(folder, CSV, cards, count, &why))
               ? status
               : complain(WG_EXIT_FAILED, why.text);
}

static wg_exit report(const char *const *paths, size_t count, const options *chosen) {
    if (count == 0) {
        return complain(WG_EXIT_USAGE, "name a run folder; --help says more");
    }
    if (count == 1 && chosen->prices) {
        return complain(WG_EXIT_USAGE, "--prices compares cards, so it takes two runs or more");
    }
    if (count >= WG_MAX_CELLS) {
        return complain(
            WG_EXIT_USAGE,
            wg_format_label("a report has room for %d runs; warpgauge-compare --fleet takes more",
                            WG_MAX_CELLS - 1)
                .text);
    }
    if (chosen->is_brief && (count > 1 || chosen->out)) {
        return complain(WG_EXIT_USAGE,
                        "--brief prints the findings of one run, and takes no --out");
    }
    wg_reported_card *cards = wg_new_array(count, sizeof *cards);
    const char *usual_folder = count == 1 ? paths[0] : ".";
    wg_reason why;
    wg_exit status = WG_EXIT_OK;
    if (!read_input(paths, chosen->prices, cards, count, &why)) {
        status = complain(WG_EXIT_USAGE, why.text);
    } else if (chosen->is_brief) {
        wg_write_brief(stdout, cards);
        status = wg_flush(stdout, "the findings", &why) ? WG_EXIT_OK
                                                        : complain(WG_EXIT_FAILED, why.text);
    } else {
        status =
            write_output(chosen->out ? chosen->out : usual_folder, chosen->scripts, cards, count);
    }
    for (size_t i = 0; i < count; i++) {
        for (size_t claim = 0; claim < WG_CLAIMS; claim++) {
            wg_free_finding(&cards[i].findings[claim]);
        }
        wg_free_gallery(&cards[i].gallery);
        wg_free_reported_run(&cards[i].run);
    }
    free(cards);
    return status;
}

int main(int argc, char **argv) {
    options chosen = {0};
    wg_flag flags[] = {
        {"out", "DIR", "where the files go (RUN; the current folder for several runs)",
         WG_TEXT(&chosen.out)},
        {"brief", NULL, "print the answers as a page of Markdown, and write no file",
         WG_SWITCH(&chosen.is_brief)},
        {"prices", "FILE", "a table with the columns device and price, for several runs",
         WG_TEXT(&chosen.prices)},
        {"scripts", "DIR", "the gnuplot scripts (the plots folder near this executable)",
         WG_TEXT(&chosen.scripts)},
    };
    wg_command command = {
        .name = PROGRAM,
        .usage = "RUN... [FLAG]...",
        .summary =
            "Writes report.html, one self-contained page, and the summary report.md: each "
            "claim's verdict, the card's health, ours against the vendor, batch advice, "
            "charts and the environment. One run also gets findings.csv, and several are compared.",
        .flags = flags,
        .flag_count = WG_COUNT(flags),
        .operands = wg_new_array((size_t)argc + 1, sizeof(char *)),
        .max_operands = (size_t)argc,
        .notes = "Without gnuplot, the page takes the charts that RUN/charts holds.",
        .examples = PROGRAM " results/today\n" PROGRAM
                            " results/a100 results/h100 --prices prices.csv --out cards\n",
        .exit_status =
            "0 written, whatever the verdicts; 1 a chart or a file failed; 2 bad usage or input.",
    };
    wg_exit status;
    if (wg_parse_command(&command, argc, argv, &status)) {
        status = report(command.operands, command.operand_count, &chosen);
    }
    free(command.operands);
    return (int)status;
}
