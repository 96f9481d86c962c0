#include "bench/doctor/output.h"

#include "harness/table/printer.h"

#include <math.h>
#include <string.h>

enum { VERDICT_WIDTH = 7, NAME_WIDTH = 13 };

static const wg_cells *check_row(const wg_check *check, wg_cells *row) {
    row->count = 0;
    wg_put_real(row, "card", check->card == WG_WHOLE_MACHINE ? (double)NAN : check->card,
                WG_MEASURED_DIGITS);
    wg_put_text(row, "uuid", check->uuid);
    wg_put_text(row, "check", check->name);
    wg_put_text(row, "verdict", wg_health_names[check->verdict]);
    wg_put_real(row, "value", check->value.median, WG_MEASURED_DIGITS);
    wg_put_real(row, "value_lo", check->value.low, WG_MEASURED_DIGITS);
    wg_put_real(row, "value_hi", check->value.high, WG_MEASURED_DIGITS);
    wg_put_real(row, "expected", check->expected, WG_MEASURED_DIGITS);
    wg_put_text(row, "unit", check->unit);
    wg_put_text(row, "finding", check->finding);
    wg_put_text(row, "advice", check->advice);
    return row;
}

static void write_table(FILE *stream, const wg_checks *checks, wg_notation notation) {
    wg_cells row;
    wg_writer writer = wg_writer_begin(stream, notation, check_row(&(wg_check){0}, &row));
    for (size_t i = 0; i < checks->count; i++) {
        wg_writer_add(&writer, check_row(&checks->items[i], &row));
    }
    wg_writer_end(&writer);
}

static void print_check(wg_printer *table, const wg_check *check) {
    wg_printer_text(table, wg_health_names[check->verdict]);
    wg_printer_text(table, check->name);
    wg_printer_text(table, check->finding);
    if (check->verdict == WG_WARN || check->verdict == WG_FAIL) {
        wg_printer_text(table, "");
        wg_printer_text(table, "");
        wg_printer_format(table, "-> %s", check->advice);
    }
}

static const char *summary_of(const wg_checks *checks) {
    if (checks->status == WG_EXIT_NO_GPU) {
        return "No usable GPU";
    }
    if (checks->with[WG_FAIL] > 0) {
        return "Unhealthy";
    }
    return checks->with[WG_WARN] > 0 ? "Usable, with warnings" : "Healthy";
}

static void print_for_people(FILE *stream, const wg_checks *checks) {
    wg_printer table = {.stream = stream, .indent = 2};
    wg_printer_column(&table, "", WG_LEFT, VERDICT_WIDTH);
    wg_printer_column(&table, "", WG_LEFT, NAME_WIDTH);
    wg_printer_column(&table, "", WG_LEFT, 0);
    wg_printer_start(&table);
    fputs("Machine\n", stream);
    int card = WG_WHOLE_MACHINE;
    for (const wg_check *check = checks->items; check < checks->items + checks->count; check++) {
        if (check->card != card) {
            card = check->card;
            fprintf(stream, "\nCard %d  ", card);
            wg_write_text(stream, WG_FOR_TERMINAL, check->uuid);
            fputc('\n', stream);
        }
        print_check(&table, check);
    }
    wg_printer_end(&table);
    fprintf(stream, "\n%s: %zu pass, %zu warn, %zu fail, %zu unknown\n", summary_of(checks),
            checks->with[WG_PASS], checks->with[WG_WARN], checks->with[WG_FAIL],
            checks->with[WG_UNKNOWN]);
}

void wg_print_checks(FILE *stream, const wg_checks *checks, wg_format format) {
    if (format == WG_FORMAT_TABLE) {
        print_for_people(stream, checks);
    } else {
        write_table(stream, checks, format == WG_FORMAT_CSV ? WG_AS_CSV : WG_AS_JSON);
    }
}

bool wg_save_checks(const wg_folder_entry *folder, const wg_facts *facts, const wg_checks *checks,
                    wg_reason *why) {
    const wg_card_results *results = wg_first_usable(facts);
    wg_environment environment = {0};
    wg_environment_stamp(&environment);
    for (size_t i = 0; results && i < results->record_count; i++) {
        wg_environment_set(&environment, results->record[i].key, results->record[i].value);
    }
    FILE *stream = wg_folder_join(folder, &environment, why);
    wg_environment_free(&environment);
    if (!stream) {
        return false;
    }
    write_table(stream, checks, WG_AS_CSV);
    return wg_close(stream, "doctor.csv", why);
}
