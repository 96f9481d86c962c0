#include "tests/fuzz/parsers.h"

#include "bench/analysis/schemas.h"
#include "bench/load/arrivals.h"
#include "bench/network/network.h"
#include "bench/tools/report/prices.h"
#include "harness/options/flags.h"
#include "harness/plan/shapes.h"
#include "kernels/attention/attention.h"
#include "kernels/conv/conv.h"
#include "kernels/gemm/gemm.h"

#include <assert.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *line; /* the input, for parsers of a string */
static wg_reason why;

/* A file is refused by name. */
static bool check_outcome(bool is_read) {
    assert(is_read || strncmp(why.text, WG_FUZZ_INPUT ":", sizeof WG_FUZZ_INPUT) == 0);
    return is_read;
}

static bool parse_csv(void) {
    wg_table *table = wg_table_load(WG_FUZZ_INPUT, WG_WHOLE_FILE, &why);
    for (size_t row = 0; table && row < wg_table_rows(table); row++) {
        const char *last = wg_table_heading(table, wg_table_columns(table) - 1);
        assert(!isinf(wg_table_number(table, row, last)));
        assert(wg_table_line(table, row) > wg_table_line(table, row > 0 ? row - 1 : WG_HEADER_ROW));
    }
    const bool is_read = table != NULL;
    wg_table_free(table);
    return check_outcome(is_read);
}

static void check_value(const wg_axis *axis, int64_t value) {
    assert(axis->choices ? axis->choices[value] != NULL : value >= axis->min && value <= axis->max);
}

static void check_cases(const wg_family *family, const wg_cases *cases) {
    for (size_t i = 0; i < cases->count; i++) {
        for (size_t axis = 0; axis < family->axis_count; axis++) {
            check_value(&family->axes[axis], cases->points[i].value[axis]);
        }
    }
}

static bool parse_shapes(const wg_family *family) {
    wg_text text;
    wg_shapes shapes = {0};
    wg_cases cases = {0};
    wg_case_names names = {0};
    const bool is_read = wg_text_load(WG_FUZZ_INPUT, &text, &why) &&
                         wg_read_shapes(family, &text, &shapes, &why) &&
                         wg_expand_shapes(&shapes, &(wg_axis_flags){0}, &cases, &names, &why);
    assert(!is_read || cases.count == wg_table_rows(shapes.table));
    check_cases(family, &cases);
    for (size_t i = 0; is_read && names.items && i < cases.count; i++) {
        assert(!strpbrk(names.items[i], "\r\n"));
    }
    free(names.items);
    wg_cases_free(&cases);
    wg_table_free(shapes.table);
    free(text.bytes);
    return check_outcome(is_read);
}

static bool parse_gemms(void) {
    return parse_shapes(&wg_gemm_family);
}

static bool parse_convolutions(void) {
    return parse_shapes(&wg_conv_family);
}

static bool parse_attentions(void) {
    return parse_shapes(&wg_attention_family);
}

static bool parse_arrivals(void) {
    wg_text text;
    wg_recording recording = {0};
    const bool is_read = wg_text_load(WG_FUZZ_INPUT, &text, &why) &&
                         wg_read_recording(&text, &recording, &(wg_notes){0}, &why);
    for (size_t i = 0; i < recording.count; i++) {
        const wg_arrival *arrival = &recording.arrivals[i];
        assert(i == 0 ? arrival->due_us == 0 : arrival->due_us >= arrival[-1].due_us);
        assert(arrival->items >= 1 && arrival->items <= recording.max_items);
    }
    free(recording.arrivals);
    free(text.bytes);
    return check_outcome(is_read);
}

static bool parse_prices(void) {
    wg_reported_card card = {.run.results.path = "a10"};
    const bool is_read = wg_read_prices(WG_FUZZ_INPUT, &card, 1, &(wg_notes){0}, &why);
    assert(!is_read || (card.price > 0 && isfinite(card.price)));
    return check_outcome(is_read);
}

static bool parse_layers(void) {
    wg_text text;
    wg_network network = {0};
    const bool is_read = wg_text_load(WG_FUZZ_INPUT, &text, &why) &&
                         wg_read_network(&text, &network, &(wg_notes){0}, &why);
    for (int i = 0; is_read && i < network.count; i++) {
        const wg_layer *layer = &network.layers[i];
        assert(layer->out.c > 0 && layer->out.h > 0 && layer->out.w > 0 && layer->added < i);
    }
    wg_network_free(&network);
    free(text.bytes);
    return check_outcome(is_read);
}

static bool parse_results(void) {
    wg_results results;
    const bool is_read = wg_load_results(WG_FUZZ_INPUT, wg_schemas, NULL, &results, &why) &&
                         wg_require_times(&results, &why);
    wg_free_results(&results);
    return check_outcome(is_read);
}

static bool parse_environment(void) {
    wg_environment record = {0};
    const bool is_read = wg_environment_load(WG_FUZZ_INPUT, &record, &why);
    wg_environment_free(&record);
    return check_outcome(is_read);
}

/* The list starts nearly full, so that a long range meets the limit soon. */
static bool parse_values(void) {
    enum { FIRST = WG_MAX_CASES - 200 };
    static int64_t items[WG_MAX_CASES];
    const wg_axis axis = {.name = "n", .min = -1, .max = INT64_MAX};
    wg_values values = {items, FIRST, WG_MAX_CASES};
    const bool is_read = wg_parse_values(&axis, line, &values, &why);
    for (size_t i = FIRST; i < values.count; i++) {
        check_value(&axis, items[i]);
    }
    return is_read;
}

static bool parse_units(void) {
    static bool (*const parsers[])(const char *, double *, wg_reason *) = {
        wg_parse_latency, wg_parse_memory, wg_parse_duration, wg_parse_seconds, wg_parse_percent};
    bool is_read = false;
    for (size_t i = 0; i < WG_COUNT(parsers); i++) {
        double value = 0;
        if (parsers[i](line, &value, &why)) {
            assert(isfinite(value) && value >= 0);
            is_read = true;
        }
    }
    return is_read;
}

static bool parse_flags(void) {
    int64_t count = 1;
    double slo_us = 1;
    const char *out = "";
    bool lists_all = false;
    unsigned dtype = 0;
    wg_flag flags[] = {{"count", "N", "", WG_INTEGER(&count, 1, INT32_MAX)},
                       {"slo", "TIME", "", WG_REAL(&slo_us, wg_parse_latency), .implied = "5"},
                       {"out", "DIR", "", WG_TEXT(&out)},
                       {"all", NULL, "", WG_SWITCH(&lists_all)},
                       {"dtype", "TYPE", "", WG_CHOICE(&dtype, wg_dtype_choices)}};
    const bool is_read = wg_parse_flag_line(flags, WG_COUNT(flags), line, &why);
    assert(!is_read || (count >= 1 && count <= INT32_MAX && slo_us > 0 && dtype < WG_INT32));
    return is_read;
}

static bool parse_axis_flags(void) {
    wg_cases cases;
    const bool is_read = wg_expand_sweep(&wg_gemm_family, &(wg_sweep){.flags = line}, &cases, &why);
    check_cases(&wg_gemm_family, &cases);
    wg_cases_free(&cases);
    return is_read;
}

const wg_fuzzed_parser wg_fuzzed_parsers[] = {
    {"CSV", "fuzz/seeds/plain.csv", parse_csv},
    {"UTF-16", "fuzz/seeds/utf16.csv", parse_csv},
    {"GEMM shapes", "fuzz/seeds/gemm.csv", parse_gemms},
    {"convolution shapes", "fuzz/seeds/conv.md", parse_convolutions},
    {"attention shapes", "fuzz/seeds/attention.tsv", parse_attentions},
    {"cuBLASLt log", "import/samples/cublaslt.log", parse_gemms},
    {"TunableOp file", "import/samples/tunableop.csv", parse_gemms},
    {"MIOpenDriver commands", "import/samples/miopen.txt", parse_convolutions},
    {"arrivals", "fuzz/seeds/arrivals.csv", parse_arrivals},
    {"prices", "fuzz/seeds/prices.csv", parse_prices},
    {"layer table", "fuzz/seeds/layers.csv", parse_layers},
    {"result table", "fuzz/seeds/results.csv", parse_results},
    {"environment", "fuzz/seeds/environment.csv", parse_environment},
    {"axis values", "fuzz/seeds/values.txt", parse_values},
    {"units", "fuzz/seeds/units.txt", parse_units},
    {"flags", "fuzz/seeds/flags.txt", parse_flags},
    {"axis flags", "fuzz/seeds/axes.txt", parse_axis_flags}};

const size_t wg_fuzzed_parser_count = WG_COUNT(wg_fuzzed_parsers);

bool wg_fuzz(const wg_fuzzed_parser *parser, wg_span input) {
    const int file = open(WG_FUZZ_INPUT, O_WRONLY | O_CREAT, 0666);
    line = strndup(input.start, input.length);
    if (!line || write(file, input.start, input.length) != (ssize_t)input.length ||
        ftruncate(file, (off_t)input.length) != 0 || close(file) != 0) {
        perror(WG_FUZZ_INPUT);
        abort();
    }
    why.text[0] = '\0';
    const bool is_read = parser->parse();
    assert(is_read || why.text[0]);
    free(line);
    return is_read;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    for (size_t i = 0; i < wg_fuzzed_parser_count; i++) {
        wg_fuzz(&wg_fuzzed_parsers[i], (wg_span){(const char *)data, size});
    }
    return 0;
}
