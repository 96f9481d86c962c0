#include "bench/doctor/rules.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

const char *const wg_health_names[] = {"pass", "warn", "fail", "unknown"};

__attribute__((format(printf, 2, 0))) static void extend(wg_check *check, const char *format,
                                                         va_list arguments) {
    const size_t used = strlen(check->finding);
    vsnprintf(check->finding + used, sizeof check->finding - used, format, arguments);
}

void wg_add_finding(wg_check *check, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    extend(check, format, arguments);
    va_end(arguments);
}

void wg_set_verdict(wg_check *check, wg_health verdict, const char *advice, const char *format,
                    ...) {
    if (check->verdict != WG_FAIL) {
        check->verdict = verdict;
        check->advice = advice;
    }
    va_list arguments;
    va_start(arguments, format);
    extend(check, format, arguments);
    va_end(arguments);
}

void wg_set_value(wg_check *check, double value, double expected, const char *unit) {
    check->value.median = value;
    check->expected = expected;
    check->unit = unit;
}

bool wg_report_unknown(const wg_check_target *target, wg_check *check, double figure) {
    const wg_nvml_report *nvml = &target->facts->nvml;
    if (!isnan(figure)) {
        return false;
    }
    if (nvml->probe.state != WG_DONE || nvml->absent.text[0]) {
        wg_set_verdict(check, WG_UNKNOWN, "see the check nvml", "needs NVML");
    } else if (wg_nvml_is_fatal(target->nvml_card->error)) {
        wg_set_verdict(check, WG_UNKNOWN, "see the check state", "the card does not answer");
    } else {
        wg_set_verdict(check, WG_UNKNOWN, "see whether nvidia-smi -q says more as root",
                       "NVML will not say%s",
                       target->nvml_card->has_mig > 0 ? ", as is usual under MIG" : "");
    }
    return true;
}

static void apply(const wg_rule *rules, const wg_check_target *target, int card,
                  wg_checks *checks) {
    const double none = (double)NAN;
    for (; rules->name && checks->count < WG_MAX_CHECKS; rules++) {
        wg_check *check = &checks->items[checks->count];
        *check = (wg_check){.card = card,
                            .uuid = target->identity ? target->identity->uuid : "",
                            .name = rules->name,
                            .value = {none, none, none},
                            .expected = none,
                            .unit = "",
                            .advice = ""};
        rules->check(target, check);
        if (check->finding[0]) {
            checks->with[check->verdict]++;
            checks->count++;
        }
    }
}

static void check_card(wg_check_target target, int card, wg_checks *checks) {
    const wg_nvml_card blank = wg_blank_nvml_card();
    target.nvml_card = target.nvml_card ? target.nvml_card : &blank;
    apply(wg_card_rules, &target, card, checks);
    apply(wg_telemetry_rules, &target, card, checks);
    apply(wg_load_rules, &target, card, checks);
    apply(wg_card_expect_rules, &target, card, checks);
}

/* Where CUDA lists no card, NVML's are checked instead, since they may show why. */
static void check_cards(const wg_facts *facts, const wg_doctor_options *options,
                        wg_checks *checks) {
    const bool by_cuda = facts->driver.count > 0;
    for (int i = 0; i < wg_listed_cards(by_cuda ? facts->driver.count : facts->nvml.count); i++) {
        const wg_nvml_card *nvml_card =
            by_cuda ? wg_nvml_card_for(facts, &facts->driver.cards[i]) : &facts->nvml.cards[i];
        const wg_identity *identity = by_cuda ? &facts->driver.cards[i] : &nvml_card->identity;
        if (by_cuda ? wg_is_selected(options, i) : !nvml_card->error || identity->uuid[0]) {
            check_card((wg_check_target){facts, options, identity, nvml_card, &facts->results[i]},
                       i, checks);
        }
    }
}

void wg_run_checks(const wg_facts *facts, const wg_doctor_options *options, wg_checks *checks) {
    const wg_check_target machine = {.facts = facts, .options = options};
    checks->count = 0;
    memset(checks->with, 0, sizeof checks->with);
    apply(wg_machine_rules, &machine, WG_WHOLE_MACHINE, checks);
    apply(wg_machine_expect_rules, &machine, WG_WHOLE_MACHINE, checks);
    check_cards(facts, options, checks);
    const bool is_unhealthy =
        checks->with[WG_FAIL] > 0 || (options->is_strict && checks->with[WG_WARN] > 0);
    checks->status = is_unhealthy ? WG_EXIT_FAILED : WG_EXIT_OK;
    if (!wg_first_usable(facts)) {
        checks->status = WG_EXIT_NO_GPU;
    }
}
