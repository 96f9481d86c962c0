/* What the files that hold the checks share. */
#ifndef WG_DOCTOR_RULES_H
#define WG_DOCTOR_RULES_H

#include "bench/doctor/checks.h"
#include "harness/base/number.h"
#include "harness/device/telemetry.h"

/* What a check is about. For the whole machine, the last three are NULL. */
typedef struct {
    const wg_facts *facts;
    const wg_doctor_options *options;
    const wg_identity *identity;
    const wg_nvml_card *nvml_card;  /* blank where NVML does not know the card */
    const wg_card_results *results; /* blank where it was not tested */
} wg_check_target;

/* A rule that concludes nothing gives no check. */
typedef struct {
    const char *name;
    void (*check)(const wg_check_target *target, wg_check *check);
} wg_rule;

/* Each list ends with a rule that has no name. */
extern const wg_rule wg_machine_rules[], wg_card_rules[], wg_telemetry_rules[], wg_load_rules[];
extern const wg_rule wg_machine_expect_rules[], wg_card_expect_rules[];

static inline bool wg_is_selected(const wg_doctor_options *options, int card) {
    return options->device == WG_EVERY_CARD || options->device == card;
}

/* Adds to the finding, which begins empty. */
void wg_add_finding(wg_check *check, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* As wg_add_finding, and gives the verdict, which begins as a pass. A failure stands. */
void wg_set_verdict(wg_check *check, wg_health verdict, const char *advice, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
void wg_set_value(wg_check *check, double value, double expected, const char *unit);

/* Concludes "unknown", and returns true, if NVML did not give this figure. */
bool wg_report_unknown(const wg_check_target *target, wg_check *check, double figure);

#endif
