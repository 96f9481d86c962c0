/* Brings a family's table of the first release up to date, in memory. */
#ifndef WG_RESULTS_MIGRATION_H
#define WG_RESULTS_MIGRATION_H

#include "harness/table/csv.h"

/* Adds the columns fallbacks, causes and padding where they are missing, from what `note` says. */
bool wg_migrate_table(wg_table *table, wg_reason *why);

#endif
