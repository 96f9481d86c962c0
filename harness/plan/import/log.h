/* Other tools' logs as tables, with a row for each distinct shape in order of first appearance. */
#ifndef WG_LOG_H
#define WG_LOG_H

#include "harness/plan/import/importer.h"
#include "harness/table/csv.h"

/* The importer of the first line that has one, or NULL. */
const wg_importer *wg_recognise_log(const wg_text *text);

/* The table has the importer's columns and `name`, and its rows keep their lines in the log. */
wg_table *wg_import_log(const wg_importer *importer, const wg_text *text, wg_notes *notes,
                        wg_reason *why);

#endif
