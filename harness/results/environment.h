/* The environment record: what a run was measured on, as keys and values. */
#ifndef WG_ENVIRONMENT_H
#define WG_ENVIRONMENT_H

#include "warpgauge.h"

#include <stdio.h>

typedef struct {
    char *key, *value;
} wg_fact;

/* Start from zeros. Facts keep the order in which they were first set. */
typedef struct {
    wg_fact *items;
    size_t count, capacity;
    bool lost_some; /* memory ran out */
} wg_environment;

void wg_environment_free(wg_environment *record);
void wg_environment_set(wg_environment *record, const char *key, const char *value);
/* "" where the key is absent. */
const char *wg_environment_get(const wg_environment *record, const char *key);

/* Sets the format version, this build's version and commit, and the date. */
void wg_environment_stamp(wg_environment *record);

bool wg_environment_load(const char *path, wg_environment *record, wg_reason *why);
void wg_environment_write(const wg_environment *record, FILE *stream);

/* Adds one family's run to a folder's record and renews the fingerprint, or refuses a different
 * device or format. Any other value that differs is kept under the key "FAMILY.KEY". */
bool wg_environment_merge(wg_environment *record, const wg_environment *run, const char *family,
                          wg_reason *why);
/* FAMILY.KEY, or else KEY. */
const char *wg_environment_of_family(const wg_environment *record, const char *family,
                                     const char *key);
/* Refuses to continue a family with another driver, library or number of SMs or host threads. */
bool wg_environment_check_resume(const wg_environment *record, const wg_environment *run,
                                 const char *family, wg_reason *why);

#endif
