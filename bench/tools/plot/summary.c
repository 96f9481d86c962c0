#include "bench/tools/plot/summary.h"

#include "harness/base/words.h"
#include "harness/measure/stats.h"
#include "harness/table/printer.h"

#include <string.h>

enum {
    MOST_FAULTS = 5,
    MOST_SWEEPS = 12,
    SWEEP_CHARACTERS = 16,
    LABEL_WIDTH = 9,
    LINE_SIZE = 1024
};

static const char *const STATUSES[] = {"ok", "skipped", "wrong", "failed"};
static const char *const PATTERNS[] = {"read", "write", "copy", "triad", "chirp"};
static const char *const COMPUTE_FAMILIES[] = {"gemm", "conv", "attention"};

/* The `ok` rows of a family. Members that are NULL allow anything. */
typedef struct {
    const char *family, *origins, *variant, *pattern, *sweep;
    bool excludes_hot; /* a row that ran from the caches says nothing about DRAM */
} filter;

static bool matches(const wg_record *row, const char *column, const char *text) {
    return !text || wg_record_is(row, column, text);
}

static bool passes(const wg_record *row, const filter *wanted) {
    return row->is_ok && strcmp(row->family, wanted->family) == 0 &&
           (!wanted->origins || wg_is_listed(wanted->origins, wg_record_text(row, "origin"))) &&
           matches(row, "variant", wanted->variant) && matches(row, "pattern", wanted->pattern) &&
           matches(row, "sweep", wanted->sweep) &&
           !(wanted->excludes_hot && wg_record_is(row, "cache", "hot"));
}

/* What the positive figures in one column of some rows come to. */
typedef struct {
    size_t count, above_one, below_one;
    wg_geometric_mean mean;
    const wg_record *lowest, *highest;
} tally;

static tally summarise_column(const wg_results *results, const filter *wanted, const char *column) {
    tally sum = {0};
    for (size_t i = 0; i < results->row_count; i++) {
        const wg_record *row = &results->rows[i];
        const double value = passes(row, wanted) ? wg_record_number(row, column) : 0;
        if (!(value > 0)) {
            continue;
        }
        sum.count++;
        sum.above_one += value > 1;
        sum.below_one += value < 1;
        wg_add_to_mean(&sum.mean, (wg_estimate){value, value, value});
        if (sum.count == 1 || value < wg_record_number(sum.lowest, column)) {
            sum.lowest = row;
        }
        if (sum.count == 1 || value > wg_record_number(sum.highest, column)) {
            sum.highest = row;
        }
    }
    return sum;
}

static void print_counts(FILE *out, const wg_results *results, bool is_recorded) {
    fprintf(out, "%s\n%zu rows:", wg_results_label(results, is_recorded).text, results->row_count);
    for (size_t status = 0; status < WG_COUNT(STATUSES); status++) {
        size_t count = 0;
        for (size_t i = 0; i < results->row_count; i++) {
            count += wg_record_is(&results->rows[i], "status", STATUSES[status]);
        }
        fprintf(out, "%s %zu %s", status > 0 ? "," : "", count, STATUSES[status]);
    }
    const wg_label notice = wg_unfinished_notice(results);
    fprintf(out, "\n%s%s", notice.text, *notice.text ? ".\n" : "");
}

static void print_line(wg_printer *out, const char *label, const char *line) {
    wg_printer_text(out, label);
    wg_printer_text(out, line);
}

/* One line of the best bandwidths that these origins reached, if they reached any. */
static void print_bandwidths(wg_printer *out, const wg_results *results, const char *origins,
                             const char *lead) {
    const double peak_gbps = wg_results_figure(results, "pin_gbps");
    char line[LINE_SIZE] = "";
    for (size_t i = 0; i < WG_COUNT(PATTERNS); i++) {
        const filter wanted = {"memory", origins, .pattern = PATTERNS[i], .excludes_hot = true};
        const tally rates = summarise_column(results, &wanted, "gbps");
        if (rates.count == 0) {
            continue;
        }
        const double gbps = wg_record_number(rates.highest, "gbps");
        wg_append(line, sizeof line, "%s %s %.*f", *line ? "," : lead, PATTERNS[i], gbps < 100,
                  gbps);
        if (peak_gbps > 0) {
            wg_append(line, sizeof line, " (%.0f%%)", 100 * gbps / peak_gbps);
        }
    }
    if (*line) {
        print_line(out, "", line);
    }
}

static void print_memory(wg_printer *out, const wg_results *results) {
    const filter any = {.family = "memory", .excludes_hot = true};
    const double peak_gbps = wg_results_figure(results, "pin_gbps");
    if (summarise_column(results, &any, "gbps").count == 0) {
        return;
    }
    char line[LINE_SIZE] = "best GB/s";
    if (peak_gbps > 0) {
        wg_append(line, sizeof line, ", and its share of the peak DRAM bandwidth of %.0f",
                  peak_gbps);
    }
    print_line(out, "memory", line);
    print_bandwidths(out, results, "ours user", "ours:");
    print_bandwidths(out, results, "vendor", "vendor:");
    print_bandwidths(out, results, "host", "CPU:");
}

static void print_best_rate(wg_printer *out, const wg_record *row, const char *who) {
    const double tflops = wg_record_number(row, "tflops");
    const double versus = wg_record_number(row, "vs_vendor");
    const double rate = tflops < 1 ? 1000 * tflops : tflops;
    char line[LINE_SIZE] = "";
    wg_append(line, sizeof line, "%s best %.*f %cFLOP/s (%s)", who, rate < 100, rate,
              tflops < 1 ? 'G' : 'T', wg_record_label(row, "{name}").text);
    if (versus > 0 && !wg_record_is(row, "origin", "vendor")) {
        wg_append(line, sizeof line, ", %.2fx the vendor's speed", versus);
    }
    print_line(out, row->family, line);
}

/* Sweep by sweep, or the one with the most cases would speak for all. */
static void print_means(wg_printer *out, const wg_results *results, filter wanted) {
    const char *sweeps[MOST_SWEEPS];
    size_t count = 0;
    for (size_t i = 0; i < results->row_count && count < MOST_SWEEPS; i++) {
        const wg_record *row = &results->rows[i];
        bool is_new = passes(row, &wanted) && wg_record_number(row, "vs_vendor") > 0;
        for (size_t seen = 0; is_new && seen < count; seen++) {
            is_new = !wg_record_is(row, "sweep", sweeps[seen]);
        }
        if (is_new) {
            sweeps[count++] = wg_record_text(row, "sweep");
        }
    }
    char line[LINE_SIZE] = "geometric mean by sweep:";
    for (size_t i = 0; i < count; i++) {
        wanted.sweep = sweeps[i];
        const tally sum = summarise_column(results, &wanted, "vs_vendor");
        wg_append(line, sizeof line, "%s %s %.2fx", i > 0 ? "," : "",
                  *sweeps[i] ? wg_plain_label(sweeps[i], SWEEP_CHARACTERS).text : "none",
                  wg_mean_ratio(&sum.mean).median);
    }
    print_line(out, "", line);
}

static void print_comparison(wg_printer *out, const wg_results *results, const char *family) {
    const filter wanted = {family, .variant = "auto"};
    const tally sum = summarise_column(results, &wanted, "vs_vendor");
    if (sum.count == 0) {
        return;
    }
    print_means(out, results, wanted);
    /* A case whose interval holds 1 is neither. */
    const size_t slower = summarise_column(results, &wanted, "vs_vendor_hi").below_one;
    const size_t faster = summarise_column(results, &wanted, "vs_vendor_lo").above_one;
    char line[LINE_SIZE] = "";
    wg_append(line, sizeof line,
              "auto is slower in %zu of %zu cases, faster in %zu; worst %.2fx (%s)", slower,
              sum.count, faster, wg_record_number(sum.lowest, "vs_vendor"),
              wg_record_label(sum.lowest, "{name}").text);
    wg_append(line, sizeof line, ", best %.2fx", wg_record_number(sum.highest, "vs_vendor"));
    print_line(out, "", line);
}

/* The headline is ours where there is one, and the vendor's or the CPU's otherwise. */
static void print_family(wg_printer *out, const wg_results *results, const char *family) {
    static const struct {
        const char *origins, *who;
    } ORIGINS[] = {{"ours user", "our"}, {"vendor", "the vendor's"}, {"host", "the CPU's"}};
    for (size_t i = 0; i < WG_COUNT(ORIGINS); i++) {
        const filter wanted = {family, .origins = ORIGINS[i].origins};
        const tally rates = summarise_column(results, &wanted, "tflops");
        if (rates.count > 0) {
            print_best_rate(out, rates.highest, ORIGINS[i].who);
            print_comparison(out, results, family);
            return;
        }
    }
}

static void print_faults(wg_printer *out, const wg_results *results) {
    size_t count = 0;
    for (size_t i = 0; i < results->row_count; i++) {
        const wg_record *row = &results->rows[i];
        if (row->is_fault && ++count <= MOST_FAULTS) {
            char line[LINE_SIZE] = "";
            wg_append(line, sizeof line, "%s %s: %s",
                      wg_plain_label(row->family, WG_NAME_SIZE).text,
                      wg_record_label(row, "{variant}, {name}").text,
                      wg_record_label(row, "{note}").text);
            print_line(out, row->status, line);
        }
    }
    if (count > MOST_FAULTS) {
        wg_printer_text(out, "");
        wg_printer_format(out, "and %zu more wrong or failed rows", count - MOST_FAULTS);
    }
}

void wg_print_summary(FILE *out, const wg_results *results, bool is_recorded) {
    print_counts(out, results, is_recorded);
    wg_printer table = {.stream = out};
    wg_printer_column(&table, "", WG_LEFT, LABEL_WIDTH);
    wg_printer_column(&table, "", WG_LEFT, 0);
    print_memory(&table, results);
    for (size_t i = 0; i < WG_COUNT(COMPUTE_FAMILIES); i++) {
        print_family(&table, results, COMPUTE_FAMILIES[i]);
    }
    print_faults(&table, results);
    wg_printer_end(&table);
}
