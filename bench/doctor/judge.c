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

void wg_find(wg_check *check, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    extend(check, format, arguments);
    va_end(arguments);
}

void wg_conclude(wg_check *check, wg_health verdict, const char *advice, const char *format, ...) {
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

bool wg_is_untold(const wg_subject *subject, wg_check *check, double figure) {
    const wg_sensors *nvml = &subject->facts->nvml;
    if (!isnan(figure)) {
        return false;
    }
    if (nvml->probe.fate != WG_DONE || nvml->absent.text[0]) {
        wg_conclude(check, WG_UNKNOWN, "see the check nvml", "needs NVML");
    } else if (wg_nvml_is_fatal(subject->sensed->error)) {
        wg_conclude(check, WG_UNKNOWN, "see the check state", "the card does not answer");
    } else {
        wg_conclude(check, WG_UNKNOWN, "see whether nvidia-smi -q says more as root",
                    "NVML will not say%s",
                    subject->sensed->has_mig > 0 ? ", as is usual under MIG" : "");
    }
    return true;
}

static void apply(const wg_rule *rules, const wg_subject *subject, int card, wg_checks *checks) {
    const double none = (double)NAN;
    for (; rules->name && checks->count < WG_MAX_CHECKS; rules++) {
        wg_check *check = &checks->items[checks->count];
        *check = (wg_check){.card = card,
                            .uuid = subject->identity ? subject->identity->uuid : "",
                            .name = rules->name,
                            .value = {none, none, none},
                            .expected = none,
                            .unit = "",
                            .advice = ""};
        rules->judge(subject, check);
        if (check->finding[0]) {
            checks->with[check->verdict]++;
            checks->count++;
        }
    }
}

static void judge_card(wg_subject subject, int card, wg_checks *checks) {
    const wg_sensed unsensed = wg_blank_sensed();
    subject.sensed = subject.sensed ? subject.sensed : &unsensed;
    apply(wg_opening_rules, &subject, card, checks);
    apply(wg_sensor_rules, &subject, card, checks);
    apply(wg_work_rules, &subject, card, checks);
    apply(wg_card_order_rules, &subject, card, checks);
}

/* Where CUDA lists no card, NVML's are judged instead, since they may show why. */
static void judge_cards(const wg_facts *facts, const wg_consultation *request, wg_checks *checks) {
    const bool by_cuda = facts->driver.count > 0;
    for (int i = 0; i < wg_listed(by_cuda ? facts->driver.count : facts->nvml.count); i++) {
        const wg_sensed *sensed =
            by_cuda ? wg_sensed_for(facts, &facts->driver.cards[i]) : &facts->nvml.cards[i];
        const wg_identity *identity = by_cuda ? &facts->driver.cards[i] : &sensed->identity;
        if (by_cuda ? wg_is_selected(request, i) : !sensed->error || identity->uuid[0]) {
            judge_card((wg_subject){facts, request, identity, sensed, &facts->exams[i]}, i, checks);
        }
    }
}

void wg_judge(const wg_facts *facts, const wg_consultation *request, wg_checks *checks) {
    const wg_subject machine = {.facts = facts, .request = request};
    checks->count = 0;
    memset(checks->with, 0, sizeof checks->with);
    apply(wg_machine_rules, &machine, WG_WHOLE_MACHINE, checks);
    apply(wg_machine_order_rules, &machine, WG_WHOLE_MACHINE, checks);
    judge_cards(facts, request, checks);
    const bool is_unhealthy =
        checks->with[WG_FAIL] > 0 || (request->is_strict && checks->with[WG_WARN] > 0);
    checks->status = is_unhealthy ? WG_EXIT_FAILED : WG_EXIT_OK;
    if (!wg_first_usable(facts)) {
        checks->status = WG_EXIT_NO_GPU;
    }
}
