/* warpgauge-probe: tells scripts whether a GPU can be used. */
#include "harness/device/backend.h"
#include "harness/options/flags.h"

#include <limits.h>

static wg_exit probe(int index) {
    wg_backend *backend = NULL;
    wg_reason why = {0};
    wg_open_status open_status = wg_backend_open(index, &backend, &why);
    if (open_status != WG_OPENED) {
        puts(why.text);
        return open_status == WG_NO_CARD ? WG_EXIT_NO_GPU : WG_EXIT_FAILED;
    }
    puts(wg_backend_device(backend)->name);
    wg_backend_close(backend);
    return WG_EXIT_OK;
}

int main(int argc, char **argv) {
    const char *operand = "0";
    wg_command command = {
        .name = "warpgauge-probe",
        .usage = "[INDEX]",
        .summary = "Prints the name of the GPU with that CUDA index (0), or why it cannot be used.",
        .operands = &operand,
        .max_operands = 1,
        .exit_status = "0 usable; 1 present but broken; 2 bad usage; 3 no card.",
    };
    wg_exit status;
    if (!wg_parse_command(&command, argc, argv, &status)) {
        return (int)status;
    }
    int64_t index = 0;
    wg_reason why;
    if (!wg_parse_integer(wg_span_of(operand), 0, INT_MAX, &index, &why)) {
        wg_refuse(&why, "unexpected argument '%.*s'; expected a GPU's CUDA index",
                  WG_QUOTE(wg_span_of(operand)));
        return (int)wg_complain(command.name, WG_EXIT_USAGE, why.text);
    }
    return (int)probe((int)index);
}
