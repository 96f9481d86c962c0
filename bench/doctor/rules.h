/* What the files that hold the checks share. */
#ifndef WG_DOCTOR_RULES_H
#define WG_DOCTOR_RULES_H

#include "bench/doctor/judge.h"
#include "harness/device/telemetry.h"

#define WG_GIB (1024.0 * 1024 * 1024)

/* What a check is about. For the whole machine, the last three are NULL. */
typedef struct {
    const wg_facts *facts;
    const wg_consultation *request;
    const wg_identity *identity;
    const wg_sensed *sensed; /* blank where NVML does not know the card */
    const wg_exam *exam;     /* blank where it had none */
} wg_subject;

/* A rule that concludes nothing gives no check. */
typedef struct {
    const char *name;
    void (*judge)(const wg_subject *subject, wg_check *check);
} wg_rule;

/* Each list ends with a rule that has no name. */
extern const wg_rule wg_machine_rules[], wg_opening_rules[], wg_sensor_rules[], wg_work_rules[];
extern const wg_rule wg_machine_order_rules[], wg_card_order_rules[];

static inline bool wg_is_selected(const wg_consultation *request, int card) {
    return request->device == WG_EVERY_CARD || request->device == card;
}

/* Adds to the finding, which begins empty. */
void wg_find(wg_check *check, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* As wg_find, and gives the verdict, which begins as a pass. A failure stands. */
void wg_conclude(wg_check *check, wg_health verdict, const char *advice, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
void wg_set_value(wg_check *check, double value, double expected, const char *unit);

/* Concludes "unknown", and returns true, if NVML did not give this figure. */
bool wg_is_untold(const wg_subject *subject, wg_check *check, double figure);

#endif
