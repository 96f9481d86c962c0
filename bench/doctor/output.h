/* The checks, as human-readable text, CSV or JSON. */
#ifndef WG_DOCTOR_OUTPUT_H
#define WG_DOCTOR_OUTPUT_H

#include "bench/doctor/checks.h"
#include "harness/results/folder.h"

void wg_print_checks(FILE *stream, const wg_checks *checks, wg_format format);

/* Writes doctor.csv. The folder's card is the first usable one, if there is one. */
bool wg_save_checks(const wg_folder_entry *folder, const wg_facts *facts, const wg_checks *checks,
                    wg_reason *why);

#endif
