#include "tests/report/planted.h"

#include "harness/base/hash.h"
#include "harness/base/words.h"

#include <math.h>
#include <stdlib.h>

static void append_figure(char *text, size_t size, double value, bool is_change, planting *how) {
    const double scale = is_change ? 100 : 1, base = is_change;
    if (how->seed) {
        value *= pow(how->reach, (double)(wg_random_below(&how->seed, 2001) - 1000) / 1000);
    }
    if (how->reach > 0) {
        wg_append(text, size, "%.9g,%.9g,%.9g", scale * (value - base),
                  scale * (value / how->reach - base), scale * (value * how->reach - base));
    } else {
        wg_append(text, size, "%.9g,,", scale * (value - base));
    }
}

void wg_plant(const char *file, const char *rows, planting how) {
    char text[16384] = "";
    while (*rows) {
        const char kind = *rows++;
        if (kind != '{' && kind != '[') {
            wg_append(text, sizeof text, "%c", kind);
            continue;
        }
        char *end = NULL;
        double value = strtod(rows, &end);
        value *= pow(how.effect, (*end == '*') - (*end == '/'));
        rows = end + strcspn(end, "}]") + 1;
        if (kind == '[') {
            wg_append(text, sizeof text, "%.9g", value);
        } else {
            append_figure(text, sizeof text, value, rows[-2] == '%', &how);
        }
    }
    wg_put_run_file("run", "environment.csv", WG_TEST_CARD);
    wg_put_run_file("run", file, text);
}

wg_finding wg_judge_planted(const wg_claim *claim) {
    wg_reported_run run;
    wg_reason why;
    ck_assert_msg(wg_load_reported_run("run", &run, &why), "%s: %s", claim->id, why.text);
    wg_finding finding = wg_judge_claim(claim, &run);
    wg_free_finding(&finding);
    wg_free_reported_run(&run);
    return finding;
}

wg_finding wg_try(const experiment *trial, planting how) {
    wg_plant(trial->file, trial->rows, how);
    return wg_judge_planted(trial->claim);
}
