/* The machine against what was paid for. What cannot be confirmed is a warning. */
#include "bench/doctor/rules.h"
#include "harness/device/peaks.h"

#include <inttypes.h>
#include <math.h>

/* A card of "16 GB" shows as little as 14.6 GiB, once ECC and the driver have had their share. */
static const double LEAST_MEMORY_SHARE = 0.9;

static const char COMPLAIN[] = "show this to the provider";

static void conclude(wg_check *check, bool is_known, bool is_met) {
    if (!is_known) {
        wg_conclude(check, WG_WARN, "see the other checks for why", ", which cannot be confirmed");
    } else if (!is_met) {
        wg_conclude(check, WG_FAIL, COMPLAIN, ": not what was paid for");
    }
}

static void judge_count(const wg_subject *subject, wg_check *check) {
    const int64_t ordered = subject->request->order.count;
    const int count = subject->facts->driver.count;
    if (ordered > 0) {
        wg_set_value(check, count, (double)ordered, "cards");
        wg_find(check, "expected %" PRId64 ", and CUDA sees %d", ordered, count);
        conclude(check, true, count == ordered);
    }
}

static bool is_model(const char *name, const char *model) {
    char folded[WG_NAME_SIZE];
    wg_span rest = wg_fold(wg_span_of(model), folded);
    bool matches = false;
    for (wg_span word; wg_next_word(&rest, "_", &word);) {
        if (!wg_name_has_word(name, word)) {
            return false;
        }
        matches = true;
    }
    return matches;
}

static void judge_model(const wg_subject *subject, wg_check *check) {
    const char *model = subject->request->order.model;
    const char *name = subject->identity->name;
    if (model[0]) {
        wg_find(check, "expected %s%s%s", model, name[0] ? ", and found " : "", name);
        conclude(check, name[0], is_model(name, model));
    }
}

static void judge_memory(const wg_subject *subject, wg_check *check) {
    const double ordered = (double)subject->request->order.memory_gib;
    const double gib = subject->identity->memory_bytes / WG_GIB;
    if (ordered <= 0) {
        return;
    }
    wg_set_value(check, gib, ordered, "GiB");
    wg_find(check, "expected %.0f GB", ordered);
    if (!isnan(gib)) {
        wg_find(check, ", and found %.1f GiB", gib);
    }
    conclude(check, !isnan(gib), gib >= LEAST_MEMORY_SHARE * ordered);
}

static void judge_link(const wg_subject *subject, wg_check *check) {
    const wg_order *order = &subject->request->order;
    const wg_link link = subject->exam->link;
    const bool is_known = !isnan(link.generation + link.width);
    if (order->width == 0) {
        return;
    }
    wg_find(check, "expected ");
    if (order->generation > 0) {
        wg_find(check, "generation %" PRId64 " ", order->generation);
    }
    wg_find(check, "x%" PRId64, order->width);
    if (is_known) {
        wg_find(check, ", and found generation %.0f x%.0f under load", link.generation, link.width);
    }
    conclude(check, is_known,
             link.generation >= (double)order->generation && link.width >= (double)order->width);
}

static void judge_nvlink(const wg_subject *subject, wg_check *check) {
    const double ordered = (double)subject->request->order.nvlinks;
    const double up = subject->sensed->nvlinks_up;
    if (ordered <= 0) {
        return;
    }
    wg_set_value(check, up, ordered, "links");
    wg_find(check, "expected %.0f links", ordered);
    if (!isnan(up)) {
        wg_find(check, ", and %.0f are up", up);
    }
    conclude(check, !isnan(up), up >= ordered);
}

const wg_rule wg_machine_order_rules[] = {{"expect-count", judge_count}, {NULL, NULL}};
const wg_rule wg_card_order_rules[] = {{"expect-model", judge_model},
                                       {"expect-memory", judge_memory},
                                       {"expect-link", judge_link},
                                       {"expect-nvlink", judge_nvlink},
                                       {NULL, NULL}};
