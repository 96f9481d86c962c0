/* Findings as JUnit XML: a test case a row, and one for whether any rows matched. */
#include "bench/tools/compare/findings.h"
#include "harness/table/escape.h"

static void write_texts(FILE *stream, const char *const *texts) {
    for (; *texts; texts++) {
        wg_write_text(stream, WG_FOR_XML, *texts);
    }
}

#define WRITE_TEXTS(stream, ...) write_texts(stream, (const char *const[]){__VA_ARGS__, NULL})

static bool is_undecided(wg_pair_verdict verdict) {
    return verdict == WG_PAIR_INCONCLUSIVE || verdict == WG_PAIR_ADDED ||
           verdict == WG_PAIR_UNTIMED;
}

/* Named by its key, since names may repeat or change and CI servers follow a test by its name. */
static void write_pair(FILE *stream, const wg_pair *pair) {
    const wg_record *row = wg_pair_row(pair);
    wg_phrase conditions = wg_phrase_conditions(row);
    fputs("    <testcase classname=\"", stream);
    WRITE_TEXTS(stream, row->family, ".", row->variant);
    fputs("\" name=\"", stream);
    WRITE_TEXTS(stream, row->axes, conditions.text);
    bool fails = wg_is_regression(pair->verdict);
    if (!fails && !is_undecided(pair->verdict)) {
        fputs("\"/>\n", stream);
        return;
    }
    wg_phrase change = wg_phrase_change(pair);
    wg_phrase remark = wg_phrase_remark(pair);
    fprintf(stream, "\"><%s message=\"", fails ? "failure" : "skipped");
    WRITE_TEXTS(stream, row->name, ": ", wg_pair_verdict_names[pair->verdict],
                *change.text ? " " : "", change.text, *remark.text ? "; " : "", remark.text);
    fputs("\"/></testcase>\n", stream);
}

static void write_differences(FILE *stream, const wg_gate_report *findings) {
    fputs("    <properties>\n", stream);
    fprintf(stream, "      <property name=\"outcome\" value=\"%s\"/>\n",
            wg_phrase_outcome(findings).text);
    fprintf(stream, "      <property name=\"sensitivity\" value=\"%s\"/>\n",
            wg_phrase_sensitivity(findings).text);
    wg_difference found;
    for (size_t cursor = 0;
         wg_next_difference(findings->before, findings->after, &cursor, &found);) {
        fputs("      <property name=\"", stream);
        WRITE_TEXTS(stream, "environment.", found.key);
        fputs("\" value=\"", stream);
        WRITE_TEXTS(stream, "was '", found.before, "', is '", found.after, "'");
        fputs("\"/>\n", stream);
    }
    fputs("    </properties>\n", stream);
}

void wg_write_junit(FILE *stream, const wg_gate_report *findings) {
    const wg_comparison *comparison = &findings->comparison;
    bool none_match = comparison->matched == 0;
    size_t skipped = 0;
    for (wg_pair_verdict verdict = 0; verdict < WG_PAIR_VERDICTS; verdict++) {
        skipped += is_undecided(verdict) ? comparison->tally[verdict] : 0;
    }
    fprintf(stream,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
            "  <testsuite name=\"warpgauge-compare\" tests=\"%zu\" failures=\"%zu\" errors=\"0\" "
            "skipped=\"%zu\">\n",
            comparison->count + 1, wg_count_regressions(comparison) + none_match, skipped);
    write_differences(stream, findings);
    fprintf(stream, "    <testcase classname=\"compare\" name=\"rows match\">%s</testcase>\n",
            none_match ? "<failure message=\"no rows match\"/>" : "");
    for (size_t i = 0; i < comparison->count; i++) {
        write_pair(stream, &comparison->pairs[i]);
    }
    fputs("  </testsuite>\n</testsuites>\n", stream);
}
