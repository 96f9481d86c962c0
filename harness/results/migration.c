#include "harness/results/migration.h"

#include "harness/base/words.h"

#include <string.h>

/* The first release's notes are clauses joined by ';'. The first phrase found in one decides. */
static const struct {
    const char *column, *phrase, *word;
} PHRASES[] = {{"fallbacks", "includes repacking", "repack"},
               {"fallbacks", "includes padding to", "repack"},
               {"fallbacks", "includes transforms", "transpose"},
               {"fallbacks", " fell back to our kernels", "ours"},
               {"fallbacks", " fell back to ", "dtype"},
               {"fallbacks", "untuned naive kernel", "naive"},
               {"causes", "no multiple of", "unaligned"},
               {"causes", "of the highest clock", "low-clock"}};

static void migrate_clause(wg_span clause, const char *column, char cell[WG_TEXT_SIZE]) {
    if (strcmp(column, "padding") == 0 && !*cell && wg_skip_prefix(&clause, "padded ")) {
        wg_append(cell, WG_TEXT_SIZE, "%.*s", (int)clause.length, clause.start);
    }
    for (size_t i = 0; i < WG_COUNT(PHRASES); i++) {
        if (strcmp(PHRASES[i].column, column) == 0 && wg_span_contains(clause, PHRASES[i].phrase)) {
            if (!strstr(cell, PHRASES[i].word)) {
                wg_append(cell, WG_TEXT_SIZE, "%s%s", *cell ? "+" : "", PHRASES[i].word);
            }
            return;
        }
    }
}

static bool derive_column(wg_table *table, const char *column, wg_reason *why) {
    if (wg_table_find(table, column) != WG_NO_COLUMN) {
        return true;
    }
    bool derived = wg_table_add_column(table, column, why);
    for (size_t row = 0; derived && row < wg_table_rows(table); row++) {
        char cell[WG_TEXT_SIZE] = "";
        wg_span note = wg_span_of(wg_table_text(table, row, "note"));
        for (wg_span clause; wg_next_item(&note, ';', &clause);) {
            migrate_clause(wg_trim(clause), column, cell);
        }
        derived = wg_table_rewrite(table, row, wg_table_columns(table) - 1, cell, why);
    }
    return derived;
}

bool wg_migrate_table(wg_table *table, wg_reason *why) {
    return derive_column(table, "fallbacks", why) && derive_column(table, "causes", why) &&
           derive_column(table, "padding", why);
}
