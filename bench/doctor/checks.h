/* Checking: a pure function from the facts to a list of checks. */
#ifndef WG_DOCTOR_CHECKS_H
#define WG_DOCTOR_CHECKS_H

#include "bench/doctor/facts.h"
#include "bench/doctor/options.h"

enum {
    WG_WHOLE_MACHINE = -1,
    WG_CHECKS_PER_CARD = 32,
    WG_MAX_CHECKS = (WG_MAX_CARDS + 1) * WG_CHECKS_PER_CARD
};

typedef enum { WG_PASS, WG_WARN, WG_FAIL, WG_UNKNOWN } wg_health;

extern const char *const wg_health_names[];

typedef struct {
    int card; /* or WG_WHOLE_MACHINE */
    const char *uuid, *name;
    wg_health verdict;
    wg_estimate value; /* NaN where there is none, as is `expected` */
    double expected;
    const char *unit;
    char finding[2 * WG_TEXT_SIZE];
    const char *advice;
} wg_check;

typedef struct {
    wg_check items[WG_MAX_CHECKS];
    size_t count;
    size_t with[WG_UNKNOWN + 1];
    wg_exit status;
} wg_checks;

/* The checks borrow from the facts. */
void wg_run_checks(const wg_facts *facts, const wg_doctor_options *options, wg_checks *checks);

#endif
