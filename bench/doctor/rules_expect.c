/* The machine against what was paid for. What cannot be confirmed is a warning. */
#include "bench/doctor/rules.h"
#include "harness/device/peaks.h"

#include <inttypes.h>
#include <math.h>

/* A card of "16 GB" shows as little as 14.6 GiB, once ECC and the driver have had their share. */
static const double MIN_MEMORY_SHARE = 0.9;

static const char CONTACT_PROVIDER[] = "show this to the provider";

static void conclude(wg_check *check, bool is_known, bool is_met) {
    if (!is_known) {
        wg_set_verdict(check, WG_WARN, "see the other checks for why",
                       ", which cannot be confirmed");
    } else if (!is_met) {
        wg_set_verdict(check, WG_FAIL, CONTACT_PROVIDER, ": not what was paid for");
    }
}

static void check_count(const wg_check_target *target, wg_check *check) {
    const int64_t wanted = target->options->expect.count;
    const int count = target->facts->driver.count;
    if (wanted > 0) {
        wg_set_value(check, count, (double)wanted, "cards");
        wg_add_finding(check, "expected %" PRId64 ", and CUDA sees %d", wanted, count);
        conclude(check, true, count == wanted);
    }
}

static bool is_model(const char *name, const char *model) {
    char folded[WG_NAME_SIZE];
    wg_span rest = wg_normalise_name(wg_span_of(model), folded);
    bool matches = false;
    for (wg_span word; wg_next_word(&rest, "_", &word);) {
        if (!wg_name_has_word(name, word)) {
            return false;
        }
        matches = true;
    }
    return matches;
}

static void check_model(const wg_check_target *target, wg_check *check) {
    const char *model = target->options->expect.model;
    const char *name = target->identity->name;
    if (model[0]) {
        wg_add_finding(check, "expected %s%s%s", model, name[0] ? ", and found " : "", name);
        conclude(check, name[0], is_model(name, model));
    }
}

static void check_memory(const wg_check_target *target, wg_check *check) {
    const double wanted = (double)target->options->expect.memory_gib;
    const double gib = target->identity->memory_bytes / WG_GIB;
    if (wanted <= 0) {
        return;
    }
    wg_set_value(check, gib, wanted, "GiB");
    wg_add_finding(check, "expected %.0f GB", wanted);
    if (!isnan(gib)) {
        wg_add_finding(check, ", and found %.1f GiB", gib);
    }
    conclude(check, !isnan(gib), gib >= MIN_MEMORY_SHARE * wanted);
}

static void check_link(const wg_check_target *target, wg_check *check) {
    const wg_expectations *expect = &target->options->expect;
    const wg_link link = target->results->link;
    const bool is_known = !isnan(link.generation + link.width);
    if (expect->width == 0) {
        return;
    }
    wg_add_finding(check, "expected ");
    if (expect->generation > 0) {
        wg_add_finding(check, "generation %" PRId64 " ", expect->generation);
    }
    wg_add_finding(check, "x%" PRId64, expect->width);
    if (is_known) {
        wg_add_finding(check, ", and found generation %.0f x%.0f under load", link.generation,
                       link.width);
    }
    conclude(check, is_known,
             link.generation >= (double)expect->generation && link.width >= (double)expect->width);
}

static void check_nvlink(const wg_check_target *target, wg_check *check) {
    const double wanted = (double)target->options->expect.nvlinks;
    const double up = target->nvml_card->nvlinks_up;
    if (wanted <= 0) {
        return;
    }
    wg_set_value(check, up, wanted, "links");
    wg_add_finding(check, "expected %.0f links", wanted);
    if (!isnan(up)) {
        wg_add_finding(check, ", and %.0f are up", up);
    }
    conclude(check, !isnan(up), up >= wanted);
}

const wg_rule wg_machine_expect_rules[] = {{"expect-count", check_count}, {NULL, NULL}};
const wg_rule wg_card_expect_rules[] = {{"expect-model", check_model},
                                        {"expect-memory", check_memory},
                                        {"expect-link", check_link},
                                        {"expect-nvlink", check_nvlink},
                                        {NULL, NULL}};
